//! The manual, one topic to a page. The package's `docs/benchmarks.md` has the figures.

/// The first definition of a link wins, so these replace each page's own, which name files.
macro_rules! pages {
    ($($name:ident: $summary:literal,)*) => {$(
        #[doc = $summary]
        ///
        /// [embedding]: crate::guide::embedding
        /// [precision]: crate::guide::precision
        /// [testing]: crate::guide::testing
        ///
        #[doc = include_str!(concat!("../docs/", stringify!($name), ".md"))]
        pub mod $name {}
    )*};
}

pages! {
    migration: "Moving from tokio, tokio-util, async-io, futures-timer and Go.",
    testing: "Paused and manual clocks.",
    embedding: "Timers in your own event loop, poller or runtime.",
    precision: "Wait strategies, and tuning a machine.",
    platforms: "Back ends, threads, descriptors, suspend and `fork`.",
    design: "The promises, and how they are kept.",
    comparison: "Features against other libraries.",
}
