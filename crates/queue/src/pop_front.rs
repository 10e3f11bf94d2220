//! A caller's `Vec` or `Option`, as the source of the items to be sent.

use std::collections::VecDeque;

/// Lends out the items of a `Vec` from the front. Those not taken stay in it.
#[derive(Debug)]
pub struct PopFront<'a, T> {
    home: &'a mut Vec<T>,
    items: VecDeque<T>,
}

impl<'a, T> PopFront<'a, T> {
    /// Starts at the first item.
    pub fn new(home: &'a mut Vec<T>) -> Self {
        Self {
            items: std::mem::take(home).into(),
            home,
        }
    }

    /// The next item, where it stands.
    pub(crate) fn front(&self) -> Option<&T> {
        self.items.front()
    }

    /// Takes back an item that was refused.
    pub(crate) fn put_back(&mut self, item: T) {
        self.items.push_front(item);
    }
}

impl<T> Iterator for PopFront<'_, T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        self.items.pop_front()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.items.len(), Some(self.items.len()))
    }
}

impl<T> ExactSizeIterator for PopFront<'_, T> {}

impl<T> Drop for PopFront<'_, T> {
    fn drop(&mut self) {
        *self.home = std::mem::take(&mut self.items).into();
    }
}

/// Lends out the item in an `Option`, where it stays if it is not taken.
pub(crate) struct Single<'a, T>(pub(crate) &'a mut Option<T>);

impl<T> Iterator for Single<'_, T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        self.0.take()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.iter().size_hint()
    }
}

impl<T> ExactSizeIterator for Single<'_, T> {}
