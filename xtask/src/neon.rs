//! `cargo xtask neon`: runs the conformance suite on Arm's instruction sets, under QEMU.

use std::process::Command;

use anyhow::Result;

use crate::process;
use crate::workspace::{self, cargo};

const TARGET: &str = "aarch64-unknown-linux-gnu";
const LINKER: &str = "aarch64-linux-gnu-gcc";
const EMULATOR: &str = "qemu-aarch64";
/// Emulation is slow, and other tests run these kernels, or all but their 8-bit dot product.
const SKIPPED: [&str; 3] = ["neon-dot::float32", "neon-dot::int16", "neon::int4"];

pub(crate) fn run() -> Result<()> {
    let runs = |program| Command::new(program).arg("--version").output().is_ok();
    if !(workspace::has_target(TARGET)? && runs(LINKER) && runs(EMULATOR)) {
        eprintln!(
            "skipped: NEON, which needs `rustup target add {TARGET}`, {LINKER} and {EMULATOR}"
        );
        return Ok(());
    }
    let crate_ = format!("--locked --target {TARGET} --package latimer-backend-cpu");
    process::run(&mut cargo(&format!("clippy {crate_} -- -D warnings")))?;
    // The Raspberry Pi 5's processor.
    let runner = format!("{EMULATOR} -cpu cortex-a76 -L /usr/aarch64-linux-gnu");
    process::run(
        cargo(&format!("test {crate_} --test conformance -- builtin::neon"))
            .args(SKIPPED.iter().flat_map(|name| ["--skip", name]))
            .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", LINKER)
            .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER", runner),
    )
}
