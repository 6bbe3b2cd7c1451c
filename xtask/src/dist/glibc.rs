//! Links Linux binaries against an old glibc, whose symbols Zig's C compiler knows.

use std::ffi::OsString;
use std::process::Command;
use std::{env, fs};

use anyhow::Result;

use crate::python::Python;
use crate::{process, workspace};

const VERSION: &str = "2.17";
/// maturin refuses a wheel that needs more than its tag says.
pub(super) const WHEEL_TAG: &str = "manylinux_2_17";

/// The variables with which Cargo and maturin compile C and link through Zig.
pub(super) fn toolchain(python: &Python, target: &str) -> Result<Vec<(String, OsString)>> {
    let (folder, arch) = (workspace::kept("zig"), env::consts::ARCH);
    fs::create_dir_all(&folder)?;
    // cargo-zigbuild turns rustc's options for GCC into Zig's.
    let script = format!(
        "#!/bin/sh\nexec \"$ZIGBUILD\" zig cc -- -target {arch}-linux-gnu.{VERSION} \"$@\"\n"
    );
    let compiler = folder.join(format!("cc-{VERSION}"));
    fs::write(&compiler, script)?;
    process::run(Command::new("chmod").arg("+x").arg(&compiler))?;
    let key = target.replace('-', "_");
    Ok(vec![
        ("ZIGBUILD".into(), python.programs().join("cargo-zigbuild").into()),
        ("CARGO_ZIGBUILD_PYTHON_PATH".into(), python.programs().join("python").into()),
        (format!("CC_{key}"), compiler.clone().into()),
        (format!("CARGO_TARGET_{}_LINKER", key.to_uppercase()), compiler.into()),
    ])
}
