//! Finds hipcc and clang, and chooses one for an architecture.

use std::env::{self, consts::EXE_SUFFIX};
use std::fmt;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::architecture::Architecture;
use super::compilation::ComputeType;
use crate::workspace;

/// Relative to the workspace's root, where compilers run: hipcc hands its arguments to a shell, so
/// they should not hold whatever the folders above are called.
pub(super) const SOURCES: &str = "backend-hip/kernels";

/// Device code alone, as a bare ELF file, with no vendor header or library. ROCm 6 and 7 both load
/// code objects of version 5.
const FLAGS: &str =
    "-x hip -std=c++17 -nogpuinc -nogpulib --no-gpu-bundle-output -mcode-object-version=5";
/// The numbers to look for after `clang-`.
const CLANG_VERSIONS: std::ops::RangeInclusive<u32> = 15..=30;

#[derive(Clone)]
pub(super) struct Compiler {
    path: PathBuf,
    /// Its answer to `--version`.
    pub version: String,
}

impl Compiler {
    fn at(path: PathBuf) -> Option<Self> {
        let output =
            Command::new(&path).arg("--version").env("HIP_PLATFORM", "amd").output().ok()?;
        let compiler = Self { path, version: String::from_utf8_lossy(&output.stdout).into() };
        compiler.clang_version().is_some().then_some(compiler)
    }

    /// Compiles the module. The caller adds what to make of it.
    pub(super) fn command(
        &self,
        architecture: &Architecture,
        compute_type: ComputeType,
    ) -> Command {
        let is_hipcc =
            self.path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("hipcc"));
        let mut command = Command::new(&self.path);
        command
            .current_dir(workspace::root())
            .env("HIP_PLATFORM", "amd")
            .arg(if is_hipcc { "--genco" } else { "--cuda-device-only" })
            .args(FLAGS.split_whitespace())
            .arg(format!("--offload-arch={architecture}"))
            .arg(format!("-DLATIMER_REAL=LATIMER_{}", compute_type.name().to_uppercase()))
            .arg(format!("{SOURCES}/module.hip"));
        command
    }

    pub(super) fn clang_version(&self) -> Option<u32> {
        self.version.split_once("clang version ")?.1.split('.').next()?.parse().ok()
    }

    /// Why it cannot serve `architecture`, if it cannot.
    fn objection(&self, architecture: &Architecture) -> Option<String> {
        // Clang accepts a generation's names before any ROCm that is built on it supports them.
        let oldest = match architecture.major {
            ..=10 => 15,
            11 => 16,
            12.. => 18,
        };
        if self.clang_version() < Some(oldest) {
            return Some(format!("it is older than clang {oldest}"));
        }
        match self.command(architecture, ComputeType::Float16).arg("-fsyntax-only").output() {
            Ok(output) if output.status.success() => None,
            Ok(output) => {
                let log = String::from_utf8_lossy(&output.stderr);
                let error = log.lines().find(|line| line.contains("error"));
                Some(error.map_or_else(|| output.status.to_string(), str::to_owned))
            }
            Err(error) => Some(error.to_string()),
        }
    }
}

impl fmt::Display for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (clang {})", self.path.display(), self.clang_version().unwrap_or_default())
    }
}

/// At least one, the most wanted first.
pub(super) struct Compilers(Vec<Compiler>);

impl Compilers {
    /// Every hipcc, then every clang from the newest down.
    pub(super) fn find() -> Result<Self> {
        let hipccs = ["hipcc", "hipcc.bin"].into_iter().flat_map(places_of);
        let numbered = CLANG_VERSIONS.map(|version| format!("clang-{version}"));
        let names = numbered.chain(["amdclang", "clang"].map(String::from));
        let clangs = names.flat_map(|name| places_of(&name));
        let mut clangs: Vec<_> = clangs.filter_map(Compiler::at).collect();
        clangs.sort_by_key(|clang| std::cmp::Reverse(clang.clang_version()));
        let mut all: Vec<_> = hipccs.filter_map(Compiler::at).chain(clangs).collect();
        all.dedup_by(|a, b| a.version.lines().next() == b.version.lines().next());
        ensure!(
            !all.is_empty(),
            "found neither hipcc nor clang under ROCM_PATH, HIP_PATH or /opt/rocm, or on PATH; \
             install ROCm or a recent clang with its lld, or name one with --compiler"
        );
        Ok(Self(all))
    }

    /// `path` may also be the name of a program on `PATH`.
    pub(super) fn only(path: &Path) -> Result<Self> {
        let is_bare = path.components().count() == 1 && !path.is_file();
        let whole = if is_bare { path.to_owned() } else { path::absolute(path)? };
        let compiler = Compiler::at(whole).with_context(|| {
            format!("{} does not run as a hipcc or a clang; check --compiler", path.display())
        })?;
        Ok(Self(vec![compiler]))
    }

    pub(super) fn first_for(&self, architecture: &Architecture) -> Result<&Compiler> {
        let mut objections = Vec::new();
        let chosen = self.0.iter().find(|compiler| {
            let objection = compiler.objection(architecture);
            objection.map(|why| objections.push(format!("{compiler}: {why}"))).is_none()
        });
        chosen.with_context(|| {
            format!(
                "no compiler builds the kernels for {architecture}; check the name, or install a \
                 newer ROCm or clang ({})",
                objections.join("; ")
            )
        })
    }
}

/// Every program called `name`, in ROCm's installations and then on `PATH`.
pub(super) fn places_of(name: &str) -> Vec<PathBuf> {
    let roots = ["ROCM_PATH", "HIP_PATH"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    let roots = roots.chain(cfg!(unix).then(|| "/opt/rocm".into()));
    let in_rocm =
        roots.flat_map(|root| ["bin", "llvm/bin", "lib/llvm/bin"].map(|to| root.join(to)));
    let on_path = env::var_os("PATH").unwrap_or_default();
    let folders = in_rocm.chain(env::split_paths(&on_path));
    let programs = folders.map(|folder| folder.join(format!("{name}{EXE_SUFFIX}")));
    programs.filter(|program| program.is_file()).flat_map(path::absolute).collect()
}
