//! A task that turns a hosted driver, and the list of runtimes that have one.

use crate::{
    Driver, DriverBuilder, Host, driver::announce_host, sys::PerProcess, util::sync::unpoison,
};
use std::{
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::RwLock,
};
use tokio::{
    io::{Interest, unix::AsyncFd},
    runtime::{Handle, Id},
};

static HOSTS: PerProcess<RwLock<Vec<(Id, Driver)>>> = PerProcess::new();

fn find_in(hosts: &[(Id, Driver)], runtime: Id) -> Option<Driver> {
    hosts
        .iter()
        .find(|(id, _)| *id == runtime)
        .map(|(_, driver)| driver.clone())
}

fn find() -> Option<Driver> {
    let runtime = Handle::try_current().ok()?.id();
    find_in(&unpoison(HOSTS.get().read()), runtime)
}

/// Takes a runtime off the list when its task is dropped, as at shutdown.
struct Listing(Id);

impl Drop for Listing {
    fn drop(&mut self) {
        let mut hosts = unpoison(HOSTS.get().write());
        let driver = hosts
            .iter()
            .position(|(id, _)| *id == self.0)
            .map(|at| hosts.remove(at));
        drop(hosts);
        drop(driver);
    }
}

pub(super) fn start(runtime: &Handle, settings: DriverBuilder) -> io::Result<Driver> {
    if let Some(driver) = find() {
        return Ok(driver);
    }
    let host = register(settings.build_hosted_with_standby()?)?;
    let driver = host.get_ref().driver().clone();
    let mut hosts = unpoison(HOSTS.get().write());
    if let Some(first) = find_in(&hosts, runtime.id()) {
        return Ok(first);
    }
    hosts.push((runtime.id(), driver.clone()));
    drop(hosts);

    let listing = Listing(runtime.id());
    runtime.spawn(async move {
        let _listing = listing;
        // This fails only once the runtime's poller has shut down.
        while let Ok(mut ready) = host.readable().await {
            ready.clear_ready();
            host.get_ref().turn();
        }
    });
    announce_host(find);
    Ok(driver)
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
