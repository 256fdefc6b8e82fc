//! Cheap, exact timers for any executor.
