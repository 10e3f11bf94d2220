//! The names that Linux shows for workers, in 15 bytes.

use std::sync::mpsc;
use std::{fs, thread};

use weir_pool::Error;

use crate::rig::{Rig, sized};

/// The name that Rust has for the last of `workers`, and the one that the kernel has.
fn names_of_last(workers: usize, name: &str) -> (String, String) {
    let (reply, names) = mpsc::channel();
    let report = move |index| {
        if index == workers - 1 {
            let full = thread::current().name().unwrap().to_owned();
            reply
                .send((full, fs::read("/proc/thread-self/comm")))
                .unwrap();
        }
        Ok::<_, Error>(())
    };
    let _rig = Rig::new(sized(workers, 1).thread_name(name).on_start(report));
    let (full, shown) = names.try_recv().unwrap();
    let shown = String::from_utf8(shown.unwrap()).expect("a character was cut");
    (full, shown.trim_end().to_owned())
}

#[test]
fn a_long_name_keeps_its_index_and_whole_characters() {
    for (workers, name, shown) in [
        (1, "exactly-right", "exactly-right-0"),
        (2, "far-too-long-for-the-kernel", "far-too-long--1"),
        (11, "exactly-right", "exactly-righ-10"),
        (2, "éééééééé", "éééééé-1"),
        (1, "画像の変換処理", "画像の変-0"),
    ] {
        let full = format!("{name}-{}", workers - 1);
        assert_eq!(names_of_last(workers, name), (full, shown.to_owned()));
    }
}
