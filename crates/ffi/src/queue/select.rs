//! Select over an array of C cases.

use std::ffi::{c_int, c_void};
use std::time::Instant;

use smallvec::SmallVec;
use weir_queue::raw::{Operation, Sleeper};
use weir_queue::{Case, MAX_SELECT_CASES, RecvCase, Select, SelectError, SendCase};

use super::handle::{Kind, weir_queue_t};
use super::transfer::Delivered;
use crate::batch;
use crate::error::{Errno, Result, guard, invalid, out};
use crate::item::Item;
use crate::policy::refused;
use crate::time::Wait;

/// A case that sends its `item`.
pub const WEIR_SEND: c_int = 1;
/// A case that receives into its `item`.
pub const WEIR_RECV: c_int = 2;

/// One of the operations that a select chooses from.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct weir_case_t {
    /// NULL disables the case.
    pub queue: *mut weir_queue_t,
    /// WEIR_SEND or WEIR_RECV.
    pub op: c_int,
    /// Set in the chosen case: 0 if the item moved, or EPIPE if the queue is closed. A send can
    /// also give EMSGSIZE, or EAGAIN inside the drop handler of its own full queue.
    pub result: c_int,
    pub item: *mut c_void,
}

/// Waits until one of up to 65536 cases is ready, and takes it. On 0 exactly one was taken,
/// `cases[*chosen]`; otherwise nothing was sent or received. Ready cases have an equal chance.
///
/// A send is always ready under a drop policy, and waits for room under WEIR_FAIL. With no
/// enabled case the call waits out its timeout, or gives EINVAL if that is WEIR_FOREVER.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_select(
    cases: *mut weir_case_t,
    count: usize,
    timeout_ns: i64,
    chosen: *mut usize,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe { select(Select::new(), cases, count, timeout_ns, chosen) })
}

/// Like weir_select, but of the cases that are ready it takes the first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_select_biased(
    cases: *mut weir_case_t,
    count: usize,
    timeout_ns: i64,
    chosen: *mut usize,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe { select(Select::new_biased(), cases, count, timeout_ns, chosen) })
}

/// A select written out by hand has no more cases than this, and so allocates nothing.
const INLINE_CASES: usize = 8;

/// # Safety
///
/// The header's rules for `weir_select`.
unsafe fn select(
    select: Select,
    cases: *mut weir_case_t,
    count: usize,
    timeout_ns: i64,
    chosen: *mut usize,
) -> Result {
    if count > MAX_SELECT_CASES {
        return Err(invalid!(
            "count is {count}; a select takes at most {MAX_SELECT_CASES} cases"
        ));
    }
    let chosen = out(chosen, "chosen")?;
    let mut enabled = SmallVec::<[Enabled<'_>; INLINE_CASES]>::with_capacity(count);
    // SAFETY: the caller's promise.
    for (index, case) in unsafe { batch::array(cases, count, "cases") }?
        .iter()
        .enumerate()
    {
        // SAFETY: the caller holds a reference to each queue.
        if let Some(queue) = unsafe { case.queue.as_ref() } {
            enabled.push(Enabled {
                index,
                queue,
                action: Action::new(queue, case, index)?,
            });
        }
    }
    let taken = match Wait::from_ns(timeout_ns) {
        Wait::Forever => select.select(&mut enabled),
        Wait::No => select.try_select(&mut enabled),
        Wait::For(time) => select.select_timeout(&mut enabled, time),
    }?;
    let taken = &mut enabled[taken];
    // SAFETY: the index is that of one of the caller's cases, which are no longer borrowed.
    unsafe {
        taken.report(&mut *cases.add(taken.index));
        chosen.write(taken.index);
    }
    Ok(())
}

impl From<SelectError> for Errno {
    fn from(error: SelectError) -> Self {
        match error {
            SelectError::NotReady => Self::AGAIN,
            SelectError::Timeout => Self::TIMEDOUT,
            SelectError::NoLiveCase => {
                invalid!(
                    "no case has a queue and timeout_ns is WEIR_FOREVER, so it would never end"
                )
            }
            _ => Self::BUG,
        }
    }
}

/// A case that has a queue, and its place in the caller's array.
struct Enabled<'a> {
    index: usize,
    queue: &'a weir_queue_t,
    action: Action<'a>,
}

enum Action<'a> {
    Send(SendCase<'a, Item>),
    Recv(RecvCase<'a, Item>),
    Tick(RecvCase<'a, Instant>),
}

impl<'a> Action<'a> {
    #[inline(always)]
    fn new(queue: &'a weir_queue_t, case: &weir_case_t, index: usize) -> Result<Self> {
        match (case.op, &queue.kind) {
            (WEIR_SEND, _) => Ok(Self::Send(SendCase::new(
                &queue.ends()?.sender,
                Item::give(case.item),
            ))),
            (WEIR_RECV, Kind::Queue(ends)) => {
                queue.receiving();
                Ok(Self::Recv(RecvCase::new(&ends.receiver)))
            }
            (WEIR_RECV, Kind::Timer(timer)) => Ok(Self::Tick(RecvCase::new(timer))),
            (op, _) => Err(invalid!(
                "cases[{index}].op is {op}, not WEIR_SEND or WEIR_RECV"
            )),
        }
    }
}

impl Enabled<'_> {
    /// Writes the outcome of the case that was taken.
    fn report(&mut self, case: &mut weir_case_t) {
        let mut store = |item| case.item = item;
        let outcome: Option<Result> = match &mut self.action {
            Action::Send(send) => send.take().map(|sent| {
                sent.map_err(|error| refused(error.kind()))?;
                self.queue.ends().map(|ends| ends.room.acquire())
            }),
            Action::Recv(recv) => recv
                .take()
                .map(|got| got.map(|item| store(item.into_c())).map_err(Errno::from)),
            Action::Tick(tick) => tick
                .take()
                .map(|got| got.map(|time| store(time.into_c())).map_err(Errno::from)),
        };
        let outcome = outcome.expect("the chosen case has a result");
        case.result = outcome.map_or_else(|errno| self.queue.failed(errno).get(), |()| 0);
    }
}

macro_rules! each_action {
    ($action:expr, $case:ident => $call:expr) => {
        match $action {
            Action::Send($case) => $call,
            Action::Recv($case) => $call,
            Action::Tick($case) => $call,
        }
    };
}

impl Case for Enabled<'_> {}

impl Operation for Enabled<'_> {
    fn is_live(&self) -> bool {
        each_action!(&self.action, case => case.is_live())
    }

    fn is_rendezvous(&self) -> bool {
        each_action!(&self.action, case => case.is_rendezvous())
    }

    #[inline]
    fn attempt(&mut self) -> bool {
        each_action!(&mut self.action, case => case.attempt())
    }

    fn enlist(&mut self, sleeper: &mut Sleeper<'_>) -> bool {
        each_action!(&mut self.action, case => case.enlist(sleeper))
    }

    fn withdraw(&mut self) -> bool {
        each_action!(&mut self.action, case => case.withdraw())
    }

    fn finish(&mut self, found_nothing: bool) {
        each_action!(&mut self.action, case => case.finish(found_nothing));
    }

    fn version(&self) -> u64 {
        each_action!(&self.action, case => case.version())
    }
}
