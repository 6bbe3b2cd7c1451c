//! `cargo xtask kernels`: compiles the GPU kernels for AMD cards and checks the code objects, with
//! neither a card nor ROCm.

mod architecture;
mod budget;
mod code_object;
mod compilation;
mod compiler;
mod installed;
mod layouts;
mod listing;
mod parameters;
mod ptx;
mod resources;
mod stamp;
#[path = "../../../backend-hip/src/platform/hip/topology.rs"]
mod topology;

pub(crate) use architecture::Architectures;
pub(crate) use compilation::{Mode, folder};
pub(crate) use installed::installed_architectures;
pub(crate) use ptx::compile_ptx;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rayon::prelude::*;

use architecture::Architecture;
use compilation::{Compilation, ComputeType};
use compiler::Compilers;

#[derive(clap::Args, Default)]
pub(crate) struct Options {
    /// Architectures, such as gfx1030,gfx1100, or all [default: one of each generation]
    #[arg(long, value_name = "LIST")]
    arch: Option<Architectures>,
    /// The hipcc or clang to use for every architecture
    #[arg(long, value_name = "PATH")]
    compiler: Option<PathBuf>,
    /// Take the kernels' present figures as their budget
    #[arg(long, conflicts_with = "arch")]
    update_budget: bool,
}

/// Fails on a warning, on a spill in a matrix or attention kernel, and on arguments that are not
/// laid out as the host packs them. Unless architectures are named, it also checks the [`budget`].
pub(crate) fn run(options: &Options) -> Result<()> {
    let architectures = options.arch.clone().unwrap_or_else(Architectures::one_of_each_generation);
    let mut units = units(&architectures, options.compiler.as_deref(), Mode::Strict)?;
    units.push(units[0].for_types());
    units.par_iter().with_max_len(1).try_for_each(Compilation::run)?;

    let types = units.pop().expect("it was just pushed").read()?;
    let spilling = report(&units)?;
    layouts::check(&types, &units)?;
    ensure!(spilling.is_empty(), "these kernels spill registers: {}", spilling.join(", "));
    if options.arch.is_none() {
        budget::check(&listings(options.compiler.as_deref())?, options.update_budget)?;
    }
    Ok(())
}

/// The assembly in `float16` for each architecture of the budget.
fn listings(compiler: Option<&Path>) -> Result<Vec<Compilation>> {
    let architectures = budget::ARCHITECTURES.parse().map_err(anyhow::Error::msg)?;
    let all = units(&architectures, compiler, Mode::Listing)?;
    let halves = Vec::from_iter(all.as_chunks().0.iter().map(|[_, half, _]| half.clone()));
    halves.par_iter().with_max_len(1).try_for_each(Compilation::run)?;
    Ok(halves)
}

/// Brings each architecture's [`folder`] up to date, and shows what its kernels take.
pub(crate) fn compile(
    architectures: &Architectures,
    compiler: Option<&Path>,
    mode: Mode,
) -> Result<()> {
    let units = units(architectures, compiler, mode)?;
    units.par_iter().with_max_len(1).try_for_each(Compilation::run)?;
    let spilling = report(&units)?;
    if !spilling.is_empty() {
        eprintln!(
            "warning: these kernels spill registers and will be slower: {}; try a newer compiler",
            spilling.join(", ")
        );
    }
    Ok(())
}

/// One for each compute type of each architecture, in that order.
fn units(
    architectures: &Architectures,
    compiler: Option<&Path>,
    mode: Mode,
) -> Result<Vec<Compilation>> {
    let compilers = compiler.map_or_else(Compilers::find, Compilers::only)?;
    let of_architecture = |architecture: &Architecture| {
        let compiler = compilers.first_for(architecture)?;
        Ok(ComputeType::ALL
            .map(|compute_type| Compilation::new(compiler, architecture, compute_type, mode)))
    };
    let units: Result<Vec<_>> = architectures.0.par_iter().map(of_architecture).collect();
    Ok(units?.into_flattened())
}

/// Prints a table for each architecture, and names the matrix and attention kernels that spill.
fn report(units: &[Compilation]) -> Result<Vec<String>> {
    let mut spilling = Vec::new();
    for units @ [single, half, bfloat16] in units.as_chunks().0 {
        let kernels = [single.read()?.kernels, half.read()?.kernels, bfloat16.read()?.kernels];
        println!("\n{}, by {}", single.architecture, single.compiler);
        print!("{}", resources::table(&kernels));
        for (unit, kernels) in units.iter().zip(&kernels) {
            let culprits = kernels.iter().filter(|kernel| resources::spills_at_a_cost(kernel));
            spilling.extend(culprits.map(|kernel| format!("{} ({unit})", kernel.name)));
        }
    }
    Ok(spilling)
}
