//! When a reusable callback runs next. Its owner keeps this under a lock.
//!
//! # Protocol
//!
//! `plan` is the truth, and `timer` only serves it. A run begins in `begin_run`, under the lock, so
//! a timer that has fired but has not got that far can still be called off. It is then counted in
//! `stale`, and its wake is ignored. No timer is armed during a run, so runs never overlap.

use super::timer::{Source, Timer};
use crate::{
    time::{cadence::slack_within, missed::MissedTickBehavior, sleep::round_up},
    util::sync::thread::{self, ThreadId},
};
use std::{task::Waker, time::Duration};

#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub(super) deadline: u64,
    /// How long the wait is, and the period if it repeats.
    pub(super) length: u64,
    pub(super) repeats: bool,
}

#[derive(Default)]
pub(super) struct Schedule {
    plan: Option<Plan>,
    timer: Option<Timer>,
    stale: usize,
    run: Option<Run>,
    pub(super) slack: Duration,
}

struct Run {
    thread: ThreadId,
    /// Whether the plan has been replaced, and so is not the one that began this run.
    replanned: bool,
    /// Whether another thread has cancelled the callback, which this run may not undo.
    overruled: bool,
}

impl Schedule {
    pub(super) fn plan(&self) -> Option<Plan> {
        self.plan
    }

    pub(super) fn is_running_elsewhere(&self) -> bool {
        (self.run.as_ref()).is_some_and(|run| run.thread != thread::current().id())
    }

    /// Replaces the plan, and returns whether there was one.
    #[inline]
    pub(super) fn replace(
        &mut self,
        plan: Option<Plan>,
        source: &Source,
        waker: impl FnOnce() -> Waker,
    ) -> bool {
        let from_elsewhere = self.is_running_elsewhere();
        if let Some(run) = &mut self.run {
            if from_elsewhere {
                run.overruled = plan.is_none();
            } else if run.overruled {
                return false;
            }
            run.replanned = true;
        }
        let had_plan = self.plan.take().is_some();
        self.adopt(plan, source, waker);
        had_plan
    }

    /// For a timer that has fired. Returns false if it was called off.
    pub(super) fn begin_run(&mut self) -> bool {
        if self.stale > 0 {
            self.stale -= 1;
            return false;
        }
        self.timer = None;
        self.plan.take_if(|plan| !plan.repeats);
        self.run = Some(Run {
            thread: thread::current().id(),
            replanned: false,
            overruled: false,
        });
        true
    }

    pub(super) fn end_run(&mut self, source: &Source, waker: impl FnOnce() -> Waker) {
        let replanned = self.run.take().is_some_and(|run| run.replanned);
        let mut plan = self.plan.take();
        if let Some(plan) = plan.as_mut().filter(|_| !replanned) {
            plan.deadline = MissedTickBehavior::Skip.next(plan.deadline, source.now(), plan.length);
        }
        self.adopt(plan, source, waker);
    }

    /// Brings the timer in line with `plan`. If arming panics, the callback is left with no plan.
    #[inline]
    fn adopt(&mut self, plan: Option<Plan>, source: &Source, waker: impl FnOnce() -> Waker) {
        match plan {
            _ if self.run.is_some() => {}
            None => self.stale += usize::from(self.timer.take().is_some_and(|it| !it.cancel())),
            Some(plan) => {
                let (due, length) = (self.with_slack(plan, source), plan.length);
                if !(self.timer.as_ref()).is_some_and(|timer| timer.reset(due, length)) {
                    self.stale += usize::from(self.timer.take().is_some());
                    self.timer = source.arm(due, length, waker());
                }
            }
        }
        self.plan = plan;
    }

    #[inline]
    fn with_slack(&self, plan: Plan, source: &Source) -> u64 {
        let slack = match plan {
            _ if self.slack.is_zero() || plan.length == 0 => return plan.deadline,
            Plan { repeats: false, .. } => self.slack,
            Plan { length, .. } => slack_within(self.slack, Duration::from_nanos(length)),
        };
        round_up(plan.deadline, source.origin(), slack)
    }
}
