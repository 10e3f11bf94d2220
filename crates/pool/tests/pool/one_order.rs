//! Tasks of every kind share one order and one exact capacity, also when some leave from the middle.
//!
//! Random calls are compared with a model that is a single list. As in `sequential`, the only worker
//! is always inside a task that takes orders, so nothing races.

use std::cell::Cell;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use weir_pool::{CancelToken, DropReason, Group, Handle, Overflow, Pool, Priority, Refusal};

use crate::kinds::job;
use crate::rig::{BRIEF, Fates, Gate, LONG, Log, Rig, eventually, sized};

const PRIORITIES: [Priority; 3] = [Priority::High, Priority::Normal, Priority::Low];
const NORMAL: usize = 1;
/// Fewer than a worker takes before it serves a lower lane out of turn.
const MOST_FINISHES: usize = 30;
const TIMEOUT: Duration = Duration::from_micros(20);
const TOKENS: usize = 2;
/// Those with odd indices have a limit of one. The first two are made outside, the others on the worker.
const GROUPS: usize = 4;

/// What a task belongs to. A token or group that is cancelled is replaced by a new one.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Owner {
    Nobody,
    Handle,
    Token(usize),
    Group(usize),
}

impl Owner {
    fn is_limited(self) -> bool {
        matches!(self, Self::Group(index) if index % 2 == 1)
    }
}

#[derive(Clone, Copy, Debug)]
struct Submit {
    owner: Owner,
    /// An index of `PRIORITIES`.
    lane: usize,
    waits: bool,
}

#[derive(Clone, Copy, Debug)]
enum Call {
    Submit(Submit),
    /// The running task ends, and the next starts.
    Finish,
    /// The number chooses among the handles of waiting tasks.
    CancelHandle(usize),
    AwaitHandle(usize),
    CancelToken(usize),
    CancelGroup(usize),
    AwaitGroup(usize),
}

#[derive(Clone, Copy)]
struct Waiting {
    id: u32,
    owner: Owner,
    /// `None` for a task that the worker added to a full pool. It goes first, and takes no room.
    lane: Option<usize>,
}

struct Model {
    overflow: Overflow,
    capacity: usize,
    /// Oldest first.
    waiting: Vec<Waiting>,
    /// The owner of the task that the worker is in.
    running: Owner,
    accepted: u64,
    rejected: u64,
    fates: Fates,
}

impl Model {
    fn submit(&mut self, id: u32, call: Submit, on_worker: bool) -> Result<(), Refusal> {
        let outcome = self.admit(id, call, on_worker);
        self.accepted += u64::from(outcome.is_ok());
        self.rejected += u64::from(outcome.is_err());
        outcome
    }

    fn admit(&mut self, id: u32, call: Submit, on_worker: bool) -> Result<(), Refusal> {
        let (owner, lane) = (call.owner, Some(call.lane));
        let new = Waiting { id, owner, lane };
        let in_lane = |task: &Waiting| task.lane == lane;
        let has_room = self.waiting.iter().copied().filter(in_lane).count() < self.capacity;
        let is_at_limit = owner.is_limited() && self.running == owner;
        match self.overflow {
            _ if has_room => self.waiting.push(new),
            Overflow::DropNewest => self.fates.dropped.push((id, DropReason::Overflow)),
            Overflow::DropOldest => {
                let oldest = self.take_first(in_lane).unwrap();
                self.fates.dropped.push((oldest.id, DropReason::Overflow));
                self.waiting.push(new);
            }
            _ if self.overflow == Overflow::Fail || !call.waits => return Err(Refusal::Full),
            Overflow::CallerRuns if !owner.is_limited() => self.fates.ran.push(id),
            Overflow::CallerRuns if !is_at_limit => {
                self.waiting.push(new);
                let oldest = self.take_first(|task| task.owner == owner).unwrap();
                self.fates.ran.push(oldest.id);
            }
            _ if !on_worker => return Err(Refusal::Timeout),
            // A group's job stays behind the group's older ones.
            _ if matches!(owner, Owner::Group(_)) => self.waiting.push(new),
            _ => self.waiting.push(Waiting { lane: None, ..new }),
        }
        Ok(())
    }

    fn take_first(&mut self, is_wanted: impl Fn(&Waiting) -> bool) -> Option<Waiting> {
        let index = self.waiting.iter().position(is_wanted)?;
        Some(self.waiting.remove(index))
    }

    fn start_next(&mut self) {
        let lane = self.waiting.iter().map(|task| task.lane).min().unwrap();
        let next = self.take_first(|task| task.lane == lane).unwrap();
        self.fates.ran.push(next.id);
        self.running = next.owner;
    }

    fn run(&mut self, is_wanted: impl Fn(&Waiting) -> bool) {
        while let Some(task) = self.take_first(&is_wanted) {
            self.fates.ran.push(task.id);
        }
    }

    fn cancel(&mut self, is_wanted: impl Fn(&Waiting) -> bool) {
        while let Some(task) = self.take_first(&is_wanted) {
            self.fates.dropped.push((task.id, DropReason::Cancelled));
        }
    }

    fn replace(&mut self, owner: Owner) {
        self.cancel(|task| task.owner == owner);
        if self.running == owner {
            self.running = Owner::Nobody;
        }
    }
}

thread_local! { static TAKING_ORDERS: Cell<bool> = const { Cell::new(false) }; }

/// A call for the worker to make, or `None` to finish its task.
type Order = Option<Box<dyn FnOnce() + Send>>;

/// The real pool, and the means to make calls on its worker.
struct Subject {
    /// Before the rig, so that it is dropped first and lets the worker go.
    order: Sender<Order>,
    orders: Arc<Mutex<Receiver<Order>>>,
    started: (Sender<()>, Receiver<()>),
    handles: Vec<(u32, Handle<()>)>,
    tokens: [CancelToken; TOKENS],
    groups: Vec<Group>,
    rig: Rig,
}

impl Subject {
    fn new(rig: Rig) -> Self {
        let (order, orders) = channel();
        let mut subject = Self {
            order,
            orders: Arc::new(Mutex::new(orders)),
            started: channel(),
            handles: Vec::new(),
            tokens: Default::default(),
            groups: Vec::new(),
            rig,
        };
        subject.rig.submit(subject.task(0)).unwrap();
        subject.started.1.recv_timeout(LONG).unwrap();
        subject.groups = (0..GROUPS).map(|index| subject.group(index)).collect();
        subject
    }

    fn task(&self, id: u32) -> impl FnOnce() + Send + use<> {
        let (orders, started) = (Arc::clone(&self.orders), self.started.0.clone());
        let tag = self.rig.log.tag(id);
        move || {
            tag.ran();
            if weir_pool::worker_index().is_some() && !TAKING_ORDERS.replace(true) {
                let _ = started.send(());
                while let Ok(Some(order)) = orders.lock().unwrap().recv() {
                    order();
                }
                TAKING_ORDERS.set(false);
            }
        }
    }

    fn call<R: Send + 'static>(
        &self,
        on_worker: bool,
        call: impl FnOnce() -> R + Send + 'static,
    ) -> R {
        if !on_worker {
            return call();
        }
        let (reply, result) = channel();
        let order = move || reply.send(call()).unwrap();
        self.order.send(Some(Box::new(order))).unwrap();
        result.recv_timeout(LONG).unwrap()
    }

    fn group(&self, index: usize) -> Group {
        let pool = self.rig.submitter();
        self.call(index >= 2, move || match Owner::Group(index).is_limited() {
            true => pool.group().limit(1).build().unwrap(),
            false => pool.group().build().unwrap(),
        })
    }

    fn submit(&mut self, id: u32, call: Submit, on_worker: bool) -> Result<(), Refusal> {
        let (pool, task) = (self.rig.submitter(), self.task(id));
        let (tokens, groups) = (self.tokens.clone(), self.groups.clone());
        let handle = self.call(on_worker, move || {
            let timeout = TIMEOUT * u32::from(call.waits);
            let options = pool.task().priority(PRIORITIES[call.lane]).unwrap();
            let options = options.timeout(timeout);
            let outcome = match call.owner {
                Owner::Nobody if call.lane == NORMAL => pool.submit_timeout(task, timeout),
                Owner::Nobody => options.submit(task),
                Owner::Token(index) => options.token(&tokens[index]).submit(task),
                Owner::Handle => return options.spawn(task).map(Some).map_err(|e| e.kind()),
                Owner::Group(index) => {
                    let outcome = groups[index].submit_timeout(job(task), timeout);
                    return outcome.map(|()| None).map_err(|e| e.kind());
                }
            };
            outcome.map(|()| None).map_err(|e| e.kind())
        })?;
        self.handles.extend(handle.map(|handle| (id, handle)));
        Ok(())
    }

    fn finish_task(&self) {
        self.order.send(None).unwrap();
        self.started.1.recv_timeout(LONG).unwrap();
    }

    /// Takes the handle of one of the tasks that the model has waiting.
    fn pick_handle(&mut self, model: &Model, choice: usize) -> Option<(u32, Handle<()>)> {
        let is_waiting = |id| model.waiting.iter().any(|task| task.id == id);
        self.handles.retain(|&(id, _)| is_waiting(id));
        let index = choice.checked_rem(self.handles.len())?;
        Some(self.handles.remove(index))
    }
}

/// Makes one call on both the pool and the model.
fn apply(subject: &mut Subject, model: &mut Model, id: u32, call: Call, on_worker: bool) {
    match call {
        Call::Submit(call) => {
            let outcome = subject.submit(id, call, on_worker);
            assert_eq!(outcome, model.submit(id, call, on_worker));
        }
        Call::Finish if model.waiting.is_empty() => {}
        Call::Finish => {
            subject.finish_task();
            model.start_next();
        }
        Call::CancelHandle(choice) => {
            if let Some((id, handle)) = subject.pick_handle(model, choice) {
                assert!(subject.call(on_worker, move || handle.cancel()));
                model.cancel(|task| task.id == id);
            }
        }
        Call::AwaitHandle(choice) => {
            if let Some((id, handle)) = subject.pick_handle(model, choice) {
                subject.call(true, move || handle.wait()).unwrap();
                model.run(|task| task.id == id);
            }
        }
        Call::CancelToken(index) => {
            let token = std::mem::take(&mut subject.tokens[index]);
            subject.call(on_worker, move || token.cancel());
            model.replace(Owner::Token(index));
        }
        Call::CancelGroup(index) => {
            let group = subject.groups[index].clone();
            subject.call(on_worker, move || group.cancel());
            subject.groups[index] = subject.group(index);
            model.replace(Owner::Group(index));
        }
        // A job cannot wait for its own group.
        Call::AwaitGroup(index) if model.running == Owner::Group(index) => {}
        Call::AwaitGroup(index) => {
            let group = subject.groups[index].clone();
            subject.call(true, move || _ = group.wait());
            model.run(|task| task.owner == Owner::Group(index));
        }
    }
}

fn compare(overflow: Overflow, capacity: Option<usize>, priorities: bool, calls: &[(Call, bool)]) {
    let builder = Pool::builder().workers(1).unbounded().overflow(overflow);
    let builder = capacity.into_iter().fold(builder, |b, n| b.capacity(n));
    let mut subject = Subject::new(Rig::new(builder.priorities(priorities)));
    let mut model = Model {
        overflow,
        capacity: capacity.unwrap_or(usize::MAX),
        waiting: Vec::new(),
        running: Owner::Nobody,
        accepted: 1,
        rejected: 0,
        fates: Fates::default(),
    };
    model.fates.ran.push(0);

    // The last calls show the order of whatever is left.
    let calls = calls.iter().chain(&[(Call::Finish, true); MOST_FINISHES]);
    let mut finishes = 0;
    for (&(mut call, on_worker), id) in calls.zip(1..) {
        match &mut call {
            Call::Submit(call) if !priorities || matches!(call.owner, Owner::Group(_)) => {
                call.lane = NORMAL;
            }
            Call::Finish if finishes == MOST_FINISHES || model.waiting.is_empty() => continue,
            Call::Finish => finishes += 1,
            _ => {}
        }
        apply(&mut subject, &mut model, id, call, on_worker);
        assert_eq!(subject.rig.log.fates(), model.fates);
        let s = subject.rig.stats();
        assert_eq!((s.accepted, s.rejected), (model.accepted, model.rejected));
        assert_eq!((s.queued, s.running), (model.waiting.len() as u64, 1));
        assert_eq!(s.completed + 1, model.fates.ran.len() as u64);
        assert_eq!(s.dropped, model.fates.dropped.len() as u64);
    }

    drop(subject.order);
    let stats = subject.rig.finish();
    assert_eq!(stats.accepted, model.accepted);
    assert_eq!(stats.dropped, model.fates.dropped.len() as u64);
}

fn call() -> impl Strategy<Value = Call> {
    let owner = prop_oneof![
        2 => Just(Owner::Nobody),
        3 => Just(Owner::Handle),
        2 => (0..TOKENS).prop_map(Owner::Token),
        5 => (0..GROUPS).prop_map(Owner::Group),
    ];
    let submit = (owner, 0..3_usize, any::<bool>());
    prop_oneof![
        24 => submit.prop_map(|(owner, lane, waits)| Call::Submit(Submit { owner, lane, waits })),
        4 => Just(Call::Finish),
        2 => (0..8_usize).prop_map(Call::CancelHandle),
        2 => (0..8_usize).prop_map(Call::AwaitHandle),
        1 => (0..TOKENS).prop_map(Call::CancelToken),
        2 => (0..GROUPS).prop_map(Call::CancelGroup),
        2 => (0..GROUPS).prop_map(Call::AwaitGroup),
    ]
}

fn matches_the_model(overflow: Overflow) {
    let config = Config {
        cases: 128,
        failure_persistence: None,
        ..Config::default()
    };
    let seeded = TestRng::from_seed(RngAlgorithm::ChaCha, &[overflow as u8; 32]);
    let capacity = prop::option::weighted(0.9, 1..9_usize);
    let calls = prop::collection::vec((call(), any::<bool>()), 0..80);
    let case = (capacity, any::<bool>(), calls);
    let result =
        TestRunner::new_with_rng(config, seeded).run(&case, |(capacity, ranked, calls)| {
            compare(overflow, capacity, ranked, &calls);
            Ok(())
        });
    result.unwrap();
}

#[test]
fn block() {
    matches_the_model(Overflow::Block);
}

#[test]
fn drop_newest() {
    matches_the_model(Overflow::DropNewest);
}

#[test]
fn drop_oldest() {
    matches_the_model(Overflow::DropOldest);
}

#[test]
fn fail() {
    matches_the_model(Overflow::Fail);
}

#[test]
fn caller_runs() {
    matches_the_model(Overflow::CallerRuns);
}

/// Starts a group with a limit of one, whose job 1 waits behind one at the gate. The second worker
/// passes over it, and is then held for good.
fn pass_over_a_job(rig: &Rig) -> Gate {
    let (serial, gate): (Group, _) = (rig.group().limit(1).build().unwrap(), rig.gate());
    serial.submit(job(gate.task())).unwrap();
    gate.await_arrivals(1);
    serial.submit(job(rig.log.task(1))).unwrap();
    rig.occupy(1);
    gate
}

fn await_runs(log: &Log, count: usize) -> Vec<u32> {
    eventually(|| log.ran().len() == count);
    log.ran()
}

#[test]
fn a_job_that_its_limit_held_back_goes_before_younger_tasks() {
    for priorities in [false, true] {
        let rig = Rig::new(sized(2, 8).priorities(priorities));
        let gate = pass_over_a_job(&rig);
        rig.queue(2..5);
        gate.open();
        assert_eq!(await_runs(&rig.log, 4), [1, 2, 3, 4]);
    }
}

#[test]
fn a_job_that_its_limit_held_back_goes_after_high_tasks() {
    let rig = Rig::new(sized(2, 8).priorities(true));
    let gate = pass_over_a_job(&rig);
    rig.queue([2]);
    let high = rig.task().priority(Priority::High).unwrap();
    high.submit(rig.log.task(3)).unwrap();
    gate.open();
    assert_eq!(await_runs(&rig.log, 3), [3, 1, 2]);
}

#[test]
fn the_time_that_a_limit_holds_a_job_back_counts_as_waiting() {
    let (rig, held) = (Rig::new(sized(4, 64)), 10 * BRIEF);
    let (serial, gate): (Group, _) = (rig.group().limit(1).build().unwrap(), rig.gate());
    serial.submit(job(gate.task())).unwrap();
    for id in 0..40 {
        serial.submit(job(rig.log.task(id))).unwrap();
    }
    // Load can only make the waits longer.
    thread::sleep(held);
    gate.open();
    serial.wait().unwrap();
    let wait = rig.stats().wait;
    assert!(wait.p50 >= held / 2, "{wait:?}");
}
