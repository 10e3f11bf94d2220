//! Those who wait, in order of arrival, any of whom may leave.

use std::collections::VecDeque;

/// The room that an empty line keeps, so that the few waiters of a busy queue allocate nothing.
const KEPT: usize = 64;

/// Values by rising key. Joining and leaving at either end take constant time, and leaving from the
/// middle takes a binary search.
#[derive(Debug)]
pub(crate) struct Line<V> {
    /// One who leaves from the middle leaves a gap. Neither end is a gap, and at most half are.
    entries: VecDeque<(u64, Option<V>)>,
    len: usize,
}

impl<V> Default for Line<V> {
    fn default() -> Self {
        Self {
            entries: VecDeque::new(),
            len: 0,
        }
    }
}

impl<V> Line<V> {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// `key` is above all the others, or below all.
    #[inline]
    pub(crate) fn insert(&mut self, key: u64, value: V) {
        self.len += 1;
        if self.last_key().is_none_or(|last| key > last) {
            self.entries.push_back((key, Some(value)));
        } else {
            debug_assert!(Some(key) < self.first_key());
            self.entries.push_front((key, Some(value)));
        }
    }

    #[inline]
    pub(crate) fn first_key(&self) -> Option<u64> {
        self.entries.front().map(|&(key, _)| key)
    }

    #[inline]
    pub(crate) fn last_key(&self) -> Option<u64> {
        self.entries.back().map(|&(key, _)| key)
    }

    #[inline]
    pub(crate) fn last_mut(&mut self) -> Option<&mut V> {
        self.entries.back_mut()?.1.as_mut()
    }

    #[inline]
    fn entry(&mut self, key: u64) -> Option<&mut Option<V>> {
        let index = match (self.first_key()?, self.last_key()?) {
            (first, _) if key <= first => (key == first).then_some(0)?,
            (_, last) if key == last => self.entries.len() - 1,
            _ => (self.entries.binary_search_by_key(&key, |&(key, _)| key)).ok()?,
        };
        Some(&mut self.entries[index].1)
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, key: u64) -> Option<&mut V> {
        self.entry(key)?.as_mut()
    }

    #[inline]
    pub(crate) fn remove(&mut self, key: u64) -> Option<V> {
        let value = self.entry(key)?.take()?;
        self.len -= 1;
        let is_gap = |(_, value): &(u64, Option<V>)| value.is_none();
        while self.entries.front().is_some_and(is_gap) {
            self.entries.pop_front();
        }
        if self.entries.len() != self.len || self.entries.capacity() > KEPT {
            self.tidy();
        }
        Some(value)
    }

    #[inline(never)]
    fn tidy(&mut self) {
        while self.entries.back().is_some_and(|entry| entry.1.is_none()) {
            self.entries.pop_back();
        }
        if self.entries.len() > 2 * self.len {
            self.entries.retain(|(_, value)| value.is_some());
        }
        if self.is_empty() {
            self.entries.shrink_to(KEPT);
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (u64, &V)> {
        (self.entries.iter()).filter_map(|(key, value)| Some((*key, value.as_ref()?)))
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &V> {
        self.iter().map(|(_, value)| value)
    }

    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.entries.iter_mut().flat_map(|(_, value)| value)
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        /// `None` joins, and a number names who leaves, counting back from the last to join.
        #[test]
        fn it_agrees_with_a_map(steps in prop::collection::vec(prop::option::of(0..24_u64), 0..400)) {
            let (mut line, mut map, mut last) = (Line::default(), BTreeMap::new(), 100);
            for step in steps {
                if let Some(back) = step {
                    let key = last - back;
                    prop_assert_eq!(line.get_mut(key), map.get_mut(&key));
                    prop_assert_eq!(line.remove(key), map.remove(&key));
                } else {
                    last += 1;
                    line.insert(last, !last);
                    map.insert(last, !last);
                }
                prop_assert!(line.iter().eq(map.iter().map(|(key, value)| (*key, value))));
                prop_assert_eq!(line.first_key(), map.keys().next().copied());
                prop_assert_eq!(line.last_key(), map.keys().last().copied());
                prop_assert_eq!(line.len(), map.len());
                prop_assert!(line.entries.len() <= 2 * map.len());
            }
        }
    }

    #[test]
    fn a_key_below_all_goes_first() {
        let mut line = Line::default();
        [5, 0].into_iter().for_each(|key| line.insert(key, key));
        assert!(line.values().eq(&[0, 5]));
    }

    #[test]
    fn a_crowd_leaves_little_memory_behind() {
        let mut line = Line::default();
        (0..10_000).for_each(|key| line.insert(key, ()));
        assert_eq!(
            (0..10_000).filter_map(|key| line.remove(key)).count(),
            10_000
        );
        assert!(line.entries.capacity() <= KEPT);
    }
}
