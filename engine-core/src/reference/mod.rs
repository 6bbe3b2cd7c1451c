//! The reference interpreter: plain scalar code that defines what each op means.
//!
//! It is written to be read, sums in `f64`, and shares no arithmetic with any real backend but
//! the definitions of quantisation and of sampling noise.

mod attention;
mod ops;
mod recurrent;
mod run;
mod select;
mod transducer;

use std::collections::HashMap;

use crate::backend::{
    Backend, Batch, Capabilities, ComputeType, Layout, Outputs, ProgramId, Programs, Registry,
    Role, StateId, StateSpec, States, WeightId, Weights,
};
use crate::graph::Graph;
use crate::tensor::Tensor;
use crate::{Error, Result};

/// A matrix, as a list of rows.
type Matrix = Vec<Vec<f32>>;

/// What shares a scale when a matrix and its input are quantised.
#[derive(Clone, Copy, PartialEq)]
enum Rounding {
    None,
    Rows,
    Groups,
}

impl Rounding {
    fn of(role: Role, compute_type: ComputeType) -> Self {
        match (role, compute_type) {
            (Role::Matrix, ComputeType::Int4) => Self::Groups,
            _ if role.is_matrix() && compute_type.has_inputs_in_int8() => Self::Rows,
            _ => Self::None,
        }
    }
}

/// The backend that all others are compared with.
///
/// In [`ComputeType::Int8`] and [`ComputeType::Int4`] it quantises linear layers as those prescribe,
/// and in a GPU's 4-bit types their weights.
/// All else it computes at full precision, which is what a narrower type approximates.
#[derive(Debug)]
pub struct Reference {
    compute_type: ComputeType,
    weights: Registry<Weights, Matrix>,
    states: Registry<States, State>,
    programs: Registry<Programs, Graph>,
}

#[derive(Debug)]
struct State {
    spec: StateSpec,
    stored: Matrix,
    /// The part of a recurrent state that each op keeps, by its offset and its rows.
    parts: HashMap<(usize, usize), Matrix>,
    /// The key and the value at each layer and slot. In an encoder output, the slot is the row.
    entries: HashMap<(usize, usize), (Vec<f32>, Vec<f32>)>,
}

impl Reference {
    /// An interpreter with nothing loaded.
    pub fn new(compute_type: ComputeType) -> Self {
        Self {
            compute_type,
            weights: Registry::default(),
            states: Registry::default(),
            programs: Registry::default(),
        }
    }
}

impl Backend for Reference {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            description: "the reference interpreter".into(),
            compute_type: self.compute_type,
            batch_rows: 16,
            batch_sequences: 8,
            free_rows: 4,
            alternating_sequences: None,
        }
    }

    fn load(&mut self, role: Role, tensor: &Tensor) -> Result<WeightId> {
        let in_groups = role == Role::Matrix && self.compute_type.has_weights_in_int4();
        let rounding =
            if in_groups { Rounding::Groups } else { Rounding::of(role, self.compute_type) };
        let has_zero_points = rounding == Rounding::Groups && tensor.needs_zero_points();
        let read = |row| {
            let (mut values, mut quants) = (vec![0.0; tensor.cols()], vec![0; tensor.cols()]);
            if rounding == Rounding::Rows {
                let scale = tensor.read_row_int8(row, &mut values, &mut quants);
                return ops::dequantised(&quants, scale);
            }
            if rounding == Rounding::Groups {
                let mut rounded = Vec::new();
                tensor.read_groups(row, &mut values, has_zero_points, |_, it| {
                    rounded.extend(it.values())
                });
                return rounded[..tensor.cols()].to_vec();
            }
            tensor.read_row(row, &mut values);
            values
        };
        Ok(self.weights.insert((0..tensor.rows()).map(read).collect()))
    }

    fn allocate(&mut self, spec: StateSpec) -> Result<StateId> {
        Ok(self.states.insert(State {
            spec,
            stored: Matrix::new(),
            parts: HashMap::new(),
            entries: HashMap::new(),
        }))
    }

    fn grow(&mut self, kv_cache: StateId, to: usize) -> Result<()> {
        let StateSpec::KvCache { slots, .. } = &mut self.states.get_mut(kv_cache)?.spec else {
            return Err(Error::Request("only a KV cache can grow".into()));
        };
        *slots = to.max(*slots);
        Ok(())
    }

    fn release(&mut self, state: StateId) {
        self.states.remove(state);
    }

    fn compile(&mut self, graph: Graph) -> Result<ProgramId> {
        Ok(self.programs.insert(graph))
    }

    fn run(&mut self, program: ProgramId, batch: &Batch<'_>) -> Result<Outputs> {
        let graph = self.programs.get(program)?;
        let layout = Layout::new(graph, batch, |id| Ok(self.states.get(id)?.spec))?;
        let run = run::Run {
            compute_type: self.compute_type,
            weights: &self.weights,
            states: &mut self.states,
            batch,
            layout: &layout,
            values: Vec::new(),
            outputs: Outputs::default(),
        };
        run.interpret(graph)
    }

    fn read(&mut self, encoder_output: StateId) -> Result<Vec<f32>> {
        Ok(self.states.get(encoder_output)?.stored.concat())
    }
}
