//! The limit on the queued items' weight, and the reservation that keeps a heavy item from starving.
//!
//! Light items may pass a heavy one that is waiting to fit, but not for ever. Once all that were ahead
//! of it have left, its sender *reserves* its weight, and lighter items must then leave that much free.
//! There is one reservation, which goes to the sender that has waited longest. Items that are at least
//! as heavy are not held back: whenever one of them fits, so does the holder.
//!
//! The holder may be a future that is never polled again, so a reservation lapses once there has been
//! room for it for a *grace* period. A sender that has to reserve again gets twice as long, up to a limit.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::time::{Duration, Instant};

use crate::sync::{AtomicU64, Mutex, MutexGuard, lock};

/// The first grace period: ample for a wake-up, and no longer than a blocked sender may be kept from room.
const GRACE: Duration = Duration::from_millis(1);
/// The longest is 64 times that, so a holder that is never polled again holds nobody up for long.
const MOST_DOUBLINGS: u32 = 6;

/// How much the queued items may weigh. A sender adds its item's weight before it pushes; the
/// wait lists' fences order the sum and the reservation for sleepers.
pub(super) struct Scale {
    pub(super) max: u64,
    used: AtomicU64,
    /// The weight of the reservation, or 0, for senders to read without the lock.
    reserved: AtomicU64,
    reservation: Mutex<Option<Reservation>>,
}

struct Reservation {
    /// The holder's [`Seniority::since`] and weight. Senders that agree on both are as one.
    holder: (u64, u64),
    grace: Duration,
    /// Set while there is room for the holder.
    lapses_at: Option<Instant>,
}

/// What a waiting sender remembers. It must [give it up](super::Buffer::give_up_seniority) afterwards.
#[derive(Debug, Default)]
pub(crate) struct Seniority {
    /// How many items had been sent when it began to wait.
    pub(super) since: Option<u64>,
    /// How many reservations it has made.
    reservations: u32,
}

impl Scale {
    pub(super) fn new(max: u64) -> Self {
        Self {
            max,
            used: AtomicU64::new(0),
            reserved: AtomicU64::new(0),
            reservation: Mutex::new(None),
        }
    }

    pub(super) fn used(&self) -> u64 {
        self.used.load(Acquire)
    }

    /// The sum that an item of `weight` may bring the queue to.
    fn ceiling(&self, weight: u64) -> u64 {
        if self.reserved.load(Acquire) <= weight {
            return self.max;
        }
        let reserved = self.reservation().as_ref().map(|held| held.holder.1);
        self.max - reserved.filter(|&reserved| reserved > weight).unwrap_or(0)
    }

    pub(super) fn fits(&self, weight: u64) -> bool {
        (self.used().checked_add(weight)).is_some_and(|sum| sum <= self.ceiling(weight))
    }

    pub(super) fn add(&self, weight: u64) -> bool {
        let ceiling = self.ceiling(weight);
        let sum = |used: u64| used.checked_add(weight).filter(|&sum| sum <= ceiling);
        self.used.fetch_update(AcqRel, Acquire, sum).is_ok()
    }

    pub(super) fn subtract(&self, weight: u64) {
        self.used.fetch_sub(weight, AcqRel);
    }

    /// Locks the reservation, and lets it lapse if it is time. A model has no clock, so there none does.
    fn reservation(&self) -> MutexGuard<'_, Option<Reservation>> {
        let mut reservation = lock(&self.reservation);
        if let Some(held) = reservation.as_mut().filter(|_| !cfg!(loom)) {
            let (has_room, now) = (held.holder.1 <= self.max - self.used(), Instant::now());
            held.lapses_at = has_room.then(|| held.lapses_at.unwrap_or(now + held.grace));
            if held.lapses_at.is_some_and(|time| time <= now) {
                self.set(&mut reservation, None);
            }
        }
        reservation
    }

    fn set(&self, place: &mut Option<Reservation>, new: Option<Reservation>) {
        let weight = new.as_ref().map_or(0, |new| new.holder.1);
        self.reserved.store(weight, Release);
        *place = new;
    }

    /// When the reservation will lapse, if there is room for its holder.
    pub(super) fn lapses_at(&self) -> Option<Instant> {
        self.reservation().as_ref()?.lapses_at
    }

    /// Reserves `weight`, which is no more than the maximum, unless an older sender has.
    pub(super) fn reserve(&self, sender: &mut Seniority, weight: u64) {
        let (mut reservation, Some(since)) = (self.reservation(), sender.since) else {
            return;
        };
        if reservation
            .as_ref()
            .is_none_or(|held| since < held.holder.0)
        {
            let new = Reservation {
                holder: (since, weight),
                grace: GRACE * (1 << sender.reservations.min(MOST_DOUBLINGS)),
                lapses_at: None,
            };
            sender.reservations = sender.reservations.saturating_add(1);
            self.set(&mut reservation, Some(new));
        }
    }

    /// Ends the sender's reservation, and returns true, if it has one.
    pub(super) fn release(&self, sender: &Seniority, weight: u64) -> bool {
        let Some(since) = sender.since.filter(|_| sender.reservations > 0) else {
            return false;
        };
        let mut reservation = lock(&self.reservation);
        let is_holder = (reservation.as_ref()).is_some_and(|held| held.holder == (since, weight));
        if is_holder {
            self.set(&mut reservation, None);
        }
        is_holder
    }
}
