//! Operators that complete a stream before its source does.

use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::{Wake, Waker};

use crate::pull::{Setting, Sink, Step, break_if, opaque_debug};
use crate::stop::Stop;
use crate::{Error, Flow};

#[must_use = "a flow does nothing until it is consumed"]
pub struct Take<S> {
    upstream: S,
    left: u64,
    stops: Vec<Stop>,
}

impl<S: Flow> Take<S> {
    pub(crate) fn new(upstream: S, count: u64) -> Self {
        Self {
            stops: upstream.setting().stops,
            upstream,
            left: count,
        }
    }
}

impl<S: Flow> Flow for Take<S> {
    type Item = S::Item;
    type Error = S::Error;

    #[inline]
    fn pull(&mut self, waker: &Waker, demand: u64, mut sink: impl Sink<S::Item>) -> Step<S::Error> {
        let Self {
            upstream,
            left,
            stops,
        } = self;
        if *left == 0 {
            return Step::Done(Ok(()));
        }
        let step = upstream.pull(waker, demand.min(*left), |item| {
            *left -= 1;
            if *left == 0 {
                // Upstream is dropped only after the consumer has dealt with this item.
                stops.iter().for_each(Stop::raise);
            }
            sink(item)?;
            break_if(*left == 0)
        });
        if *left == 0 { Step::Done(Ok(())) } else { step }
    }

    fn setting(&self) -> Setting {
        self.upstream.setting()
    }

    fn is_mid_round(&self) -> bool {
        self.upstream.is_mid_round()
    }
}

#[must_use = "a flow does nothing until it is consumed"]
pub struct TakeUntil<S, G> {
    upstream: S,
    signal: G,
    relay: Option<Arc<Relay>>,
}

opaque_debug!(Take<S>, TakeUntil<S, G>);

/// The signal's waker. Its flag lets the stream stop at the very next item for the price of a load.
struct Relay {
    /// The `Release` in `wake` pairs with the `Acquire` before the signal is pulled.
    woken: AtomicBool,
    consumer: Waker,
}

impl Wake for Relay {
    fn wake(self: Arc<Self>) {
        self.woken.store(true, Release);
        self.consumer.wake_by_ref();
    }
}

impl<S, G> TakeUntil<S, G> {
    pub(crate) fn new(upstream: S, signal: G) -> Self {
        Self {
            upstream,
            signal,
            relay: None,
        }
    }
}

impl<S: Flow, G: Flow<Error = Infallible>> Flow for TakeUntil<S, G> {
    type Item = S::Item;
    type Error = S::Error;

    fn pull(&mut self, waker: &Waker, demand: u64, mut sink: impl Sink<S::Item>) -> Step<S::Error> {
        self.relay.take_if(|relay| !relay.consumer.will_wake(waker));
        let relay = self.relay.get_or_insert_with(|| {
            Arc::new(Relay {
                woken: AtomicBool::new(true),
                consumer: waker.clone(),
            })
        });
        if relay.woken.swap(false, Acquire) {
            let signal_waker = Waker::from(Arc::clone(relay));
            let mut fired = false;
            let step = self.signal.pull(&signal_waker, 1, |_| {
                fired = true;
                ControlFlow::Break(())
            });
            match step {
                _ if fired => return Step::Done(Ok(())),
                Step::Done(end) => return Step::Done(end.map_err(Error::widen)),
                Step::More => signal_waker.wake(),
                Step::Pending => {}
            }
        }
        self.upstream.pull(waker, demand, |item| {
            sink(item)?;
            break_if(relay.woken.load(Relaxed))
        })
    }

    fn setting(&self) -> Setting {
        self.upstream.setting()
    }

    fn is_mid_round(&self) -> bool {
        self.upstream.is_mid_round()
    }
}
