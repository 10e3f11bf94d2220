//! Links the shared library as a system library is linked, whoever runs cargo.
//!
//! It must never be unloaded. A thread that called it may run its thread-local destructors after
//! `dlclose`, and each new load would take another of the process's 1,024 thread-local keys. macOS keeps
//! any library that has thread-local variables, and `lib.rs` sees to it on Windows.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");

    let target_is = |key, value| env::var(key).is_ok_and(|found| found == value);
    let link = |flag: &str| println!("cargo::rustc-cdylib-link-arg=-Wl,{flag}");
    let (major, version) = (env!("CARGO_PKG_VERSION_MAJOR"), env!("CARGO_PKG_VERSION"));
    if target_is("CARGO_CFG_TARGET_VENDOR", "apple") {
        link(&format!("-install_name,@rpath/libweir.{major}.dylib"));
        link(&format!("-current_version,{version}"));
    } else if target_is("CARGO_CFG_TARGET_FAMILY", "unix") {
        link(&format!("-soname,libweir.so.{major}"));
        link("-z,nodelete");
    }
}
