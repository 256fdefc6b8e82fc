//! Windows: a high-resolution waitable timer, which does not follow or change the system's tick.
//!
//! Such a timer takes only relative times, and those stand still while the machine is suspended,
//! though the clock does not. So every alarm rings when the machine resumes, and its waiter then
//! reads the clock and sets it again.

use super::WallSteps;
use crate::{
    clock::{self, MICROSECOND, MILLISECOND, NEVER},
    util::sync::unpoison,
};
use mio::{Events, Poll, Registry, Token, Waker};
use std::{
    ffi::c_void,
    io,
    os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle},
    ptr,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicBool, Ordering::AcqRel},
    },
    time::Duration,
};
use windows_sys::Win32::{
    Foundation::{FALSE, HANDLE, INVALID_HANDLE_VALUE},
    System::{
        LibraryLoader::{
            GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN,
            GetModuleHandleExW,
        },
        Power::{DEVICE_NOTIFY_SUBSCRIBE_PARAMETERS, PowerRegisterSuspendResumeNotification},
        Threading::{
            CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, CancelWaitableTimer, CreateEventW,
            CreateWaitableTimerExW, INFINITE, RegisterWaitForSingleObject, SetEvent,
            SetWaitableTimer, TIMER_ALL_ACCESS, UnregisterWaitEx, WT_EXECUTEINWAITTHREAD,
            WaitForMultipleObjects,
        },
    },
    UI::WindowsAndMessaging::{DEVICE_NOTIFY_CALLBACK, PBT_APMSUSPEND},
};

/// The timer is good to about half a millisecond.
pub(crate) const USUAL_WAKE_DELAY: u64 = 600 * MICROSECOND;
pub(crate) const MAX_WAKE_DELAY: u64 = 2 * MILLISECOND;

/// The timer's unit, in nanoseconds.
const UNIT: u64 = 100;
/// Within the range of mio's timeout. A longer wait returns early, which the contract allows.
const LONGEST: Duration = Duration::from_millis(i32::MAX as u64);

pub(crate) struct Alarm {
    /// In a poll. It is the first field, so it ends before the two that it uses.
    _pool_wait: Option<PoolWait>,
    timer: OwnedHandle,
    waiter: Arc<Waiter>,
}

impl Alarm {
    pub(crate) fn new() -> io::Result<Self> {
        Self::with_timer(best_timer()?)
    }

    fn with_timer(timer: OwnedHandle) -> io::Result<Self> {
        // SAFETY: the two pointers may be null, and the result is a new handle or null.
        let event = unsafe { own(CreateEventW(ptr::null(), FALSE, FALSE, ptr::null())) }?;
        Ok(Self {
            _pool_wait: None,
            timer,
            waiter: Waiter::Thread(event).wake_on_resume(),
        })
    }

    /// mio does not expose its completion port, so the system's thread pool passes the expiry on.
    pub(crate) fn in_poll(registry: &Registry, token: Token) -> io::Result<Self> {
        let timer = best_timer()?;
        let (waker, posted) = (Waker::new(registry, token)?, AtomicBool::new(false));
        let waiter = Waiter::Poll { waker, posted }.wake_on_resume();
        Ok(Self {
            // SAFETY: the alarm drops the wait before the timer and the waiter.
            _pool_wait: Some(unsafe { PoolWait::new(&timer, &waiter) }?),
            timer,
            waiter,
        })
    }

    pub(crate) fn set(&self, at: u64) {
        let timer = self.timer.as_raw_handle();
        let done = match at.saturating_sub(clock::system_now()) {
            // SAFETY: the handle is open.
            _ if at == NEVER => unsafe { CancelWaitableTimer(timer) },
            // Even the shortest timer would wait for the next clock interrupt.
            0 => return self.waiter.wake(),
            delay => {
                // A negative time is a relative one.
                let due = -(delay.div_ceil(UNIT) as i64);
                // SAFETY: the handle is open, `due` outlives the call, and there is no callback.
                unsafe { SetWaitableTimer(timer, &due, 0, None, ptr::null(), FALSE) }
            }
        };
        assert!(done != FALSE, "an open timer takes any time");
    }

    pub(crate) fn block(&self) {
        let Waiter::Thread(event) = &*self.waiter else {
            unreachable!("only an alarm from `new` is blocked on")
        };
        let either = [self.timer.as_raw_handle(), event.as_raw_handle()];
        // SAFETY: there are two open handles, as the count says.
        unsafe { WaitForMultipleObjects(2, either.as_ptr(), FALSE, INFINITE) };
    }

    pub(crate) fn wait(
        &self,
        poll: &mut Poll,
        events: &mut Events,
        timeout: Option<Duration>,
    ) -> io::Result<()> {
        let result = poll.poll(events, timeout.map(|timeout| timeout.min(LONGEST)));
        if let Waiter::Poll { posted, .. } = &*self.waiter {
            posted.swap(false, AcqRel);
        }
        result
    }
}

/// Windows before 10 version 1803 refuses the flag, and an ordinary timer follows the system's tick.
fn best_timer() -> io::Result<OwnedHandle> {
    timer(CREATE_WAITABLE_TIMER_HIGH_RESOLUTION).or_else(|_| timer(0))
}

/// A timer whose expiry ends one wait.
fn timer(flags: u32) -> io::Result<OwnedHandle> {
    let (security, name) = (ptr::null(), ptr::null());
    // SAFETY: the two pointers may be null, and the result is a new handle or null.
    unsafe {
        own(CreateWaitableTimerExW(
            security,
            name,
            flags,
            TIMER_ALL_ACCESS,
        ))
    }
}

/// # Safety
///
/// `handle` is null, or open and not owned by anything else.
unsafe fn own(handle: HANDLE) -> io::Result<OwnedHandle> {
    // SAFETY: the caller's promise.
    let handle = unsafe { HandleOrNull::from_raw_handle(handle) };
    handle.try_into().map_err(|_| io::Error::last_os_error())
}

/// The way to end an alarm's wait now. Unlike an expiry, this is not undone by a later `set`.
enum Waiter {
    /// It is in `block`, which waits for this event too.
    Thread(OwnedHandle),
    /// It is in `wait`. Each wake queues a packet, so `posted` allows one for each poll. A wake that
    /// is skipped has its packet still to come, or in the events that `wait` is about to return.
    Poll { waker: Waker, posted: AtomicBool },
}

static WAITERS: Mutex<Vec<Weak<Waiter>>> = Mutex::new(Vec::new());

impl Waiter {
    fn wake(&self) {
        match self {
            // SAFETY: the handle is open.
            Self::Thread(event) => _ = unsafe { SetEvent(event.as_raw_handle()) },
            Self::Poll { waker, posted } => {
                if !posted.swap(true, AcqRel) {
                    waker.wake().expect("an open poller can be woken");
                }
            }
        }
    }

    fn wake_on_resume(self) -> Arc<Self> {
        // Not a `Once`: subscribing takes the loader's lock, which a second caller may be holding.
        static SUBSCRIBED: AtomicBool = AtomicBool::new(false);
        if !SUBSCRIBED.swap(true, AcqRel) {
            subscribe_to_power_changes();
        }

        let waiter = Arc::new(self);
        let mut all = unpoison(WAITERS.lock());
        if all.len() == all.capacity() {
            all.retain(|waiter| waiter.strong_count() > 0);
            // The next sweep is then at least as many calls away as it has waiters to keep.
            let kept = all.len();
            all.reserve(kept);
        }
        all.push(Arc::downgrade(&waiter));
        waiter
    }
}

/// The subscription lasts as long as the process, so a DLL that has this code must stay loaded.
/// It is refused where there is no power service, as in a container, which is never suspended.
fn subscribe_to_power_changes() {
    let recipient = Box::leak(Box::new(DEVICE_NOTIFY_SUBSCRIBE_PARAMETERS {
        Callback: Some(on_power_change),
        Context: ptr::null_mut(),
    }));
    let pin = GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS;
    let (mut module, mut subscription) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: with that flag the name is any address in the module. The recipient is never freed,
    // and each call writes one handle.
    unsafe {
        GetModuleHandleExW(pin, (&raw const WAITERS).cast(), &mut module);
        let recipient = ptr::from_mut(recipient).cast();
        PowerRegisterSuspendResumeNotification(
            DEVICE_NOTIFY_CALLBACK,
            recipient,
            &mut subscription,
        );
    }
}

extern "system" fn on_power_change(_: *const c_void, change: u32, _: *const c_void) -> u32 {
    // The others are all kinds of resuming.
    if change != PBT_APMSUSPEND {
        let all = unpoison(WAITERS.lock());
        all.iter()
            .filter_map(Weak::upgrade)
            .for_each(|it| it.wake());
    }
    0
}

/// While this lives, the system's thread pool wakes a waiter at each expiry of a timer.
struct PoolWait(HANDLE);

// SAFETY: the handle is only used to end the wait, which any thread may do.
unsafe impl Send for PoolWait {}
// SAFETY: a shared reference gives no access to the handle.
unsafe impl Sync for PoolWait {}

impl PoolWait {
    /// # Safety
    ///
    /// `timer` stays open, and `waiter` stays where it is, until the result is dropped.
    unsafe fn new(timer: &OwnedHandle, waiter: &Waiter) -> io::Result<Self> {
        unsafe extern "system" fn on_expiry(waiter: *mut c_void, _timed_out: bool) {
            // SAFETY: this is the pointer from below, and `drop` waits for this call to end.
            unsafe { &*waiter.cast::<Waiter>() }.wake();
        }

        let mut wait = ptr::null_mut();
        // SAFETY: the caller keeps the timer and the waiter alive, and the call writes one handle.
        let done = unsafe {
            RegisterWaitForSingleObject(
                &mut wait,
                timer.as_raw_handle(),
                Some(on_expiry),
                ptr::from_ref(waiter).cast(),
                INFINITE,
                WT_EXECUTEINWAITTHREAD,
            )
        };
        match done {
            FALSE => Err(io::Error::last_os_error()),
            _ => Ok(Self(wait)),
        }
    }
}

impl Drop for PoolWait {
    fn drop(&mut self) {
        // SAFETY: the wait is registered. The second argument means to wait for a running callback.
        unsafe { UnregisterWaitEx(self.0, INVALID_HANDLE_VALUE) };
    }
}

pub(crate) fn sleep_exactly(duration: Duration, sleep: impl FnOnce(Duration)) {
    sleep(duration);
}

pub(crate) fn wall_steps() -> io::Result<Option<WallSteps>> {
    Ok(None)
}

/// A new thread takes its priority and affinity from the process.
pub(super) fn copy_main_thread_settings() {}

#[cfg(test)]
#[path = "windows/tests.rs"]
mod tests;
