//! The unbounded store: a chain of blocks of slots, each slot used once in a block's turn.
//!
//! It follows crossbeam's `SegQueue`, but takes one locked instruction on each side where that
//! takes two, and its positions also count and close. The process aborts when memory runs out.
//!
//! A *position* is a serial and two flags. A thread *claims* slots by moving its side's position
//! past them, and touches a block only once it has a claim in it. The side's block pointer changes
//! only while its position is [`BUSY`], so a claim that succeeds also vouches for the pointer read
//! before it. A block is freed, or kept for reuse, when a later one is reached and all its slots
//! are [`DONE`].
//!
//! # Preempted peers
//!
//! A receiver claims only slots that are known to be written, so it never has to wait for one. It
//! may not look at a slot before it has a claim in the block, so whoever claims the last known slot
//! looks ahead from there for the others. If nothing was written by then, the next receiver makes the
//! head busy in order to look. As in a ring, an item behind a preempted sender cannot be had.
//!
//! A thread that finds its own side busy does wait, since it would be wrong to say full or empty. A side
//! is busy only briefly, and seldom. If the thread that has it was preempted, the other sleeps.
//!
//! # Orderings
//!
//! Stamps and links are stored with Release and loaded with Acquire. Positions are loaded with
//! Acquire and moved with SeqCst, which the wait lists rely on; that also orders the block pointers.

use std::alloc::{Layout, handle_alloc_error};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crossbeam_utils::CachePadded;

use super::slot::{Occupant, Slot, Vacancy, prefetch, zeroed};
use super::{Miss, Shelf, Ticket, try_move};
use crate::backoff::{await_peer, spin_for_peer, step_aside};
use crate::sync::{AtomicPtr, AtomicU64};

/// In a position: one thread has this side to itself, to change blocks or to look at a ticket.
const BUSY: u64 = 1;
/// In the tail.
const CLOSED: u64 = 2;
const SERIAL_SHIFT: u32 = 2;

/// A stamp: not written yet. That of a written slot is its ticket's word, which is odd, or `FULL`.
const EMPTY: u64 = 0;
const FULL: u64 = 2;
/// A stamp: read, and never touched again.
const DONE: u64 = 4;

/// The size to aim for in a block: its allocation then costs well under a nanosecond per small item.
const BLOCK_BYTES: usize = 16 << 10;
/// The most slots in a block, so that a queue that carries one small item stays small.
const MOST_SLOTS: usize = if cfg!(loom) { 2 } else { 256 };

/// Blocks kept for reuse. Freeing each on another thread than made it takes a third of the time of
/// a queue of small items, and a few cover the swings in its length.
const SPARE_BLOCKS: usize = 4;

struct Block<T> {
    /// The serial of its first slot.
    first: u64,
    next: AtomicPtr<Block<T>>,
    slots: Box<[Slot<T>]>,
    /// Empty unless items are weighed. Relaxed: the stamps order them.
    weights: Box<[AtomicU64]>,
}

impl<T> Block<T> {
    /// A power of two.
    const LEN: usize = match BLOCK_BYTES / size_of::<Slot<T>>() {
        0 | 1 => 2,
        fit if fit < MOST_SLOTS => 1 << fit.ilog2(),
        _ => MOST_SLOTS,
    };

    fn new(first: u64, weighed: bool) -> Box<Self> {
        let arrays = zeroed(Self::LEN).zip(zeroed(if weighed { Self::LEN } else { 0 }));
        let (slots, weights) =
            arrays.unwrap_or_else(|| handle_alloc_error(Layout::new::<Slot<T>>()));
        Box::new(Self {
            first,
            next: AtomicPtr::new(null_mut()),
            slots,
            weights,
        })
    }

    #[inline(always)]
    fn offset(serial: u64) -> usize {
        serial as usize % Self::LEN
    }

    #[inline(always)]
    fn slot(&self, serial: u64) -> &Slot<T> {
        // SAFETY: there are `LEN` slots, and an offset is less than that.
        unsafe { self.slots.get_unchecked(Self::offset(serial)) }
    }

    /// The ticket of a slot that is known to be written.
    #[inline(always)]
    fn ticket(&self, serial: u64) -> Ticket {
        match self.slot(serial).stamp.load(Acquire) {
            FULL => Ticket::NONE,
            word => Ticket {
                word,
                weight: self
                    .weights
                    .get(Self::offset(serial))
                    .map_or(0, |weight| weight.load(Relaxed)),
            },
        }
    }
}

#[cold]
fn await_not_busy(position: &AtomicU64) {
    await_peer(|| (position.load(Relaxed) & BUSY == 0).then_some(()));
}

/// Slots that a receiver has claimed.
struct Run<T> {
    block: *const Block<T>,
    first: u64,
    count: usize,
    /// The senders are far enough ahead that a prefetch will not take a line from them.
    has_lead: bool,
}

impl<T> Run<T> {
    /// # Safety
    ///
    /// `serial` is in the run, and has not been asked for before. The chain outlives `'a`.
    #[inline(always)]
    unsafe fn occupant<'a>(&self, serial: u64) -> Occupant<'a, T> {
        // SAFETY: a block lives until all its slots are done, and this one is not.
        let block = unsafe { &*self.block };
        if self.has_lead && Block::<T>::offset(serial) + Slot::<T>::AHEAD < Block::<T>::LEN {
            prefetch(std::ptr::from_ref(block.slot(serial)).wrapping_add(Slot::<T>::AHEAD));
        }
        let ticket = block.ticket(serial);
        // SAFETY: claimed, and known to be written.
        unsafe { Occupant::new(block.slot(serial), DONE, serial, ticket) }
    }
}

struct Side<T> {
    position: AtomicU64,
    /// The block of the last slot claimed, or that of the next. Null before the first.
    block: AtomicPtr<Block<T>>,
    /// In the head: every slot below this serial has been written. It may go back, which only makes
    /// a receiver look again. Release and Acquire pass on what the thread that looked has seen.
    written: AtomicU64,
}

impl<T> Side<T> {
    fn new() -> CachePadded<Self> {
        let (position, written) = Default::default();
        CachePadded::new(Self {
            position,
            block: AtomicPtr::new(null_mut()),
            written,
        })
    }
}

pub(super) struct Chain<T> {
    tail: CachePadded<Side<T>>,
    head: CachePadded<Side<T>>,
    /// The first block not yet freed. Set by the first push; then changed only under a busy head.
    oldest: AtomicPtr<Block<T>>,
    spares: Shelf<Box<Block<T>>, SPARE_BLOCKS>,
    weighed: bool,
    /// Every pop goes through `pop_if`, and no slot is ever known to be written.
    inspected: bool,
    items: std::marker::PhantomData<Box<Block<T>>>,
}

// SAFETY: a slot's item is only touched by the one thread that claimed it, so sharing the chain
// only ever moves a `T` between threads.
unsafe impl<T: Send> Sync for Chain<T> {}

impl<T> Chain<T> {
    pub(super) fn new(weighed: bool, inspected: bool) -> Self {
        let oldest = AtomicPtr::new(null_mut());
        Self {
            tail: Side::new(),
            head: Side::new(),
            oldest,
            spares: Shelf::default(),
            weighed,
            inspected,
            items: std::marker::PhantomData,
        }
    }

    /// Leaves the first slot of each block to `push`.
    #[inline(always)]
    pub(super) fn reserve(&self, admits: impl FnOnce(u64) -> bool) -> Option<Vacancy<'_, T>> {
        let tail = self.tail.position.load(Acquire);
        let serial = tail >> SERIAL_SHIFT;
        if tail & (BUSY | CLOSED) != 0 || Block::<T>::offset(serial) == 0 || !admits(serial) {
            return None;
        }
        let block = self.tail.block.load(Relaxed);
        if !try_move(&self.tail.position, tail, tail + (1 << SERIAL_SHIFT)) {
            step_aside();
            return None;
        }
        // SAFETY: the claim is in this block, which lives at least until this slot is stamped. The
        // slot is new, and the claim makes this thread its only writer.
        Some(unsafe { Vacancy::new((*block).slot(serial), FULL) })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn push<const REOPENS: bool>(
        &self,
        most: usize,
        room: impl Fn(u64) -> usize,
        mut make: impl FnMut(u64) -> (T, Ticket),
    ) -> Result<(u64, usize), Miss> {
        let (block, first, count) = loop {
            let tail = self.tail.position.load(Acquire);
            if tail & CLOSED != 0 && !REOPENS {
                return Err(Miss::Closed);
            }
            let first = tail >> SERIAL_SHIFT;
            let offset = Block::<T>::offset(first);
            let count = most.min(Block::<T>::LEN - offset).min(room(first));
            if count == 0 {
                return Err(Miss::NotYet);
            }
            let (block, end) = (
                self.tail.block.load(Relaxed),
                (tail & !CLOSED) + ((count as u64) << SERIAL_SHIFT),
            );
            if tail & BUSY != 0 {
                await_not_busy(&self.tail.position);
            } else if offset == 0 {
                if let Some(block) = self.open_block(tail, end) {
                    break (block, first, count);
                }
            } else if try_move(&self.tail.position, tail, end) {
                break (block, first, count);
            } else {
                step_aside();
            }
        };
        for serial in first..first + count as u64 {
            let (item, ticket) = make(serial);
            // SAFETY: the claim is in this block, which lives at least until this slot is stamped.
            let block = unsafe { &*block };
            let stamp = if ticket.is_none() {
                FULL
            } else {
                let weight = block.weights.get(Block::<T>::offset(serial));
                weight.inspect(|weight| weight.store(ticket.weight, Relaxed));
                ticket.word
            };
            // SAFETY: as in `reserve`.
            unsafe { Vacancy::new(block.slot(serial), stamp) }.fill(item);
        }
        Ok((first, count))
    }

    /// Claims from `tail` to `end` in a new block, unless the tail has moved.
    #[cold]
    fn open_block(&self, tail: u64, end: u64) -> Option<*mut Block<T>> {
        // Allocated first, so that other senders wait for only a few stores.
        let block = self.empty_block(tail >> SERIAL_SHIFT);
        if !try_move(&self.tail.position, tail, end | BUSY) {
            self.spares.put(block);
            return None;
        }
        let (block, last) = (Box::into_raw(block), self.tail.block.load(Relaxed));
        self.tail.block.store(block, Relaxed);
        // Not a store, since the closed bit may have been set meanwhile.
        self.tail.position.fetch_and(!BUSY, Release);
        // SAFETY: no block is freed before it has a successor.
        unsafe { last.as_ref() }
            .map_or(&self.oldest, |last| &last.next)
            .store(block, Release);
        Some(block)
    }

    fn empty_block(&self, first: u64) -> Box<Block<T>> {
        let Some(mut block) = self.spares.take() else {
            return Block::new(first, self.weighed);
        };
        block.first = first;
        // Relaxed: the block is this thread's alone, until `open_block` publishes it.
        block.next.store(null_mut(), Relaxed);
        (block.slots.iter()).for_each(|slot| slot.stamp.store(EMPTY, Relaxed));
        block
    }

    /// How many items from `serial` on are known to be written.
    #[inline(always)]
    fn available(&self, serial: u64) -> usize {
        self.head.written.load(Acquire).saturating_sub(serial) as usize
    }

    /// Tells the receivers how many slots of `block` are written after `last`, which is.
    #[inline(never)]
    fn look_ahead(&self, block: &Block<T>, last: u64) {
        let ahead = block.slots[Block::<T>::offset(last) + 1..].iter();
        let written = ahead.take_while(|slot| slot.stamp.load(Acquire) != EMPTY);
        (self.head.written).store(last + 1 + written.count() as u64, Release);
    }

    /// Claims a run of items, but leaves the first of each block to `pop_if`.
    #[inline(always)]
    fn claim(&self, most: usize, admits: impl Fn(u64) -> bool) -> Option<Run<T>> {
        loop {
            let head = self.head.position.load(Acquire);
            let first = head >> SERIAL_SHIFT;
            if Block::<T>::offset(first) == 0 || head & BUSY != 0 || self.inspected {
                return None;
            }
            // What is known never reaches past the head's block.
            let available = self.available(first);
            if available == 0 || !admits(first) {
                return None;
            }
            let (block, count) = (self.head.block.load(Relaxed), most.min(available));
            if try_move(
                &self.head.position,
                head,
                head + ((count as u64) << SERIAL_SHIFT),
            ) {
                if count == available {
                    // SAFETY: the claim is in this block, and its slots are not done.
                    self.look_ahead(unsafe { &*block }, first + count as u64 - 1);
                }
                return Some(Run {
                    block,
                    first,
                    count,
                    has_lead: available > Slot::<T>::AHEAD,
                });
            }
            step_aside();
        }
    }

    #[inline(always)]
    pub(super) fn claim_one(&self, admits: impl Fn(u64) -> bool) -> Option<Occupant<'_, T>> {
        let run = self.claim(1, admits)?;
        // SAFETY: the run's only item, taken once.
        Some(unsafe { run.occupant(run.first) })
    }

    #[inline]
    pub(super) fn pop_run(
        &self,
        most: usize,
        mut take: impl FnMut(T, Ticket),
    ) -> Option<(u64, usize)> {
        let run = self.claim(most, |_| true)?;
        for serial in run.first..run.first + run.count as u64 {
            // SAFETY: each of the run's items, taken once.
            let occupant = unsafe { run.occupant(serial) };
            let ticket = occupant.ticket;
            take(occupant.take(), ticket);
        }
        Some((run.first, run.count))
    }

    /// Makes the head busy and returns it, unless the chain is empty.
    fn seize_head(&self) -> Option<u64> {
        let position = &self.head.position;
        loop {
            let head = position.load(Acquire);
            if !self.is_claimed(head >> SERIAL_SHIFT) {
                return None;
            }
            if head & BUSY == 0 && try_move(position, head, head | BUSY) {
                return Some(head);
            }
            step_aside();
            await_not_busy(position);
        }
    }

    /// Whether a sender has claimed `serial`. It reads the senders' cache line only if it has to.
    #[inline(always)]
    pub(super) fn is_claimed(&self, serial: u64) -> bool {
        self.available(serial) > 0 || self.sent() > serial
    }

    /// Has the head to itself while `approve` runs.
    pub(super) fn pop_if<A>(
        &self,
        mut approve: impl FnMut(u64, Ticket) -> Option<A>,
    ) -> Option<(Occupant<'_, T>, A)> {
        let head = self.seize_head()?;
        let serial = head >> SERIAL_SHIFT;
        // SAFETY: the head is busy, and a sender has claimed `serial`. That slot is not done, so its
        // block lives.
        let block = unsafe { self.reach(serial) }.map(|block| unsafe { &*block });
        let approved = block.and_then(|block| {
            let stamp = &block.slot(serial).stamp;
            spin_for_peer(|| (stamp.load(Acquire) != EMPTY).then_some(()))?;
            let ticket = block.ticket(serial);
            Some((block, ticket, approve(serial, ticket)?))
        });
        let end = head + (u64::from(approved.is_some()) << SERIAL_SHIFT);
        let moved = try_move(&self.head.position, head | BUSY, end);
        debug_assert!(moved, "nobody else moves a busy head");
        let (block, ticket, approval) = approved?;
        if !self.inspected && self.available(serial) <= 1 {
            self.look_ahead(block, serial);
        }
        // SAFETY: claimed by that move, and seen written.
        let occupant = unsafe { Occupant::new(block.slot(serial), DONE, serial, ticket) };
        Some((occupant, approval))
    }

    /// Moves the head's pointer on to the block of `serial`, and frees the blocks that are done.
    /// `None` if the sender that opened that block has yet to link it.
    ///
    /// # Safety
    ///
    /// The caller made the head busy at `serial`, which a sender has claimed.
    unsafe fn reach(&self, serial: u64) -> Option<*mut Block<T>> {
        let block = self.head.block.load(Relaxed);
        // SAFETY: the head's block is never freed.
        let link = match unsafe { block.as_ref() } {
            Some(current) if serial < current.first + Block::<T>::LEN as u64 => return Some(block),
            Some(current) => &current.next,
            None => &self.oldest,
        };
        let block = spin_for_peer(|| Some(link.load(Acquire)).filter(|next| !next.is_null()))?;
        self.head.block.store(block, Relaxed);
        let mut oldest = self.oldest.load(Relaxed);
        let is_done = |block: &Block<T>| {
            block
                .slots
                .iter()
                .all(|slot| slot.stamp.load(Acquire) == DONE)
        };
        // SAFETY: only the thread that has the head frees blocks.
        while oldest != block && is_done(unsafe { &*oldest }) {
            // SAFETY: it came from a box. Its slots are done and its link is set, so nobody will
            // touch it again.
            let done = unsafe { Box::from_raw(oldest) };
            oldest = done.next.load(Relaxed);
            self.spares.put(done);
        }
        self.oldest.store(oldest, Relaxed);
        Some(block)
    }

    #[inline]
    pub(super) fn peek(&self) -> Option<Ticket> {
        if self.available(self.taken()) > 0 {
            return Some(Ticket::NONE);
        }
        let mut seen = None;
        self.pop_if(|_, ticket| {
            seen = Some(ticket);
            None::<()>
        });
        seen
    }

    pub(super) fn close(&self) -> bool {
        self.tail
            .position
            .fetch_or(CLOSED, std::sync::atomic::Ordering::AcqRel)
            & CLOSED
            == 0
    }

    #[inline(always)]
    pub(super) fn sent(&self) -> u64 {
        self.tail.position.load(Acquire) >> SERIAL_SHIFT
    }

    #[inline(always)]
    pub(super) fn taken(&self) -> u64 {
        self.head.position.load(Acquire) >> SERIAL_SHIFT
    }
}

impl<T> Drop for Chain<T> {
    fn drop(&mut self) {
        while let Some((first, ())) = self.pop_if(|_, _| Some(())) {
            drop(first.take());
        }
        let mut block = self.oldest.load(Relaxed);
        while !block.is_null() {
            // SAFETY: it came from a box, and nobody else has the chain.
            block = unsafe { Box::from_raw(block) }.next.load(Relaxed);
        }
    }
}
