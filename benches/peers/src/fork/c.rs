//! The contenders behind benches/c/fork/peer.h: Weir through `libweir.so`, and the peers in C and C++.

use std::ffi::{c_int, c_void};
use std::path::PathBuf;
use std::time::Duration;

use weir_bench_harness::workload::fork::loops;
use weir_bench_harness::workload::fork::recursion::{self, Job};
use weir_bench_harness::workload::fork::sort::{STEPS, Steps};
use weir_bench_harness::workload::fork::tree::Node;
use weir_bench_harness::{Contender, Reading, built};

use crate::c::Library;
use crate::libweir;

/// A contender that has yet to be given its work.
#[derive(Clone, Copy, Debug)]
pub struct Setup {
    name: &'static str,
    /// The name of its source file in benches/c/fork, without the suffix.
    source: &'static str,
    /// What to do if its library is missing.
    remedy: &'static str,
    threads: usize,
    spin: Duration,
}

impl Setup {
    /// A Weir pool of `workers`, which spin for `spin` when they are idle.
    pub fn weir(name: &'static str, workers: usize, spin: Duration) -> Self {
        Self {
            name,
            spin,
            ..Self::new("weir", "run `make bench-rust`", workers)
        }
    }

    /// Plain calls; for recursions only.
    pub fn serial() -> Self {
        Self {
            name: "serial-c",
            ..Self::new("serial", "run `make bench-rust`", 1)
        }
    }

    /// oneTBB's `task_group`; for recursions only.
    pub fn onetbb(threads: usize) -> Self {
        Self::new("onetbb", "install libtbb-dev", threads)
    }

    /// The C compiler's OpenMP.
    pub fn openmp(threads: usize) -> Self {
        Self::new("openmp", "use gcc, or install libomp-dev", threads)
    }

    /// pthreadpool; for loops only.
    pub fn pthreadpool(threads: usize) -> Self {
        Self::new("pthreadpool", "install libpthreadpool-dev", threads)
    }

    fn new(source: &'static str, remedy: &'static str, threads: usize) -> Self {
        Self {
            name: source,
            source,
            remedy,
            threads,
            spin: Duration::ZERO,
        }
    }

    /// The contender that runs a recursion.
    pub fn recursion(self, load: recursion::Load) -> Contender {
        self.contender(move |millis| {
            recursion::run(load, millis, || {
                let pool = self.start();
                move |job: Job<'_>| pool.perform(job)
            })
        })
    }

    /// The contender that runs loops.
    pub fn loops(self, load: loops::Load) -> Contender {
        type Body = unsafe extern "C" fn(usize, usize, *mut c_void);
        self.contender(move |millis| {
            let pool = self.start();
            // SAFETY: this is the signature in peer.h.
            let share_out: unsafe extern "C" fn(usize, Body, *mut c_void) =
                unsafe { pool.0.function("fork_loop") };
            // SAFETY: the pool is running, and gives the body ranges that do not overlap.
            loops::run(load, millis, |work| unsafe {
                share_out(work.indices, loops::body, work.counters);
            })
        })
    }

    fn contender(self, run: impl Fn(u64) -> Reading + 'static) -> Contender {
        let contender = if self.is_weir() {
            Contender::weir(self.name, run).needs(&libweir::path(), "run `make lib`")
        } else {
            Contender::peer(self.name, run)
        };
        contender.needs(&self.path(), self.remedy)
    }

    fn is_weir(self) -> bool {
        self.source == "weir"
    }

    fn path(self) -> PathBuf {
        built(&format!("bench/libfork_{}.so", self.source))
    }

    fn start(self) -> Pool {
        if self.is_weir() {
            Library::load_for_others(&libweir::path());
        }
        let library = Library::load(&self.path());
        // SAFETY: this is the signature in peer.h, and a process runs one contender at a time.
        unsafe {
            let start: unsafe extern "C" fn(c_int, i64) = library.function("fork_start");
            start(self.threads as c_int, self.spin.as_nanos() as i64);
        }
        Pool(library)
    }
}

/// A library whose pool is running.
struct Pool(Library);

impl Pool {
    /// Looks the function up each time, which is nothing beside a pass of milliseconds.
    fn perform(&self, job: Job<'_>) -> u64 {
        type Fib = unsafe extern "C" fn(u32) -> u64;
        type Sum = unsafe extern "C" fn(*const Node) -> u64;
        type Sort = unsafe extern "C" fn(*mut u32, usize, *const Steps);
        type Sleep = unsafe extern "C" fn(i64) -> u64;
        let library = &self.0;
        // SAFETY: these are the signatures in peer.h, and no call keeps a pointer after it returns.
        unsafe {
            match job {
                Job::Fib(n) => library.function::<Fib>("fork_fib")(n),
                Job::Sum(root) => library.function::<Sum>("fork_sum")(root),
                Job::Sort(numbers) => {
                    let sort = library.function::<Sort>("fork_sort");
                    sort(numbers.as_mut_ptr(), numbers.len(), &STEPS);
                    0
                }
                Job::Sleep(time) => library.function::<Sleep>("fork_sleep")(time.as_nanos() as i64),
            }
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // SAFETY: this is the signature in peer.h, and the pool is not used again.
        unsafe { self.0.function::<unsafe extern "C" fn()>("fork_stop")() }
    }
}
