//! The reference interpreter: plain scalar code that defines what each op means.
//!
//! It is written to be read, sums in `f64`, and shares no arithmetic with any real backend but
//! the definitions of quantisation and of sampling noise.

mod attention;
mod ops;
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

/// The backend that all others are compared with.
///
/// In [`ComputeType::Int8`] it quantises as that type prescribes. In any other it computes at full
/// precision, which is what a narrower float approximates.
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
        let quantised = role == Role::Matrix && self.compute_type == ComputeType::Int8;
        let read = |row| {
            let mut values = vec![0.0; tensor.cols()];
            if !quantised {
                tensor.read_row(row, &mut values);
                return values;
            }
            let mut quants = vec![0; tensor.cols()];
            let scale = tensor.read_row_int8(row, &mut values, &mut quants);
            ops::dequantised(&quants, scale)
        };
        Ok(self.weights.insert((0..tensor.rows()).map(read).collect()))
    }

    fn allocate(&mut self, spec: StateSpec) -> Result<StateId> {
        Ok(self.states.insert(State { spec, stored: Matrix::new(), entries: HashMap::new() }))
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
            quantised: self.compute_type == ComputeType::Int8,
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
