//! Catches a panic that is an answer and not a fault. tokio has no other way to say that a runtime
//! lacks a driver.

use super::sync::unpoison;
use std::{
    cell::Cell,
    panic::{self, PanicHookInfo, UnwindSafe},
    ptr,
    sync::{Arc, Mutex},
    thread,
};

type Hook = Box<dyn Fn(&PanicHookInfo<'_>) + Send + Sync>;

/// `None` if `action` panics, which the panic hook does not hear of. Where a panic could not be
/// caught, `action` is not tried.
///
/// Other threads' panics are passed on to the hook. std cannot swap hooks in one step, so for an
/// instant before and after, its default one is in force.
pub(crate) fn try_quietly<R>(action: impl FnOnce() -> R + UnwindSafe) -> Option<R> {
    static REPLACING_HOOK: Mutex<()> = Mutex::new(());
    thread_local!(static IS_QUIET: Cell<bool> = const { Cell::new(false) });

    if cfg!(panic = "abort") || thread::panicking() {
        return None;
    }
    let _alone = unpoison(REPLACING_HOOK.lock());
    let original = Arc::new(panic::take_hook());
    let forward = original.clone();
    let filter: Hook = Box::new(move |panic| {
        if !IS_QUIET.get() {
            forward(panic);
        }
    });
    let address = |hook: &Hook| ptr::from_ref(&**hook).addr();
    let filter_address = address(&filter);
    panic::set_hook(filter);
    IS_QUIET.set(true);
    let result = panic::catch_unwind(action).ok();
    IS_QUIET.set(false);

    // A hook that another thread has set during `action` stays.
    let latest = panic::take_hook();
    if Arc::strong_count(&original) == 1 || address(&latest) != filter_address {
        panic::set_hook(latest);
        return result;
    }
    drop(latest);
    panic::set_hook(Arc::into_inner(original).expect("the filter had the only other reference"));
    result
}
