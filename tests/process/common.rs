//! What several of these tests do.

use crate::support::*;
use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    thread,
    time::SystemTime,
};
use tickwheel::{call_after, sleep_until_wall};

pub fn use_each_kind_of_timer() {
    block_on(checked_sleep(ms(1)));
    block_on(sleep_until_wall(SystemTime::now() + ms(1)));
    let ran = Log::new();
    call_after(ms(1), ran.writer(|| ()));
    ran.wait(1);
}

/// Runs `in_child` in a child of `fork`, and checks that it returns.
pub fn forked(in_child: impl FnOnce()) {
    let mut status = 0;
    // SAFETY: the child runs only `in_child`, and leaves without running the parent's exit code.
    // The alarm ends it if it hangs. `status` outlives the call that writes it.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(PATIENCE.as_secs() as _);
            libc::_exit(catch_unwind(AssertUnwindSafe(in_child)).is_err().into());
        }
        assert!(child > 0 && libc::waitpid(child, &mut status, 0) == child);
    }
    assert_eq!(status, 0, "the forked child failed");
}

/// Whether the process uses less than a twentieth of a core for a while.
pub fn is_at_rest() -> bool {
    let before = cpu_time::ProcessTime::now();
    thread::sleep(ms(200));
    before.elapsed() < ms(10)
}

/// Checks that the process comes to rest and stays so. Load can only lower its share of a core.
#[track_caller]
pub fn assert_rests() {
    eventually(is_at_rest);
    assert!(is_at_rest() && is_at_rest(), "it is busy again");
}

/// Lowers the limit until the result is dropped. The leak sanitizer needs descriptors at exit.
#[must_use]
pub fn allow_descriptors(count: u64) -> OnDrop {
    let (soft, hard) = rlimit::Resource::NOFILE.get().unwrap();
    rlimit::Resource::NOFILE.set(count, hard).unwrap();
    OnDrop::new(move || rlimit::Resource::NOFILE.set(soft, hard).unwrap())
}
