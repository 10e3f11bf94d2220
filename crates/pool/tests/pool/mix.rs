//! Every feature at once, in a seeded random order, under each policy.
//!
//! The threads race, so nothing is foretold. What must hold is that each accepted task ran or
//! reached the drop handler exactly once, that handles and groups say which, and that the counters
//! agree.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::{Duration, Instant};

use proptest::prelude::RngCore;
use proptest::test_runner::{RngAlgorithm, TestRng};
use weir_pool::{
    CancelToken, Group, GroupError, Handle, Overflow, Pool, Priority, Repeat, Submitter, TaskError,
    TaskOptions,
};

use crate::rig::{Log, Rig, quiet_panic, sized};

const ROUNDS: u8 = 72;
/// The rounds come in three sets of this many: as they are, with `target_wait` added, and fair.
const SET: u8 = 24;
const DRIVERS: u8 = 3;
const STEPS: usize = 120;
/// How many generations of tasks submit tasks in their turn.
const DEPTH: u8 = 2;
/// The keys from 1 to this are shared by all actors.
const SHARED_KEYS: u32 = 3;

/// What all the threads of a round share.
#[derive(Default)]
struct Books {
    log: Log,
    is_fair: bool,
    key_limit: Option<u32>,
    /// How many tasks of each shared key are running.
    running: [AtomicU32; SHARED_KEYS as usize],
    last_id: AtomicU32,
    accepted: Mutex<Vec<u32>>,
    refusals: AtomicU64,
    /// Planned panics and errors that happened.
    failures: AtomicU64,
    /// Scope jobs, loop chunks and periodic runs, which the pool counts and the log does not show.
    has_own_work: AtomicBool,
    handles: Mutex<Vec<(u32, Handle<u32>)>>,
    schedules: Mutex<Vec<Handle<()>>>,
    groups: Mutex<Vec<(Vec<u32>, Group<()>)>>,
}

/// A thread or a task that makes random calls.
struct Actor {
    rng: TestRng,
    pool: Submitter,
    books: Arc<Books>,
    token: CancelToken,
    depth: u8,
    /// Without it the counters can be checked exactly.
    own_work: bool,
}

impl Actor {
    fn below(&mut self, bound: u32) -> u32 {
        self.rng.next_u32() % bound
    }

    fn moment(&mut self) -> Duration {
        Duration::from_micros(1 + u64::from(self.below(300)))
    }

    /// A task that may make calls of its own, and may panic. It returns its number.
    fn task(&mut self) -> (u32, impl FnOnce() -> u32 + Send + use<>) {
        let id = self.books.last_id.fetch_add(1, SeqCst);
        let (tag, books) = (self.books.log.tag(id), Arc::clone(&self.books));
        let (panics, has_child) = (self.below(16) == 0, self.below(4) == 0);
        let mut seed = [0; 32];
        self.rng.fill_bytes(&mut seed);
        let child = (has_child && self.depth < DEPTH).then(|| Self {
            rng: TestRng::from_seed(RngAlgorithm::ChaCha, &seed),
            pool: self.pool.clone(),
            books: Arc::clone(&self.books),
            token: self.token.clone(),
            depth: self.depth + 1,
            own_work: self.own_work,
        });
        let task = move || {
            tag.ran();
            child.into_iter().for_each(|mut child| child.step());
            if panics {
                books.failures.fetch_add(1, SeqCst);
                quiet_panic(());
            }
            id
        };
        (id, task)
    }

    fn plain_task(&mut self) -> (u32, impl FnOnce() + Send + use<>) {
        let (id, task) = self.task();
        (id, move || _ = task())
    }

    fn book<T, E>(&self, id: u32, result: Result<T, E>) -> Option<T> {
        match result {
            Ok(_) => self.books.accepted.lock().unwrap().push(id),
            Err(_) => _ = self.books.refusals.fetch_add(1, SeqCst),
        }
        result.ok()
    }

    fn options<'a>(&mut self, pool: &'a Submitter, token: &'a CancelToken) -> TaskOptions<'a> {
        let priority = [Priority::High, Priority::Normal, Priority::Low][self.below(3) as usize];
        let options = pool.task().priority(priority).unwrap_or(pool.task());
        // These tasks may wait for their children, which under a shared key's limit could be for ever.
        let options = match self.books.is_fair && self.below(2) == 0 {
            true => options.key(self.rng.next_u64()),
            false => options,
        };
        (0..self.below(3)).fold(options, |options, _| match self.below(5) {
            0 => options.deadline(Instant::now() + self.moment()),
            1 => options.delay(self.moment()),
            2 => options.token(token),
            3 => options.timeout(self.moment()),
            _ => options.timeout(Duration::ZERO),
        })
    }

    fn step(&mut self) {
        let (pool, token) = (self.pool.clone(), self.token.clone());
        let options = self.options(&pool, &token);
        if self.books.is_fair && self.below(4) == 0 {
            return self.keyed();
        }
        match self.below(if self.own_work { 15 } else { 12 }) {
            0..3 => {
                let (id, task) = self.plain_task();
                self.book(id, pool.submit(task));
            }
            3..5 => {
                let (id, task) = self.plain_task();
                self.book(id, options.submit(task));
            }
            5 => self.batch(),
            6..9 => self.spawn(&options),
            9 => {
                // Polled once: it completes, or is dropped and takes its task with it.
                let (id, task) = self.plain_task();
                let mut context = Context::from_waker(Waker::noop());
                if let Poll::Ready(result) = pin!(options.submit_async(task)).poll(&mut context) {
                    self.book(id, result);
                }
            }
            10 => self.group(),
            11 => std::mem::take(&mut self.token).cancel(),
            other => self.own_work(other, &options),
        }
    }

    /// Submits tasks of a shared key, which check its limit and their order.
    fn keyed(&mut self) {
        let (pool, index) = (self.pool.clone(), self.below(SHARED_KEYS) as usize);
        let (key, latest) = (index as u64 + 1, Arc::new(AtomicU32::new(0)));
        match self.below(8) {
            0 => pool.set_key_weight(key, 1 + self.below(3)).unwrap(),
            1 => pool.set_key_name(key, Some(&key.to_string())).unwrap(),
            2 => pool.set_key_name(key, None).unwrap(),
            _ => {}
        }
        for _ in 0..self.below(6) {
            let id = self.books.last_id.fetch_add(1, SeqCst);
            let (tag, books) = (self.books.log.tag(id), Arc::clone(&self.books));
            let latest = Arc::clone(&latest);
            let task = move || {
                let others = books.running[index].fetch_add(1, SeqCst);
                let is_in_order = latest.swap(id, SeqCst) <= id;
                thread::yield_now();
                books.running[index].fetch_sub(1, SeqCst);
                assert!(books.key_limit.is_none_or(|limit| others < limit));
                assert!(is_in_order || books.key_limit != Some(1));
                tag.ran();
                id
            };
            let handle = self.book(id, pool.task().key(key).spawn(task));
            handle
                .into_iter()
                .for_each(|handle| self.follow(id, handle));
        }
    }

    fn batch(&mut self) {
        let count = self.below(6);
        let (ids, mut tasks): (Vec<_>, Vec<_>) = (0..count).map(|_| self.plain_task()).unzip();
        let result = self.pool.submit_batch(&mut tasks);
        let accepted = &ids[..ids.len() - tasks.len()];
        self.books.accepted.lock().unwrap().extend(accepted);
        self.books
            .refusals
            .fetch_add(result.is_err().into(), SeqCst);
    }

    fn spawn(&mut self, options: &TaskOptions<'_>) {
        let (id, task) = self.task();
        if let Some(handle) = self.book(id, options.spawn(task)) {
            self.follow(id, handle);
        }
    }

    fn follow(&mut self, id: u32, handle: Handle<u32>) {
        match self.below(5) {
            0 => self.books.check_outcome(id, handle.wait()),
            1 => drop(handle.cancel_on_drop()),
            2 if handle.cancel() => assert!(self.books.was_dropped(id)),
            _ => self.books.handles.lock().unwrap().push((id, handle)),
        }
    }

    fn group(&mut self) {
        let (pool, limit) = (self.pool.clone(), self.below(3));
        let mut builder = pool.group().collect_all(self.below(2) == 0);
        if limit > 0 {
            builder = builder.limit(limit as usize);
        }
        let Ok(group) = builder.token(&self.token).build() else {
            return;
        };
        let (running, mut ids) = (Arc::new(AtomicU32::new(0)), Vec::new());
        for _ in 0..self.below(8) {
            let ((id, task), fails) = (self.task(), self.below(8) == 0);
            let (running, books) = (Arc::clone(&running), Arc::clone(&self.books));
            let job = move || {
                let others = running.fetch_add(1, SeqCst);
                thread::yield_now();
                running.fetch_sub(1, SeqCst);
                assert!(limit == 0 || others < limit);
                task();
                books.failures.fetch_add(fails.into(), SeqCst);
                if fails { Err(()) } else { Ok(()) }
            };
            ids.extend(self.book(id, group.submit(job)).map(|()| id));
        }
        if self.below(4) == 0 {
            group.cancel();
        }
        match self.below(2) {
            0 => self.books.check_group(&ids, &group),
            _ => self.books.groups.lock().unwrap().push((ids, group)),
        }
    }

    fn own_work(&mut self, kind: u32, options: &TaskOptions<'_>) {
        self.books.has_own_work.store(true, SeqCst);
        let done = AtomicU32::new(0);
        let one = || _ = done.fetch_add(1, SeqCst);
        let result = match kind % 3 {
            0 => self
                .pool
                .scope(|scope| (0..5).for_each(|_| scope.spawn(one))),
            1 => self
                .pool
                .parallel_for(0..5, 2, |chunk| chunk.for_each(|_| one())),
            _ => {
                let repeat = Repeat::fixed_rate(self.moment() * 50).unwrap();
                let schedule = options.repeat(repeat, || {});
                return self.books.schedules.lock().unwrap().extend(schedule);
            }
        };
        assert_eq!(result.is_ok(), done.into_inner() == 5);
    }
}

impl Books {
    fn was_dropped(&self, id: u32) -> bool {
        self.log.dropped().iter().any(|dropped| dropped.0 == id)
    }

    fn check_outcome(&self, id: u32, outcome: Result<u32, TaskError>) {
        match outcome {
            Ok(result) => assert_eq!(result, id),
            Err(TaskError::Dropped(why)) => assert!(self.log.dropped().contains(&(id, why))),
            Err(TaskError::Panicked(_)) => assert!(self.log.ran().contains(&id)),
            Err(error) => panic!("{error}"),
        }
    }

    fn check_group(&self, ids: &[u32], group: &Group<()>) {
        let outcome = group.wait();
        let (settled, lost) = (
            self.log.settled(),
            ids.iter().any(|&id| self.was_dropped(id)),
        );
        assert!(ids.iter().all(|id| settled.contains(id)));
        match outcome {
            Ok(()) => assert!(!lost),
            Err(GroupError::Dropped(_)) => assert!(lost),
            Err(GroupError::Wait(error)) => panic!("{error}"),
            Err(_) => {}
        }
    }
}

/// Gives orders to the pool while the drivers submit, and perhaps shuts it down under them.
fn manage(pool: &Pool, actor: &mut Actor, round: u8) {
    for _ in 0..12 {
        let size = 1 + actor.below(4) as usize;
        match actor.below(3) {
            0 => pool.resize(size).unwrap(),
            1 => pool.resize_elastic(size / 3, size).unwrap(),
            _ => pool.pause().unwrap(),
        }
        let _either_way = pool.wait_timeout(actor.moment());
        pool.resume().unwrap();
        thread::sleep(actor.moment());
    }
    match round % 3 {
        0 => pool.shutdown().unwrap(),
        1 => pool.shutdown_now().unwrap(),
        _ => {}
    }
}

fn play(overflow: Overflow, round: u8) {
    let mut builder = sized(2, [1, 3, 16, 64][usize::from(round % SET / 6)]).overflow(overflow);
    builder = builder.idle_timeout(Duration::from_micros(100));
    let is_fair = round / SET == 2;
    let key_limit = [Some(1), None, Some(1), Some(2)][usize::from(round % 4)].filter(|_| is_fair);
    builder = match round % 5 {
        0 => builder.max_wait(Duration::from_micros(500)),
        1 => builder.target_wait(Duration::from_micros(500)),
        _ => builder.priorities(!is_fair),
    };
    if round / SET == 1 || (is_fair && round % 5 == 2) {
        builder = builder.target_wait(Duration::from_micros(200));
        builder = builder.initial_limit(1 + usize::from(round % 7));
    }
    if let Some(limit) = key_limit {
        builder = builder.key_limit(limit as usize);
    }
    let rig = Rig::new(builder.fair(is_fair));
    let books = Arc::new(Books {
        log: rig.log.clone(),
        is_fair,
        key_limit,
        ..Books::default()
    });
    let actor = |number| {
        let seed = [overflow as u8, round, number, 0].repeat(8);
        Actor {
            rng: TestRng::from_seed(RngAlgorithm::ChaCha, &seed),
            pool: rig.submitter(),
            books: Arc::clone(&books),
            token: CancelToken::new(),
            depth: 0,
            own_work: round % 2 == 1,
        }
    };
    thread::scope(|scope| {
        for mut driver in (0..DRIVERS).map(actor) {
            scope.spawn(move || (0..STEPS).for_each(|_| driver.step()));
        }
        manage(&rig, &mut actor(DRIVERS), round);
    });

    let stats = rig.finish();
    let mut accepted = books.accepted.lock().unwrap().clone();
    accepted.sort_unstable();
    assert_eq!(rig.log.settled(), accepted, "round {round}");
    for (id, mut handle) in books.handles.lock().unwrap().drain(..) {
        books.check_outcome(id, handle.try_wait().unwrap());
    }
    for (ids, group) in books.groups.lock().unwrap().drain(..) {
        books.check_group(&ids, &group);
    }
    assert!(
        books
            .schedules
            .lock()
            .unwrap()
            .iter()
            .all(Handle::is_finished)
    );

    // An assertion that failed in a task shows here, as a failure that was not planned.
    let failures = books.failures.load(SeqCst);
    assert_eq!(
        (stats.failed, stats.scheduled),
        (failures, 0),
        "round {round}"
    );
    let counted = [stats.completed, stats.dropped, stats.rejected];
    let [ran, dropped] = [rig.log.ran().len(), rig.log.dropped().len()].map(|n| n as u64);
    let seen = [ran, dropped, books.refusals.load(SeqCst)];
    if books.has_own_work.load(SeqCst) {
        assert!(counted.iter().zip(seen).all(|(&all, ours)| all >= ours));
    } else {
        assert_eq!(counted, seen, "round {round}");
    }
    let owners = Arc::strong_count(&books);
    assert_eq!(owners, 1, "round {round} leaked a task");
}

#[test]
fn block() {
    (0..ROUNDS).for_each(|round| play(Overflow::Block, round));
}

#[test]
fn drop_newest() {
    (0..ROUNDS).for_each(|round| play(Overflow::DropNewest, round));
}

#[test]
fn drop_oldest() {
    (0..ROUNDS).for_each(|round| play(Overflow::DropOldest, round));
}

#[test]
fn fail() {
    (0..ROUNDS).for_each(|round| play(Overflow::Fail, round));
}

#[test]
fn caller_runs() {
    (0..ROUNDS).for_each(|round| play(Overflow::CallerRuns, round));
}
