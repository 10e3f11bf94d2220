//! The rows of the short table and of the chart. Each is a time in nanoseconds, as the manual says.

use weir_bench_harness::Headline;

pub const ALL: &[Headline] = &[
    Headline {
        title: "Empty tasks, bounded pool, one worker",
        cell: "pool/empty/1x1/quiet",
        contender: "weir",
        in_readme: false,
    },
    Headline {
        title: "Empty tasks, bounded pool, two workers",
        cell: "pool/empty/1x2/quiet",
        contender: "weir",
        in_readme: true,
    },
    Headline {
        title: "The same from C",
        cell: "pool/empty/1x2/quiet",
        contender: "weir-c",
        in_readme: false,
    },
    Headline {
        title: "Empty tasks through `pool_init`, four submitters and four workers",
        cell: "pool/empty/4x4/quiet",
        contender: "weir-c-unbounded",
        in_readme: true,
    },
    Headline {
        title: "Tasks of 1 µs",
        cell: "pool/1us/quiet",
        contender: "weir",
        in_readme: true,
    },
    Headline {
        title: "From submit to start after 1 ms idle, median",
        cell: "pool/latency-1ms/quiet",
        contender: "weir",
        in_readme: true,
    },
    Headline {
        title: "Starting and stopping a pool of four",
        cell: "footprint/start-stop",
        contender: "weir",
        in_readme: false,
    },
    Headline {
        title: "The `checksum` example, per file",
        cell: "checksum/quiet",
        contender: "weir-c",
        in_readme: true,
    },
    Headline {
        title: "fib(30) by `join` with no cut-off, per join",
        cell: "fork/fib/rust",
        contender: "weir",
        in_readme: false,
    },
    Headline {
        title: "Queue of 1,024, four threads at each end",
        cell: "queue/1024/4x4/quiet",
        contender: "weir",
        in_readme: true,
    },
    Headline {
        title: "Queue of 16, one thread at each end",
        cell: "queue/16/1x1/quiet",
        contender: "weir",
        in_readme: false,
    },
    Headline {
        title: "Rendezvous, one thread at each end",
        cell: "queue/0/1x1/quiet",
        contender: "weir",
        in_readme: false,
    },
    Headline {
        title: "Queue of 1,024, four tokio tasks at each end",
        cell: "queue/async/1024/4x4/quiet",
        contender: "weir",
        in_readme: true,
    },
    Headline {
        title: "Queue of 16, one tokio task at each end",
        cell: "queue/async/16/1x1/quiet",
        contender: "weir",
        in_readme: false,
    },
];
