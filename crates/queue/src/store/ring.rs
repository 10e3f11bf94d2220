//! The bounded store: a multi-producer multi-consumer ring with a stamp on each slot, after
//! Dmitry Vyukov's design.
//!
//! A *position* is a lap, a closed bit (in the tail only) and an index, from high bits to low.
//! Indices run to exactly the capacity. A slot's *stamp* is the lap that it is ready for, plus
//! [`FULL`] once that lap's item is in it.
//!
//! A push or a pop checks the stamps of a run of slots, *claims* the run by moving its side's
//! position past it, and then, slot by slot, moves the item and restamps. Neither reads the other
//! side's position, and neither waits: a slot whose owner was preempted looks full or empty.
//!
//! # Orderings
//!
//! Stamps are stored with Release and loaded with Acquire, which hands each slot from one owner
//! to the next. Positions are moved with SeqCst and loaded with Acquire, so that whoever reads one
//! also sees what was counted before it moved.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use crossbeam_utils::CachePadded;

use super::slot::{Occupant, Slot, Vacancy, prefetch, zeroed};
use super::{Miss, Ticket, try_move};
use crate::backoff::step_aside;
use crate::sync::AtomicU64;

/// In a stamp: the slot holds an item.
const FULL: u64 = 1;
/// In a stamp: that item has a ticket. Never set without [`FULL`], so the closed bit of a tiny ring,
/// which is the same bit, matches no stamp.
const TICKETED: u64 = 2;

/// A ring prefetches only if it is this many times as long as the distance.
const PREFETCHES_PER_RING: usize = 4;

pub(crate) struct Ring<T> {
    tail: CachePadded<AtomicU64>,
    head: CachePadded<AtomicU64>,
    slots: Box<[Slot<T>]>,
    /// Beside the slots, so that items without a ticket do not carry room for one. Relaxed: the
    /// stamps order them, and a stale reading is thrown away when the claim fails.
    tickets: Box<[AtomicU64]>,
    /// Likewise; empty unless items are weighed.
    weights: Box<[AtomicU64]>,
    shape: Shape,
}

/// The arithmetic of positions. It is copied for each operation, since the compiler would otherwise
/// read it again after every atomic access.
#[derive(Clone, Copy)]
struct Shape {
    len: usize,
    /// The bits of a position that are its index: those below the closed bit.
    index_mask: u64,
    /// Where the lap starts: just above the closed bit.
    lap_shift: u32,
    /// How many slots ahead to prefetch: none in a small ring, where that slot is the other side's.
    ahead: usize,
    /// The position of the first item ever, for the tests of wrap-around.
    #[cfg(test)]
    origin: u64,
}

impl Shape {
    #[inline(always)]
    fn closed_bit(self) -> u64 {
        self.index_mask + 1
    }

    /// The lap and the index of a position. The lap keeps the closed bit, and so matches no stamp.
    #[inline(always)]
    fn split(self, position: u64) -> (u64, usize) {
        let index = position & self.index_mask;
        (position - index, index as usize)
    }

    #[inline(always)]
    fn next_lap(self, lap: u64) -> u64 {
        lap.wrapping_add(self.closed_bit() * 2)
    }

    /// The position `count` slots on, which is no further than the end of the lap.
    #[inline(always)]
    fn advance(self, position: u64, count: usize) -> u64 {
        let (lap, index) = self.split(position);
        if index + count < self.len {
            position + count as u64
        } else {
            rarely();
            self.next_lap(lap)
        }
    }

    #[inline(always)]
    fn serial(self, position: u64) -> u64 {
        #[cfg(test)]
        let position = position.wrapping_sub(self.origin);
        (position >> self.lap_shift) * self.len as u64 + (position & self.index_mask)
    }
}

/// Makes a branch of what would be a conditional move, which the next claim would have to wait for.
#[cold]
#[inline(always)]
fn rarely() {}

// SAFETY: a slot's item is only touched by the one thread that claimed it, so sharing the ring
// only ever moves a `T` between threads.
unsafe impl<T: Send> Sync for Ring<T> {}

impl<T> Ring<T> {
    /// `None` if the memory cannot be had. `capacity` is not 0.
    pub(crate) fn new(capacity: usize, weighed: bool) -> Option<Self> {
        // At least 2, which leaves room below the lap for a stamp's two flags.
        let closed_bit = capacity.next_power_of_two().max(2) as u64;
        let is_long = capacity >= Slot::<T>::AHEAD * PREFETCHES_PER_RING;
        Some(Self {
            tail: CachePadded::default(),
            head: CachePadded::default(),
            slots: zeroed(capacity)?,
            tickets: zeroed(capacity)?,
            weights: zeroed(if weighed { capacity } else { 0 })?,
            shape: Shape {
                len: capacity,
                index_mask: closed_bit - 1,
                lap_shift: closed_bit.ilog2() + 1,
                ahead: if is_long { Slot::<T>::AHEAD } else { 0 },
                #[cfg(test)]
                origin: 0,
            },
        })
    }

    /// A ring whose positions wrap around after `laps` laps.
    #[cfg(all(test, not(loom)))]
    pub(crate) fn about_to_wrap(capacity: usize, laps: u64) -> Self {
        let mut ring = Self::new(capacity, false).unwrap();
        ring.shape.origin = (laps << ring.shape.lap_shift).wrapping_neg();
        let stamps = ring.slots.iter().map(|slot| &slot.stamp);
        stamps
            .chain([&*ring.head, &*ring.tail])
            .for_each(|word| word.store(ring.shape.origin, Relaxed));
        ring
    }

    /// The slot that one of this ring's positions is at.
    #[inline(always)]
    fn slot(&self, shape: Shape, position: u64) -> &Slot<T> {
        let (_, index) = shape.split(position);
        debug_assert!(index < self.slots.len());
        // SAFETY: a position starts at index 0, and only `advance` changes its index.
        unsafe { self.slots.get_unchecked(index) }
    }

    /// Asks for a slot some way past `slot`, which is at `index`.
    #[inline(always)]
    fn prefetch(shape: Shape, slot: &Slot<T>, index: usize) {
        let mut ahead = std::ptr::from_ref(slot).wrapping_add(shape.ahead);
        if index + shape.ahead >= shape.len {
            rarely();
            ahead = ahead.wrapping_sub(shape.len);
        }
        prefetch(ahead);
    }

    /// The slots from `index` on, `most` at most, that have the stamp `wanted`.
    #[inline(always)]
    fn run(&self, index: usize, most: usize, wanted: u64) -> &[Slot<T>] {
        let slots = &self.slots[index..];
        let ready = slots
            .iter()
            .take(most)
            .take_while(|slot| slot.stamp.load(Acquire) == wanted);
        &slots[..ready.count()]
    }

    #[inline(always)]
    pub(super) fn reserve(&self, admits: impl FnOnce(u64) -> bool) -> Option<Vacancy<'_, T>> {
        let (tail, shape) = (self.tail.load(Acquire), self.shape);
        let ((lap, index), slot) = (shape.split(tail), self.slot(shape, tail));
        if slot.stamp.load(Acquire) != lap || !admits(shape.serial(tail)) {
            return None;
        }
        if !try_move(&self.tail, tail, shape.advance(tail, 1)) {
            step_aside();
            return None;
        }
        Self::prefetch(shape, slot, index);
        // SAFETY: the stamp said that the slot is empty and its last reader done, and the claim
        // makes this thread its only writer in this lap.
        Some(unsafe { Vacancy::new(slot, lap | FULL) })
    }

    /// Whether the item with this serial, whose slot has been claimed, is still being written. A hint.
    #[inline]
    pub(super) fn is_being_written(&self, serial: u64) -> bool {
        let len = self.shape.len as u64;
        let lap = (serial / len) << self.shape.lap_shift;
        self.slots[(serial % len) as usize].stamp.load(Relaxed) == lap
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn push<const REOPENS: bool>(
        &self,
        most: usize,
        room: impl Fn(u64) -> usize,
        mut make: impl FnMut(u64) -> (T, Ticket),
    ) -> Result<(u64, usize), Miss> {
        let shape = self.shape;
        loop {
            let seen = self.tail.load(Acquire);
            let tail = seen & !shape.closed_bit();
            if tail != seen && !REOPENS {
                return Err(Miss::Closed);
            }
            let ((lap, index), first) = (shape.split(tail), shape.serial(tail));
            let free = self.run(index, most, lap);
            let count = free.len().min(room(first));
            if count == 0 {
                if self.tail.load(Acquire) == seen {
                    return Err(Miss::NotYet);
                }
            } else if try_move(&self.tail, seen, shape.advance(tail, count)) {
                for (offset, slot) in free[..count].iter().enumerate() {
                    Self::prefetch(shape, slot, index + offset);
                    let (item, ticket) = make(first + offset as u64);
                    let flags = if ticket.is_none() {
                        FULL
                    } else {
                        self.attach(index + offset, ticket)
                    };
                    // SAFETY: as in `reserve`.
                    unsafe { Vacancy::new(slot, lap | flags) }.fill(item);
                }
                return Ok((first, count));
            }
            step_aside();
        }
    }

    /// Stores a slot's ticket, and returns the flags for its stamp.
    #[cold]
    fn attach(&self, index: usize, ticket: Ticket) -> u64 {
        self.tickets[index].store(ticket.word, Relaxed);
        if let Some(weight) = self.weights.get(index) {
            weight.store(ticket.weight, Relaxed);
        }
        FULL | TICKETED
    }

    /// # Safety
    ///
    /// The caller saw the slot at `position` full, claimed it, and calls this once for that claim.
    #[inline(always)]
    unsafe fn occupant(
        shape: Shape,
        slot: &Slot<T>,
        position: u64,
        ticket: Ticket,
    ) -> Occupant<'_, T> {
        let (lap, _) = shape.split(position);
        // SAFETY: the stamp said that the item is written, and the claim that it is the caller's.
        unsafe { Occupant::new(slot, shape.next_lap(lap), shape.serial(position), ticket) }
    }

    #[inline(always)]
    pub(super) fn claim_one(&self, admits: impl Fn(u64) -> bool) -> Option<Occupant<'_, T>> {
        // If another receiver has the line, this fetches it once, not to read and again to write.
        prefetch(&raw const *self.head);
        loop {
            let (head, shape) = (self.head.load(Acquire), self.shape);
            let ((lap, index), slot) = (shape.split(head), self.slot(shape, head));
            if slot.stamp.load(Acquire) != lap | FULL {
                if self.head.load(Acquire) == head {
                    return None;
                }
            } else if !admits(shape.serial(head)) {
                return None;
            } else if try_move(&self.head, head, shape.advance(head, 1)) {
                Self::prefetch(shape, slot, index);
                // SAFETY: seen full and claimed just above.
                return Some(unsafe { Self::occupant(shape, slot, head, Ticket::NONE) });
            }
            step_aside();
        }
    }

    #[inline]
    pub(super) fn pop_run(
        &self,
        most: usize,
        mut take: impl FnMut(T, Ticket),
    ) -> Option<(u64, usize)> {
        let shape = self.shape;
        loop {
            let head = self.head.load(Acquire);
            let (lap, index) = shape.split(head);
            let full = self.run(index, most, lap | FULL);
            if full.is_empty() {
                if self.head.load(Acquire) == head {
                    return None;
                }
            } else if try_move(&self.head, head, shape.advance(head, full.len())) {
                for (offset, slot) in full.iter().enumerate() {
                    Self::prefetch(shape, slot, index + offset);
                    // SAFETY: seen full and claimed just above.
                    let occupant =
                        unsafe { Self::occupant(shape, slot, head + offset as u64, Ticket::NONE) };
                    take(occupant.take(), Ticket::NONE);
                }
                return Some((shape.serial(head), full.len()));
            }
            step_aside();
        }
    }

    pub(super) fn pop_if<A>(
        &self,
        mut approve: impl FnMut(u64, Ticket) -> Option<A>,
    ) -> Option<(Occupant<'_, T>, A)> {
        loop {
            let (head, ticket) = self.front()?;
            let (shape, slot) = (self.shape, self.slot(self.shape, head));
            let approval = approve(shape.serial(head), ticket)?;
            if try_move(&self.head, head, shape.advance(head, 1)) {
                // SAFETY: `front` saw it full, and it was claimed just above.
                let occupant = unsafe { Self::occupant(shape, slot, head, ticket) };
                return Some((occupant, approval));
            }
        }
    }

    /// The head and its item's ticket, if that item is there.
    #[inline]
    fn front(&self) -> Option<(u64, Ticket)> {
        loop {
            let head = self.head.load(Acquire);
            let (lap, index) = self.shape.split(head);
            let stamp = self.slots[index].stamp.load(Acquire);
            if stamp == lap | FULL {
                return Some((head, Ticket::NONE));
            }
            if stamp == lap | FULL | TICKETED {
                let weight = self
                    .weights
                    .get(index)
                    .map_or(0, |weight| weight.load(Relaxed));
                return Some((
                    head,
                    Ticket {
                        word: self.tickets[index].load(Relaxed),
                        weight,
                    },
                ));
            }
            if self.head.load(Acquire) == head {
                return None;
            }
        }
    }

    #[inline]
    pub(super) fn peek(&self) -> Option<Ticket> {
        self.front().map(|(_, ticket)| ticket)
    }

    pub(super) fn has_free_slot(&self) -> bool {
        loop {
            let tail = self.tail.load(Acquire);
            let (lap, index) = self.shape.split(tail & !self.shape.closed_bit());
            let free = self.slots[index].stamp.load(Acquire) == lap;
            if free || self.tail.load(Acquire) == tail {
                return free;
            }
        }
    }

    pub(super) fn close(&self) -> bool {
        self.tail.fetch_or(self.shape.closed_bit(), AcqRel) & self.shape.closed_bit() == 0
    }

    #[inline(always)]
    pub(super) fn sent(&self) -> u64 {
        self.shape.serial(self.tail.load(Acquire))
    }

    #[inline(always)]
    pub(super) fn taken(&self) -> u64 {
        self.shape.serial(self.head.load(Acquire))
    }
}

impl<T> Drop for Ring<T> {
    fn drop(&mut self) {
        while let Some((first, ())) = self.pop_if(|_, _| Some(())) {
            drop(first.take());
        }
    }
}
