//! Runs the harness as a whole program, on a made-up suite in a scratch tree.
//!
//! The harness starts its own executable for every run, so this test has a `main` of its own: it is
//! the benchmark when `WEIR_BENCH_ROOT` is set, and otherwise the tests that start the benchmark.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use weir_bench_harness::{Cell, Contender, Goal, Headline, Metric, Threads};

const ROOT: &str = "WEIR_BENCH_ROOT";

fn main() -> ExitCode {
    if env::var_os(ROOT).is_some() {
        let headline = Headline {
            title: "Made up",
            cell: "made-up",
            contender: "weir",
            in_readme: true,
        };
        return weir_bench_harness::main(&[suite], &[headline]);
    }
    only_publishing_changes_the_documents();
    the_release_runs_in_its_own_program();
    println!("test result: ok");
    ExitCode::SUCCESS
}

/// `weir` takes 30 ns, but 20 ns in an executable called `release`.
fn suite(_: &Threads) -> Vec<Cell> {
    let is_release = env::current_exe().unwrap().ends_with("release");
    let nanos = if is_release { 20.0 } else { 30.0 };
    let cell = Cell::new("made-up", &[Metric::PER_ITEM])
        .exactly(1)
        .in_any_state()
        .listing_everyone()
        .with(Contender::peer("peer", |_| vec![60.0]))
        .with(Contender::weir("weir", move |_| vec![nanos]).goal(Goal::times(1.0)))
        .with(Contender::weir("weir-c", |_| vec![40.0]));
    vec![cell]
}

/// An empty directory for one test.
fn scratch(name: &str) -> PathBuf {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    if root.exists() {
        fs::remove_dir_all(&root).unwrap();
    }
    fs::create_dir_all(&root).unwrap();
    root
}

/// Runs the benchmark in `root`, and returns what it printed, with single spaces between words.
fn compare(root: &Path, arguments: &str) -> String {
    let output = Command::new(env::current_exe().unwrap())
        .args(arguments.split_whitespace())
        .env(ROOT, root)
        .current_dir(root)
        .output()
        .unwrap();
    assert!(output.status.success(), "{arguments}: {output:?}");
    let printed = String::from_utf8(output.stdout).unwrap();
    printed.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn only_publishing_changes_the_documents() {
    const DOCUMENTS: [&str; 4] = [
        "README.md",
        "docs/performance.md",
        "docs/results.md",
        "docs/performance.svg",
    ];
    const OLD: &str = "<!-- results: written by `make bench-publish` -->old<!-- end of results -->";
    let root = scratch("publishing");
    for directory in ["docs", "build/bench"] {
        fs::create_dir_all(root.join(directory)).unwrap();
    }
    fs::write(root.join("build/bench/versions"), "peer 1.0\n").unwrap();
    for document in DOCUMENTS {
        fs::write(root.join(document), OLD).unwrap();
    }
    let read = || DOCUMENTS.map(|document| fs::read_to_string(root.join(document)).unwrap());

    for arguments in ["", "made-up", "--save", "--resume", "--run 2"] {
        compare(&root, arguments);
        assert_eq!(read(), [OLD; 4], "after a run with `{arguments}`");
    }

    compare(&root, "--publish");
    let [readme, overview, page, chart] = read();
    for text in [readme, overview] {
        let row = "| Made up | 30.0 | peer 60.0 | 2.00x | 2.00–2.00 |";
        assert!(
            text.contains(row) && text.contains("2 whole runs"),
            "{text}"
        );
    }
    assert!(page.contains("peer 60.0 ±0% | 2.00x"), "{page}");
    assert!(
        page.contains("weir 30.0, weir-c 40.0, peer 60.0."),
        "{page}"
    );
    assert!(chart.contains("Made up"), "{chart}");
}

fn the_release_runs_in_its_own_program() {
    let root = scratch("beside-release");
    fs::copy(env::current_exe().unwrap(), root.join("release")).unwrap();

    let printed = compare(&root, "--release ./release --rounds 3");
    for expected in [
        "3+ runs",
        "weir 30.0 ±0% 20.0 ±0% 1.500 ns per item SLOWER",
        "weir-c 40.0 ±0% 40.0 ±0% 1.000 ns per item",
        "1 of 2 figures",
    ] {
        assert!(printed.contains(expected), "{expected} in {printed}");
    }
    assert!(!printed.contains("peer"), "{printed}");
    assert!(!root.join("build").exists(), "results were saved");

    let printed = compare(&root, "--release ./release --except weir-c*");
    assert!(printed.contains("1 of 1 figures"), "{printed}");
}
