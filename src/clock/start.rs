//! A cheaper start for long timers that come in a burst.
//!
//! Reading std's clock is most of the cost of a timer, and the processor's counter costs half as
//! much. The counter is used only as a witness: while it has advanced by less than its window since
//! this thread last read std's clock, that reading plus `MARGIN` is later than now. A jump of the
//! counter only causes a fresh reading, and std's clock still decides what is due.

use super::system::{MICROSECOND, MILLISECOND, system_now};
use crate::util::sync::thread_local;
use std::{
    cell::Cell,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

/// A shorter duration is always counted from the call.
const LONG: u64 = 100 * MILLISECOND;
/// The longest that a window may last. A counter that is too slow for that is not used.
const WINDOW_TIME: u64 = 70 * MICROSECOND;
/// Longer than a window, since the processor may read its counter out of order.
const MARGIN: u64 = 75 * MICROSECOND;
/// The latest start. Each timer in a window starts a nanosecond after the last, to keep their order.
const LATEST: u64 = 100 * MICROSECOND;
/// Timers are in a burst if they start less than this apart.
const QUICK: u64 = 10 * MICROSECOND;
/// The counter's rate is checked over spans of at least this, and first before it is used.
const SPAN: u64 = 20 * MICROSECOND;

/// How many `ExactStarts` there are.
static EXACT: AtomicUsize = AtomicUsize::new(0);

thread_local!(static BURST: Burst = const { Burst::new() });

/// While one of these exists, every timer in the process is counted from its call.
pub(crate) struct ExactStarts(());

impl ExactStarts {
    pub(crate) fn new() -> Self {
        EXACT.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for ExactStarts {
    fn drop(&mut self) {
        EXACT.fetch_sub(1, Relaxed);
    }
}

/// The deadline of a timer that starts now and lasts for `length`.
#[inline(always)]
pub(crate) fn deadline_after(length: u64) -> u64 {
    let start = if length >= LONG && EXACT.load(Relaxed) == 0 {
        upper_bound()
    } else {
        system_now()
    };
    start.saturating_add(length)
}

/// Whether `deadline` has passed. The answer is exact, and in a burst seldom costs the clock.
#[inline(always)]
pub(crate) fn has_passed(deadline: u64) -> bool {
    deadline <= upper_bound() && deadline <= system_now()
}

/// Now, or in a burst a little later.
#[inline(always)]
fn upper_bound() -> u64 {
    // Unlike `with`, this is always inlined.
    let start = BURST.try_with(
        #[inline(always)]
        |burst| burst.start(counter::read, counter::window, system_now),
    );
    start.unwrap_or_else(|_| system_now())
}

/// The time left until `deadline`, for telling whether it has passed and how it may be batched. It
/// is exact if that is short, and otherwise up to `LONG` too low. Nothing fires by it.
#[inline(always)]
pub(crate) fn time_until(deadline: u64) -> u64 {
    thread_local! {
        /// A reading of the clock, the counter then, and the counts within which less than `LONG`
        /// has passed.
        static RECENT: Cell<(u64, u64, u64)> = const { Cell::new((0, 0, 0)) };
    }

    #[inline(never)]
    fn refresh(count: u64) -> u64 {
        let now = system_now();
        RECENT.set((now, count, counter::window() * (LONG / WINDOW_TIME)));
        now
    }

    let (reading, then, window) = RECENT.get();
    deadline.saturating_sub(match (deadline >= reading + 2 * LONG).then(counter::read) {
        Some(count) if count.wrapping_sub(then) < window => reading + LONG,
        Some(count) => refresh(count),
        None => system_now(),
    })
}

struct Burst {
    /// The counter just before the last reading of the clock, and that reading.
    last: Cell<(u64, u64)>,
    /// Whether that reading came soon after the one before. If not, the counter is not read.
    is_quick: Cell<bool>,
    /// The same pair from when the span that is being checked began.
    span: Cell<Option<(u64, u64)>>,
    /// The counts for which `last` is good, or zero outside a burst.
    window: Cell<u64>,
    /// The latest start that has been given.
    start: Cell<u64>,
}

impl Burst {
    const fn new() -> Self {
        Self {
            last: Cell::new((0, 0)),
            is_quick: Cell::new(false),
            span: Cell::new(None),
            window: Cell::new(0),
            start: Cell::new(0),
        }
    }

    /// A time from now to `LATEST` after it, and not before the last that this gave.
    #[inline(always)]
    fn start(
        &self,
        counter: impl Fn() -> u64,
        window: fn() -> u64,
        clock: impl Fn() -> u64,
    ) -> u64 {
        let count = if self.is_quick.get() { counter() } else { 0 };
        let (last_count, last_reading) = self.last.get();
        let next = self.start.get() + 1;
        if count.wrapping_sub(last_count) < self.window.get() && next <= last_reading + LATEST {
            self.start.set(next);
            return next;
        }
        self.refresh(count, clock(), window)
    }

    #[inline(never)]
    fn refresh(&self, count: u64, now: u64, window: fn() -> u64) -> u64 {
        let (_, last_reading) = self.last.replace((count, now));
        let starts = 1 + self.start.get().saturating_sub(last_reading + MARGIN);
        let is_quick = now.saturating_sub(last_reading) <= (starts * QUICK).min(LATEST);
        if self.is_quick.replace(is_quick) && is_quick {
            self.check_rate(count, now, window);
        } else {
            self.span.set(None);
            self.window.set(0);
        }
        let start = if self.window.get() > 0 {
            (now + MARGIN).max(self.start.get() + 1).min(now + LATEST)
        } else {
            now
        };
        self.start.set(start.max(self.start.get()));
        self.start.get()
    }

    /// At the end of each span, opens the window or closes it.
    fn check_rate(&self, count: u64, now: u64, window: fn() -> u64) {
        if let Some((span_count, span_reading)) = self.span.get() {
            if now < span_reading + SPAN {
                return;
            }
            let (counted, window) = (count.wrapping_sub(span_count), window());
            // A count that large is a jump, which says nothing of the rate.
            let fast_enough = counted < 1 << 32
                && counted * WINDOW_TIME >= window.saturating_mul(now - span_reading);
            self.window.set(if fast_enough { window } else { 0 });
        }
        self.span.set(Some((count, now)));
    }
}

/// `window` is a number of counts that takes less than `WINDOW_TIME`, or zero if the counter's rate
/// is not constant.
#[cfg(all(
    target_arch = "x86_64",
    not(any(miri, tickwheel_loom, target_env = "sgx"))
))]
#[allow(unused_unsafe, reason = "`__cpuid` is safe only in later Rust")]
mod counter {
    use std::{
        arch::x86_64::{__cpuid, _rdtsc},
        sync::atomic::{AtomicU64, Ordering::Relaxed},
    };

    #[inline(always)]
    pub(super) fn read() -> u64 {
        // SAFETY: every x86-64 processor has the instruction, which touches no memory.
        unsafe { _rdtsc() }
    }

    pub(super) fn window() -> u64 {
        const UNKNOWN: u64 = u64::MAX;
        // Asking is slow in a virtual machine.
        static WINDOW: AtomicU64 = AtomicU64::new(UNKNOWN);
        if WINDOW.load(Relaxed) == UNKNOWN {
            const POWER: u32 = 0x8000_0007;
            // SAFETY: every x86-64 processor has the instruction, and the first call gives its limit.
            let invariant =
                unsafe { __cpuid(0x8000_0000).eax >= POWER && __cpuid(POWER).edx & 1 << 8 != 0 };
            // This suits any counter of 700 MHz or more.
            WINDOW.store(if invariant { 49_000 } else { 0 }, Relaxed);
        }
        WINDOW.load(Relaxed)
    }
}

#[cfg(all(target_arch = "aarch64", not(any(miri, tickwheel_loom))))]
mod counter {
    use std::arch::asm;

    #[inline(always)]
    pub(super) fn read() -> u64 {
        let count;
        // SAFETY: every system lets programs read this register, which touches no memory.
        unsafe { asm!("mrs {}, cntvct_el0", out(reg) count, options(nostack, preserves_flags)) };
        count
    }

    /// The rate is constant by the architecture's rules. This is 50 µs of it.
    pub(super) fn window() -> u64 {
        let rate: u64;
        // SAFETY: as in `read`.
        unsafe { asm!("mrs {}, cntfrq_el0", out(reg) rate, options(nostack, preserves_flags)) };
        (rate & 0xffff_ffff) / 20_000
    }
}

#[cfg(any(
    not(any(target_arch = "x86_64", target_arch = "aarch64")),
    miri,
    tickwheel_loom,
    target_env = "sgx"
))]
mod counter {
    pub(super) fn read() -> u64 {
        0
    }

    pub(super) fn window() -> u64 {
        0
    }
}

#[cfg(test)]
mod tests;
