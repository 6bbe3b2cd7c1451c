//! Where an engine's time has gone.

use std::time::{Duration, Instant};

use crate::Result;
use crate::backend::{Backend, Batch, Cost, Outputs, ProgramId, Started};

/// The device's work so far.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// On sources.
    pub encoder: Stage,
    /// On prompts and steps.
    pub decoder: Stage,
}

/// The runs of one half of a model.
#[derive(Clone, Debug, Default)]
pub struct Stage {
    /// How many there were.
    pub runs: usize,
    /// The sequences in them all.
    pub sequences: usize,
    /// How long the engine's thread spent on them, or waiting for them.
    pub time: Duration,
    /// Each kind of op, the slowest first. Empty unless the backend times its ops.
    pub ops: Vec<(String, Cost)>,
    programs: Vec<ProgramId>,
}

impl Profile {
    /// This profile, with what `backend` knows of each op.
    pub(super) fn with_ops(&self, backend: &dyn Backend) -> Self {
        let mut profile = self.clone();
        for Stage { ops, programs, .. } in [&mut profile.encoder, &mut profile.decoder] {
            for (name, cost) in programs.iter().flat_map(|&program| backend.costs(program)) {
                match ops.iter_mut().find(|(known, _)| *known == name) {
                    Some((_, total)) => total.add(&cost),
                    None => ops.push((name, cost)),
                }
            }
            ops.sort_by_key(|(_, cost)| std::cmp::Reverse(cost.time));
        }
        profile
    }
}

/// A backend whose runs are added to a profile.
pub(super) struct Timed<'a> {
    pub backend: &'a mut dyn Backend,
    pub profile: &'a mut Profile,
}

impl Timed<'_> {
    pub(super) fn encode(&mut self, program: ProgramId, batch: &Batch<'_>) -> Result<Outputs> {
        self.profile.encoder.count(program, batch).timed(|| self.backend.run(program, batch))
    }

    pub(super) fn start_step(&mut self, program: ProgramId, batch: &Batch<'_>) -> Result<Started> {
        self.profile.decoder.count(program, batch).timed(|| self.backend.start(program, batch))
    }

    pub(super) fn finish_step(&mut self, started: Started) -> Result<Outputs> {
        self.profile.decoder.timed(started)
    }
}

impl Stage {
    fn count(&mut self, program: ProgramId, batch: &Batch<'_>) -> &mut Self {
        self.runs += 1;
        self.sequences += batch.sequences.len();
        if !self.programs.contains(&program) {
            self.programs.push(program);
        }
        self
    }

    fn timed<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        self.time += start.elapsed();
        result
    }
}
