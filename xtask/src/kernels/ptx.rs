//! Compiles the kernels to PTX, which NVIDIA's driver finishes for whichever card it has.

use std::path::PathBuf;

use anyhow::Result;
use rayon::prelude::*;

use super::compilation::{ComputeType, folder};
use super::compiler::SOURCES;
use super::stamp;
use crate::python::{Packages, Python};
use crate::workspace;

/// The oldest of CUDA 12, and the first of each later kind that the prelude tells apart: with
/// arithmetic on pairs of halves, with our matrix instructions, and with overlapping kernels.
const ARCHITECTURES: [u32; 4] = [50, 60, 80, 90];
const REQUIREMENT: &str = include_str!("../../python/requirements/nvrtc.txt");

/// Brings a folder of PTX up to date for each architecture, and returns those.
pub(crate) fn compile_ptx() -> Result<Vec<PathBuf>> {
    let python = Python::with(Packages::Nvrtc)?;
    let compile = |(architecture, compute_type): (u32, ComputeType)| {
        let ptx = folder_of(architecture).join(compute_type.name()).with_extension("ptx");
        let mut command = python.script("compile_ptx.py");
        command
            .current_dir(workspace::root())
            .arg(format!("{SOURCES}/module.hip"))
            .arg(&ptx)
            .args(["-std=c++17", "--device-as-default-execution-space"])
            .arg(format!("--gpu-architecture=compute_{architecture}"))
            .arg(format!("-DLATIMER_REAL=LATIMER_{}", compute_type.name().to_uppercase()));
        stamp::make(&ptx, command, REQUIREMENT)
    };
    let units = ARCHITECTURES.map(|architecture| ComputeType::ALL.map(|it| (architecture, it)));
    units.concat().into_par_iter().with_max_len(1).try_for_each(compile)?;
    Ok(ARCHITECTURES.map(folder_of).into())
}

fn folder_of(architecture: u32) -> PathBuf {
    folder(&format!("sm_{architecture}"))
}
