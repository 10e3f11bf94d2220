//! The rows of the README's table. Each is a time in nanoseconds, as the text above the table says.

use weir_bench_harness::Headline;

pub const ALL: &[Headline] = &[
    Headline {
        title: "Empty tasks, bounded pool, one worker",
        cell: "pool/empty/1x1/quiet",
        contender: "weir",
    },
    Headline {
        title: "The same with two workers",
        cell: "pool/empty/1x2/quiet",
        contender: "weir",
    },
    Headline {
        title: "The same with two workers, from C",
        cell: "pool/empty/1x2/quiet",
        contender: "weir-c",
    },
    Headline {
        title: "Empty tasks through `pool_init` (unbounded), four submitters and four workers",
        cell: "pool/empty/4x4/quiet",
        contender: "weir-c-unbounded",
    },
    Headline {
        title: "Tasks of 1 µs",
        cell: "pool/1us/quiet",
        contender: "weir",
    },
    Headline {
        title: "From submit to start after 1 ms idle, median",
        cell: "pool/latency-1ms/quiet",
        contender: "weir",
    },
    Headline {
        title: "Empty tasks in a fair pool, each with a new key, beside Weir's plain pool",
        cell: "fair/keys/distinct",
        contender: "weir-fair",
    },
    Headline {
        title: "fib(30) by `join` with no cut-off, per join",
        cell: "fork/fib/rust",
        contender: "weir",
    },
    Headline {
        title: "A `pool_fork_for` over 10,000 cheap indices from C, per loop",
        cell: "fork/loop/10k",
        contender: "weir-c",
    },
    Headline {
        title: "The `checksum` example, per file",
        cell: "checksum/quiet",
        contender: "weir-c",
    },
    Headline {
        title: "Queue of 1,024, four threads at each end",
        cell: "queue/1024/4x4/quiet",
        contender: "weir",
    },
    Headline {
        title: "Queue of 16, four threads at each end, beside busy processes",
        cell: "queue/16/4x4/busy",
        contender: "weir",
    },
    Headline {
        title: "Queue of 1,024, four tokio tasks at each end",
        cell: "queue/async/1024/4x4/quiet",
        contender: "weir",
    },
    Headline {
        title: "Queue of 16, one tokio task at each end",
        cell: "queue/async/16/1x1/quiet",
        contender: "weir",
    },
];
