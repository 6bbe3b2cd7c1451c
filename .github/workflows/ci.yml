# Tests on Linux and Windows. For a tag or on request, it also builds the release archives and wheels.
name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

env:
  CARGO_INCREMENTAL: 0

jobs:
  linux:
    runs-on: ubuntu-latest
    container: rust:1.95-bookworm
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install -y python3-venv
      - run: rustup component add clippy rustfmt
      - run: .ci/run

  windows:
    runs-on: windows-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal --component clippy
      - run: cargo +1.95 clippy --locked --workspace --all-targets -- -D warnings
      - run: cargo +1.95 test --locked --workspace
      - run: cargo +1.95 xtask wheel

  linux-release:
    if: startsWith(github.ref, 'refs/tags/') || github.event_name == 'workflow_dispatch'
    needs: [linux, windows]
    runs-on: ubuntu-latest
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install -y --no-install-recommends clang-22 lld-22 python3-venv
      - run: cargo xtask dist
      - uses: actions/upload-artifact@v4
        with:
          name: release-linux
          path: target/dist
      - uses: actions/upload-artifact@v4
        with:
          name: kernels
          path: |
            target/kernels/*/*.co
            target/kernels/*/*.ptx

  # Code objects and PTX are the same for every system, so this embeds those that Linux built.
  windows-release:
    needs: linux-release
    runs-on: windows-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: kernels
          path: target/kernels
      - run: rustup toolchain install 1.95 --profile minimal
      - run: cargo +1.95 xtask dist --kernels target/kernels
      - uses: actions/upload-artifact@v4
        with:
          name: release-windows
          path: target/dist

  # A maintainer reads the draft, and publishes it.
  draft:
    if: startsWith(github.ref, 'refs/tags/')
    needs: [linux-release, windows-release]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: release-*
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --notes "See CHANGELOG.md." ./*
        env:
          GH_TOKEN: ${{ github.token }}
