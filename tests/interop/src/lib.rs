//! Runs tickwheel with libraries that are too heavy to be its own dev-dependencies.
