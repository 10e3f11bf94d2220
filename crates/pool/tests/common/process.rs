//! For tests that need a whole process, or that fork one.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::{env, fs, thread};

use super::{LONG, eventually};

/// The stack of every thread in the tests of failure to start one. It dwarfs all other memory, so a
/// limit on the address space is a limit on threads.
pub const STACK: usize = 256 << 20;

/// Runs the calling test again in a new process, where `test` is called.
pub fn alone(test: impl FnOnce()) {
    const MARK: &str = "WEIR_TEST_ALONE";
    if env::var_os(MARK).is_some() {
        return test();
    }
    let output = Command::new(env::current_exe().unwrap())
        .args([thread::current().name().unwrap(), "--exact", "--nocapture"])
        .envs([
            (MARK, "1"),
            ("MALLOC_ARENA_MAX", "1"),
            ("RUST_BACKTRACE", "1"),
        ])
        .env("RUST_MIN_STACK", STACK.to_string())
        .output()
        .unwrap();
    let [out, err] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    let passed = output.status.success() && out.contains(" 1 passed");
    assert!(passed, "{}\n{out}{err}", output.status);
}

/// The `status` of each thread.
pub fn threads() -> impl Iterator<Item = String> {
    let threads = fs::read_dir("/proc/self/task").unwrap().flatten();
    threads.flat_map(|thread| fs::read_to_string(thread.path().join("status")))
}

/// A thread holds a lock of std's while it starts, which a child forked then would inherit.
pub fn await_others_asleep() {
    eventually(|| threads().filter(|s| !s.contains("State:\tS")).count() == 1);
}

/// Has the process exit when the calling thread ends, without the sanitizers' checks. In a forked child those
/// would take the memory of the parent's other threads for leaks.
pub fn exit_with_this_thread() {
    struct Exit;
    impl Drop for Exit {
        fn drop(&mut self) {
            // SAFETY: it only ends the process.
            unsafe { libc::_exit(0) }
        }
    }
    thread_local! { static EXIT: Exit = const { Exit }; }
    EXIT.with(|_| {});
}

/// What `fork` returned, in either process.
pub struct Child(libc::pid_t);

impl Child {
    /// Returns in both processes. The child is killed if it takes too long.
    pub fn fork() -> Self {
        // SAFETY: the child runs only the test's own code, which needs no lock but the allocator's.
        let pid = unsafe { libc::fork() };
        assert!(pid >= 0);
        if pid == 0 {
            // SAFETY: it only sets a timer.
            unsafe { libc::alarm(LONG.as_secs() as u32) };
        }
        Self(pid)
    }

    pub fn is_parent(&self) -> bool {
        self.0 != 0
    }

    /// The child calls `check` and exits. The parent waits, and fails unless that returned true.
    pub fn ends_with(self, check: impl FnOnce() -> bool) {
        if !self.is_parent() {
            let has_passed = catch_unwind(AssertUnwindSafe(check)).unwrap_or(false);
            // SAFETY: it only ends the process.
            unsafe { libc::_exit((!has_passed).into()) };
        }
        let mut status = -1;
        // SAFETY: the pointer is to a live integer.
        let waited = unsafe { libc::waitpid(self.0, &mut status, 0) };
        assert_eq!((waited, status), (self.0, 0));
    }
}

/// Calls `child` in a forked process, and checks that it returns in time.
pub fn forked(child: impl FnOnce()) {
    Child::fork().ends_with(|| {
        child();
        true
    });
}
