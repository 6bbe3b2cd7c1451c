//! Runs the real kernels, compiled for the host, one block after another.

mod builds;
mod fibers;

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

pub(crate) use builds::{Build, Kernel, POISON};
use fibers::{Fibers, Task};

use crate::{Event, Flaw};

/// As `host/builtins.h` describes it.
#[repr(C)]
struct MatrixUnit {
    flaw: AtomicU32,
    multiply_adds: AtomicU64,
}

#[unsafe(export_name = "stand_in_matrix_unit")]
static MATRIX_UNIT: MatrixUnit =
    MatrixUnit { flaw: AtomicU32::new(0), multiply_adds: AtomicU64::new(0) };

static FIBERS: Mutex<Fibers> = Mutex::new(Fibers::NONE);

/// A kernel with its grid and its arguments.
pub(crate) struct Launch {
    pub build: &'static Build,
    pub kernel: &'static Kernel,
    pub blocks: [u32; 3],
    /// A whole number of waves.
    pub threads: u32,
    pub wave: u32,
    /// At least as many bytes as the kernel takes.
    pub arguments: Vec<u8>,
    /// That of the card.
    pub flaw: Option<Flaw>,
}

impl Launch {
    /// A wild address ends the process, as a memory fault on a card does.
    pub(crate) fn run(&self) -> Result<(), String> {
        let mut fibers = FIBERS.lock().unwrap_or_else(PoisonError::into_inner);
        let task = Task {
            run: self.kernel.run,
            arguments: self.arguments.as_ptr(),
            threads: self.threads as usize,
            wave: self.wave as usize,
        };
        let [width, height, depth] = self.blocks;
        let plane = |z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z]));
        let all = self.blocks.iter().map(|&count| count as usize).product();
        let (running, matrix_flaw) = match self.flaw {
            Some(Flaw::RunsFirstBlock) => (1, 0),
            // The prefix covers GEMM and GEMV.
            Some(Flaw::LosesTile) if self.kernel.name().starts_with("gem") => (all - 1, 0),
            Some(Flaw::SwapsLanes) => (all, 1),
            Some(Flaw::GivesNan) => (all, 2),
            _ => (all, 0),
        };
        MATRIX_UNIT.flaw.store(matrix_flaw, Relaxed);
        MATRIX_UNIT.multiply_adds.store(0, Relaxed);
        (0..depth).flat_map(plane).take(running).try_for_each(|block| {
            // Poisoning takes longer than most blocks do. Edges are where a tile is left unfilled.
            if block == [0; 3] || block == self.blocks.map(|count| count - 1) {
                // SAFETY: the lock is held, and the last block has ended.
                unsafe { self.build.poison_shared_memory() };
            }
            // SAFETY: the arguments are whole. The code under test answers for their addresses.
            let outcome = unsafe { fibers.run(&task, block) };
            outcome.map_err(|why| format!("in block {block:?} of {}, {why}", self.kernel.name()))
        })?;
        if self.flaw == Some(Flaw::RunsFirstBlock) {
            let multiply_adds = MATRIX_UNIT.multiply_adds.load(Relaxed) * all as u64;
            Event::Launched(self.kernel.name().into(), multiply_adds).note();
        }
        Ok(())
    }
}
