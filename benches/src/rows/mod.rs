//! The cases. A row's letter is its subject: R whole programs, F futures, A adapters, L lateness,
//! C callbacks and other threads, W the wheel, and X the sweep over sizes and shapes.

mod batcher;
mod callbacks;
mod calls;
mod collections;
mod crowd;
mod firing;
mod futures;
mod lateness;
mod names;
mod pacer;
mod pauses;
mod pending;
mod remote;
mod server;
mod streams;
mod tickers;
mod wheel;

use crate::suite::Case;

pub fn all() -> Vec<Case> {
    let groups = [
        batcher::cases(),
        callbacks::cases(),
        calls::cases(),
        collections::cases(),
        firing::cases(),
        futures::cases(),
        lateness::cases(),
        pacer::cases(),
        pauses::cases(),
        remote::cases(),
        server::cases(),
        streams::cases(),
        tickers::cases(),
        wheel::cases(),
    ];
    let mut cases: Vec<_> = groups.into_iter().flatten().collect();
    cases.sort_by_key(|case| {
        let (letter, number) = case.row().split_at(1);
        ("RFALCWX".find(letter), number.parse::<u32>().unwrap())
    });
    cases
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_benchmark_has_its_own_id() {
        let mut ids = HashSet::new();
        for case in all() {
            for id in case.contenders.iter().map(|it| case.id(it)) {
                assert!(ids.insert(id.clone()), "{id} occurs twice");
            }
        }
    }
}
