//! Forks in a child process, which has none of its parent's workers. Each test runs in a process alone.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::common::process::{Child, alone, await_others_asleep, exit_with_this_thread, forked};
use crate::steals::{fork_in_every_way, join_stolen, paused, pool_of, sized, stolen};
use crate::support::Log;

#[test]
fn a_child_runs_the_forks_of_an_inherited_pool_itself() {
    alone(|| {
        let (used, unused) = (pool_of(3), pool_of(3));
        stolen(&used, || fork_in_every_way(&used));
        await_others_asleep();
        forked(|| {
            [&used, &unused]
                .into_iter()
                .for_each(|pool| fork_in_every_way(pool))
        });
        stolen(&used, || fork_in_every_way(&used));
    });
}

#[test]
fn both_processes_run_the_parts_that_nobody_had_taken() {
    alone(|| {
        let pool = paused(sized(2));
        await_others_asleep();
        let ((child, second), third) = pool.join(|| pool.join(Child::fork, || 2), || 3);
        child.ends_with(|| (second, third) == (2, 3));

        let children = pool.fork_map(&[true, false, false], |first| first.then(Child::fork));
        let (len, child) = (children.len(), children.into_iter().flatten().next());
        child.unwrap().ends_with(|| len == 3);
    });
}

#[test]
fn a_child_panics_rather_than_wait_for_a_part_that_a_worker_had() {
    alone(|| {
        let pool = pool_of(2);
        for is_loop in [false, true] {
            let (both, release, child) =
                (Log::default(), Log::default(), std::sync::OnceLock::new());
            let fork = || {
                await_others_asleep();
                if child.get_or_init(Child::fork).is_parent() {
                    release.add(0);
                }
            };
            let outcome = catch_unwind(AssertUnwindSafe(|| match is_loop {
                false => _ = join_stolen(&pool, fork, || release.await_len(1)),
                true => pool.fork_for(0..2, 1, |_| {
                    both.meet(2);
                    weir_pool::worker_index().map_or_else(fork, |_| release.await_len(1));
                }),
            }));
            child.into_inner().unwrap().ends_with(|| outcome.is_err());
            outcome.unwrap();
        }
    });
}

/// In the child that worker is the only thread, so the process ends when it does.
#[test]
fn a_worker_that_returns_from_a_stolen_half_in_a_child_ends() {
    alone(|| {
        let child = stolen(&pool_of(1), || {
            await_others_asleep();
            let child = Child::fork();
            if !child.is_parent() {
                exit_with_this_thread();
            }
            child
        });
        child.ends_with(|| unreachable!("the child has no such thread"));
    });
}
