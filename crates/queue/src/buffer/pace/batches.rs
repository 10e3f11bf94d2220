//! The least limit for consumers that take batches.
//!
//! A batch may take the same time whatever its size, as a write to a database does. A lower limit then
//! only costs throughput, since every item waits for the next batch in any case. Or its time may follow
//! its size, and then only a lower limit keeps the wait. Batches of different sizes tell which it is.
//! The floor is the size whose items cost as much as the batch itself, or else all that is asked for.

/// Two batches are compared if one is at least this much larger.
const CONTRAST: f64 = 1.4;
/// If the limit keeps the batches of one size for this long, or at first for less, it is changed by this
/// factor for one of them.
const BATCHES_PER_PROBE: u32 = 16;
const PROBE: f64 = 1.5;
/// The floor before anything is known.
const FIRST_FLOOR: f64 = 8.0;
/// The factors by which the first comparison, and each later one, may raise it.
const FIRST_STEP: f64 = 16.0;
const STEP: f64 = 2.0;
/// What each comparison leaves of the earlier ones.
const KEPT: f64 = 0.95;
/// The first is soon forgotten, since a consumer that is warming up may be slow for other reasons.
const FIRST_KEPT: f64 = 0.1;
/// The weight of the presumption that time follows size, which is that of three small comparisons.
/// Without it, chance would now and then raise the floor far above what the target allows.
const DOUBT: f64 = 0.12;

/// What the consumers take at once: one call's worth for each.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Batch {
    pub(super) size: f64,
    pub(super) asked: f64,
    /// The busy time since the batch before it, in targets.
    pub(super) time_before: f64,
    /// Whether the queue was at its limit.
    pub(super) was_full: bool,
}

#[derive(Debug, Default)]
pub(super) struct Batches {
    floor: f64,
    /// The limit for the next batch, if that is a probe.
    probe: Option<f64>,
    /// The size of the batch in hand, and the size and time of the one before.
    current: Option<f64>,
    previous: Option<(f64, f64)>,
    /// The sums for a fit of the relative change in time to the relative change in size.
    products: f64,
    squares: f64,
    comparisons: u32,
    since_comparison: u32,
}

impl Batches {
    pub(super) fn took(&mut self, batch: Batch) {
        let Batch { size, asked, .. } = batch;
        self.since_comparison = self.since_comparison.saturating_add(1);
        let finished = (self.current.replace(size)).map(|size| (size, batch.time_before));
        let before = std::mem::replace(&mut self.previous, finished);
        if let Some((before, finished)) = before.zip(finished) {
            self.compare(before, finished);
        }
        let is_known = self.comparisons > 0;
        if !is_known {
            self.floor = size.max(FIRST_FLOOR);
        }
        self.floor = self.floor.min(asked);

        let is_steady = finished.is_some_and(|(last, _)| !differ(last, size));
        let is_due = match is_known {
            true => {
                self.since_comparison >= self.comparisons.min(BATCHES_PER_PROBE) && size < asked
            }
            false => size < asked || batch.time_before > 1.0,
        };
        // A smaller batch cannot miss the target, so it is the choice whenever there is one.
        let probe = if size > 1.0 { size / PROBE } else { 2.0 };
        self.probe = (is_due && is_steady && batch.was_full).then_some(probe);
    }

    fn compare(&mut self, (size, time): (f64, f64), (next_size, next_time): (f64, f64)) {
        if !differ(size, next_size) || time + next_time <= 0.0 {
            return;
        }
        let (step, doubt, kept) = match self.comparisons {
            0 => (FIRST_STEP, 0.0, 0.0),
            1 => (STEP, DOUBT, FIRST_KEPT),
            _ => (STEP, DOUBT, KEPT),
        };
        let size_change = (next_size - size) / (next_size + size);
        let time_change = (next_time - time) / (next_time + time);
        self.products = self.products * kept + size_change * time_change;
        self.squares = self.squares * kept + size_change * size_change;
        // The part of a batch's time that goes to its items.
        let per_item = (self.products + doubt) / (self.squares + doubt);
        let per_item = per_item.clamp(f64::MIN_POSITIVE, 1.0);
        let larger = size.max(next_size);
        self.floor = (larger * (1.0 - per_item) / per_item).min(larger.max(self.floor) * step);
        (self.comparisons, self.since_comparison) = (self.comparisons.saturating_add(1), 0);
    }

    /// The limit, given the one that the rate of service allows.
    pub(super) fn limit(&self, by_rate: u64) -> u64 {
        (self.probe).map_or(by_rate.max(self.floor as u64), |probe| probe as u64)
    }
}

fn differ(size: f64, other: f64) -> bool {
    size.max(other) >= size.min(other) * CONTRAST
}
