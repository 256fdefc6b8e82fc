//! Gives entries their places among the recent timers, the slots and the front, and takes them away.

use super::{Wheel, front, recent::RECENT};

impl<T> Wheel<T> {
    #[inline(always)]
    pub(super) fn heed_peek(&mut self) {
        if *self.long_peek.get_mut() {
            self.bring_earliest_forward();
        }
    }

    #[inline(never)]
    pub(super) fn make_room(&mut self) {
        self.file_recent();
        self.heed_peek();
    }

    /// Brings the slots up to date with the latest inserts and cancels.
    #[inline]
    pub(super) fn settle(&mut self) {
        if !self.slots.doomed().is_empty() {
            self.slots
                .remove_doomed(|index, place| self.entries.set_place(index, place));
        }
        if !self.recent.indices().is_empty() {
            self.file_recent();
        }
    }

    #[inline(never)]
    fn file_recent(&mut self) {
        for &index in self.recent.indices() {
            let (entry, place) = self.entries.cell_mut(index);
            let entry = entry.as_ref().expect("a recent index has an entry");
            *place = self.slots.push(index, entry.deadline);
        }
        self.slots.bound = self.slots.bound.min(self.recent.min);
        self.recent.clear();
    }

    #[inline(always)]
    pub(super) fn unfile(&mut self, place: u32) {
        if place < RECENT {
            self.slots
                .remove(place, |index, place| self.entries.set_place(index, place));
        } else if place < front::RUN {
            self.recent.remove(place, &mut self.entries);
        } else {
            self.front.remove_any(place, &mut self.entries);
        }
    }

    #[inline(never)]
    pub(super) fn relocate(&mut self, index: u32, place: u32, deadline: u64) {
        self.unfile(place);
        self.slots.bound = self.slots.bound.min(deadline);
        self.refile(index, deadline);
    }

    #[inline(never)]
    pub(super) fn refile(&mut self, index: u32, deadline: u64) {
        let place = self.slots.push(index, deadline);
        self.entries.set_place(index, place);
    }
}
