//! `par_map_by_key`: order within a key, and no waiting between keys.

use std::sync::{Arc, Barrier};

use weir_stream::{Flow, range};

use crate::support::*;

#[test]
fn items_of_one_key_never_overlap_and_their_results_keep_their_order() {
    for (workers, in_flight, keys) in [(1, 8, 3), (4, 1, 2), (4, 64, 5), (3, usize::MAX, 10_000)] {
        let pool = pool(workers);
        let next = Vec::from_iter((0..keys).map(std::sync::Mutex::new));
        let step = move |n: usize| {
            let mut next = next[n % keys].try_lock().expect("two items of one key");
            assert_eq!(std::mem::replace(&mut *next, n + keys), n);
            n
        };
        let flow = range(0..30_000).par_map_by_key(&pool, in_flight, move |n| n % keys, step);
        let mut results: Vec<_> = flow.unwrap().collect().unwrap();
        results.sort_by_key(|n| n % keys);
        assert!(
            results
                .into_iter()
                .eq((0..keys).flat_map(|key| (key..30_000).step_by(keys)))
        );
    }
}

#[test]
fn different_keys_run_at_once() {
    let (pool, barrier) = (pool(4), Arc::new(Barrier::new(4)));
    // Each key's items come together, so the first four are all of one key.
    let flow = range(0..40).par_map_by_key(&pool, 40, |n| n / 10, move |_| _ = barrier.wait());
    assert_eq!(finishes(|| flow.unwrap().last()), Ok(Some(())));
}

#[test]
fn a_slow_key_holds_up_no_other_until_it_fills_the_bound() {
    let (pool, gate, asked) = (pool(2), Gate::default(), Log::new());
    let (held, ask) = (gate.clone(), asked.writer());
    let is_slow = |n: &u32| n % 1000 == 0;
    let step = move |n| {
        if is_slow(&n) {
            held.pass();
        }
        n
    };
    // More fast keys than are ever kept, so the slow one has to outlast the sweeps.
    let key = move |n: &u32| (!is_slow(n)).then_some(*n);
    let flow = range(0..20_000)
        .inspect(move |&n| ask(n))
        .par_map_by_key(&pool, 11, key, step);
    let probe = Probe::on(flow.unwrap().filter(is_slow));
    probe.request(u64::MAX);
    eventually(|| asked.len() == 10_001);
    probe.expect_nothing_yet();
    gate.open();
    probe.expect((0..20_000).step_by(1000)).expect_complete();
}

#[test]
fn a_long_line_takes_turns_with_other_keys_on_one_worker() {
    let (pool, ran) = (pool(1), Log::new());
    let gate = hold_worker(&pool);
    let source = range(0..101).inspect(move |&n| {
        if n == 100 {
            gate.open()
        }
    });
    let flow = source
        .par_map_by_key(&pool, 200, |&n| n == 99, ran.writer())
        .unwrap();
    // The order in which they ran, since results that are ready together come in the source's order.
    assert_eq!(flow.last(), Ok(Some(())));
    assert_eq!(ran.entries()[..2], [0, 99]);
}

#[test]
fn a_key_goes_on_while_the_consumer_is_away() {
    let (pool, ran) = (pool(2), Log::new());
    let flow = range(0..50).par_map_by_key(&pool, 50, |_| (), ran.writer());
    let mut results = flow.unwrap().into_iter();
    results.next();
    eventually(|| ran.len() == 50);
}

#[test]
fn a_panic_in_the_key_comes_after_the_items_before_it() {
    let (pool, inputs) = (pool(2), Log::new());
    let (input, key) = (inputs.writer(), |&n: &u32| assert!(n < 3, "boom"));
    let flow = range(0..9).par_map_by_key(&pool, 8, key, |n| n).unwrap();
    let probe = Probe::on(flow.on_drop(move |n, _| input(n), |_, _| {}));
    probe.request(9).expect(0..3).expect_error(panicked("boom"));
    assert_eq!(inputs.entries(), [3]);
}

#[test]
fn a_busy_key_does_not_keep_a_runner_from_the_items_of_a_slow_one() {
    for workers in [2, 3] {
        let (pool, gate, lone) = (pool(workers), Gate::default(), Log::new());
        let (slow, done, write) = (gate.clone(), lone.clone(), lone.writer());
        // The first items hold all workers but one, key 99 is never idle, and six have a key each.
        let is_lone = |n: usize| (40..46).contains(&n);
        let key = move |&n: &usize| if n < workers - 1 || is_lone(n) { n } else { 99 };
        let queued = Gate::default();
        let source = range(0..2000).inspect({
            let queued = queued.clone();
            move |&n| {
                if n == 1999 {
                    queued.open()
                }
            }
        });
        let step = move |n| match n {
            _ if n < workers - 1 => slow.pass(),
            _ if is_lone(n) => write(n),
            100 => {
                gate.open();
                assert_eq!(done.len(), 6);
            }
            _ => queued.pass(),
        };
        let flow = source.par_map_by_key(&pool, 2000, key, step).unwrap();
        flow.for_each(drop).unwrap();
    }
}
