//! The calls that only Linux has.

use std::ffi::{c_int, c_ulong, c_void};
use std::fs::File;
use std::io;
use std::mem::{self, MaybeUninit};
use std::os::fd::FromRawFd;
use std::ptr;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use super::Whose;

/// A word that one thread can sleep on.
#[cfg(not(loom))]
#[derive(Debug, Default)]
pub(crate) struct Futex {
    pub(crate) word: crate::sync::AtomicU32,
}

#[cfg(not(loom))]
impl Futex {
    /// Sleeps if the word holds `expected`. May return early, as on a signal.
    pub(crate) fn wait(&self, expected: u32, timeout: Option<std::time::Duration>) {
        // The call takes seconds and nanoseconds as two of the kernel's words. That is not the C
        // library's `timespec` where a 32-bit system has 64-bit time.
        #[cfg(target_arch = "x86_64")]
        type Word = i64;
        #[cfg(not(target_arch = "x86_64"))]
        type Word = std::ffi::c_long;
        let timeout = timeout.map(|timeout| {
            let seconds = timeout.as_secs().min(i32::MAX as u64);
            [seconds as Word, timeout.subsec_nanos() as Word]
        });
        let timeout = timeout.as_ref().map_or(ptr::null(), ptr::from_ref);
        let op = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
        // SAFETY: the word and the timeout outlive the call, which only reads them.
        unsafe { libc::syscall(libc::SYS_futex, self.word.as_ptr(), op, expected, timeout) };
    }

    /// Wakes the sleeper. The caller has changed the word.
    pub(crate) fn wake(&self) {
        let op = libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG;
        // SAFETY: the kernel uses the address only as a key.
        unsafe { libc::syscall(libc::SYS_futex, self.word.as_ptr(), op, 1) };
    }
}

/// Opens an eventfd. It is written where it is read, so there is no second end.
pub(super) fn open_event() -> io::Result<(File, Option<File>)> {
    // SAFETY: the call takes no pointers.
    let fd = unsafe { libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK) };
    if fd < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is open, and nothing else owns it.
    Ok((unsafe { File::from_raw_fd(fd) }, None))
}

/// An address that no other live thread has, and that is not zero. A thread-local variable would
/// cost a shared library a call.
#[inline(always)]
pub fn thread_address() -> usize {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: by the ABI, the first word of the thread's segment holds its own address.
    unsafe {
        let address: usize;
        std::arch::asm!("mov {}, fs:0", out(reg) address, options(nostack, readonly, preserves_flags));
        address
    }
    #[cfg(not(target_arch = "x86_64"))]
    super::unix::thread_id()
}

// The commands of `membarrier`, from <linux/membarrier.h>.
const PRIVATE_EXPEDITED: c_int = 1 << 3;
const REGISTER_PRIVATE_EXPEDITED: c_int = 1 << 4;

/// Returns whether the process may now use [`fence_everywhere`].
pub(super) fn register_fence() -> bool {
    membarrier(REGISTER_PRIVATE_EXPEDITED)
}

/// Returns whether every thread has executed a full fence during the call.
pub(super) fn fence_everywhere() -> bool {
    membarrier(PRIVATE_EXPEDITED)
}

fn membarrier(command: c_int) -> bool {
    // SAFETY: the call takes three integers, and touches no memory.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

/// Maps a word that starts as zero, and is zero again in every child process, however that was
/// made. This needs Linux 4.14. The page is never unmapped once it is in use.
pub(super) fn map_word_wiped_on_fork() -> Option<&'static AtomicU64> {
    let (size, access) = (size_of::<AtomicU64>(), libc::PROT_READ | libc::PROT_WRITE);
    let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: the kernel chooses the address, so the page is new. It is aligned and all zeros,
    // which is a valid atomic, and it is unmapped only if no reference to it is returned.
    unsafe {
        let page = libc::mmap(ptr::null_mut(), size, access, kind, -1, 0);
        if page == libc::MAP_FAILED {
            return None;
        }
        if libc::madvise(page, size, libc::MADV_WIPEONFORK) != 0 {
            libc::munmap(page, size);
            return None;
        }
        Some(&*page.cast())
    }
}

/// How many bytes of a thread's name the kernel keeps.
pub(super) const MAX_THREAD_NAME: usize = 15;

/// Sets the name that the kernel shows for the calling thread.
pub(super) fn set_thread_name(name: &str) {
    let mut terminated = [0; MAX_THREAD_NAME + 1];
    let len = name.len().min(MAX_THREAD_NAME);
    terminated[..len].copy_from_slice(&name.as_bytes()[..len]);
    // SAFETY: the thread is alive, and the array ends with a NUL.
    unsafe { libc::pthread_setname_np(libc::pthread_self(), terminated.as_ptr().cast()) };
}

/// How much of a new thread's stack is used up before its own code runs. glibc takes the program's
/// static thread-local storage out of the stack; other C libraries add it on top.
pub(super) fn stack_overhead() -> usize {
    /// The answer, or 0. It is fixed when the program is loaded. Relaxed: it publishes nothing.
    static OVERHEAD: AtomicUsize = AtomicUsize::new(0);
    /// Room for the thread's descriptor, and for the frames of the C library, std and Weir.
    const FRAMES: usize = 16 << 10;
    if OVERHEAD.load(Relaxed) == 0 {
        let storage = match cfg!(target_env = "gnu") {
            true => glibc_min_stack().unwrap_or_else(loaded_tls_size),
            false => 0,
        };
        OVERHEAD.store(storage + FRAMES, Relaxed);
    }
    OVERHEAD.load(Relaxed)
}

/// glibc's own figure for the least stack, which includes the static thread-local storage and the
/// reserve for libraries that are loaded later. A statically linked program cannot look it up.
fn glibc_min_stack() -> Option<usize> {
    type MinStack = unsafe extern "C" fn(*const libc::pthread_attr_t) -> usize;
    let mut attributes = MaybeUninit::uninit();
    // SAFETY: the name is a C string, and where it exists it is a function of this type. The
    // attributes are used only between their successful init and their destruction.
    unsafe {
        let found = libc::dlsym(libc::RTLD_DEFAULT, c"__pthread_get_minstack".as_ptr());
        let min_stack = mem::transmute::<*mut c_void, Option<MinStack>>(found)?;
        if libc::pthread_attr_init(attributes.as_mut_ptr()) != 0 {
            return None;
        }
        let size = min_stack(attributes.as_ptr());
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        Some(size)
    }
}

/// The thread-local storage of everything that is loaded, with the padding that it may need.
fn loaded_tls_size() -> usize {
    unsafe extern "C" fn add(object: *mut libc::dl_phdr_info, _: usize, sum: *mut c_void) -> c_int {
        // SAFETY: the loader describes an object with that many headers, and `sum` is the one below.
        unsafe {
            for index in 0..usize::from((*object).dlpi_phnum) {
                let header = &*(*object).dlpi_phdr.add(index);
                if header.p_type == libc::PT_TLS {
                    *sum.cast::<usize>() += (header.p_memsz + header.p_align) as usize;
                }
            }
        }
        0
    }
    let mut sum = 0_usize;
    // SAFETY: `add` is called only during this call, while `sum` is alive.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut sum).cast()) };
    sum
}

impl Whose {
    /// The id by which the kernel's scheduling calls know the thread.
    fn id(self) -> libc::pid_t {
        match self {
            Self::Caller => 0,
            Self::MainThread => std::process::id() as libc::pid_t,
        }
    }
}

/// The CPUs that a thread may run on, one bit each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Cpus(Vec<c_ulong>);

impl Cpus {
    pub(super) fn of(thread: Whose) -> Option<Self> {
        // The kernel refuses a set that is smaller than its own: first try 1,024 CPUs, then 16,384.
        [128, 2048].into_iter().find_map(|bytes| {
            let mut set = vec![0; bytes / size_of::<c_ulong>()];
            // SAFETY: the set is valid to write for that many bytes.
            let result =
                unsafe { libc::sched_getaffinity(thread.id(), bytes, set.as_mut_ptr().cast()) };
            (result == 0).then_some(Self(set))
        })
    }

    pub(super) fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Lets `thread` run on these CPUs only. The kernel leaves out those that the process may no
    /// longer use, and changes nothing if that is all of them.
    ///
    /// # Safety
    ///
    /// `thread` is the `pthread_t` of a thread that is alive.
    pub(super) unsafe fn give_to(&self, thread: usize) {
        let set = self.0.as_slice();
        // SAFETY: the caller's promise, and the set is valid to read for its size.
        unsafe { libc::pthread_setaffinity_np(thread as _, size_of_val(set), set.as_ptr().cast()) };
    }
}

/// A thread's scheduling policy and its rank within that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Priority {
    policy: c_int,
    /// Zero unless the policy is a real-time one.
    real_time: c_int,
    nice: c_int,
}

impl Priority {
    /// The priority that a new thread inherits from `thread`. That is its own, unless it has asked
    /// with `SCHED_RESET_ON_FORK` not to pass on a raised one.
    pub(super) fn passed_on_by(thread: Whose) -> Option<Self> {
        let (id, mut real_time): (_, c_int) = (thread.id(), 0);
        // The kernel is called directly, because musl lacks two of these and glibc's `getpriority`
        // has no result that means only failure.
        // SAFETY: the one pointer is to a live integer, which is all of the kernel's `sched_param`.
        let results = unsafe {
            [
                libc::syscall(libc::SYS_sched_getscheduler, id),
                libc::syscall(libc::SYS_sched_getparam, id, &raw mut real_time),
                libc::syscall(libc::SYS_getpriority, libc::PRIO_PROCESS, id),
            ]
        };
        if results.contains(&-1) {
            return None;
        }
        let [policy, _, inverted_nice] = results.map(|result| result as c_int);
        let (resets, nice) = (policy & libc::SCHED_RESET_ON_FORK != 0, 20 - inverted_nice);
        let (policy, real_time, nice) = match policy & !libc::SCHED_RESET_ON_FORK {
            policy if !resets => (policy, real_time, nice),
            policy @ (libc::SCHED_OTHER | libc::SCHED_BATCH | libc::SCHED_IDLE) => {
                (policy, 0, nice.max(0))
            }
            _ => (libc::SCHED_OTHER, 0, 0),
        };
        Some(Self {
            policy,
            real_time,
            nice,
        })
    }

    /// Makes this the calling thread's priority in place of `old`, as far as the system allows.
    pub(super) fn replace(self, old: Self) {
        if self.nice != old.nice {
            // SAFETY: the call takes no pointers. On Linux it acts on the calling thread alone.
            unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, self.nice) };
        }
        if (self.policy, self.real_time) != (old.policy, old.real_time) {
            // SAFETY: all zeros is a valid `sched_param`, and the thread is alive.
            unsafe {
                let mut rank: libc::sched_param = mem::zeroed();
                rank.sched_priority = self.real_time;
                libc::pthread_setschedparam(libc::pthread_self(), self.policy, &rank);
            }
        }
    }
}
