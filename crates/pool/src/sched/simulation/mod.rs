//! The scheduler and its controller on a simulated clock, between simulated clients and workers.

mod fair;
mod target;

use std::cell::Cell;
use std::task::Waker;
use std::time::Duration;

use weir_queue::raw::{Alarm, Config, Service};
use weir_queue::{DropReason, Overflow, Refusal};

use super::{Discipline, Ended, Lane, Next, Picker, Scheduler, Target};
use crate::job::{Job, Ledger, Runner};

const MS: u64 = 1_000_000;
const SECOND: u64 = 1000 * MS;

thread_local! {
    /// The time that a scheduler on this thread is to go by.
    pub(super) static NOW: Cell<Option<u64>> = const { Cell::new(None) };
    /// The client and the time of submission of the job that was last run.
    static RAN: Cell<(usize, u64)> = const { Cell::new((0, 0)) };
}

/// How the times of tasks are spread around their mean.
#[derive(Clone, Copy, Debug)]
enum Spread {
    None,
    Exponential,
    /// So many in a hundred take so many times as long as the others.
    Bimodal(u64, u64),
}

/// Tasks that come at random, and what has become of them.
#[derive(Clone)]
struct Client {
    to: Target<'static>,
    /// It is a group with this limit.
    limit: Option<usize>,
    /// Every task has a key that none has had before.
    invents_keys: bool,
    /// What it asks for, as a part of what all the workers can do.
    load: f64,
    cost: u64,
    spread: Spread,
    next_at: u64,
    /// Refused or evicted.
    lost: u64,
    waits: Vec<u64>,
    time: u64,
    running: usize,
    most_running: usize,
    last_started: u64,
}

impl Client {
    fn new(load: f64, cost: u64) -> Self {
        Self {
            to: Target::lane(Lane::Normal),
            limit: None,
            invents_keys: false,
            load,
            cost,
            spread: Spread::Exponential,
            next_at: 0,
            lost: 0,
            waits: Vec::new(),
            time: 0,
            running: 0,
            most_running: 0,
            last_started: 0,
        }
    }

    fn key(mut self, key: u64) -> Self {
        self.to.key = key;
        self
    }

    fn lane(mut self, lane: Lane) -> Self {
        self.to = Target::lane(lane);
        self
    }

    fn group(mut self, limit: usize) -> Self {
        self.limit = Some(limit);
        self
    }

    fn spread(mut self, spread: Spread) -> Self {
        self.spread = spread;
        self
    }

    fn wait(&self, percentile: usize) -> u64 {
        let mut waits = self.waits.clone();
        *waits
            .select_nth_unstable(self.waits.len() * percentile / 100)
            .1
    }
}

/// A job that a worker is running.
struct Running {
    client: usize,
    since: u64,
    until: u64,
    ended: Ended,
}

struct Sim {
    sched: Scheduler,
    ledger: Ledger,
    overflow: Overflow,
    clients: Vec<Client>,
    workers: Vec<(Picker, Option<Running>)>,
    now: u64,
    random: u64,
}

impl Sim {
    fn config(target: u64) -> Config {
        Config {
            target_wait: Some(Duration::from_nanos(target)),
            overflow: Overflow::Fail,
            ..Config::default()
        }
    }

    fn new(
        config: Config,
        discipline: Discipline,
        workers: usize,
        mut clients: Vec<Client>,
    ) -> Self {
        NOW.set(Some(0));
        let sched = Scheduler::new(&config, discipline, Alarm::default(), Waker::noop().clone());
        let sched = sched.unwrap();
        sched.note_workers(workers);
        for client in clients.iter_mut().filter(|client| client.limit.is_some()) {
            let queue = sched.open_queue(Lane::Normal, client.limit);
            client.to = Target::queue(Lane::Normal, queue, true);
        }
        Self {
            sched,
            ledger: Ledger::default(),
            overflow: config.overflow,
            clients,
            workers: (0..workers).map(|_| Default::default()).collect(),
            now: 0,
            random: 0x9e37_79b9_7f4a_7c15,
        }
    }

    fn draw(&mut self, spread: Spread, mean: u64) -> u64 {
        self.random ^= self.random << 13;
        self.random ^= self.random >> 7;
        self.random ^= self.random << 17;
        let uniform = (self.random >> 11) as f64 / (1_u64 << 53) as f64;
        match spread {
            Spread::None => mean,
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

    /// Runs for `time`, and forgets what had become of earlier tasks.
    fn run(&mut self, time: u64) -> &[Client] {
        for index in 0..self.clients.len() {
            let next_at = self.next_arrival(index);
            let client = &mut self.clients[index];
            (client.lost, client.time, client.waits) = Default::default();
            client.next_at = next_at;
        }
        let end = self.now + time;
        while self.now < end {
            for client in 0..self.clients.len() {
                if self.clients[client].next_at <= self.now {
                    self.submit(client);
                }
            }
            for worker in 0..self.workers.len() {
                self.work(worker);
            }
            let ends = self
                .workers
                .iter()
                .flat_map(|(_, job)| job)
                .map(|job| job.until);
            let arrivals = self.clients.iter().map(|client| client.next_at);
            self.now = ends.chain(arrivals).fold(end, u64::min);
            NOW.set(Some(self.now));
        }
        &self.clients
    }

    fn next_arrival(&mut self, index: usize) -> u64 {
        let Client { load, cost, .. } = self.clients[index];
        if load == 0.0 {
            return u64::MAX;
        }
        let gap = cost as f64 / load / self.workers.len() as f64;
        self.now + self.draw(Spread::Exponential, gap as u64)
    }

    fn submit(&mut self, index: usize) {
        let (now, next_at) = (self.now, self.next_arrival(index));
        let client = &mut self.clients[index];
        client.next_at = next_at;
        client.to.key += u64::from(client.invents_keys);
        let to = client.to;
        let make = |()| Job::new(&self.ledger, move || RAN.set((index, now)), ());
        let mut jobs = std::iter::once(()).map(make);
        while jobs.len() > 0 {
            let outcome = match self.overflow {
                Overflow::DropOldest => self.sched.push_evicting(to, &mut jobs),
                _ => self.sched.push(to, &mut jobs).map(|()| None),
            };
            match outcome {
                Ok(None) => {}
                Ok(Some(evicted)) => {
                    evicted.run(&Runner::guest(&self.ledger));
                    self.clients[RAN.get().0].lost += 1;
                }
                Err(refusal) => {
                    assert_eq!(refusal, Refusal::Full);
                    return self.clients[index].lost += 1;
                }
            }
        }
    }

    /// Ends the worker's job if it is over, and gives an idle worker the next.
    fn work(&mut self, worker: usize) {
        let (sched, (picker, running)) = (&self.sched, &mut self.workers[worker]);
        let was_busy = running.is_some();
        if let Some(mut job) = running.take_if(|job| job.until <= self.now) {
            let (client, nanos) = (&mut self.clients[job.client], job.until - job.since);
            client.time += nanos;
            client.running -= 1;
            if client.limit.is_some() {
                let runner = Runner::guest(&self.ledger);
                runner.started_at.set(Some(job.since));
                sched.finish_in_group(client.to.queue, &runner, || true, || ());
            }
            job.ended.service = Some((self.now, Service::one(nanos)));
            sched.finish(job.ended);
        }
        if running.is_some() {
            return;
        }
        let next = sched
            .has_any_work()
            .then(|| sched.pop(picker, &|| true))
            .flatten();
        if next.is_some() != was_busy {
            sched.note_busy(self.now, !was_busy);
        }
        self.workers[worker].1 = next.map(|next| self.start(next));
    }

    fn start(&mut self, next: Next) -> Running {
        let ended = Ended::of(&next);
        next.job.run(&Runner::guest(&self.ledger));
        let (index, submitted) = RAN.get();
        let time = self.draw(self.clients[index].spread, self.clients[index].cost);
        let client = &mut self.clients[index];
        client.waits.push(self.now - submitted);
        client.running += 1;
        client.most_running = client.most_running.max(client.running);
        let before = std::mem::replace(&mut client.last_started, submitted);
        assert!(before <= submitted || client.invents_keys, "out of order");
        Running {
            client: index,
            since: self.now,
            until: self.now + time,
            ended,
        }
    }

    /// The part of the workers' time that a run of this length has used.
    fn busy(&self, time: u64) -> f64 {
        let used: u64 = self.clients.iter().map(|client| client.time).sum();
        used as f64 / time as f64 / self.workers.len() as f64
    }
}

impl Drop for Sim {
    fn drop(&mut self) {
        drop(self.sched.close(crate::job::Phase::Stopping));
        while let Some(job) = self.sched.remove_any() {
            job.discard(&self.ledger, DropReason::Cancelled, true);
        }
        NOW.set(None);
    }
}
