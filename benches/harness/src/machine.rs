//! What the harness asks of Linux: CPUs, the state probe, busy processes and resource use.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{fs, hint, io, mem, thread};

/// A value with its cache lines to itself; 128 bytes, since x86 fetches lines in pairs.
#[derive(Debug, Default)]
#[repr(align(128))]
pub struct Padded<T>(pub T);

/// The CPUs that the calling thread may run on.
pub fn cpus() -> Vec<usize> {
    // SAFETY: all zeros is an empty set, the call is given its size, and the indices lie within it.
    unsafe {
        let mut set: libc::cpu_set_t = mem::zeroed();
        assert_eq!(libc::sched_getaffinity(0, size_of_val(&set), &mut set), 0);
        (0..libc::CPU_SETSIZE as usize)
            .filter(|&cpu| libc::CPU_ISSET(cpu, &set))
            .collect()
    }
}

/// Confines a process, or with 0 the calling thread and those it starts, to one of [`cpus`].
pub(crate) fn pin(process: libc::pid_t, cpu: usize) {
    // SAFETY: all zeros is an empty set, `CPU_SET` checks its index, and the call is given the size.
    let status = unsafe {
        let mut set: libc::cpu_set_t = mem::zeroed();
        libc::CPU_SET(cpu, &mut set);
        libc::sched_setaffinity(process, size_of_val(&set), &set)
    };
    assert_eq!(
        status,
        0,
        "cannot pin to CPU {cpu}: {}",
        io::Error::last_os_error()
    );
}

/// The nanoseconds that a cache line takes from one CPU to the other and back.
pub(crate) fn round_trip(first: usize, second: usize) -> f64 {
    // The median batch ignores both the start and an interrupt; the whole takes under 0.5 ms.
    const BATCHES: u64 = 9;
    const TRIPS: u64 = 100;
    // Relaxed throughout: the ball carries no other data.
    let ball = Padded(AtomicU64::new(0));
    let hit = |count| {
        while ball.0.load(Relaxed) != count {}
        ball.0.store(count + 1, Relaxed);
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            pin(0, second);
            (0..BATCHES * TRIPS).for_each(|trip| hit(2 * trip + 1));
        });
        let timer = scope.spawn(|| {
            pin(0, first);
            let time = |batch| {
                let start = Instant::now();
                (batch * TRIPS..(batch + 1) * TRIPS).for_each(|trip| hit(2 * trip));
                start.elapsed()
            };
            let mut times: Vec<Duration> = (0..BATCHES).map(time).collect();
            times.sort();
            times[times.len() / 2].as_nanos() as f64 / TRIPS as f64
        });
        timer.join().expect("the probe's thread")
    })
}

/// A process that spins on one CPU until this is dropped.
pub(crate) struct BusyProcess(libc::pid_t);

impl BusyProcess {
    pub fn start(cpu: usize) -> Self {
        let parent = std::process::id();
        // SAFETY: the child makes only system calls, which take no lock of this process.
        let process = unsafe {
            let process = libc::fork();
            if process == 0 {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                if libc::getppid() as u32 != parent {
                    libc::_exit(0);
                }
                loop {
                    hint::black_box(());
                }
            }
            process
        };
        assert!(process > 0, "cannot fork: {}", io::Error::last_os_error());
        pin(process, cpu);
        Self(process)
    }
}

impl Drop for BusyProcess {
    fn drop(&mut self) {
        // SAFETY: the process is our child and has not been reaped, so the id is still its own.
        unsafe {
            libc::kill(self.0, libc::SIGKILL);
            libc::waitpid(self.0, std::ptr::null_mut(), 0);
        }
    }
}

/// Ends the process with `SIGALRM` after `seconds`, so that a contender that hangs fails.
pub(crate) fn give_up_after(seconds: u32) {
    // SAFETY: the call takes no pointer.
    unsafe { libc::alarm(seconds) };
}

/// Sleeps without the 50 µs that Linux may add by default. Contenders' own sleeps keep that slack.
pub fn sleep_exactly(duration: Duration) {
    // SAFETY: the call takes no pointer; 0 restores the thread's default.
    let set_slack = |nanos: libc::c_ulong| unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, nanos) };
    set_slack(1);
    thread::sleep(duration);
    set_slack(0);
}

/// The CPU time that this process has used.
pub fn cpu_time() -> Duration {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is valid for the write.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// How often the other threads of this process have left a CPU.
pub fn switches_of_other_threads() -> i64 {
    let switches = |who| {
        // SAFETY: `rusage` is plain integers, and is valid for the write.
        let usage = unsafe {
            let mut usage: libc::rusage = mem::zeroed();
            libc::getrusage(who, &mut usage);
            usage
        };
        usage.ru_nvcsw + usage.ru_nivcsw
    };
    loop {
        // Our own preemption between the readings would count as another thread's.
        let (own, all) = (switches(libc::RUSAGE_THREAD), switches(libc::RUSAGE_SELF));
        if own == switches(libc::RUSAGE_THREAD) {
            return all - own;
        }
    }
}

/// The value of the first `key: value` line in a file of /proc.
pub(crate) fn proc_field(path: &str, key: &str) -> Option<String> {
    let text = fs::read_to_string(path).ok()?;
    let (_, value) = text
        .lines()
        .find(|line| line.starts_with(key))?
        .split_once(':')?;
    Some(value.trim().to_owned())
}

/// The most memory that this process has had resident, in MiB.
pub fn peak_memory() -> f64 {
    let field = proc_field("/proc/self/status", "VmHWM").expect("VmHWM in /proc/self/status");
    field
        .trim_end_matches(" kB")
        .parse::<f64>()
        .expect("a size in kB")
        / 1024.0
}

/// The bytes that the allocator has handed out and not got back.
pub fn heap_in_use() -> usize {
    // SAFETY: the call takes no arguments.
    let heap = unsafe { libc::mallinfo2() };
    heap.uordblks + heap.hblkhd
}

/// How many heap allocations this process has made, from C or Rust.
///
/// # Panics
/// In a cell made without [`counting_allocations`](crate::Cell::counting_allocations).
pub fn allocations() -> u64 {
    // SAFETY: the name is a C string, and count_allocations.c defines it as an atomic 64-bit integer.
    let counter = unsafe {
        libc::dlsym(libc::RTLD_DEFAULT, c"bench_allocations".as_ptr())
            .cast::<AtomicU64>()
            .as_ref()
    };
    // Relaxed: a count, read when the threads are at rest.
    counter
        .expect("build/bench/libcount_allocations.so is not preloaded")
        .load(Relaxed)
}
