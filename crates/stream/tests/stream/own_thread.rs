//! The thread that a subscription starts for itself when it has no pool.

use std::convert::Infallible;
use std::ffi::{c_int, c_ulong};
use std::sync::mpsc;
use std::{fs, thread};

use weir_stream::{Flow, from_queue};

use crate::support::{Probe, finishes};

unsafe extern "C" {
    safe fn sched_getcpu() -> c_int;
    fn sched_setaffinity(thread: c_int, size: usize, cpus: *const c_ulong) -> c_int;
}

/// Lets the calling thread run only where it is running now.
fn pin() {
    let (cpu, bits) = (sched_getcpu() as usize, c_ulong::BITS as usize);
    let mut cpus: Vec<c_ulong> = vec![0; cpu / bits + 1];
    cpus[cpu / bits] = 1 << (cpu % bits);
    // SAFETY: the set is valid to read for its size.
    let result = unsafe { sched_setaffinity(0, size_of_val(&*cpus), cpus.as_ptr()) };
    assert_eq!(result, 0);
}

/// The CPUs of `self`, which is the main thread, or of `thread-self`.
fn cpus_of(thread: &str) -> String {
    let status = fs::read_to_string(format!("/proc/{thread}/status")).unwrap();
    let line = status
        .lines()
        .find(|line| line.starts_with("Cpus_allowed_list"));
    line.unwrap().to_owned()
}

#[test]
fn it_does_not_take_the_cpus_of_the_thread_that_wakes_it() {
    finishes(|| {
        let ((sender, queue), (reply, seen)) = (weir_queue::bounded(1), mpsc::channel());
        let probe = Probe::<u32, Infallible>::on(from_queue(queue).map(move |item| {
            let name = thread::current().name().map(str::to_owned);
            reply.send((name, cpus_of("thread-self"))).unwrap();
            item
        }));
        probe.request(1);
        pin();
        if cpus_of("thread-self") == cpus_of("self") {
            eprintln!("With one CPU, pinning changes nothing.");
        }
        sender.send(7).unwrap();
        probe.expect([7]);
        let expected = (Some("weir-stream-0".to_owned()), cpus_of("self"));
        assert_eq!(seen.recv().unwrap(), expected);
    });
}
