//! rayon, chili and the serial program.

use std::num::NonZero;
use std::ops::Range;

use rayon::iter::ParallelIterator;
use weir_bench_harness::Contender;
use weir_bench_harness::workload::fork::loops;
use weir_bench_harness::workload::fork::recursion::{self, Job};

use crate::pools::rayon;

/// The contenders that run a recursion.
pub fn recursions(load: recursion::Load, threads: usize) -> [Contender; 3] {
    [
        Contender::peer("serial", move |millis| {
            recursion::run(load, millis, || |job: Job<'_>| serial::run(job))
        }),
        Contender::peer("rayon", move |millis| {
            recursion::run(load, millis, || {
                let pool = rayon(threads);
                move |job: Job<'_>| with_rayon::run(&pool, job)
            })
        }),
        Contender::peer("chili", move |millis| {
            recursion::run(load, millis, || {
                let pool = chili::ThreadPool::with_config(chili::Config {
                    thread_count: NonZero::new(threads),
                    ..Default::default()
                });
                move |job: Job<'_>| with_chili::run(&pool, job)
            })
        }),
    ]
}

/// The contenders that run loops.
pub fn loops(load: loops::Load, threads: usize) -> [Contender; 2] {
    [
        Contender::peer("serial", move |millis| {
            // SAFETY: there is one range, which is the whole loop.
            loops::run(load, millis, |work| unsafe { work.visit(0..work.indices) })
        }),
        // The whole run is inside `install`, so that no loop pays for entering the pool.
        Contender::peer("rayon", move |millis| {
            rayon(threads).install(|| loops::run(load, millis, rayon_loop))
        }),
    ]
}

/// `split` divides the work as adaptively as `par_iter` does, and hands whole ranges to the body.
fn rayon_loop(work: loops::Loop) {
    let halve = |range: Range<usize>| match range.start + range.len() / 2 {
        middle if middle == range.start => (range, None),
        middle => (range.start..middle, Some(middle..range.end)),
    };
    // SAFETY: halves lie within the loop and do not overlap.
    rayon::iter::split(0..work.indices, halve).for_each(|range| unsafe { work.visit(range) });
}

mod serial {
    weir_bench_harness::recursions!(());

    pub fn run(job: super::Job<'_>) -> u64 {
        perform((), job)
    }

    #[inline(always)]
    fn join<A, B>((): (), a: impl FnOnce(()) -> A, b: impl FnOnce(()) -> B) -> (A, B) {
        (a(()), b(()))
    }
}

mod with_rayon {
    weir_bench_harness::recursions!(());

    pub fn run(pool: &rayon::ThreadPool, job: super::Job<'_>) -> u64 {
        pool.install(|| perform((), job))
    }

    #[inline(always)]
    fn join<A: Send, B: Send>(
        (): (),
        a: impl FnOnce(()) -> A + Send,
        b: impl FnOnce(()) -> B + Send,
    ) -> (A, B) {
        rayon::join(move || a(()), move || b(()))
    }
}

mod with_chili {
    use chili::Scope;

    weir_bench_harness::recursions!(&mut Scope<'_>);

    pub fn run(pool: &chili::ThreadPool, job: super::Job<'_>) -> u64 {
        perform(&mut pool.scope(), job)
    }

    #[inline(always)]
    fn join<A: Send, B: Send>(
        scope: &mut Scope<'_>,
        a: impl FnOnce(&mut Scope<'_>) -> A + Send,
        b: impl FnOnce(&mut Scope<'_>) -> B + Send,
    ) -> (A, B) {
        // chili runs its second half first. Swapped, it walks through memory as the others do.
        let (b, a) = scope.join(b, a);
        (a, b)
    }
}
