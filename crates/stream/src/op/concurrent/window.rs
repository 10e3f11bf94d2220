//! Counts the items in flight, and holds their results until it is their turn.

use std::collections::VecDeque;

use crate::pull::{Downstream, Sink};
use crate::{BuildError, Error};

/// An item's position in the stream, counted from 0.
pub(crate) type Place = u64;

/// What an item came to: a result, none because `on_failure` took it, or the stream's end.
pub(crate) type Outcome<U, X> = Result<Option<U>, Error<X>>;

enum Slot<U> {
    /// Not finished, and ahead of one that is.
    Unfinished,
    Finished(Option<U>),
}

pub(crate) struct Window<U, X> {
    /// In the order in which they will be delivered.
    slots: VecDeque<Slot<U>>,
    /// The first failure, which comes after the results before it.
    failure: Option<(Place, Error<X>)>,
    limit: usize,
    ordered: bool,
    started: Place,
    finished: Place,
    delivered: Place,
}

impl<U, X> Window<U, X> {
    pub(crate) fn new(limit: usize, ordered: bool) -> Result<Self, BuildError> {
        Ok(Self {
            slots: VecDeque::new(),
            failure: None,
            limit: BuildError::if_zero(limit, "the number of items in flight")?,
            ordered,
            started: 0,
            finished: 0,
            delivered: 0,
        })
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    /// How many more items may be started.
    #[inline]
    pub(crate) fn room(&self) -> usize {
        self.limit - (self.started - self.delivered) as usize
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.started == self.delivered
    }

    pub(crate) fn finished(&self) -> u64 {
        self.finished
    }

    pub(crate) fn unfinished(&self) -> usize {
        (self.started - self.finished) as usize
    }

    /// The item that the others wait for, if they are in order.
    pub(crate) fn awaited(&self) -> Option<Place> {
        self.ordered.then_some(self.delivered)
    }

    /// After a failure, the first place from which no result will be delivered.
    pub(crate) fn cutoff(&self) -> Option<Place> {
        let (place, _) = self.failure.as_ref()?;
        Some(if self.ordered { *place } else { 0 })
    }

    /// Counts an item in, and gives its place.
    #[inline]
    pub(crate) fn start(&mut self) -> Place {
        self.started += 1;
        self.started - 1
    }

    #[inline(always)]
    pub(crate) fn finish(&mut self, place: Place, outcome: Outcome<U, X>) {
        self.finished += 1;
        let result = match outcome {
            Ok(result) => Slot::Finished(result),
            Err(error) => return self.fail(place, error),
        };
        let index = match self.ordered {
            true => (place - self.delivered) as usize,
            false => self.slots.len(),
        };
        while self.slots.len() < index {
            self.slots.push_back(Slot::Unfinished);
        }
        match self.slots.get_mut(index) {
            Some(slot) => *slot = result,
            None => self.slots.push_back(result),
        }
    }

    #[cold]
    fn fail(&mut self, place: Place, error: Error<X>) {
        if self.cutoff().is_none_or(|cutoff| place < cutoff) {
            self.failure = Some((place, error));
        }
    }

    /// Whether the next thing for the consumer is here: a result, or the failure.
    #[inline]
    pub(crate) fn is_ready(&self) -> bool {
        matches!(self.slots.front(), Some(Slot::Finished(_))) || self.is_failure_next()
    }

    fn is_failure_next(&self) -> bool {
        self.failure
            .as_ref()
            .is_some_and(|(place, _)| match self.ordered {
                true => *place == self.delivered,
                false => self.slots.is_empty(),
            })
    }

    /// Delivers the results that are due and wanted, and says whether that made room.
    ///
    /// # Errors
    ///
    /// The failure, once it is next. It needs no demand.
    #[inline]
    pub(crate) fn deliver(&mut self, to: &mut Downstream<impl Sink<U>>) -> Result<bool, Error<X>> {
        let before = self.delivered;
        while let Some(Slot::Finished(result)) = self.slots.front_mut() {
            if result.is_some() && !to.is_open() {
                break;
            }
            let result = result.take();
            self.slots.pop_front();
            self.delivered += 1;
            result.into_iter().for_each(|result| to.emit(result));
        }
        match self
            .is_failure_next()
            .then(|| self.failure.take())
            .flatten()
        {
            Some((_, error)) => Err(error),
            None => Ok(self.delivered > before),
        }
    }

    /// Takes the results that were not delivered.
    pub(crate) fn drain(&mut self) -> impl Iterator<Item = U> {
        self.slots.drain(..).filter_map(|slot| match slot {
            Slot::Finished(result) => result,
            Slot::Unfinished => None,
        })
    }
}
