//! The controller on a simulated clock, in front of simulated consumers.

use std::collections::VecDeque;

use super::SAMPLES_PER_LIMIT;
use super::consumers::{Consumers, Moment};

const MS: u64 = 1_000_000;
const SECOND: u64 = 1000 * MS;
const TARGET: u64 = 20 * MS;
const CAPACITY: u64 = 1024;

/// How times are spread around their mean.
#[derive(Clone, Copy, Debug)]
enum Spread {
    /// From a half to one and a half times it.
    Mild,
    Exponential,
    /// So many in a hundred take so many times as long as the others.
    Bimodal(u64, u64),
}

/// A queue under `Fail`, its producer and its consumers.
struct Sim {
    pace: Consumers,
    /// The limit, in place of the controller's.
    fixed: Option<u64>,
    now: u64,
    next_arrival: u64,
    arrivals: Spread,
    service: Spread,
    /// When each item was sent, and whether it is a sample.
    queue: VecDeque<(u64, bool)>,
    until_sample: u64,
    /// When each consumer comes back, or `None` while it waits for an item.
    consumers: Vec<Option<u64>>,
    /// They look for items again and again, and never say that they wait.
    polls: bool,
    /// The most items that one takes, and the time for a batch besides that for its items.
    batch: usize,
    per_batch: u64,
    delivered: u64,
    random: u64,
}

#[derive(Default)]
struct Outcome {
    waits: Vec<u64>,
    refused: u64,
}

impl Outcome {
    fn wait(&mut self, percentile: usize) -> u64 {
        self.waits.sort_unstable();
        self.waits[self.waits.len() * percentile / 100]
    }
}

impl Sim {
    fn new(consumers: usize) -> Self {
        Self {
            pace: Consumers::new(TARGET, None),
            fixed: None,
            now: 0,
            next_arrival: 0,
            arrivals: Spread::Mild,
            service: Spread::Mild,
            queue: VecDeque::new(),
            until_sample: 0,
            consumers: vec![Some(0); consumers],
            polls: false,
            batch: 1,
            per_batch: 0,
            delivered: 0,
            random: 0x9e37_79b9_7f4a_7c15,
        }
    }

    fn limit(&self) -> u64 {
        self.fixed
            .unwrap_or_else(|| self.pace.limit().min(CAPACITY))
    }

    #[track_caller]
    fn assert_limit_near(&self, ideal: u64) {
        let limit = self.limit();
        assert!(limit.abs_diff(ideal) * 4 <= ideal, "{limit}, not {ideal}");
    }

    fn draw(&mut self, spread: Spread, mean: u64) -> u64 {
        self.random ^= self.random << 13;
        self.random ^= self.random >> 7;
        self.random ^= self.random << 17;
        let uniform = (self.random >> 11) as f64 / (1_u64 << 53) as f64;
        match spread {
            Spread::Mild => mean / 2 + (uniform * mean as f64) as u64,
            Spread::Exponential => (-(1.0 - uniform).ln() * mean as f64) as u64,
            Spread::Bimodal(percent, times) => {
                let quick = mean * 100 / (100 - percent + percent * times);
                quick
                    * if uniform * 100.0 < percent as f64 {
                        times
                    } else {
                        1
                    }
            }
        }
    }

    /// Runs for `time`, with `rate` items a second that each take about `service`.
    fn run(&mut self, time: u64, rate: u64, service: u64) -> Outcome {
        let (end, mut outcome) = (self.now + time, Outcome::default());
        self.next_arrival = if rate == 0 { end } else { self.now };
        loop {
            let has_items = !self.queue.is_empty();
            let is_ready = |&back: &Option<u64>| back.map_or(has_items, |back| back == self.now);
            if let Some(index) = self.consumers.iter().position(is_ready) {
                self.serve(index, service, &mut outcome);
                continue;
            }
            let back = self.consumers.iter().flatten().copied().min();
            self.now = back.unwrap_or(end).min(self.next_arrival).min(end);
            if self.now == end {
                return outcome;
            }
            if back != Some(self.now) {
                self.next_arrival += self.draw(self.arrivals, SECOND / rate);
                outcome.refused += u64::from(!self.send());
            }
        }
    }

    /// Sends `count` items before any consumer can act, and returns how many were refused.
    fn burst(&mut self, count: usize) -> usize {
        (0..count).filter(|_| !self.send()).count()
    }

    fn send(&mut self) -> bool {
        let has_room = (self.queue.len() as u64) < self.limit();
        if has_room {
            let sampled = self.until_sample == 0;
            if sampled {
                self.until_sample = (self.limit() / SAMPLES_PER_LIMIT).max(1);
            }
            self.until_sample -= 1;
            self.queue.push_back((self.now, sampled));
        }
        has_room
    }

    fn serve(&mut self, index: usize, service: u64, outcome: &mut Outcome) {
        let taken: Vec<_> = self
            .queue
            .drain(..self.batch.min(self.queue.len()))
            .collect();
        self.delivered += taken.len() as u64;
        let at = Moment {
            now: self.now,
            delivered: self.delivered,
            len: self.queue.len(),
        };
        if taken.is_empty() {
            self.consumers[index] = None;
            self.pace.found_none(at);
            if !self.polls {
                self.pace.begin_wait(at, self.batch);
            }
            return;
        }
        if self.consumers[index].is_none() && !self.polls {
            self.pace.end_wait(at, self.batch);
        }
        if self.batch > 1 || taken[0].1 {
            self.pace.took(at, taken.len(), self.batch);
        }
        let work: u64 = taken.iter().map(|_| self.draw(self.service, service)).sum();
        self.consumers[index] = Some(self.now + self.per_batch + work);
        outcome
            .waits
            .extend(taken.iter().map(|(sent, _)| self.now - sent));
    }
}

#[test]
fn overload_keeps_the_wait_and_the_throughput_as_the_work_changes() {
    for rate in [4_000, 40_000] {
        let [mut paced, mut fixed] = [true, false].map(|paced| {
            let mut sim = Sim {
                fixed: (!paced).then_some(CAPACITY),
                ..Sim::new(2)
            };
            let phases =
                [MS, 4 * MS, MS / 2].map(|service| sim.run(4 * SECOND, rate, service).waits);
            Outcome {
                waits: phases.concat(),
                refused: 0,
            }
        });
        assert!(paced.wait(99) <= 2 * TARGET, "{}", paced.wait(99));
        assert!(paced.waits.len() * 100 >= fixed.waits.len() * 95);
        assert!(fixed.wait(99) > SECOND);
    }
}

#[test]
fn half_load_is_not_refused_after_the_start() {
    for (consumers, service) in [(1, MS), (2, MS), (2, 4 * MS), (8, MS / 2)] {
        let (mut sim, rate) = (Sim::new(consumers), consumers as u64 * SECOND / service / 2);
        sim.run(100 * MS, rate, service);
        assert_eq!(sim.run(4 * SECOND, rate, service).refused, 0);
    }
}

#[test]
fn a_cold_start_lets_no_backlog_in() {
    let mut sim = Sim::new(2);
    assert_eq!(sim.limit(), 1);
    sim.run(MS, 0, MS);
    assert_eq!(sim.limit(), 2);
    let longest = sim.run(SECOND, 40_000, 4 * MS).waits.into_iter().max();
    assert!(longest <= Some(2 * TARGET), "{longest:?}");
    sim.assert_limit_near(10);
}

#[test]
fn idle_periods_do_not_count() {
    let mut sim = Sim::new(2);
    for _ in 0..5 {
        sim.run(200 * MS, 10_000, MS);
        sim.run(10 * SECOND, 0, MS);
        sim.assert_limit_near(40);
        sim.run(SECOND, 10, MS);
        sim.assert_limit_near(40);
    }
}

#[test]
fn light_load_is_enough_to_learn_the_rate() {
    for (consumers, polls) in [(1, false), (2, false), (8, false), (1, true)] {
        let mut sim = Sim {
            polls,
            ..Sim::new(consumers)
        };
        for (service, ideal) in [(MS, 20), (4 * MS, 5), (MS / 2, 40)] {
            sim.run(10 * SECOND, 20, service);
            sim.assert_limit_near(ideal * consumers as u64);
        }
    }
}

#[test]
fn a_stall_holds_the_limit_and_is_soon_forgotten() {
    let mut sim = Sim::new(1);
    sim.run(SECOND, 10_000, MS);
    sim.consumers[0] = Some(sim.now + 60 * SECOND);
    sim.run(60 * SECOND, 100, MS);
    sim.assert_limit_near(20);
    sim.run(200 * MS, 10_000, MS);
    sim.assert_limit_near(20);
}

#[test]
fn the_limit_follows_the_number_of_consumers() {
    let mut sim = Sim::new(2);
    for consumers in [2, 8, 1] {
        sim.consumers.resize(consumers, Some(sim.now));
        sim.run(SECOND, 40_000, MS);
        sim.assert_limit_near(20 * consumers as u64);
    }
}

#[test]
fn the_limit_recovers_when_the_work_gets_fast() {
    let mut sim = Sim::new(2);
    sim.run(10 * SECOND, 10_000, 100 * MS);
    assert_eq!(sim.limit(), 1);
    sim.run(500 * MS, 10_000, MS / 2);
    sim.assert_limit_near(80);
}

#[test]
fn a_consumer_of_batches_keeps_the_wait_and_stays_busy() {
    for (batch, service) in [(8, MS), (64, MS), (64, MS / 10), (1024, MS / 10)] {
        let mut sim = Sim {
            batch,
            ..Sim::new(1)
        };
        sim.run(SECOND, 40_000, service);
        let mut outcome = sim.run(2 * SECOND, 40_000, service);
        assert!(
            outcome.wait(99) <= 2 * TARGET,
            "{batch}: {}",
            outcome.wait(99)
        );
        assert!(
            outcome.wait(50) >= TARGET / 2,
            "{batch}: {}",
            outcome.wait(50)
        );
        assert!(outcome.waits.len() as u64 * service >= 2 * SECOND * 95 / 100);
    }
}

#[test]
fn a_batch_at_a_fixed_cost_is_never_cut_short() {
    for per_batch in [TARGET * 4 / 5, TARGET, 3 * TARGET, 50 * TARGET] {
        for consumers in [1, 4] {
            let mut sim = Sim {
                batch: 100,
                per_batch,
                ..Sim::new(consumers)
            };
            sim.run(40 * per_batch, 1000 * SECOND / per_batch, 1000);
            // Of the forty batches for each consumer, the first few are spent on learning.
            let (each, limit) = (sim.delivered / consumers as u64, sim.limit());
            assert!(each >= 3500, "{per_batch}, {consumers}: {each}");
            assert!(limit >= 100 * consumers as u64, "{per_batch}: {limit}");
        }
    }
}

#[test]
fn one_slow_batch_at_the_start_is_soon_forgotten() {
    let mut sim = Sim {
        batch: 100,
        ..Sim::new(1)
    };
    for times in [1, 4].into_iter().chain([1; 30]) {
        sim.per_batch = times * TARGET;
        sim.run(sim.per_batch, 50_000, 1000);
    }
    assert_eq!(sim.limit(), 100);
}

#[test]
fn batches_of_uneven_items_keep_the_wait() {
    for service in [MS, 2 * MS] {
        let mut sim = Sim {
            batch: 1024,
            service: Spread::Exponential,
            ..Sim::new(1)
        };
        let wait = sim.run(60 * SECOND, 10_000, service).wait(99);
        assert!(wait <= 2 * TARGET, "{service}: {wait}");
    }
}

#[test]
fn what_waiting_consumers_can_take_is_never_refused() {
    for (consumers, batch, service) in [(32, 1, 4 * MS), (32, 1, 10 * TARGET), (1, 32, 4 * MS)] {
        let mut sim = Sim {
            batch,
            ..Sim::new(consumers)
        };
        for _ in 0..10 {
            sim.run(SECOND, 0, service);
            assert_eq!(sim.burst(20), 0);
        }
    }
}

#[test]
fn a_burst_that_meets_the_target_is_accepted_after_a_trickle() {
    for consumers in [1, 2, 8] {
        let mut sim = Sim::new(consumers);
        sim.run(120 * MS, 100, MS / 5);
        assert_eq!(sim.burst(80 * consumers), 0);
    }
}

#[test]
fn an_initial_limit_admits_a_burst_and_then_gives_way() {
    let mut sim = Sim::new(1);
    sim.pace = Consumers::new(TARGET, Some(100));
    assert_eq!(sim.burst(101), 1);
    sim.run(100 * MS, 10_000, 4 * MS);
    sim.assert_limit_near(5);
}

#[test]
fn random_loads_do_as_well_as_the_best_fixed_size() {
    use Spread::{Bimodal, Exponential};
    for (consumers, service, spread) in [
        (1, MS, Exponential),
        (2, 4 * MS, Exponential),
        (64, 10 * MS, Exponential),
        (2, MS, Bimodal(10, 10)),
        (2, MS, Bimodal(2, 50)),
    ] {
        for percent in [50, 80, 95, 200] {
            let run = |fixed| {
                let mut sim = Sim {
                    fixed,
                    arrivals: Exponential,
                    service: spread,
                    ..Sim::new(consumers)
                };
                let rate = consumers as u64 * SECOND / service * percent / 100;
                let mut outcome = sim.run(20_000 * SECOND / rate, rate, service);
                (outcome.wait(99), outcome.waits.len())
            };
            let sizes = [1, 2, 4, 8, 16, 32, 64, 128, 256].map(|size| run(Some(size)));
            let best = sizes.iter().rfind(|(wait, _)| *wait <= 2 * TARGET).unwrap();
            let (wait, served) = run(None);
            let case = format!("{consumers} {spread:?} {percent}%: {wait} {served}, {best:?}");
            assert!(wait <= 2 * TARGET && served * 100 >= best.1 * 95, "{case}");
        }
    }
}
