//! A lock-free stack of values that are never freed, each of which is on it at most once.
//!
//! # Protocol
//!
//! The pusher that turns a value's `queued` flag on owns its `next` field until the value is on the
//! stack. The reader takes the whole stack at once, and turns each flag off after reading `next`.
//! Both swap the flag, so a push that finds the value already queued is seen by that reader.

use super::sync::{
    AtomicBool, AtomicPtr,
    Ordering::{AcqRel, Acquire, Relaxed},
};
use std::{iter, ptr};

/// The part of a value that the stack uses.
pub(crate) struct Link<T> {
    queued: AtomicBool,
    next: AtomicPtr<T>,
}

impl<T> Link<T> {
    pub(crate) fn new() -> Self {
        Self {
            queued: AtomicBool::new(false),
            next: AtomicPtr::new(ptr::null_mut()),
        }
    }

    pub(crate) fn is_queued(&self) -> bool {
        self.queued.load(Acquire)
    }

    /// Lets the value be pushed again. The stack that it was on must not read it afterwards.
    pub(crate) fn unqueue(&self) {
        self.queued.swap(false, AcqRel);
    }
}

pub(crate) struct Stack<T>(AtomicPtr<T>);

impl<T: AsRef<Link<T>> + Sync + 'static> Stack<T> {
    pub(crate) fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    /// Adds a value, unless it is already on the stack.
    pub(crate) fn push(&self, value: &'static T) {
        let link = value.as_ref();
        if link.queued.swap(true, AcqRel) {
            return;
        }
        let (new, mut head) = (ptr::from_ref(value).cast_mut(), ptr::null_mut());
        loop {
            link.next.store(head, Relaxed);
            match self.0.compare_exchange(head, new, AcqRel, Relaxed) {
                Ok(_) => return,
                Err(latest) => head = latest,
            }
        }
    }

    /// Takes every value. The caller must run the iterator to its end, or the rest stay marked as queued.
    pub(crate) fn drain(&self) -> impl Iterator<Item = &'static T> + use<T> {
        let mut next = self.0.swap(ptr::null_mut(), AcqRel);
        iter::from_fn(move || {
            // SAFETY: `push` stores only null and pointers that it made from a `&'static T`.
            let value = unsafe { next.as_ref() }?;
            next = value.as_ref().next.load(Relaxed);
            value.as_ref().unqueue();
            Some(value)
        })
    }
}
