//! The stages that have items in flight, against a plain loop: under random demand, failures,
//! retries and cancellation, each gives the loop's results in its order, and loses no item.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use futures::FutureExt;
use proptest::prelude::*;
use weir_pool::Pool;
use weir_stream::{BoxFlow, Error, Flow, range};

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Pool,
    PoolUnordered,
    ByKey,
    Async,
    AsyncUnordered,
}

const KINDS: &[Kind] = &[
    Kind::Pool,
    Kind::PoolUnordered,
    Kind::ByKey,
    Kind::Async,
    Kind::AsyncUnordered,
];

#[derive(Clone, Debug)]
struct Case {
    kind: Kind,
    /// For each item its key, and how many of its attempts fail.
    items: Vec<(u32, usize)>,
    in_flight: usize,
    attempts: usize,
    goes_on: bool,
    requests: Vec<u64>,
    cancel_after: usize,
}

/// Where an item ended up.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Delivered,
    Failed,
    DroppedInput,
    DroppedResult,
}

struct Records {
    pulled: AtomicUsize,
    attempts: Vec<AtomicUsize>,
    fates: Log<(usize, Fate)>,
}

impl Case {
    fn fails(&self, n: usize) -> bool {
        self.items[n].1 >= self.attempts
    }

    /// The items whose order among each other is kept have the same class.
    fn class(&self, n: usize) -> usize {
        match self.kind {
            Kind::Pool | Kind::Async => 0,
            Kind::ByKey => self.items[n].0 as usize,
            Kind::PoolUnordered | Kind::AsyncUnordered => n,
        }
    }

    /// What a loop over the items of one class gives, and the item that it stops at.
    fn reference(&self, class: usize) -> (Vec<usize>, Option<usize>) {
        let mut results = Vec::new();
        for n in (0..self.items.len()).filter(|&n| self.class(n) == class) {
            match self.fails(n) {
                false => results.push(n),
                true if self.goes_on => {}
                true => return (results, Some(n)),
            }
        }
        (results, None)
    }

    fn build(&self, pool: &Pool, records: &Arc<Records>) -> BoxFlow<usize, usize> {
        let (case, counts) = (self.clone(), Arc::clone(records));
        let source = range(0..self.items.len()).inspect(move |_| {
            let held = counts.pulled.fetch_add(1, SeqCst) + 1 - counts.fates.len();
            assert!(
                held <= case.in_flight,
                "more items in flight than the bound"
            );
        });
        let (case, counts) = (self.clone(), Arc::clone(records));
        let step = move |n: usize| match counts.attempts[n].fetch_add(1, SeqCst) {
            failures if failures < case.items[n].1 => Err(n),
            _ => Ok(n),
        };
        let call = {
            let step = step.clone();
            move |n| {
                let result = step(n);
                yields(n as u32 % 5).map(move |()| result)
            }
        };
        let record = |fate| {
            let write = records.fates.writer();
            move |n| write((n, fate))
        };
        macro_rules! with_options {
            ($stage:expr) => {{
                let fates = [
                    Fate::Delivered,
                    Fate::Failed,
                    Fate::DroppedInput,
                    Fate::DroppedResult,
                ];
                let [delivered, failed, input, result] = fates.map(record);
                let mut stage = $stage.unwrap().retry(at_once(self.attempts as u32));
                stage = stage.timeout(PATIENCE).unwrap();
                if self.goes_on {
                    stage = stage.on_failure(move |n, _| (failed(n), None).1);
                }
                let stage = stage.on_drop(move |n, _| input(n), move |n, _| result(n));
                stage.inspect(move |&n| delivered(n)).boxed()
            }};
        }
        let (case, limit) = (self.clone(), self.in_flight);
        match self.kind {
            Kind::Pool => with_options!(source.try_par_map(pool, limit, step)),
            Kind::PoolUnordered => with_options!(source.try_par_map_unordered(pool, limit, step)),
            Kind::ByKey => {
                with_options!(source.try_par_map_by_key(pool, limit, move |&n| case.class(n), step))
            }
            Kind::Async => with_options!(source.try_map_async(limit, call)),
            Kind::AsyncUnordered => with_options!(source.try_map_async_unordered(limit, call)),
        }
    }

    /// The items that came, and how the stream ended unless it was cancelled.
    fn consume(&self, flow: BoxFlow<usize, usize>) -> (Vec<usize>, Option<Result<(), usize>>) {
        let (probe, mut items) = (Probe::on(flow), Vec::new());
        for &request in self.requests.iter().cycle() {
            probe.request(request);
            for _ in 0..request {
                if items.len() == self.cancel_after {
                    return (items, None);
                }
                match probe.signal() {
                    Some(Signal::Next(n)) => items.push(n),
                    Some(Signal::Complete) => return (items, Some(Ok(()))),
                    Some(Signal::Error(Error::Failed(n))) => return (items, Some(Err(n))),
                    other => panic!("{other:?}"),
                }
            }
        }
        unreachable!("the requests go round for ever")
    }

    fn check(&self, pool: &Pool) {
        let records = Arc::new(Records {
            pulled: AtomicUsize::new(0),
            attempts: self.items.iter().map(|_| AtomicUsize::new(0)).collect(),
            fates: Log::new(),
        });
        let (items, end) = self.consume(self.build(pool, &records));

        for class in 0..self.items.len().max(KEYS as usize) {
            let (expected, failure) = self.reference(class);
            let got = Vec::from_iter(items.iter().copied().filter(|&n| self.class(n) == class));
            match end {
                Some(Ok(())) => assert_eq!((got, None), (expected, failure)),
                Some(Err(n)) if self.class(n) == class => {
                    assert_eq!((got, Some(n)), (expected, failure))
                }
                _ => assert!(expected.starts_with(&got), "{got:?}"),
            }
        }

        // The stage lets go of its closures last.
        eventually(|| Arc::strong_count(&records) == 1);
        let pulled = records.pulled.load(SeqCst);
        eventually(|| records.fates.len() >= pulled);
        let mut fates = records.fates.entries();
        fates.sort_by_key(|&(n, _)| n);
        assert!(fates.iter().map(|&(n, _)| n).eq(0..pulled), "{fates:?}");
        for (n, fate) in fates {
            let (attempts, needed) = (records.attempts[n].load(SeqCst), self.items[n].1 + 1);
            match fate {
                Fate::Delivered | Fate::DroppedResult => assert_eq!(attempts, needed),
                Fate::Failed => assert!(self.fails(n) && attempts == self.attempts),
                Fate::DroppedInput => {
                    assert!(attempts <= needed.min(self.attempts) && end != Some(Ok(())))
                }
            }
        }
    }
}

const KEYS: u32 = 5;

#[test]
fn stages_with_items_in_flight_equal_a_loop_and_account_for_every_item() {
    let pools = [pool(1), pool(3)];
    let failures = prop_oneof![30 => Just(0_usize), 5 => Just(1), 1 => 2..5_usize];
    let cases = (
        prop::sample::select(KINDS),
        prop::collection::vec((0..KEYS, failures), 0..120),
        prop_oneof![1..4_usize, 1..40_usize, Just(usize::MAX)],
        1..5_usize,
        any::<bool>(),
        prop::collection::vec(prop_oneof![1..4_u64, 1..200_u64], 1..4),
        0..200_usize,
    );
    let cases = cases.prop_map(
        |(kind, items, in_flight, attempts, goes_on, requests, cancel_after)| Case {
            kind,
            items,
            in_flight,
            attempts,
            goes_on,
            requests,
            cancel_after,
        },
    );
    let outcome = seeded(2000).run(&(cases, 0..2_usize), |(case, pool)| {
        case.check(&pools[pool]);
        Ok(())
    });
    outcome.unwrap();
}
