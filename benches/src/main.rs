//! Compares Weir with its peers: `make bench`, or `build/bench/compare --help`.

mod headlines;
mod suites;

fn main() -> std::process::ExitCode {
    weir_bench_harness::main(suites::ALL, headlines::ALL)
}
