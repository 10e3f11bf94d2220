//! What travels beside an item that is timed, weighed or sampled. Most items have none.

/// Notes on one item. All but the weight fit in a word, which is never zero for a real ticket.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ticket {
    pub(super) word: u64,
    pub(crate) weight: u64,
}

const PRESENT: u64 = 1;
/// Four bits: 0 if the item is no sample, else one more than the logarithm of its span.
const SPAN_SHIFT: u32 = 2;
/// The remaining 58 bits: nanoseconds, wrapping after nine years.
const TIME_SHIFT: u32 = 6;

impl Ticket {
    pub(crate) const NONE: Self = Self { word: 0, weight: 0 };

    /// `span`, a power of two or 0, is the number of items that this one is the sample for.
    pub(crate) fn new(sent: u64, span: u32, weight: u64) -> Self {
        let span = u64::from(span.checked_ilog2().map_or(0, |log| log + 1));
        Self {
            word: sent << TIME_SHIFT | span << SPAN_SHIFT | PRESENT,
            weight,
        }
    }

    #[inline]
    pub(crate) fn is_none(self) -> bool {
        self.word == 0
    }

    pub(crate) fn span(self) -> u32 {
        (1 << (self.word >> SPAN_SHIFT & 0xf)) >> 1
    }

    /// Nanoseconds from the send to `now`, or 0 if `now` was read first.
    pub(crate) fn age(self, now: u64) -> u64 {
        let sent = self.word >> TIME_SHIFT << TIME_SHIFT;
        ((now << TIME_SHIFT).wrapping_sub(sent) as i64 >> TIME_SHIFT).max(0) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::Ticket;

    #[test]
    fn fields_survive_packing() {
        for span in [0, 1, 2, 1024] {
            let ticket = Ticket::new(500, span, 7);
            assert_eq!((ticket.span(), ticket.weight), (span, 7));
            assert_eq!((ticket.age(800), ticket.age(499)), (300, 0));
        }
        assert!(!Ticket::new(0, 0, 0).is_none());
    }

    #[test]
    fn age_spans_the_wrap_of_the_clock() {
        assert_eq!(Ticket::new((1 << 58) - 5, 0, 0).age((1 << 58) + 5), 10);
    }
}
