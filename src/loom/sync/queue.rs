//! What the crate relies on in crossbeam's bounded queue, whose own atomics loom cannot see.

use super::AtomicU64;
use std::{
    cell::Cell,
    collections::VecDeque,
    sync::{
        Mutex, MutexGuard,
        atomic::Ordering::{AcqRel, Acquire},
    },
};

/// Pushes and pops are atomic and acquire those before them. `len` may be out of date.
pub(crate) struct ArrayQueue<T> {
    capacity: usize,
    operations: AtomicU64,
    contents: Mutex<Contents<T>>,
}

struct Contents<T> {
    values: VecDeque<T>,
    /// The length after each number of operations.
    lengths: Vec<usize>,
}

impl<T> ArrayQueue<T> {
    pub(crate) fn new(capacity: usize) -> Self {
        let (values, lengths) = (VecDeque::new(), vec![0]);
        Self {
            capacity,
            operations: AtomicU64::new(0),
            contents: Mutex::new(Contents { values, lengths }),
        }
    }

    pub(crate) fn push(&self, value: T) -> Result<(), T> {
        self.operate(|values| {
            if values.len() == self.capacity {
                return Err(value);
            }
            values.push_back(value);
            Ok(())
        })
    }

    pub(crate) fn pop(&self) -> Option<T> {
        self.operate(VecDeque::pop_front)
    }

    pub(crate) fn len(&self) -> usize {
        let seen = self.operations.load(Acquire);
        self.contents().lengths[seen as usize]
    }

    pub(crate) fn capacity(&self) -> usize {
        self.capacity
    }

    fn operate<R>(&self, f: impl FnOnce(&mut VecDeque<T>) -> R) -> R {
        self.operations.fetch_add(1, AcqRel);
        let contents = &mut *self.contents();
        let result = f(&mut contents.values);
        contents.lengths.push(contents.values.len());
        result
    }

    fn contents(&self) -> MutexGuard<'_, Contents<T>> {
        self.contents.lock().unwrap()
    }
}

/// One retry stands for them all.
pub(crate) struct Backoff(Cell<bool>);

impl Backoff {
    pub(crate) fn new() -> Self {
        Self(Cell::new(false))
    }

    pub(crate) fn snooze(&self) {
        self.0.set(true);
    }

    pub(crate) fn is_completed(&self) -> bool {
        self.0.get()
    }
}
