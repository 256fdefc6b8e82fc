//! The shards that this thread owns: one in each engine where it has armed a timer.
//!
//! Its shards in the current driver are cached. The cache is checked under the shard's lock, which
//! arming takes anyway, so an engine takes a shard away just by changing its epoch.

use super::{
    Engine,
    shard::{Kind, Locked, Shard},
};
use crate::util::sync::thread_local;
use std::{
    cell::{Cell, RefCell},
    ptr,
    sync::{Arc, Weak},
    task::RawWakerVTable,
};

#[derive(Clone, Copy)]
struct LocalShard {
    shard: &'static Shard,
    epoch: u64,
    /// Whether the engine has an `is_inside_host` to ask.
    is_hosted: bool,
}

impl LocalShard {
    fn of(locked: &Locked) -> Self {
        Self {
            shard: locked.shard,
            epoch: locked.state.epoch,
            is_hosted: locked.shared().is_inside_host.is_some(),
        }
    }

    #[inline(always)]
    fn lock(self) -> Option<Locked> {
        let locked = self.shard.lock()?;
        (locked.state.epoch == self.epoch).then_some(locked)
    }

    /// A thread that has left a host's runtime must not leave timers with it, as it may be idle.
    #[inline(always)]
    fn is_still_current(self, locked: &Locked) -> bool {
        #[cold]
        fn ask(locked: &Locked) -> bool {
            let is_inside = locked.shared().is_inside_host.as_ref();
            is_inside.is_none_or(|is_inside| is_inside())
        }
        locked.state.epoch == self.epoch && (!self.is_hosted || ask(locked))
    }
}

/// A timer that is pending in one version of a shard. The pointers are only compared.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Pending {
    pub(super) version: u64,
    pub(super) shard: *const Shard,
    pub(super) index: u32,
    pub(super) deadline: u64,
    pub(super) waker: (*const (), *const RawWakerVTable),
}

/// Gives the shard back to its engine when the thread ends.
struct Owned {
    engine: Weak<Engine>,
    local: LocalShard,
}

impl Drop for Owned {
    fn drop(&mut self) {
        let engine = self.engine.upgrade();
        if let Some(engine) = engine.filter(|engine| engine.shared.process.is_current()) {
            engine.registry.release(self.local.shard, self.local.epoch);
        }
    }
}

thread_local! {
    /// The cache, by `Kind`. It has no destructor, so it can be read at any time and at no cost.
    static CURRENT: [Cell<Option<LocalShard>>; 2] = const { [Cell::new(None), Cell::new(None)] };
    /// A reset is usually followed by a poll, which this spares the lock (benchmark F4).
    static LAST_RESET: Cell<Option<Pending>> = const { Cell::new(None) };
    static OWNED: RefCell<Vec<Owned>> = const { RefCell::new(Vec::new()) };
}

#[inline(always)]
fn cached(kind: Kind) -> Option<LocalShard> {
    // Unlike `with`, this is always inlined.
    CURRENT.try_with(|both| both[kind as usize].get()).ok()?
}

/// This thread's shard in the current driver, if the cache has it.
#[inline(always)]
pub(super) fn lock_current(kind: Kind) -> Option<Locked> {
    let local = cached(kind)?;
    let locked = local.shard.lock()?;
    local.is_still_current(&locked).then_some(locked)
}

/// Whether a timer that this thread polls may stay in its shard. A task never changes runtime, so
/// the host is not asked if the same task armed it.
#[inline(always)]
pub(super) fn may_stay(locked: &Locked, same_task: bool) -> bool {
    cached(Kind::Sleeps).is_some_and(|mut local| {
        local.is_hosted &= !same_task;
        ptr::eq(local.shard, locked.shard) && local.is_still_current(locked)
    })
}

#[inline(always)]
pub(super) fn last_reset() -> Option<Pending> {
    LAST_RESET.try_with(Cell::get).ok()?
}

#[inline(always)]
pub(super) fn set_last_reset(timer: Option<Pending>) {
    _ = LAST_RESET.try_with(|last| last.set(timer));
}

/// Makes the next timer ask which driver is current.
pub(crate) fn clear_cache() {
    set_last_reset(None);
    CURRENT.with(|both| both.iter().for_each(|local| local.set(None)));
}

/// This thread's shard in `engine`, which is cached if it `is_current`. `None` if the engine has been
/// shut down.
pub(super) fn lock_in(engine: &Arc<Engine>, is_current: bool) -> Option<Locked> {
    let is_of_engine = |owned: &&Owned| ptr::eq(owned.engine.as_ptr(), Arc::as_ptr(engine));
    let find = |all: &RefCell<Vec<Owned>>| Some(all.borrow().iter().find(is_of_engine)?.local);
    let Ok(known) = OWNED.try_with(find) else {
        // The thread is ending, and has nowhere to keep a shard.
        return engine.registry.acquire(&engine.shared, false);
    };
    let locked = known
        .and_then(LocalShard::lock)
        .or_else(|| acquire(engine))?;
    if is_current {
        CURRENT.with(|both| both[engine.shared.kind as usize].set(Some(LocalShard::of(&locked))));
    }
    Some(locked)
}

/// Takes a shard of `engine`, and forgets those that engines have taken back.
fn acquire(engine: &Arc<Engine>) -> Option<Locked> {
    // Forgetting one can drop a user's waker, so the list is not borrowed meanwhile.
    let mut kept = OWNED.with(RefCell::take);
    kept.retain(|owned| owned.local.lock().is_some());
    let locked = engine.registry.acquire(&engine.shared, true);
    kept.extend(locked.as_ref().map(|locked| Owned {
        engine: Arc::downgrade(engine),
        local: LocalShard::of(locked),
    }));
    OWNED.with(|all| all.borrow_mut().append(&mut kept));
    locked
}
