//! Weir as a C program meets it: through the built `libweir.so`, loaded as the C peers are.

use std::cell::UnsafeCell;
use std::ffi::c_int;
use std::path::PathBuf;

use weir_bench_harness::machine::Padded;
use weir_bench_harness::workload::BATCH;
use weir_bench_harness::workload::footprint::{WORKERS, start_and_stop_pool};
use weir_bench_harness::workload::pool::{CAPACITY, Load, Pool, run};
use weir_bench_harness::{Contender, Shape, built};

use crate::c::{self, Argument, Function, Library};

/// How a Weir pool is made and fed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Bounded, a task at a time.
    Bounded,
    /// Unbounded, a task at a time.
    Unbounded,
    /// Bounded, in batches.
    Batches,
}

/// Runs `load` on a pool of `libweir.so`.
pub fn contender(mode: Mode, load: Load, shape: Shape) -> Contender {
    let name = match mode {
        Mode::Bounded => "weir-c",
        Mode::Unbounded => "weir-c-unbounded",
        Mode::Batches => "weir-c-batch",
    };
    Contender::weir(name, move |items| {
        run(CPool::start(mode, shape.receivers), load, shape, items)
    })
    .needs(&path(), "run `make lib`")
}

/// `pool_init`, one `pool_submit` and `pool_shutdown`.
pub fn starting_and_stopping() -> Contender {
    Contender::weir("weir-c", |rounds| {
        start_and_stop_pool(rounds, || CPool::start(Mode::Unbounded, WORKERS))
    })
    .needs(&path(), "run `make lib`")
}

pub(crate) fn path() -> PathBuf {
    built("lib/libweir.so")
}

/// weir.h's `pool_t`.
type Storage = [u64; 32];

/// The first fields of weir.h's `pool_options_t`; `size` tells the library that the rest are absent.
#[repr(C)]
struct Options {
    size: usize,
    workers: c_int,
    overflow: c_int,
    capacity: usize,
}

struct CPool {
    /// Boxed, because a `pool_t` must not move.
    storage: Box<Padded<UnsafeCell<Storage>>>,
    mode: Mode,
    submit: unsafe extern "C" fn(*mut Storage, Function, Argument) -> c_int,
    submit_batch: unsafe extern "C" fn(
        *mut Storage,
        Function,
        *const Argument,
        usize,
        i64,
        *mut usize,
    ) -> c_int,
    shutdown: unsafe extern "C" fn(*mut Storage) -> c_int,
}

// SAFETY: a `pool_t` takes calls from any thread.
unsafe impl Sync for CPool {}

impl CPool {
    fn start(mode: Mode, workers: usize) -> Self {
        let library = Library::load(&path());
        let storage = Box::<Padded<UnsafeCell<Storage>>>::default();
        let workers = workers as c_int;
        let options = Options {
            size: size_of::<Options>(),
            workers,
            overflow: 0,
            capacity: CAPACITY,
        };
        // SAFETY: these are the signatures in weir.h, and both pointers are valid.
        unsafe {
            let init: unsafe extern "C" fn(*mut Storage, c_int) -> c_int =
                library.function("pool_init");
            let init_with: unsafe extern "C" fn(*mut Storage, *const Options) -> c_int =
                library.function("pool_init_with");
            let status = match mode {
                Mode::Bounded | Mode::Batches => init_with(storage.0.get(), &options),
                Mode::Unbounded => init(storage.0.get(), workers),
            };
            assert_eq!(status, 0, "the pool's start");
            Self {
                storage,
                mode,
                submit: library.function("pool_submit"),
                submit_batch: library.function("pool_submit_batch"),
                shutdown: library.function("pool_shutdown"),
            }
        }
    }
}

impl Pool for CPool {
    fn submit(&self, task: impl FnOnce() + Send + 'static) {
        let (function, argument) = c::task(task);
        // SAFETY: the pool is running, and calls the function once.
        let status = unsafe { (self.submit)(self.storage.0.get(), function, argument) };
        assert_eq!(status, 0);
    }

    fn submit_all(&self, mut tasks: impl Iterator<Item = impl FnOnce() + Send + 'static>) {
        if self.mode != Mode::Batches {
            return tasks.for_each(|task| self.submit(task));
        }
        let mut batch = Vec::with_capacity(BATCH);
        while let Some((function, first)) = tasks.next().map(c::task) {
            batch.clear();
            batch.push(first);
            batch.extend(tasks.by_ref().take(BATCH - 1).map(|task| c::task(task).1));
            let (pool, mut accepted) = (self.storage.0.get(), 0);
            // SAFETY: as in `submit`; the closures are of one type, so one function serves them all.
            let status = unsafe {
                (self.submit_batch)(
                    pool,
                    function,
                    batch.as_ptr(),
                    batch.len(),
                    i64::MAX,
                    &mut accepted,
                )
            };
            assert_eq!((status, accepted), (0, batch.len()));
        }
    }
}

impl Drop for CPool {
    fn drop(&mut self) {
        // SAFETY: the storage holds a pool, and outlives the call.
        assert_eq!(unsafe { (self.shutdown)(self.storage.0.get()) }, 0);
    }
}
