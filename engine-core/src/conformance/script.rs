//! What a case can do: draw random data, run graphs on it, and keep the results.

use half::{bf16, f16};

use super::Play;
use crate::backend::{
    Backend, Batch, ComputeType, Input, Outputs, ProgramId, Role, Sequence, StateId, StateSpec,
};
use crate::graph::{Builder, Weight};
use crate::passes::fuse;
use crate::tensor::{Tensor, quantise};
use crate::{Error, Result, TokenId};

/// Something that a case saw.
#[derive(Debug, PartialEq)]
pub(super) enum Observation {
    /// Must agree within the compute type's tolerance.
    Numbers(Vec<f32>),
    /// Must agree exactly.
    Tokens(Vec<TokenId>),
    /// Whether a batch was refused.
    Refused(bool),
}

pub(super) struct Script<'b> {
    pub backend: &'b mut dyn Backend,
    pub rng: fastrand::Rng,
    fused: bool,
    states: Vec<StateId>,
    observations: Vec<Observation>,
}

impl<'b> Script<'b> {
    pub(super) fn new(backend: &'b mut dyn Backend, seed: u64, fused: bool) -> Self {
        let rng = fastrand::Rng::with_seed(seed);
        Self { backend, rng, fused, states: Vec::new(), observations: Vec::new() }
    }

    pub(super) fn play(mut self, case: &Play) -> Result<Vec<Observation>> {
        let played = case(&mut self);
        self.states.iter().for_each(|&state| self.backend.release(state));
        played.map(|()| self.observations)
    }

    /// Bell-shaped numbers with deviation `spread`. The compute type holds them exactly, so that it
    /// starts from the same data as the reference.
    pub(super) fn numbers(&mut self, count: usize, spread: f32) -> Vec<f32> {
        let round: fn(f32) -> f32 = match self.backend.capabilities().compute_type {
            ComputeType::Bfloat16 | ComputeType::Int8Bfloat16 | ComputeType::Int4Bfloat16 => {
                |x| bf16::from_f32(x).to_f32()
            }
            _ => |x| f16::from_f32(x).to_f32(),
        };
        let mut draw = || (0..3).map(|_| 2.0 * self.rng.f32() - 1.0).sum::<f32>() * spread;
        (0..count).map(|_| round(draw())).collect()
    }

    /// Features for sequences of `lengths` rows.
    pub(super) fn features(&mut self, lengths: &[usize], width: usize) -> Vec<Vec<f32>> {
        lengths.iter().map(|len| self.numbers(len * width, 1.0)).collect()
    }

    pub(super) fn tokens(&mut self, count: usize, vocabulary: usize) -> Vec<TokenId> {
        (0..count).map(|_| TokenId(self.rng.u32(..vocabulary as u32))).collect()
    }

    /// A random weight, scaled so that a matmul keeps the size of its input.
    pub(super) fn weight(&mut self, role: Role, rows: usize, cols: usize) -> Result<Weight> {
        let spread = if role == Role::Table { 1.0 } else { (cols as f32).sqrt().recip() };
        let values = self.numbers(rows * cols, spread);
        self.load(role, rows, &values)
    }

    pub(super) fn vector(&mut self, len: usize) -> Result<Weight> {
        self.weight(Role::Table, 1, len)
    }

    /// A weight that only the backend would quantise is first rounded to values that quantise
    /// exactly.
    pub(super) fn load(&mut self, role: Role, rows: usize, values: &[f32]) -> Result<Weight> {
        let (mut values, cols) = (values.to_vec(), values.len() / rows);
        if role.is_matrix() && self.backend.capabilities().compute_type.quantises_only_weights() {
            let mut quants = vec![0; cols];
            for row in values.chunks_mut(cols) {
                let scale = quantise(row, &mut quants);
                row.iter_mut().zip(&quants).for_each(|(x, &quant)| *x = f32::from(quant) * scale);
            }
        }
        let tensor = Tensor::from_values(&[rows, cols], &values);
        let tensor = tensor.ok_or_else(|| Error::Graph("a weight without values".into()))?;
        Weight::load(self.backend, "weight", role, &tensor)
    }

    /// State that is released when the case ends.
    pub(super) fn allocate(&mut self, spec: StateSpec) -> Result<StateId> {
        let state = self.backend.allocate(spec)?;
        self.states.push(state);
        Ok(state)
    }

    pub(super) fn compile(&mut self, builder: Builder) -> Result<ProgramId> {
        let graph = builder.finish()?;
        self.backend.compile(if self.fused { fuse(graph) } else { graph })
    }

    /// Runs `batch`, and keeps all that comes out.
    pub(super) fn run(&mut self, program: ProgramId, batch: &Batch<'_>) -> Result<()> {
        let outputs = self.backend.run(program, batch)?;
        self.observe_outputs(outputs);
        Ok(())
    }

    pub(super) fn observe_outputs(&mut self, outputs: Outputs) {
        self.observations
            .extend(outputs.values.into_iter().chain(outputs.attention).map(Observation::Numbers));
        for selected in outputs.selected {
            let (tokens, log_probs) =
                selected.candidates.iter().map(|c| (c.token, c.log_prob)).unzip();
            self.observations.extend([
                Observation::Tokens(tokens),
                Observation::Numbers(log_probs),
                Observation::Numbers(selected.probes),
            ]);
        }
    }

    /// Compiles a graph, and runs it on random sequences of `lengths` rows of `width`.
    pub(super) fn run_random(
        &mut self,
        builder: Builder,
        lengths: &[usize],
        width: usize,
    ) -> Result<()> {
        let program = self.compile(builder)?;
        let features = self.features(lengths, width);
        self.run(program, &batch_of(&features))
    }

    pub(super) fn observe(&mut self, observe: Observation) {
        self.observations.push(observe);
    }
}

/// A batch of whole sequences that use no cache.
pub(super) fn batch_of(features: &[Vec<f32>]) -> Batch<'_> {
    let sequences = features.iter().map(|rows| Sequence::new(Input::Features(rows))).collect();
    Batch { sequences, ..Batch::default() }
}
