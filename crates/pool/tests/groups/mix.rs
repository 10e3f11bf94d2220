//! A seeded random mix of groups from several threads, under each policy.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::thread;

use weir_pool::{Group, Overflow, Pool};

use crate::support::*;

/// How many jobs met each end.
#[derive(Default)]
struct Ends {
    ran: AtomicU64,
    /// Run, dropped or refused.
    gone: AtomicU64,
}

struct Tracked(Arc<Ends>);

impl Drop for Tracked {
    fn drop(&mut self) {
        self.0.gone.fetch_add(1, SeqCst);
    }
}

/// Fills a group and waits for it, and returns how many jobs it accepted and how many of them ran.
fn round(pool: &Pool, random: &mut impl FnMut(u64) -> u64) -> (u64, u64) {
    let limit = [1, 1, 2, usize::MAX][random(4) as usize];
    let group: Group<u32> = match limit {
        usize::MAX => group(pool),
        _ => limited(pool, limit),
    };
    let (ends, running) = (Arc::<Ends>::default(), Arc::new(AtomicUsize::new(0)));
    let (offered, mut accepted) = (random(30), 0);
    for _ in 0..offered {
        let (tracked, running, roll) = (Tracked(ends.clone()), running.clone(), random(60));
        let job = move || {
            assert!(running.fetch_add(1, SeqCst) < limit);
            if roll < 10 {
                thread::yield_now();
            }
            running.fetch_sub(1, SeqCst);
            tracked.0.ran.fetch_add(1, SeqCst);
            if roll == 0 { Err(0) } else { Ok(()) }
        };
        accepted += u64::from(group.submit(job).is_ok());
        match random(100) {
            0 => group.cancel(),
            1 => pool.pause().and_then(|()| pool.resume()).unwrap(),
            2 => pool.resize(1 + random(3) as usize).unwrap(),
            3..=6 => {
                let waited_for = group.clone();
                drop(pool.try_submit(move || drop(waited_for.wait())));
            }
            _ => {}
        }
    }
    let outcome = group.wait();
    let ran = ends.ran.load(SeqCst);
    assert_eq!(ends.gone.load(SeqCst), offered);
    assert!(outcome.is_err() || ran == accepted);
    (accepted, ran)
}

fn mix(policy: Overflow) {
    let pool = builder(3, 5, policy).on_panic(|_| std::process::abort());
    let pool = pool.build().unwrap();
    let player = |mut seed: u64| {
        let mut random = |below| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (seed >> 33) % below
        };
        let rounds = (0..50).map(|_| round(&pool, &mut random));
        rounds.collect::<Vec<_>>()
    };
    let rounds = thread::scope(|threads| {
        let players = [1, 2, 3].map(|seed| threads.spawn(move || player(seed)));
        players.map(|player| player.join().unwrap()).concat()
    });
    pool.wait().unwrap();
    let [accepted, completed, dropped, queued, running] = counts(&pool);
    assert_eq!((accepted, queued, running), (completed + dropped, 0, 0));
    assert!(completed >= rounds.iter().map(|(_, ran)| ran).sum());
    assert!(dropped >= rounds.iter().map(|(accepted, ran)| accepted - ran).sum());

    shrink_to_one_worker(&pool);
    // Entries whose jobs are gone may still fill the queue.
    let drained = Log::default();
    eventually(|| {
        let job = drained.job(0);
        drop(pool.try_submit(move || job().unwrap()));
        pool.wait().unwrap();
        !drained.read().is_empty()
    });
    let _busy = Busy::worker(&pool);
    (0..6).for_each(|_| drop(pool.try_submit(|| ())));
    assert_eq!(pool.stats().queued, 5, "a place was lost or gained");
}

#[test]
fn every_job_ends_once_and_every_place_comes_back() {
    under_each_policy(mix);
}
