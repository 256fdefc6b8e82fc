//! What timers ask of a tokio runtime with several workers, and what they leave behind.

use crate::{child::isolated, common::*, support::*};
use std::panic;
use tickwheel::Instant;
use tokio::runtime::{Builder, Runtime};

fn builder() -> Builder {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(4);
    builder
}

fn sleep_everywhere(runtime: &Runtime) {
    let tasks = [(); 16].map(|()| runtime.spawn(checked_sleep(ms(2))));
    runtime.block_on(checked_sleep(ms(2)));
    for task in tasks {
        runtime.block_on(task).unwrap();
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_runtime_takes_two_descriptors_and_no_task_and_gives_them_back() {
    /// Pipes are left out, since a sanitizer opens some to its symbolizer.
    fn descriptors() -> usize {
        let all = std::fs::read_dir("/proc/self/fd").unwrap();
        let targets = all.filter_map(|entry| entry.unwrap().path().read_link().ok());
        targets
            .filter(|target| !target.to_string_lossy().starts_with("pipe:"))
            .count()
    }

    isolated(|| {
        // tokio keeps some of its first runtime's descriptors, and the default driver keeps its own.
        use_each_kind_of_timer();
        drop(builder().enable_io().build().unwrap());
        for _ in 0..5 {
            let (before, runtime) = (descriptors(), builder().enable_io().build().unwrap());
            let unused = descriptors();
            sleep_everywhere(&runtime);
            // Two workers may each open a pair, and one then closes its own.
            eventually(|| descriptors() <= unused + 2);
            eventually(|| runtime.metrics().num_alive_tasks() == 0);
            drop(runtime);
            eventually(|| descriptors() <= before);
        }
    });
}

#[test]
fn the_panic_hook_hears_nothing_of_a_runtime_without_io_and_stays() {
    isolated(|| {
        let heard = Log::new();
        let write = heard.writer(|| ());
        panic::set_hook(Box::new(move |_| write()));
        sleep_everywhere(&builder().build().unwrap());
        let before = heard.len();
        assert!(panic::catch_unwind(|| panic!("on purpose")).is_err());
        assert_eq!((before, heard.len()), (0, 1));
    });
}

#[test]
fn workers_need_no_descriptor_for_timers() {
    isolated(|| {
        let runtime = builder().enable_io().build().unwrap();
        let _limit = allow_descriptors(0);
        sleep_everywhere(&runtime);
        assert_rests();
    });
}

#[test]
fn a_forked_child_stops_waiting_for_its_parents_workers() {
    isolated(|| {
        let runtime = builder().enable_io().build().unwrap();
        let _inside = runtime.enter();
        assert_rests();
        forked(|| {
            let lateness = [(); 9].map(|()| {
                let deadline = Instant::now() + ms(1);
                block_on(checked_sleep(ms(1)));
                deadline.elapsed()
            });
            assert!(median(lateness) < ms(80), "{lateness:?}");
        });
        sleep_everywhere(&runtime);
    });
}
