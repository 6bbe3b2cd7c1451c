//! `cargo xtask kernels`: compiles the GPU kernels for AMD cards and checks the code objects, with
//! neither a card nor ROCm.

mod architecture;
mod budget;
mod code_object;
mod compiler;
mod installed;
mod job;
mod layouts;
mod listing;
mod parameters;
mod ptx;
mod resources;
mod stamp;

pub(crate) use architecture::Architectures;
pub(crate) use installed::installed_architectures;
pub(crate) use job::{Mode, folder};
pub(crate) use ptx::compile_ptx;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rayon::prelude::*;

use architecture::Architecture;
use compiler::Compilers;
use job::{ComputeType, Job};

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
    let mut jobs = jobs(&architectures, options.compiler.as_deref(), Mode::Strict)?;
    jobs.push(jobs[0].for_types());
    jobs.par_iter().with_max_len(1).try_for_each(Job::run)?;

    let types = jobs.pop().expect("it was just pushed").read()?;
    let spilling = report(&jobs)?;
    layouts::check(&types, &jobs)?;
    ensure!(spilling.is_empty(), "these kernels spill registers: {}", spilling.join(", "));
    if options.arch.is_none() {
        budget::check(&listings(options.compiler.as_deref())?, options.update_budget)?;
    }
    Ok(())
}

/// The assembly in `float16` for each architecture of the budget.
fn listings(compiler: Option<&Path>) -> Result<Vec<Job>> {
    let architectures = budget::ARCHITECTURES.parse().map_err(anyhow::Error::msg)?;
    let all = jobs(&architectures, compiler, Mode::Listing)?;
    let halves = Vec::from_iter(all.as_chunks().0.iter().map(|[_, half, _]| half.clone()));
    halves.par_iter().with_max_len(1).try_for_each(Job::run)?;
    Ok(halves)
}

/// Brings each architecture's [`folder`] up to date, and shows what its kernels take.
pub(crate) fn compile(
    architectures: &Architectures,
    compiler: Option<&Path>,
    mode: Mode,
) -> Result<()> {
    let jobs = jobs(architectures, compiler, mode)?;
    jobs.par_iter().with_max_len(1).try_for_each(Job::run)?;
    let spilling = report(&jobs)?;
    if !spilling.is_empty() {
        eprintln!(
            "warning: these kernels spill registers and will be slower: {}; try a newer compiler",
            spilling.join(", ")
        );
    }
    Ok(())
}

/// One for each compute type of each architecture, in that order.
fn jobs(architectures: &Architectures, compiler: Option<&Path>, mode: Mode) -> Result<Vec<Job>> {
    let compilers = compiler.map_or_else(Compilers::find, Compilers::only)?;
    let of_architecture = |architecture: &Architecture| {
        let compiler = compilers.first_for(architecture)?;
        Ok(ComputeType::ALL
            .map(|compute_type| Job::new(compiler, architecture, compute_type, mode)))
    };
    let jobs: Result<Vec<_>> = architectures.0.par_iter().map(of_architecture).collect();
    Ok(jobs?.into_flattened())
}

/// Prints a table for each architecture, and names the matrix and attention kernels that spill.
fn report(jobs: &[Job]) -> Result<Vec<String>> {
    let mut spilling = Vec::new();
    for jobs @ [single, half, brain] in jobs.as_chunks().0 {
        let kernels = [single.read()?.kernels, half.read()?.kernels, brain.read()?.kernels];
        println!("\n{}, by {}", single.architecture, single.compiler);
        print!("{}", resources::table(&kernels));
        for (job, kernels) in jobs.iter().zip(&kernels) {
            let culprits = kernels.iter().filter(|kernel| resources::spills_at_a_cost(kernel));
            spilling.extend(culprits.map(|kernel| format!("{} ({job})", kernel.name)));
        }
    }
    Ok(spilling)
}
