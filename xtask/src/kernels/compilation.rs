//! Compiles one code object, unless it is up to date.

use std::fmt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::architecture::Architecture;
use super::code_object::CodeObject;
use super::compiler::Compiler;
use super::stamp;
use crate::workspace;

/// Where an architecture's code objects go, one for each compute type.
pub(crate) fn folder(architecture: &impl fmt::Display) -> PathBuf {
    workspace::target().join("kernels").join(architecture.to_string())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ComputeType {
    Float32,
    Float16,
    Bfloat16,
}

impl ComputeType {
    pub(super) const ALL: [Self; 3] = [Self::Float32, Self::Float16, Self::Bfloat16];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Float32 => "float32",
            Self::Float16 => "float16",
            Self::Bfloat16 => "bfloat16",
        }
    }
}

/// What a code object is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Release,
    /// The same code, with what a debugger needs.
    Debug,
    /// The same code, from sources that draw no warning.
    Strict,
    /// Only its description of the kernels' types is wanted.
    Types,
    /// Only its assembly is wanted.
    Listing,
}

#[derive(Clone)]
pub(super) struct Compilation {
    pub compiler: Compiler,
    pub architecture: Architecture,
    compute_type: ComputeType,
    mode: Mode,
}

impl Compilation {
    pub(super) fn new(
        compiler: &Compiler,
        architecture: &Architecture,
        compute_type: ComputeType,
        mode: Mode,
    ) -> Self {
        Self { compiler: compiler.clone(), architecture: architecture.clone(), compute_type, mode }
    }

    pub(super) fn for_types(&self) -> Self {
        Self { mode: Mode::Types, ..self.clone() }
    }

    pub(super) fn run(&self) -> Result<()> {
        stamp::make(&self.object(), self.command(), &self.compiler.version)
    }

    pub(super) fn read(&self) -> Result<CodeObject> {
        let path = self.object();
        CodeObject::read(&path)
            .with_context(|| format!("cannot read {}; delete it and try again", path.display()))
    }

    /// What a listing holds.
    pub(super) fn text(&self) -> Result<String> {
        Ok(std::fs::read_to_string(self.object())?)
    }

    fn object(&self) -> PathBuf {
        match self.mode {
            Mode::Types => workspace::kept("kernel-types.co"),
            Mode::Listing => workspace::kept(&format!("kernels-{}.s", self.architecture)),
            _ => folder(&self.architecture).join(self.compute_type.name()).with_extension("co"),
        }
    }

    fn command(&self) -> Command {
        let flags: &[&str] = match self.mode {
            Mode::Release => &["-O3"],
            Mode::Debug => &["-O3", "-g"],
            Mode::Strict => &["-O3", "-Wall", "-Wextra", "-Werror"],
            Mode::Types => &["-O0", "-g"],
            Mode::Listing => &["-O3", "-S"],
        };

        let mut command = self.compiler.command(&self.architecture, self.compute_type);
        let object = self.object();
        command
            .args(flags)
            .arg("-o")
            .arg(object.strip_prefix(workspace::root()).unwrap_or(&object));
        command
    }
}

impl fmt::Display for Compilation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.architecture, self.compute_type.name())
    }
}
