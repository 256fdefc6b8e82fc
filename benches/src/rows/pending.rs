//! What the rows have in common that keep a number of timers pending and pick among them at random.

use std::pin::Pin;
use std::task::Context;
use std::time::Duration;

use crate::measure::{Dice, Round, ms, observe, us};

/// The timers in flight in a small server.
pub const FEW: usize = 200;

/// The timers' length. It is short enough for the clock to pass it during a run, so that work which
/// a library defers until then is paid for, and long enough that few timers fire.
pub fn timeout(live: usize) -> Duration {
    (us(2) * live as u32).max(ms(150))
}

/// How long to measure for: several lifetimes of a timer.
pub fn length(live: usize) -> Duration {
    (Duration::from_nanos(1500) * live as u32).max(ms(500))
}

/// Measures once most timers have been replaced, and their storage no longer lies in order.
pub fn steady_state(live: usize) -> Round {
    observe(ms(100), 3 * live / 2)
}

/// Futures that have all been polled, side by side in memory that is never freed.
pub struct Pool<F: 'static> {
    futures: &'static mut [F],
    pub dice: Dice,
}

impl<F: Future> Pool<F> {
    pub fn new(live: usize, cx: &mut Context<'_>, mut make: impl FnMut(&mut Dice) -> F) -> Self {
        let mut dice = Dice::new(1);
        let futures = (0..live)
            .map(|_| make(&mut dice))
            .collect::<Vec<_>>()
            .leak();
        let mut pool = Self { futures, dice };
        (0..live).for_each(|index| _ = pool.get(index).poll(cx));
        pool
    }

    #[inline(always)]
    fn get(&mut self, index: usize) -> Pin<&mut F> {
        // SAFETY: the slice is leaked, and its elements are reached only through this pin.
        unsafe { Pin::new_unchecked(&mut self.futures[index]) }
    }

    #[inline(always)]
    pub fn pick(&mut self) -> Pin<&mut F> {
        let index = self.dice.below(self.futures.len());
        self.get(index)
    }
}
