//! The conditions of a run: `--pin` and `--load`.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, RwLock};
use std::thread;

use crate::Result;

/// Keeps the calling thread on one CPU.
pub fn pin(cpu: u32) -> Result<()> {
    let allowed = core_affinity::get_core_ids().unwrap_or_default();
    let Some(&core) = allowed.iter().find(|core| core.id == cpu as usize) else {
        let ids: Vec<_> = allowed.iter().map(|core| core.id).collect();
        return Err(format!("cannot --pin to CPU {cpu}: this process may use {ids:?}").into());
    };
    match core_affinity::set_for_current(core) {
        true => Ok(()),
        false => Err(format!("cannot --pin to CPU {cpu}: the system refused").into()),
    }
}

/// Threads that stay busy until this is dropped.
pub struct Load {
    done: Arc<AtomicBool>,
}

impl Load {
    pub fn start(threads: u32) -> Result<Self> {
        let load = Self {
            done: Arc::default(),
        };
        // Threads that were busy at once would hold up the starting of the rest.
        let gate = Arc::new(RwLock::new(()));
        let _closed = gate.write();
        for _ in 0..threads {
            let (gate, done) = (gate.clone(), load.done.clone());
            let work = move || {
                drop(gate.read());
                while !done.load(Relaxed) {
                    std::hint::black_box(());
                }
            };
            let spawned = thread::Builder::new().name("load".into()).spawn(work);
            spawned.map_err(|error| format!("cannot start {threads} --load threads: {error}"))?;
        }
        Ok(load)
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.done.store(true, Relaxed);
    }
}
