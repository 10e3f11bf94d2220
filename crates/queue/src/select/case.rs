//! The cases of a select.

use std::fmt;

use super::Sleeper;
use crate::listen::{ItemWatch, RoomWatch};
use crate::store::Miss;
use crate::wait::{Role, Timeout};
use crate::{Receiver, RecvError, Refusal, SendError, Sender};

/// A case of a [`Select`](super::Select): a [`RecvCase`] or a [`SendCase`], or an `Option`, a `Box`
/// or a mutable reference to one. Only Weir implements it.
pub trait Case: Operation {}

/// The steps of a case, as the module above describes them.
pub trait Operation {
    /// Whether the case could ever be taken.
    fn is_live(&self) -> bool;

    /// Whether the case is live and on a rendezvous queue.
    fn is_rendezvous(&self) -> bool;

    /// Takes the case if it is ready.
    fn attempt(&mut self) -> bool;

    /// Asks to be woken when the case is ready. Returns whether it is worth attempting at once.
    fn enlist(&mut self, sleeper: &mut Sleeper<'_>) -> bool;

    /// Leaves a rendezvous line. Returns whether a peer had completed the case.
    fn withdraw(&mut self) -> bool;

    /// Leaves any wait list, and passes on a wake-up that was not used.
    fn finish(&mut self, found_nothing: bool);

    /// A count that rises whenever the case stops being ready.
    fn version(&self) -> u64;
}

/// A receive, as a case of a [`Select`](super::Select).
///
/// Once chosen it is disabled until its result is [taken](Self::take), and can then be used again.
pub struct RecvCase<'a, T> {
    receiver: &'a Receiver<T>,
    /// If it is chosen and has no item, the queue is closed.
    is_chosen: bool,
    item: Option<T>,
    watch: ItemWatch,
    /// Its place in a rendezvous line.
    standing: Option<u64>,
}

impl<'a, T> RecvCase<'a, T> {
    /// A case that receives from `receiver`.
    pub fn new(receiver: &'a Receiver<T>) -> Self {
        Self {
            receiver,
            item: None,
            is_chosen: false,
            watch: ItemWatch::new(Role::Thread),
            standing: None,
        }
    }

    /// What was received, if this case was chosen.
    pub fn take(&mut self) -> Option<Result<T, RecvError>> {
        std::mem::take(&mut self.is_chosen).then(|| self.item.take().ok_or(RecvError))
    }
}

impl<T> Operation for RecvCase<'_, T> {
    fn is_live(&self) -> bool {
        !self.is_chosen
    }

    fn is_rendezvous(&self) -> bool {
        self.is_live() && self.receiver.channel.rendezvous().is_some()
    }

    #[inline]
    fn attempt(&mut self) -> bool {
        if !self.is_live() {
            return false;
        }
        self.is_chosen = self.receiver.channel.try_recv_into(&mut self.item) != Err(Miss::NotYet);
        self.is_chosen
    }

    fn enlist(&mut self, sleeper: &mut Sleeper<'_>) -> bool {
        let channel = &self.receiver.channel;
        if !self.is_live() {
            return false;
        }
        if let Some(rendezvous) = channel.rendezvous() {
            let standing = rendezvous.stand_to_take(sleeper.party());
            self.standing = Some(standing.key);
            return standing.ready;
        }
        self.watch.listen(channel, sleeper.waker, 1);
        channel.buffer().inspect(|buffer| buffer.note_quiet());
        sleeper.wake_by(channel.retry_recv_at());
        channel.can_recv()
    }

    fn withdraw(&mut self) -> bool {
        let Some((rendezvous, key)) = self.receiver.channel.rendezvous().zip(self.standing.take())
        else {
            return false;
        };
        rendezvous.withdraw_taker(key, &mut self.item);
        self.is_chosen = self.item.is_some();
        self.is_chosen
    }

    fn finish(&mut self, found_nothing: bool) {
        let channel = &self.receiver.channel;
        self.watch.leave(channel);
        if found_nothing {
            channel.found_nothing();
        }
    }

    fn version(&self) -> u64 {
        if self.is_live() {
            self.receiver.channel.recv_version()
        } else {
            0
        }
    }
}

/// A send, as a case of a [`Select`](super::Select).
///
/// It keeps its item until it is chosen, so it can go through any number of selects. Once chosen it
/// is disabled.
pub struct SendCase<'a, T> {
    sender: &'a Sender<T>,
    item: Option<T>,
    weight: u64,
    result: Option<Result<(), Refusal>>,
    watch: RoomWatch,
    /// Its place in a rendezvous line, where the item then is.
    standing: Option<u64>,
}

impl<'a, T> SendCase<'a, T> {
    /// A case that sends `item` to `sender`.
    pub fn new(sender: &'a Sender<T>, item: T) -> Self {
        let weight = sender.channel.weight_of(&item);
        Self {
            sender,
            item: Some(item),
            weight,
            result: None,
            watch: RoomWatch::new(Role::Thread),
            standing: None,
        }
    }

    /// How the send ended, if this case was chosen. An error holds the item.
    pub fn take(&mut self) -> Option<Result<(), SendError<T>>> {
        let result = self.result.take()?;
        Some(result.map_err(|refusal| SendError::from_slot(refusal, &mut self.item)))
    }

    /// The item, unless it was sent or [`take`](Self::take) has returned it.
    pub fn into_inner(self) -> Option<T> {
        self.item
    }
}

/// For [`select!`](crate::select!): how the send ended, if the case was chosen. If not, its item goes
/// back to `slot`, which is empty.
pub fn close_case<T>(
    case: &mut SendCase<'_, T>,
    slot: &mut Option<T>,
) -> Option<Result<(), SendError<T>>> {
    if case.result.is_none() {
        std::mem::swap(slot, &mut case.item);
    }
    case.take()
}

impl<T> Operation for SendCase<'_, T> {
    fn is_live(&self) -> bool {
        self.item.is_some() && self.result.is_none()
    }

    fn is_rendezvous(&self) -> bool {
        self.is_live() && self.sender.channel.rendezvous().is_some()
    }

    fn attempt(&mut self) -> bool {
        let channel = &self.sender.channel;
        if !self.is_live() {
            return false;
        }
        self.result = match channel.send(&mut self.item, self.weight, Timeout::NoWait) {
            Err(Refusal::Full) if !channel.drops.is_discarding() => return false,
            outcome => Some(outcome.map_err(|refusal| channel.reject(refusal, self.weight))),
        };
        true
    }

    fn enlist(&mut self, sleeper: &mut Sleeper<'_>) -> bool {
        let channel = &self.sender.channel;
        if !self.is_live() {
            return false;
        }
        if let Some(buffer) = channel.buffer() {
            self.watch.listen(buffer, sleeper.waker, self.weight);
            sleeper.wake_by(buffer.retry_put_at(self.weight));
            return buffer.can_put(self.weight);
        }
        channel.rendezvous().is_some_and(|rendezvous| {
            let standing = rendezvous.stand_to_give(&mut self.item, sleeper.party());
            self.standing = Some(standing.key);
            standing.ready
        })
    }

    fn withdraw(&mut self) -> bool {
        let Some((rendezvous, key)) = self.sender.channel.rendezvous().zip(self.standing.take())
        else {
            return false;
        };
        rendezvous.withdraw_offer(key, &mut self.item);
        self.result = self.item.is_none().then_some(Ok(()));
        self.result.is_some()
    }

    fn finish(&mut self, found_nothing: bool) {
        let channel = &self.sender.channel;
        if let Some(buffer) = channel.buffer() {
            self.watch.leave(buffer, self.weight);
        }
        if found_nothing && self.is_live() {
            channel.found_no_room(self.weight);
        }
    }

    fn version(&self) -> u64 {
        if self.is_live() {
            self.sender.channel.send_version()
        } else {
            0
        }
    }
}

/// Implements `Operation` for a type that may hold a case, which the two expressions reach.
macro_rules! holds_a_case {
    ($holder:ty, [$($unsized:tt)*], $this:ident => $shared:expr, $exclusive:expr) => {
        impl<C: Case $($unsized)*> Case for $holder {}

        impl<C: Case $($unsized)*> Operation for $holder {
            fn is_live(&$this) -> bool {
                $shared.is_some_and(C::is_live)
            }

            fn is_rendezvous(&$this) -> bool {
                $shared.is_some_and(C::is_rendezvous)
            }

            #[inline]
            fn attempt(&mut $this) -> bool {
                $exclusive.is_some_and(C::attempt)
            }

            fn enlist(&mut $this, sleeper: &mut Sleeper<'_>) -> bool {
                $exclusive.is_some_and(|case| case.enlist(sleeper))
            }

            fn withdraw(&mut $this) -> bool {
                $exclusive.is_some_and(C::withdraw)
            }

            fn finish(&mut $this, found_nothing: bool) {
                $exclusive.into_iter().for_each(|case| case.finish(found_nothing));
            }

            fn version(&$this) -> u64 {
                $shared.map_or(0, C::version)
            }
        }
    };
}

holds_a_case!(Option<C>, [], self => self.as_ref(), self.as_mut());
holds_a_case!(&mut C, [+ ?Sized], self => Some(&**self), Some(&mut **self));
holds_a_case!(Box<C>, [+ ?Sized], self => Some(&**self), Some(&mut **self));

impl<T> Case for RecvCase<'_, T> {}
impl<T> Case for SendCase<'_, T> {}

impl<T> fmt::Debug for RecvCase<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RecvCase")
            .field("live", &self.is_live())
            .finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for SendCase<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SendCase")
            .field("live", &self.is_live())
            .finish_non_exhaustive()
    }
}
