//! The [`Backend`] itself: what it owns, and how a run begins.

use std::time::Instant;

use latimer_engine_core::Result;
use latimer_engine_core::backend::{
    Backend, Batch, Capabilities, ComputeType, Cost, Layout, Ledger, Outputs, ProgramId, Programs,
    Registry, Role, Sizes, StateId, StateSpec, States, WeightId, Weights,
};
use latimer_engine_core::graph::Graph;
use latimer_engine_core::passes::Plan;
use latimer_engine_core::tensor::Tensor;

use crate::buffer::Buffer;
use crate::run::{Operands, Run, Workspace};
use crate::simd::{Element, MAX_LANES, Simd};
use crate::slab::Slab;
use crate::state::State;
use crate::team::Team;
use crate::weight::Loaded;
use crate::{Gemm, Settings};

/// The CPU, with instruction set `S` and caches of `E`.
pub(crate) struct Cpu<S, E> {
    simd: S,
    capabilities: Capabilities,
    team: Team,
    slab: Slab,
    weights: Registry<Weights, Loaded<S>>,
    states: Registry<States, State<E>>,
    /// The state released last. A recording's windows take turns in it, without page faults.
    spare: Option<State<E>>,
    programs: Registry<Programs, (Graph, Plan, Ledger)>,
    /// Every value of the running program.
    arena: Buffer<f32>,
    workspace: Workspace,
}

impl<S: Simd, E: Element> Cpu<S, E> {
    pub(crate) fn new(simd: S, settings: Settings) -> Result<Self> {
        let Settings { set, gemm, compute_type, threads } = settings;
        let plural = if threads.get() == 1 { "" } else { "s" };
        let description = match gemm {
            Gemm::Builtin => format!("CPU ({set}, {threads} thread{plural})"),
            _ => format!("CPU ({set} and {gemm}, {threads} thread{plural})"),
        };
        Ok(Self {
            simd,
            capabilities: Capabilities {
                description,
                compute_type,
                batch_rows: 1024,
                batch_sequences: 128,
                alternating_sequences: None,
                free_rows: if compute_type == ComputeType::Int8 {
                    S::INT_ROWS
                } else {
                    S::FLOAT_ROWS
                },
            },
            team: Team::new(threads)?,
            slab: Slab::default(),
            weights: Registry::default(),
            states: Registry::default(),
            spare: None,
            programs: Registry::default(),
            arena: Buffer::zeroed(1 << 10)?,
            workspace: Workspace::new::<S>(gemm)?,
        })
    }
}

impl<S: Simd, E: Element> Backend for Cpu<S, E> {
    fn capabilities(&self) -> Capabilities {
        self.capabilities.clone()
    }

    fn load(&mut self, role: Role, tensor: &Tensor) -> Result<WeightId> {
        let (team, slab, compute_type) =
            (&mut self.team, &mut self.slab, self.capabilities.compute_type);
        let loaded = Loaded::new(self.simd, team, slab, tensor, role, compute_type)?;
        Ok(self.weights.insert(loaded))
    }

    fn allocate(&mut self, spec: StateSpec) -> Result<StateId> {
        let spare = self.spare.take().filter(|spare| spare.spec == spec);
        Ok(self.states.insert(spare.map_or_else(|| State::new::<S>(spec), Ok)?))
    }

    fn grow(&mut self, pool: StateId, slots: usize) -> Result<()> {
        self.states.get_mut(pool)?.grow::<S>(slots)
    }

    fn release(&mut self, state: StateId) {
        self.spare = self.states.remove(state);
    }

    fn compile(&mut self, graph: Graph) -> Result<ProgramId> {
        let plan = Plan::new(&graph);
        let matrix = if self.capabilities.compute_type == ComputeType::Int8 { 1 } else { 4 };
        let ledger = Ledger::new(&graph, Sizes { matrix, value: 4, cached: size_of::<E>() });
        Ok(self.programs.insert((graph, plan, ledger)))
    }

    fn run(&mut self, program: ProgramId, batch: &Batch<'_>) -> Result<Outputs> {
        let (graph, plan, ledger) = self.programs.get_mut(program)?;
        let layout = &Layout::new(graph, batch, |id| Ok(self.states.get(id)?.spec))?;
        let nodes = graph.nodes();
        let arena = self.arena.scratch(
            plan.place(MAX_LANES, |node| layout.rows(nodes[node].rows) * nodes[node].width),
        )?;

        self.team.work(|crew| {
            let (states, workspace) = (&mut self.states, &mut self.workspace);
            let mut run = Run {
                s: self.simd,
                crew,
                states,
                workspace,
                batch,
                layout,
                outputs: Outputs::default(),
            };
            let mut start = Instant::now();
            for (index, node) in nodes.iter().enumerate() {
                let (operands, out) = Operands::around(arena, nodes, plan, index, &self.weights);
                run.node(node, &operands, out)?;
                let end = Instant::now();
                ledger.record(index, node, batch, layout, end - std::mem::replace(&mut start, end));
            }
            Ok(run.outputs)
        })
    }

    fn read(&mut self, memory: StateId) -> Result<Vec<f32>> {
        Ok(self.states.get(memory)?.stored.clone())
    }

    fn costs(&self, program: ProgramId) -> Vec<(String, Cost)> {
        self.programs.get(program).map(|(.., ledger)| ledger.costs()).unwrap_or_default()
    }
}
