//! Stages on a pool that carries a value into its tasks.

use std::cell::Cell;

use weir_pool::Pool;
use weir_stream::{Flow, range};

thread_local!(static REQUEST: Cell<u32> = const { Cell::new(0) });

#[test]
fn each_stage_runs_with_the_value_of_the_code_that_made_it() {
    let around = |request: &u32, task: &mut dyn FnMut()| {
        let outer = REQUEST.replace(*request);
        task();
        REQUEST.set(outer);
    };
    let builder = Pool::builder().workers(2).carry(|| REQUEST.get(), around);
    let pool = builder.build().unwrap();
    REQUEST.set(1);
    let upper = range(0..100).map(|_| REQUEST.get());
    let upper = upper.publish_on(&pool, 2).unwrap();
    REQUEST.set(2);
    let both = upper.par_map(&pool, 2, |first| (first, REQUEST.get()));
    // Its turns are queued by this thread and by workers, none of which has those values now.
    REQUEST.set(3);
    let seen: Vec<_> = both.unwrap().collect().unwrap();
    assert_eq!(seen, [(1, 2); 100]);
}
