//! Keeps the items of one key in single file, for `par_map_by_key`.
//!
//! Only one item of a key is with the runners. The others wait in that key's [`Line`], and the runner
//! that finishes one takes out the next, so a key goes on without the consumer's help.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::sync::Arc;

use foldhash::quality::RandomState;
use parking_lot::Mutex;

use super::work::Input;
use crate::op::concurrent::Place;

/// Idle keys are forgotten only once there are this many keys, so that a key which comes again soon
/// costs no allocation.
const KEYS_KEPT: usize = 4096;

/// How many items an idle key keeps room for.
const ITEMS_KEPT: usize = 8;

/// The items that wait for an earlier one of their key.
pub(super) struct Line<T>(Mutex<State<T>>);

struct State<T> {
    /// Whether the runners have an item of this key.
    is_busy: bool,
    waiting: VecDeque<(Place, T)>,
}

impl<T> Line<T> {
    fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::new(State {
            is_busy: false,
            waiting: VecDeque::new(),
        })))
    }

    /// Puts an item in line, or hands it back to be started if it is the only one.
    #[inline]
    pub(super) fn join(self: &Arc<Self>, place: Place, item: T) -> Option<Input<T>> {
        let mut line = self.0.lock();
        if std::mem::replace(&mut line.is_busy, true) {
            line.waiting.push_back((place, item));
            return None;
        }
        Some(Input::new(place, item, Some(Arc::clone(self))))
    }

    /// Notes that the key's item is finished, and gives the next to be started.
    #[inline]
    pub(super) fn advance(self: Arc<Self>) -> Option<Input<T>> {
        let mut line = self.0.lock();
        line.is_busy = !line.waiting.is_empty();
        let Some((place, item)) = line.waiting.pop_front() else {
            // Otherwise every key that was ever slow would keep memory for a whole window of items.
            line.waiting.shrink_to(ITEMS_KEPT);
            return None;
        };
        drop(line);
        Some(Input::new(place, item, Some(self)))
    }
}

/// The lines of a stage, whatever the type of their keys.
pub(super) trait Keys<T>: Send + Sync {
    /// It runs the user's code.
    fn line_of(&mut self, item: &T) -> &Arc<Line<T>>;

    /// Takes every item that is in a line.
    fn drain(&mut self) -> Vec<(Place, T)>;
}

pub(super) struct Lines<T, K, G> {
    key_of: G,
    lines: HashMap<K, Arc<Line<T>>, RandomState>,
    /// How many lines there may be before the idle ones are removed.
    most: usize,
}

impl<T, K, G> Lines<T, K, G> {
    pub(super) fn new(key_of: G) -> Self {
        Self {
            key_of,
            lines: HashMap::default(),
            most: KEYS_KEPT,
        }
    }
}

impl<T, K, G> Keys<T> for Lines<T, K, G>
where
    T: Send,
    K: Hash + Eq + Send + Sync,
    G: Fn(&T) -> K + Send + Sync,
{
    fn line_of(&mut self, item: &T) -> &Arc<Line<T>> {
        if self.lines.len() >= self.most {
            self.lines.retain(|_, line| line.0.lock().is_busy);
            // At least as many new keys as are kept now pay for the next sweep.
            self.most = KEYS_KEPT.max(2 * self.lines.len());
        }
        let line = self.lines.entry((self.key_of)(item));
        line.or_insert_with(Line::new)
    }

    fn drain(&mut self) -> Vec<(Place, T)> {
        let lines = self.lines.values();
        lines
            .flat_map(|line| std::mem::take(&mut line.0.lock().waiting))
            .collect()
    }
}
