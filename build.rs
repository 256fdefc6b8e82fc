//! Chooses the back end of `sys` once, so that the sources test one name instead of many systems.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!(
        r#"cargo::rustc-check-cfg=cfg(backend, values("linux", "kqueue", "windows", "portable", "web", "loom"))"#
    );
    println!("cargo::rustc-check-cfg=cfg(alarm_fd, runtime_hosts, web)");
    println!("cargo::rustc-check-cfg=cfg(tickwheel_loom, tickwheel_portable, fuzzing)");

    let is_set = |cfg| env::var_os(format!("CARGO_CFG_{cfg}")).is_some();
    let target = |key| env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    let backend = match target("OS").as_str() {
        _ if is_set("TICKWHEEL_LOOM") => "loom",
        "unknown" if target("FAMILY") == "wasm" => "web",
        _ if is_set("TICKWHEEL_PORTABLE") => "portable",
        "linux" | "android" => "linux",
        "macos" | "ios" | "tvos" | "watchos" | "visionos" | "freebsd" => "kqueue",
        // Windows 7 and UWP, which are vendors of their own, lack some of its calls.
        "windows" if target("VENDOR") == "pc" => "windows",
        _ => "portable",
    };
    // Without these there is no thread to fire timers, or no way to wake mio's poller.
    let has_threads = (is_set("UNIX") || is_set("WINDOWS") || target("OS") == "hermit")
        && !matches!(target("OS").as_str(), "emscripten" | "horizon");
    if env::var_os("CARGO_FEATURE_STD").is_some() && !has_threads && backend != "web" {
        let name = env::var("TARGET").unwrap_or_default();
        println!(
            "cargo::error=tickwheel has no timer back end for {name}. \
             With `default-features = false`, `tickwheel::wheel` works there."
        );
    }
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
