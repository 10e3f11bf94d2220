//! Tasks that arrive on a schedule, and that record their own waits.
//!
//! They sleep rather than compute, as a call to a database would. So many workers, and several pools
//! side by side, fit on two CPUs.

use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex};
use std::thread;
use std::time::{Duration, Instant};

/// A series of random numbers that depends only on its seed.
#[derive(Debug)]
pub struct Random(pub u64);

impl Random {
    /// A number from 0 up to 1.
    pub fn uniform(&mut self) -> f64 {
        // SplitMix64.
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((bits ^ (bits >> 31)) >> 11) as f64 / (1_u64 << 53) as f64
    }

    /// An exponentially distributed time.
    pub fn exponential(&mut self, mean: Duration) -> Duration {
        mean.mul_f64(-(1.0 - self.uniform()).ln())
    }
}

/// One task of a schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arrival {
    /// When it is to be submitted, from the beginning of the run.
    pub due: Duration,
    /// Its key, its priority, or whatever else the workload tells tasks apart by.
    pub class: u64,
    /// How long it takes.
    pub cost: Duration,
}

/// Poisson arrivals of one class, `per_second` on average. The class is also the seed.
pub fn poisson(
    class: u64,
    per_second: f64,
    during: Range<Duration>,
    cost: impl Fn(&mut Random) -> Duration,
) -> Vec<Arrival> {
    let (mut random, mut due) = (Random(class), during.start);
    let next = || {
        due += random.exponential(Duration::from_secs_f64(1.0 / per_second));
        let cost = cost(&mut random);
        (due < during.end).then_some(Arrival { due, class, cost })
    };
    std::iter::from_fn(next).collect()
}

/// One schedule with the arrivals of all of these.
pub fn merge(schedules: impl IntoIterator<Item = Vec<Arrival>>) -> Vec<Arrival> {
    let mut all: Vec<Arrival> = schedules.into_iter().flatten().collect();
    all.sort_by_key(|arrival| arrival.due);
    all
}

/// The least time by which a sleep ends late on this machine. A median would take in the delays of a
/// busy moment, and make every task of the run too short.
static OVERSLEEP: LazyLock<Duration> = LazyLock::new(|| {
    const TRIAL: Duration = Duration::from_millis(2);
    let excess = [(); 15].map(|()| {
        let start = Instant::now();
        thread::sleep(TRIAL);
        start.elapsed() - TRIAL
    });
    excess.into_iter().min().unwrap_or_default()
});

/// Sleeps so as to wake after `time`. Without the correction, a load of 95% could be an overload.
pub fn occupy(time: Duration) {
    thread::sleep(time.saturating_sub(*OVERSLEEP));
}

/// What a task that ran saw on the clock. Times are from the beginning of the run.
#[derive(Clone, Copy, Debug)]
pub struct Record {
    /// Which task it was.
    pub arrival: Arrival,
    /// Just before the call that submitted it.
    pub sent: Duration,
    /// When it started.
    pub started: Duration,
    /// When it ended.
    pub ended: Duration,
}

impl Record {
    /// From the submit to the start, in milliseconds.
    pub fn wait_ms(&self) -> f64 {
        (self.started - self.sent).as_secs_f64() * 1e3
    }
}

/// The wait in milliseconds that 99 in a hundred of these tasks did not exceed, or 0 if there are none.
pub fn p99_ms<'a>(records: impl IntoIterator<Item = &'a Record>) -> f64 {
    let mut waits: Vec<f64> = records.into_iter().map(Record::wait_ms).collect();
    waits.sort_by(f64::total_cmp);
    let rank = (waits.len() * 99).div_ceil(100);
    rank.checked_sub(1).map_or(0.0, |index| waits[index])
}

/// The clock of one run.
#[derive(Clone, Copy, Debug)]
pub struct Clock(Instant);

impl Clock {
    /// Measures how late sleeps end, and then begins the run.
    pub fn start() -> Self {
        LazyLock::force(&OVERSLEEP);
        Self(Instant::now())
    }

    /// The time since the beginning.
    pub fn now(self) -> Duration {
        self.0.elapsed()
    }

    /// Sleeps until `arrival` is due.
    pub fn wait_for(self, arrival: &Arrival) {
        thread::sleep(arrival.due.saturating_sub(self.now()));
    }
}

/// Collects the records of the tasks that one pool or queue ran.
#[derive(Clone, Debug, Default)]
pub struct Log(Arc<Mutex<Vec<Record>>>);

impl Log {
    /// The task for `arrival`, whose wait begins now.
    pub fn task(&self, clock: Clock, arrival: Arrival) -> Task {
        Task {
            log: self.clone(),
            clock,
            arrival,
            sent: clock.now(),
        }
    }

    /// Takes the records out, in the order in which their tasks ended.
    pub fn take(&self) -> Vec<Record> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

/// A task on its way. It leaves a record only if it runs.
#[derive(Debug)]
pub struct Task {
    log: Log,
    clock: Clock,
    arrival: Arrival,
    sent: Duration,
}

impl Task {
    /// The class of its arrival.
    pub fn class(&self) -> u64 {
        self.arrival.class
    }

    /// Sleeps for the task's cost.
    pub fn run(self) {
        Self::run_together([self]);
    }

    /// Runs a batch in the time that its first task alone would take.
    pub fn run_together(tasks: impl IntoIterator<Item = Self>) {
        let mut times = None;
        for task in tasks {
            let (started, ended) = *times.get_or_insert_with(|| {
                let started = task.clock.now();
                occupy(task.arrival.cost);
                (started, task.clock.now())
            });
            task.log.0.lock().unwrap().push(Record {
                arrival: task.arrival,
                sent: task.sent,
                started,
                ended,
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schedule_has_its_rate_and_repeats() {
        let (second, mean) = (Duration::from_secs(1), Duration::from_millis(1));
        let make = || poisson(1, 10_000.0, second..2 * second, |r| r.exponential(mean));
        let schedule = make();
        assert_eq!(schedule, make());
        assert!((9_700..10_300).contains(&schedule.len()));
        let work: Duration = schedule.iter().map(|arrival| arrival.cost).sum();
        assert!((9.5..10.5).contains(&work.as_secs_f64()));
    }
}
