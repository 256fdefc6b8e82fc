# shellcheck shell=bash
# What the scripts for browsers and Node share: Rust for their target, and wasm-bindgen.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
use_toolchain "$PINNED" wasm32-unknown-unknown

WEB=(--locked -p tickwheel-web --target wasm32-unknown-unknown)
export CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUNNER=wasm-bindgen-test-runner
export WASM_BINDGEN_TEST_TIMEOUT=120

# The tool's version must be the library's. An unoptimised build of it takes far less time.
bindgen=$(cargo pkgid wasm-bindgen | sed 's/.*@//')
export PATH="$PWD/target/wasm-bindgen-$bindgen/bin:$PATH"
if [[ $(wasm-bindgen --version 2>/dev/null) != "wasm-bindgen $bindgen" ]]; then
    show env -u CARGO_TARGET_DIR cargo install --locked --debug wasm-bindgen-cli \
        --version "$bindgen" --root "target/wasm-bindgen-$bindgen"
fi

need_node() {
    command -v node >/dev/null || need_packages nodejs
}

# build_example NAME (nodejs | web) (debug | release): builds it into target/web/NAME.
build_example() {
    show cargo build "${WEB[@]}" --example "$1" --profile "${3/debug/dev}"
    show wasm-bindgen --target "$2" --no-typescript --out-dir "target/web/$1" \
        "$CARGO_TARGET_DIR/wasm32-unknown-unknown/$3/examples/$1.wasm"
}
