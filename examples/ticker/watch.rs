//! The person watching a run: Ctrl-C comes in, and a progress line goes out.
//!
//! Each has a thread of its own, so the ticking thread only loads and stores atomics.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use thousands::Separable;
use tickwheel::Instant;

use crate::record::Source;
use crate::{Result, text};

const REDRAW: Duration = Duration::from_millis(200);

#[derive(Clone, Default)]
pub struct Watch(Arc<Shared>);

#[derive(Default)]
struct Shared {
    interrupted: AtomicBool,
    /// Ends the ticking thread's wait.
    wake: Mutex<Option<Box<dyn Fn() + Send>>>,
    ticks: AtomicU64,
    worst: AtomicI64,
    /// Holding this lock gives the right to draw.
    line: Mutex<Option<Line>>,
}

struct Line {
    source: Source,
    start: Instant,
    duration: Duration,
    /// The columns that it has covered so far.
    width: usize,
}

impl Watch {
    /// Takes over Ctrl-C, and draws progress if stderr is a terminal.
    pub fn start() -> Result<Self> {
        let watch = Self::default();
        let shared = watch.0.clone();
        ctrlc::set_handler(move || {
            shared.interrupted.store(true, Relaxed);
            if let Some(wake) = &*shared.wake.lock().unwrap() {
                wake();
            }
        })?;
        if io::stderr().is_terminal() {
            let shared = watch.0.clone();
            thread::Builder::new()
                .name("progress".into())
                .spawn(move || {
                    loop {
                        thread::sleep(REDRAW);
                        shared.draw();
                    }
                })?;
        }
        Ok(watch)
    }

    pub fn interrupted(&self) -> bool {
        self.0.interrupted.load(Relaxed)
    }

    /// Has Ctrl-C call `wake`, at once if it has come already.
    pub fn on_interrupt(&self, wake: impl Fn() + Send + 'static) {
        let mut slot = self.0.wake.lock().unwrap();
        let wake = slot.insert(Box::new(wake));
        if self.interrupted() {
            wake();
        }
    }

    pub fn show_progress(&self, source: Source, start: Instant, duration: Duration) {
        self.set_progress(0, 0);
        *self.0.line.lock().unwrap() = Some(Line {
            source,
            start,
            duration,
            width: 0,
        });
    }

    pub fn set_progress(&self, ticks: u64, worst: i64) {
        self.0.ticks.store(ticks, Relaxed);
        self.0.worst.store(worst, Relaxed);
    }

    pub fn hide_progress(&self) {
        if let Some(Line {
            width: width @ 1.., ..
        }) = self.0.line.lock().unwrap().take()
        {
            // Two more columns for the "^C" that a terminal echoes.
            overwrite(&format!("{:1$}\r", "", width + 2));
        }
    }
}

impl Shared {
    fn draw(&self) {
        let Some(line) = &mut *self.line.lock().unwrap() else {
            return;
        };
        let progress = format!(
            "{}: {:.1}s of {:?}, {} ticks, worst {} late",
            line.source.label(),
            line.start.elapsed().min(line.duration).as_secs_f64(),
            line.duration,
            self.ticks.load(Relaxed).separate_with_commas(),
            text::time(self.worst.load(Relaxed)),
        );
        line.width = line.width.max(progress.chars().count());
        overwrite(&format!("{progress:0$}", line.width));
    }
}

fn overwrite(line: &str) {
    // A terminal that has gone away is no reason to end the run.
    let _ = write!(io::stderr(), "\r{line}");
}
