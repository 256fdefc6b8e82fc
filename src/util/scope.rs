//! A thread's stack of entered values, which may be left in any order.

use std::{cell::RefCell, marker::PhantomData};

/// A position in one thread's [`Scopes`], so not `Send`.
#[derive(Debug)]
pub(crate) struct Scope(usize, PhantomData<*const ()>);

pub(crate) struct Scopes<T>(RefCell<Vec<Option<T>>>);

impl<T: Clone> Scopes<T> {
    pub(crate) const fn new() -> Self {
        Self(RefCell::new(Vec::new()))
    }

    pub(crate) fn enter(&self, value: T) -> Scope {
        let mut stack = self.0.borrow_mut();
        stack.push(Some(value));
        Scope(stack.len() - 1, PhantomData)
    }

    /// Returns the value, for the caller to drop once the stack is not borrowed.
    pub(crate) fn leave(&self, scope: &Scope) -> Option<T> {
        let mut stack = self.0.borrow_mut();
        let value = stack[scope.0].take();
        while let Some(None) = stack.last() {
            stack.pop();
        }
        value
    }

    pub(crate) fn innermost(&self) -> Option<T> {
        self.0.borrow().last()?.clone()
    }
}
