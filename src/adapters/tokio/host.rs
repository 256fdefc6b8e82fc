//! A task that turns a hosted driver, and the list of runtimes that have one.

use crate::{
    Driver, DriverBuilder, Host, clock,
    driver::current::announce_host,
    sys::PerProcess,
    time::tokio::polled::note_io_poll,
    util::sync::{Mutex, unpoison},
};
use std::{
    future::poll_fn,
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, RwLock},
    task::{Context, Wake, Waker},
};
use tokio::{
    io::{Interest, unix::AsyncFd},
    runtime::{Handle, Id, RuntimeFlavor},
};

static HOSTS: PerProcess<RwLock<Vec<(Id, Driver)>>> = PerProcess::new();

fn find_in(hosts: &[(Id, Driver)], runtime: Id) -> Option<Driver> {
    let mut running = hosts.iter().filter(|(_, driver)| driver.0.is_running());
    let (_, driver) = running.find(|(id, _)| *id == runtime)?;
    Some(driver.clone())
}

fn current_runtime() -> Option<Id> {
    Handle::try_current().ok().map(|runtime| runtime.id())
}

fn find() -> Option<Driver> {
    let runtime = current_runtime()?;
    find_in(&unpoison(HOSTS.get().read()), runtime)
}

/// Takes a driver off the list when its task is dropped, as at shutdown.
struct Listing(Driver);

impl Drop for Listing {
    fn drop(&mut self) {
        let mut hosts = unpoison(HOSTS.get().write());
        hosts.retain(|(_, driver)| !Arc::ptr_eq(&driver.0, &self.0.0));
    }
}

pub(super) fn start(runtime: &Handle, settings: Option<DriverBuilder>) -> io::Result<Driver> {
    let has_settings = settings.is_some();
    let already_hosted = |driver| {
        let message = "the tokio runtime already hosts a driver, so these settings cannot apply";
        let error = || io::Error::new(io::ErrorKind::AlreadyExists, message);
        (!has_settings).then_some(driver).ok_or_else(error)
    };
    if let Some(driver) = find() {
        return already_hosted(driver);
    }
    // A runtime with workers polls I/O whether or not any other thread is inside it.
    let (id, can_idle) = (
        runtime.id(),
        runtime.runtime_flavor() == RuntimeFlavor::CurrentThread,
    );
    let is_inside = can_idle.then(|| Box::new(move || current_runtime() == Some(id)) as _);
    let settings = settings.unwrap_or_else(Driver::builder);
    let host = register(settings.build_for_runtime(is_inside)?)?;
    let driver = host.get_ref().driver().clone();
    let mut hosts = unpoison(HOSTS.get().write());
    if let Some(first) = find_in(&hosts, id) {
        return already_hosted(first);
    }
    hosts.push((id, driver.clone()));
    drop(hosts);

    runtime.spawn(turn_when_readable(host, Listing(driver.clone())));
    announce_host(|| Some(find()?.0));
    Ok(driver)
}

async fn turn_when_readable(host: AsyncFd<Host>, listing: Listing) {
    let polled = Arc::new(PollTime(Mutex::new((0, Waker::noop().clone()))));
    let waker = Waker::from(polled.clone());
    while listing.0.0.is_running() {
        let readable = poll_fn(|cx| {
            polled.0.lock().1.clone_from(cx.waker());
            host.poll_read_ready(&mut Context::from_waker(&waker))
        });
        // This fails only once the runtime's poller has shut down.
        let Ok(mut ready) = readable.await else { break };
        ready.clear_ready();
        let (at, _) = *polled.0.lock();
        host.get_ref().turn_after_io(Some(at));
    }
}

/// Wakes the host's task, and notes the time: the runtime has just polled I/O. The task itself may
/// run much later, when replies have come that the runtime has not seen.
struct PollTime(Mutex<(u64, Waker)>);

impl Wake for PollTime {
    fn wake(self: Arc<Self>) {
        let mut state = self.0.lock();
        state.0 = clock::system_now();
        note_io_poll(state.0);
        state.1.wake_by_ref();
    }
}

/// tokio has no way to ask whether a runtime has I/O. It panics if not.
fn register(host: Host) -> io::Result<AsyncFd<Host>> {
    // SAFETY: a `Host` keeps its one descriptor open for as long as it lives.
    let register = || unsafe { AsyncFd::register_with_interest(host, Interest::READABLE) };
    let message =
        "the tokio runtime cannot host timers without I/O: call `enable_io` on its builder";
    match catch_unwind(AssertUnwindSafe(register)) {
        Ok(result) => Ok(result?),
        Err(_) => Err(io::Error::new(io::ErrorKind::Unsupported, message)),
    }
}
