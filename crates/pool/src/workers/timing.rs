//! Running a job that the scheduler has given out, and measuring its wait and its time.
//!
//! A job is timed if it is a sample, or if its key or its group is charged for it. The samples give the
//! percentiles. The sum does not depend on them, since a worker also times each stretch between two.

use std::cell::Cell;

use weir_queue::raw::{Meter, Service};

use super::Core;
use crate::job::{RunCounts, Runner};
use crate::sched::{Ended, Next, UNKNOWN_WAIT};

/// One worker's measure of its own time.
pub(super) struct Stopwatch<'a> {
    counts: &'a RunCounts,
    /// Chooses the samples, by the number of jobs that the worker has started.
    pub(super) meter: Meter,
    /// While the worker is busy: when the present stretch began, and that number then.
    stretch: Cell<Option<(u64, u64)>>,
}

impl<'a> Stopwatch<'a> {
    pub(super) fn new(counts: &'a RunCounts) -> Self {
        let (meter, stretch) = Default::default();
        Self {
            counts,
            meter,
            stretch,
        }
    }

    pub(super) fn is_busy(&self) -> bool {
        self.stretch.get().is_some()
    }

    /// Ends the present stretch, which counts if a job started in it. Begins another if `is_busy`.
    pub(super) fn lap(&self, now: u64, is_busy: bool) {
        let started = self.counts.started();
        let ended = self.stretch.replace(is_busy.then_some((now, started)));
        let ran = ended.filter(|&(_, before)| before != started);
        let ran = ran.map_or(0, |(since, _)| now.saturating_sub(since));
        self.counts.end_stretch(ran, is_busy.then_some(now));
    }
}

impl Core {
    #[inline(never)]
    pub(super) fn run_and_finish(
        &self,
        next: Next,
        runner: &Runner<'_>,
        stopwatch: Option<&Stopwatch<'_>>,
    ) {
        if let Some(ended) = self.run(next, runner, stopwatch) {
            self.sched.finish(ended);
        }
    }

    /// Runs a job, with the stopwatch of a worker's loop if that is who runs it.
    #[inline]
    pub(super) fn run(
        &self,
        next: Next,
        runner: &Runner<'_>,
        stopwatch: Option<&Stopwatch<'_>>,
    ) -> Option<Ended> {
        let meter = stopwatch.map_or(&*self.guests_meter, |stopwatch| &stopwatch.meter);
        if let Some(reason) = next.reason_to_drop {
            self.discard(next.job, reason);
        } else if next.is_charged || next.span > 0 || meter.wants_sample(runner.started()) {
            return self.run_measured(next, runner, stopwatch, meter);
        } else {
            next.job.run(runner);
        }
        None
    }

    #[inline(never)]
    fn run_measured(
        &self,
        next: Next,
        runner: &Runner<'_>,
        stopwatch: Option<&Stopwatch<'_>>,
        meter: &Meter,
    ) -> Option<Ended> {
        let sched = &self.sched;
        let named = (next.permit.filter(|permit| permit.is_named))
            .and_then(|permit| sched.counts_for(permit));
        let for_named = named.as_deref().map(|counts| runner.with_key(counts));
        let runner = for_named.as_ref().unwrap_or(runner);
        let mut ended = Ended::of(&next);
        // A job that is only dropped is no service, and has no wait or time to record.
        if !next.job.facts().is_wanted {
            sched.with_permit(next.permit, || next.job.run(runner));
            return (ended.permit.is_some() && self.is_in_own_process()).then_some(ended);
        }

        // The clock costs as much as a short job, so one that is only charged starts when the last
        // ended. Its key then also pays for the time that the worker took to fetch it.
        let serial = runner.started();
        let is_recorded = next.span > 0 || named.is_some() || meter.wants_sample(serial);
        let start = (next.follows.filter(|_| !is_recorded)).unwrap_or_else(|| sched.now());
        if next.span > 0 {
            (self.wait_times).record(next.waited, next.span, sched.time(start));
        }
        if let Some(counts) = named.as_ref().filter(|_| next.waited != UNKNOWN_WAIT) {
            counts.wait_times.record(next.waited, 1, sched.time(start));
        }
        let mut span = 0;
        if meter.wants_sample(serial) {
            if let Some(limit) = sched
                .is_steered()
                .then(|| sched.limit_to_follow())
                .flatten()
            {
                meter.follow_limit(limit as u64);
            }
            span = meter.sample(serial, start);
        }
        stopwatch.inspect(|stopwatch| stopwatch.lap(start, true));
        runner
            .started_at
            .set(Some(start).filter(|_| sched.is_steered()));
        sched.with_permit(next.permit, || next.job.run(runner));
        runner.started_at.set(None);
        if !self.is_in_own_process() {
            return None;
        }

        let end = sched.now();
        let nanos = end.saturating_sub(start);
        match stopwatch {
            Some(stopwatch) => stopwatch.lap(end, true),
            None => self
                .ledger
                .add_guests_time(nanos.saturating_mul(span.into())),
        }
        if span > 0 {
            self.run_times.record(nanos, span, sched.time(end));
        }
        if let Some(counts) = &named {
            counts.run_times.record(nanos, 1, sched.time(end));
        }
        // Only a worker's loop reports service. A guest is either no worker, or a worker whose time
        // is already counted for the job that waits for this one.
        let items = if next.is_charged { 1 } else { span.into() };
        if stopwatch.is_some() && items > 0 && (next.is_charged || sched.is_steered()) {
            ended.service = Some((
                end,
                Service {
                    items,
                    ..Service::one(nanos)
                },
            ));
        }
        (ended.permit.is_some() || ended.service.is_some()).then_some(ended)
    }
}
