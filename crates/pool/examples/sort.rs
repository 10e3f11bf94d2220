//! A parallel quicksort: split the items at their median, and sort the two sides in a fork.

use std::hash::{BuildHasher, RandomState};

use weir_pool::{Error, Pool, Submitter};

/// One thread sorts this many items too quickly for a second to help.
const CUT_OFF: usize = 2000;

fn sort<T: Ord + Send>(pool: &Submitter, items: &mut [T]) {
    if items.len() <= CUT_OFF {
        return items.sort_unstable();
    }
    // The sides are equal in length whatever the input, so the depth is logarithmic.
    let (low, _, high) = items.select_nth_unstable(items.len() / 2);
    pool.join(|| sort(pool, low), || sort(pool, high));
}

fn main() -> Result<(), Error> {
    const COUNT: u64 = 100_000;
    let pool = Pool::builder().build()?;
    let hasher = RandomState::new();
    let inputs: [(&str, Vec<u64>); 3] = [
        ("random", (0..COUNT).map(|n| hasher.hash_one(n)).collect()),
        ("ascending", (0..COUNT).collect()),
        ("equal", (0..COUNT).map(|_| 7).collect()),
    ];

    for (name, mut numbers) in inputs {
        let mut expected = numbers.clone();
        expected.sort_unstable();
        sort(&pool, &mut numbers);
        assert!(numbers == expected, "the {name} numbers are out of order");
        println!("sorted {COUNT} {name} numbers");
    }
    pool.shutdown()
}
