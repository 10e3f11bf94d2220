//! The recursions themselves, written once for every contender in Rust.

/// Defines `fn perform(context, Job) -> u64` from a function `join(context, a, b)` that is in scope,
/// and that passes a context on to each half. benches/c/fork/recursions.h has the same in C.
///
/// With a macro, each contender passes down just what its users would: a pool, a scope or nothing.
#[macro_export]
macro_rules! recursions {
    ($context:ty) => {
        fn perform(context: $context, job: $crate::workload::fork::recursion::Job<'_>) -> u64 {
            use $crate::workload::fork::{recursion::Job, sort, tree::Node};

            fn fib(context: $context, n: u32) -> u64 {
                if n < 2 {
                    return n.into();
                }
                let (a, b) = join(context, move |c| fib(c, n - 1), move |c| fib(c, n - 2));
                a + b
            }

            fn sum(context: $context, node: &Node) -> u64 {
                let (left, right) = join(
                    context,
                    |c| node.left.as_deref().map_or(0, |left| sum(c, left)),
                    |c| node.right.as_deref().map_or(0, |right| sum(c, right)),
                );
                node.value + left + right
            }

            fn quicksort(context: $context, numbers: &mut [u32]) {
                if numbers.len() <= sort::CUT_OFF {
                    return sort::finish(numbers);
                }
                let pivot = sort::partition(numbers);
                let (low, rest) = numbers.split_at_mut(pivot);
                let high = &mut rest[1..];
                join(context, |c| quicksort(c, low), |c| quicksort(c, high));
            }

            match job {
                Job::Fib(n) => fib(context, n),
                Job::Sum(root) => sum(context, root),
                Job::Sort(numbers) => {
                    quicksort(context, numbers);
                    0
                }
                Job::Sleep(time) => {
                    let nap = || {
                        std::thread::sleep(time);
                        1
                    };
                    let (a, b) = join(context, |_| nap(), |_| nap());
                    a + b
                }
            }
        }
    };
}
