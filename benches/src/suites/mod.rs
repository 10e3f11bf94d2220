//! The suites, in the order in which they run. To add one, write a module with a
//! `pub fn cells(&Threads) -> Vec<Cell>`, as the harness's documentation shows, and name it below.
//!
//! `cargo fmt` does not look into the macro: format these files with `rustfmt --edition 2024`.

macro_rules! suites {
    ($($(#[$condition:meta])? $name:ident,)*) => {
        $($(#[$condition])? mod $name;)*
        pub const ALL: &[weir_bench_harness::Suite] = &[$($(#[$condition])? $name::cells),*];
    };
}

suites! {
    pool,
    handles,
    groups,
    #[cfg(feature = "fork")]
    fork,
    queue,
    footprint,
    overload,
    target,
    #[cfg(feature = "fair")]
    fair,
    checksum,
    stream,
    #[cfg(feature = "pipeline")]
    pipeline,
    growth,
}
