//! Chooses the back end of `sys` once, so that the sources test one name instead of many systems.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!(
        r#"cargo::rustc-check-cfg=cfg(backend, values("linux", "kqueue", "portable", "web", "loom"))"#
    );
    println!("cargo::rustc-check-cfg=cfg(alarm_fd, runtime_hosts, web)");
    println!("cargo::rustc-check-cfg=cfg(tickwheel_loom, tickwheel_portable, fuzzing)");

    let is_set = |cfg| env::var_os(format!("CARGO_CFG_{cfg}")).is_some();
    let backend = match env::var("CARGO_CFG_TARGET_OS").unwrap_or_default().as_str() {
        _ if is_set("TICKWHEEL_LOOM") => "loom",
        "unknown" if env::var("CARGO_CFG_TARGET_FAMILY").is_ok_and(|it| it == "wasm") => "web",
        _ if is_set("TICKWHEEL_PORTABLE") => "portable",
        "linux" | "android" => "linux",
        "macos" | "ios" | "tvos" | "watchos" | "visionos" | "freebsd" => "kqueue",
        _ => "portable",
    };
    println!(r#"cargo::rustc-cfg=backend="{backend}""#);
    if backend == "web" {
        // There are no threads, no poller and no tokio runtime, and nothing may block.
        println!("cargo::rustc-cfg=web");
    }
    if matches!(backend, "linux" | "kqueue" | "loom") {
        println!("cargo::rustc-cfg=alarm_fd");
        // Whether an adapter lets a runtime host the driver.
        if env::var_os("CARGO_FEATURE_TOKIO").is_some() {
            println!("cargo::rustc-cfg=runtime_hosts");
        }
    }
}
