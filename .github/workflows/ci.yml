name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  # This includes Wine, qemu, Node and Chromium.
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run

  sanitizers:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: .ci/sanitize

  # The real systems, which `.ci/run` can only emulate or type-check.
  others:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - run: .ci/test
      - run: .ci/soak
