//! Any sequence of operations leaves the wheel agreeing with a sorted map, its invariants intact.
//!
//! An input is eight bytes of starting time, and then nine for each operation.
#![no_main]

use tickwheel::wheel::Wheel;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some((&start, rest)) = input.split_first_chunk() {
        let (operations, _) = rest.as_chunks::<9>();
        let decode = |&[op, bits @ ..]: &[u8; 9]| (op, u64::from_le_bytes(bits));
        Wheel::check_against_model(u64::from_le_bytes(start), operations.iter().map(decode));
    }
});
