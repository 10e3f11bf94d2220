//! Runs a seeded random mix of Weir's whole API from many threads, and accounts for every item.
//!
//! A *round* builds some queues, a pool or a stream from one seed, runs items through them, ends
//! them and audits the records. Two *drivers* run rounds side by side. The run has ten *laps*, and
//! after each the process must be back to the memory, threads and descriptors it started with.

mod book;
mod dice;
mod footprint;
mod forks;
mod held;
mod keys;
mod memory;
mod policies;
mod pools;
mod queues;
mod scenarios;
mod streams;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError, RwLock};
use std::time::{Duration, Instant, SystemTime};
use std::{env, panic, process, thread};

use book::{Fate, Record, Records, Totals};
use dice::{Dice, MOST_ITEMS};
use footprint::Footprint;
use scenarios::{SCENARIOS, Scenario};

const USAGE: &str = "\
Usage: weir-soak [OPTION VALUE]...
  --seconds N   run this long (10)
  --items N     run until Weir has accepted this many items instead
  --bulk N      make one round in N a long one at full speed (200)
  --seed N      the first round's seed; the next have N + 1 and so on (from the clock)
  --round N     repeat the round with this seed. Its choices repeat; the threads' timing does not
  --only KIND   run one kind of round: queues, pools, pipelines, publishers, memory or policies
  --patience N  seconds after which a round counts as hung (120)";

const DRIVERS: usize = 2;
const LAPS: u32 = 10;

/// A round's seed, its scenario and when it began.
type Round = (u64, &'static str, Instant);

/// The round that each driver is in.
static RUNNING: Mutex<[Option<Round>; DRIVERS]> = Mutex::new([None; DRIVERS]);

#[derive(Debug)]
struct Options {
    seconds: u64,
    items: Option<u64>,
    bulk: u64,
    seed: u64,
    repeat: bool,
    /// An index into `SCENARIOS`.
    only: Option<usize>,
    patience: u64,
}

impl Options {
    fn parse() -> Option<Self> {
        let clock = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let seed = clock.as_nanos() as u64;
        let mut options = Self {
            seconds: 10,
            items: None,
            bulk: 200,
            seed,
            repeat: false,
            only: None,
            patience: 120,
        };
        let mut args = env::args().skip(1);
        while let Some(name) = args.next() {
            let value = args.next()?;
            if name == "--only" {
                options.only = Some(SCENARIOS.iter().position(|kind| kind.name == value)?);
                continue;
            }
            let number = value.parse().ok()?;
            match (name.as_str(), number) {
                ("--seconds", 1..) => options.seconds = number,
                ("--items", 1..) => options.items = Some(number),
                ("--bulk", 1..) => options.bulk = number,
                ("--patience", 1..) => options.patience = number,
                ("--seed" | "--round", _) => {
                    (options.seed, options.repeat) = (number, name == "--round")
                }
                _ => return None,
            }
        }
        Some(options)
    }
}

#[derive(Debug)]
struct Soak {
    options: Options,
    started: Instant,
    /// Relaxed: it only tells rounds apart.
    rounds: AtomicU64,
    /// A round that measures the heap locks this for writing, and every other round for reading.
    heap: RwLock<()>,
    /// By scenario.
    totals: Mutex<[Totals; SCENARIOS.len()]>,
}

impl Soak {
    fn accepted(&self) -> u64 {
        self.totals
            .lock()
            .unwrap()
            .iter()
            .map(Totals::accepted)
            .sum()
    }

    /// From 0 to 1.
    fn progress(&self) -> f64 {
        match self.options.items {
            Some(items) => self.accepted() as f64 / items as f64,
            None => self.started.elapsed().as_secs_f64() / self.options.seconds as f64,
        }
    }

    fn round(&self, driver: usize, book: Records) {
        let number = self.rounds.fetch_add(1, Relaxed);
        let seed = self
            .options
            .seed
            .wrapping_add(if self.options.repeat { 0 } else { number });
        let mut dice = Dice::new(seed);
        let bulk = dice.one_in(self.options.bulk as usize);
        let scenario = self
            .options
            .only
            .unwrap_or_else(|| scenarios::pick(&mut dice, bulk));
        let Scenario {
            name,
            run,
            items,
            alone,
            ..
        } = SCENARIOS[scenario];
        let records = &book[..items(&mut dice, bulk)];

        let _alone = alone.then(|| self.heap.write().unwrap());
        let _beside_others = (!alone).then(|| self.heap.read().unwrap());
        RUNNING.lock().unwrap()[driver] = Some((seed, name, Instant::now()));
        run(&mut dice, records, bulk);
        let totals = Totals::audit(records);
        self.totals.lock().unwrap()[scenario].add(&totals);
        book::erase(records);
        RUNNING.lock().unwrap()[driver] = None;
    }

    /// Threads that nobody joins, such as the timer's, need a moment to go.
    fn settle(&self, start: &Footprint) -> Footprint {
        let since = Instant::now();
        loop {
            let now = Footprint::now();
            if !now.exceeds(start) {
                return now;
            }
            assert!(
                since.elapsed().as_secs() < self.options.patience,
                "LEAK: from {start:?} to {now:?}"
            );
            thread::sleep(Duration::from_millis(1));
        }
    }

    fn report(&self) {
        println!(
            "\n{:<16}{:>12}{:>12}{:>12}{:>12}{:>12}{:>12}",
            "", "ran", "overflow", "expired", "cancelled", "destroyed", "refused"
        );
        for (Scenario { name, .. }, totals) in SCENARIOS.iter().zip(*self.totals.lock().unwrap()) {
            use Fate::{Cancelled, Destroyed, Expired, Overflow, Ran, Refused};
            let counts = [Ran, Overflow, Expired, Cancelled, Destroyed, Refused]
                .map(|fate| format!("{:>12}", totals.of(fate)));
            println!("{name:<16}{}", counts.concat());
        }
        println!("None lost, none twice, no hang, no leak.");
    }
}

/// Ends the process at any panic, even one that Weir would contain, and at a round that hangs.
fn guard(options: &Options) {
    let (first, bulk, patience) = (options.seed, options.bulk, options.patience);
    let only = options.only.map_or(String::new(), |only| {
        format!(" --only {}", SCENARIOS[only].name)
    });
    let describe = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        describe(info);
        eprintln!("The soak with --seed {first} FAILED. The rounds under way were:");
        let running = *RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
        for (seed, name, since) in running.into_iter().flatten() {
            eprintln!(
                "  make soak-rust SOAK='--round {seed} --bulk {bulk}{only}'   ({name}, for {:.1?})",
                since.elapsed()
            );
        }
        process::abort();
    }));
    thread::spawn(move || {
        loop {
            thread::sleep(Duration::from_secs(1));
            let running = *RUNNING.lock().unwrap();
            for (seed, _, since) in running.into_iter().flatten() {
                assert!(since.elapsed().as_secs() < patience, "HANG: round {seed}");
            }
        }
    });
}

fn main() {
    let Some(options) = Options::parse() else {
        eprintln!("{USAGE}");
        process::exit(2);
    };
    guard(&options);
    println!("Seed {}", options.seed);
    let books: [Records; DRIVERS] = [(); DRIVERS].map(|()| {
        &*(0..MOST_ITEMS)
            .map(|_| Record::default())
            .collect::<Vec<_>>()
            .leak()
    });
    let soak = &Soak {
        options,
        started: Instant::now(),
        rounds: AtomicU64::new(0),
        heap: RwLock::default(),
        totals: Mutex::default(),
    };

    let start = Footprint::now();
    for lap in 1..=LAPS {
        thread::scope(|drivers| {
            for (driver, book) in books.into_iter().enumerate() {
                drivers.spawn(move || {
                    while soak.progress() < f64::from(lap) / f64::from(LAPS) {
                        soak.round(driver, book);
                    }
                });
            }
        });
        let now = soak.settle(&start);
        println!(
            "{:>6.1} s {:>8} rounds {:>12} items accepted   heap {:>6} KiB   resident {:>6} KiB",
            soak.started.elapsed().as_secs_f64(),
            soak.rounds.load(Relaxed),
            soak.accepted(),
            now.heap >> 10,
            now.resident_kib,
        );
    }
    soak.report();
}
