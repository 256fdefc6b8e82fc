//! Iterators over a wheel's timers.

use super::cell::{Cell, Cells, Key, PAGE};
use super::slab;
use core::{fmt, iter::FusedIterator, ops::Range};

/// Every timer's key, deadline and value, from [`Wheel::iter`](super::Wheel::iter).
pub struct Iter<'a, T> {
    pub(super) cells: &'a Cells<T>,
    pub(super) indices: Range<u32>,
    pub(super) len: usize,
}

/// Every timer's key, deadline and mutable value, from [`Wheel::iter_mut`](super::Wheel::iter_mut).
pub struct IterMut<'a, T> {
    pub(super) cells: slab::IterMut<'a, Cell<T>, PAGE>,
    pub(super) len: usize,
}

/// Every timer's key, deadline and value, moved out of a [`Wheel`](super::Wheel) in no particular
/// order.
pub struct IntoIter<T> {
    pub(super) cells: Cells<T>,
    pub(super) indices: Range<u32>,
    pub(super) len: usize,
}

/// Implements the traits that the three share, given how to find a timer that is known to be left.
macro_rules! iterator {
    ($name:ident<$($life:lifetime,)? T>, $value:ty, |$this:ident| $next:expr) => {
        impl<$($life,)? T> Iterator for $name<$($life,)? T> {
            type Item = (Key, u64, $value);

            fn next(&mut self) -> Option<Self::Item> {
                self.len = self.len.checked_sub(1)?;
                let $this = self;
                $next
            }

            fn size_hint(&self) -> (usize, Option<usize>) {
                (self.len, Some(self.len))
            }
        }

        impl<$($life,)? T> ExactSizeIterator for $name<$($life,)? T> {}

        impl<$($life,)? T> FusedIterator for $name<$($life,)? T> {}

        impl<$($life,)? T> fmt::Debug for $name<$($life,)? T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let mut fields = f.debug_struct(stringify!($name));
                fields.field("len", &self.len).finish_non_exhaustive()
            }
        }
    };
}

iterator!(Iter<'a, T>, &'a T, |this| {
    this.indices.find_map(|index| this.cells.at(index))
});

iterator!(IterMut<'a, T>, &'a mut T, |this| {
    this.cells.find_map(|(index, cell)| {
        let timer = cell.timer.as_mut()?;
        Some((timer.key(index), timer.deadline, &mut timer.value))
    })
});

iterator!(IntoIter<T>, T, |this| {
    this.indices.find_map(|index| {
        let timer = this.cells.get_mut(index)?.timer.take()?;
        Some((timer.key(index), timer.deadline, timer.value))
    })
});
