//! A worker's life: start, take tasks one at a time, sleep when there are none, leave.
//!
//! A worker never takes a task ahead. That would be faster, but would leave it waiting behind a long
//! one while another worker is idle.

use std::cell::OnceCell;
use std::time::{Duration, Instant};

use weir_queue::DropReason;
use weir_queue::raw::backoff::nap;
use weir_queue::raw::{Goal, Timeout};

use crate::crew::{Phase, Returned, Step};
use crate::current::{self, Identity};
use crate::entry::Entry;
use crate::lanes::{Found, Neglect};
use crate::ledger::Runner;
use crate::registry::Registry;
use crate::reports::Report;

/// The body of a worker's thread.
pub(crate) fn main(pool: &Registry, index: usize, report: Option<Report>) {
    let identity = Identity {
        index,
        context: OnceCell::new(),
    };
    pool.on_worker.enter(|| {
        let failure = current::as_worker(pool, &identity, || pool.setup.start(&identity)).err();
        if let Some(error) = failure {
            pool.crew.orders().vacate(index);
            match report {
                Some(report) => report.fail(error),
                None => {
                    pool.setup.dispose(error);
                    pool.grow_later();
                }
            }
        } else {
            drop(report);
            current::as_worker(pool, &identity, || {
                let tally = pool.ledger.tally(index);
                Worker {
                    pool,
                    index,
                    runner: Runner::worker(pool, &tally),
                    neglect: Neglect::default(),
                }
                .work();
                // Its last task may have been the pool's last, or a task may have come as it left.
                pool.check_idle();
                pool.offer_growth();
                if pool.crew.phase() == Phase::Over {
                    pool.cancel_queued();
                }
                pool.setup.stop(&identity);
            });
        }
        pool.setup.dispose(identity);
    });
    pool.crew.orders().alive -= 1;
    pool.crew.changes.notify_all_if(|| pool.crew.is_gone());
}

struct Worker<'a> {
    pool: &'a Registry,
    index: usize,
    runner: Runner<'a>,
    neglect: Neglect,
}

/// The worker has given up its seat.
struct Left;

impl<'a> Worker<'a> {
    fn work(&mut self) {
        let first = self.first_task();
        self.pool.offer_growth();
        let mut outcome = first.map_or(Ok(()), |found| self.start(found));
        while outcome.is_ok() {
            outcome = self.run_simple().and_then(|()| self.take_turn());
        }
    }

    /// The task that this worker may have been started for. Growth is offered again only after this,
    /// or one task whose submitter was preempted would start a worker for every seat.
    fn first_task(&mut self) -> Option<Found<'a>> {
        let Registry { crew, lanes, .. } = self.pool;
        while crew.allows(self.index) {
            let found = lanes.claim(&mut self.neglect);
            if found.is_some() || lanes.len() == 0 {
                return found;
            }
            nap();
        }
        None
    }

    /// The loop in which a busy pool spends its time.
    #[inline(never)]
    fn run_simple(&mut self) -> Result<(), Left> {
        let (Registry { crew, lanes, .. }, index) = (self.pool, self.index);
        while crew.allows(index) {
            let Some(lane) = lanes.obvious(&mut self.neglect) else {
                break;
            };
            let run = |entry: Entry| {
                entry.run(&self.runner);
                Ok(())
            };
            let start = |claim| self.start((lane, claim));
            let Some(started) = lane.take_plain(|| crew.allows(index), run, start) else {
                break;
            };
            started?;
        }
        Ok(())
    }

    /// Finds one task anywhere, sleeping if need be, or follows one order.
    fn take_turn(&mut self) -> Result<(), Left> {
        let pool = self.pool;
        let edition = pool.crew.edition();
        if !pool.crew.allows(self.index) && !self.consult(None)? {
            return Ok(());
        }
        if let Some(found) = pool.lanes.claim(&mut self.neglect) {
            return self.start(found);
        }
        pool.lanes.normal.note_empty();
        let permanent = pool.crew.is_permanent(self.index);
        let patience = if permanent {
            Timeout::Forever
        } else {
            Timeout::After(pool.setup.idle_timeout)
        };
        let mut goal = Work {
            pool,
            edition,
            neglect: &mut self.neglect,
        };
        match pool.idle_workers.wait(&mut goal, patience.deadline()) {
            Some(Some(found)) => self.start(found),
            None if pool.retire(self.index) => Err(Left),
            _ => Ok(()),
        }
    }

    /// Runs a task that was just claimed, if the orders still allow it.
    #[inline(never)]
    fn start(&self, found: Found<'a>) -> Result<(), Left> {
        if self.pool.crew.allows(self.index) {
            self.run(found);
            return Ok(());
        }
        self.hand_back(found)
    }

    fn run(&self, (lane, claim): Found<'a>) {
        let Some(delivery) = lane.settle(claim, self.pool) else {
            return;
        };
        if delivery.span == 0 {
            delivery.item.run(&self.runner);
        } else {
            self.run_timed(delivery.item, delivery.span);
        }
    }

    #[cold]
    fn run_timed(&self, entry: Entry, span: u32) {
        let start = Instant::now();
        let started = self.runner.started();
        entry.run(&self.runner);
        if self.runner.started() == started {
            return; // Its task had expired, or was cancelled or run elsewhere.
        }
        let end = Instant::now();
        self.pool
            .run_times
            .record((end - start).as_nanos() as u64, span, end);
    }

    #[cold]
    fn hand_back(&self, (lane, claim): Found<'a>) -> Result<(), Left> {
        let place = self
            .pool
            .lanes
            .all()
            .take_while(|&other| !std::ptr::eq(other, lane))
            .count();
        self.consult(Some((place, claim))).map(drop)
    }

    /// Follows the orders. Returns whether they are to look for a task.
    #[cold]
    fn consult(&self, held: Option<Returned>) -> Result<bool, Left> {
        let (step, edition) = self.pool.consult(self.index, held);
        match step {
            Step::Search => return Ok(true),
            Step::Leave => return Err(Left),
            Step::Pause => {
                self.pool.check_idle();
                self.pool.await_orders(edition);
            }
            Step::Take(returned) if self.pool.crew.phase() == Phase::Stopping => {
                self.pool.cancel_returned(returned)
            }
            Step::Take(returned) => self.run(self.pool.reclaim(returned)),
        }
        Ok(false)
    }
}

impl Registry {
    fn reclaim(&self, (place, mut claim): Returned) -> Found<'_> {
        let lane = self
            .lanes
            .all()
            .nth(place)
            .expect("the place is that of a lane");
        lane.reconsider(&mut claim);
        (lane, claim)
    }

    pub(crate) fn cancel_returned(&self, returned: Returned) {
        let (lane, claim) = self.reclaim(returned);
        if let Some(delivery) = lane.settle(claim, self) {
            delivery.item.discard(self, DropReason::Cancelled);
        }
    }
}

/// An idle worker's goal: a task, or `None` for new orders.
struct Work<'a, 'n> {
    pool: &'a Registry,
    edition: usize,
    neglect: &'n mut Neglect,
}

impl<'a> Goal for Work<'a, '_> {
    type Output = Option<Found<'a>>;

    #[inline]
    fn attempt(&mut self) -> Option<Self::Output> {
        if self.pool.crew.edition() != self.edition {
            return Some(None);
        }
        self.pool.lanes.claim(self.neglect).map(Some)
    }

    fn surplus(&self) -> usize {
        self.pool.backlog()
    }

    fn traffic(&self) -> u64 {
        self.pool.lanes.normal.traffic()
    }

    fn is_peer_coming(&self) -> bool {
        self.pool.lanes.normal.senders().has_woken()
    }

    fn hold_off(&self) -> Duration {
        self.pool.lanes.normal.hold_off()
    }

    fn before_sleep(&self) -> Option<Instant> {
        self.pool.lanes.all().for_each(|lane| lane.note_quiet());
        self.pool.check_idle();
        self.pool
            .lanes
            .outer()
            .filter_map(|lane| lane.retry_take_at())
            .min()
            // Passed over for an outer lane's task, which another worker has taken since.
            .or_else(|| (!self.pool.lanes.late.is_empty()).then(Instant::now))
    }
}
