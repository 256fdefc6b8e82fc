# shellcheck shell=bash
# What the scripts here share. Each can be run alone, from any folder.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

HOST=$(rustc -vV | sed -n 's/^host: //p')

show() {
    echo "+ $*" >&2
    "$@"
}

# clippy ARGS...: any warning is an error.
clippy() {
    show cargo clippy --locked "$@" -- -D warnings
}

# need_subcommand NAME: installs `cargo NAME` if it is missing.
need_subcommand() {
    cargo "$1" --version >/dev/null 2>&1 && return
    case $1 in
    fmt) show rustup component add rustfmt ;;
    clippy) show rustup component add clippy ;;
    *) show cargo install --locked "cargo-$1" ;;
    esac
}

# need_packages NAME...: installs those of these Debian packages that are missing.
need_packages() {
    local name missing=() as_root=()
    if ! command -v apt-get >/dev/null; then
        echo "$0 installs with apt-get, which is not here. It needs the equivalents of: $*" >&2
        return
    fi
    for name in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null) == installed ]] || missing+=("$name")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo)
    show "${as_root[@]}" apt-get update -q
    show "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -q -y --no-install-recommends "${missing[@]}"
}

# use_toolchain VERSION [rust-src | TARGET]...
#
# Makes `cargo` mean that version for the rest of the script, installing it first if need be. Where
# there is micromamba it comes from conda-forge into target/toolchains, which also works on
# machines that rustup cannot download to. Elsewhere it comes from rustup.
use_toolchain() {
    local version=$1 part
    shift
    export CARGO_TARGET_DIR="$PWD/target/rust-$version"
    if command -v micromamba >/dev/null; then
        local prefix="$PWD/target/toolchains/$version" packages=() verb=create
        for part in rust "$HOST" "$@"; do
            [[ $part == rust* ]] || part=rust-std-$part
            compgen -G "$prefix/conda-meta/$part-$version-*" >/dev/null || packages+=("$part=$version")
        done
        [[ -d $prefix/conda-meta ]] && verb=install
        if ((${#packages[@]})); then
            micromamba "$verb" -q -y -p "$prefix" -c conda-forge --no-deps "${packages[@]}"
        fi
        export PATH="$prefix/bin:$PATH"
    elif command -v rustup >/dev/null; then
        local options=(--profile minimal --component clippy --no-self-update)
        for part in "$@"; do
            if [[ $part == rust-src ]]; then options+=(--component "$part"); else options+=(--target "$part"); fi
        done
        rustup toolchain install "$version" "${options[@]}"
        export RUSTUP_TOOLCHAIN=$version
    else
        echo "$0 needs rustup or micromamba, to install Rust $version" >&2
        exit 1
    fi
    # A different cargo earlier on the path would make the check pass for the wrong reason.
    rustc --version | grep -F "rustc $version "
}

# test_back_end: the tests that reach `sys`. The rest of the suite is the same on every system.
test_back_end() {
    # Many of them panic on purpose, and under an emulator a backtrace takes seconds.
    RUST_BACKTRACE=0 show cargo test --locked --test suite -- --skip two_million \
        blocking:: callbacks:: driver:: host:: lateness:: nested:: reactor:: remote:: sleep:: threads::
}

# The version for other targets and for the sanitizers. Its unstable options are turned on with
# RUSTC_BOOTSTRAP, so that they do not change from one night to the next.
# shellcheck disable=SC2034
PINNED=1.94.0
