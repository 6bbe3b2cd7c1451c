//! The [`Backend`] itself: what it owns, and how a run begins.

use std::time::Instant;

use latimer_engine_core::backend::{
    Backend, Batch, Capabilities, ComputeType, Cost, Demand, Layout, Ledger, Outputs, ProgramId,
    Programs, Registry, Role, Sizes, StateId, StateSpec, States, WeightId, Weights,
};
use latimer_engine_core::graph::Graph;
use latimer_engine_core::passes::Plan;
use latimer_engine_core::tensor::Tensor;
use latimer_engine_core::{Error, Result};

use crate::budget::{Member, trim_heap};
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
    /// The memories among those.
    memories: usize,
    /// The memory released last. A recording's windows take turns in it, without page faults.
    spare: Option<State<E>>,
    programs: Registry<Programs, (Graph, Plan, Ledger)>,
    /// Every value of the running program.
    arena: Buffer<f32>,
    workspace: Workspace,
    /// Dropped last, so that a model which waits for this one finds its memory free.
    member: Member,
}

impl<S: Simd, E: Element> Cpu<S, E> {
    pub(crate) fn new(simd: S, settings: Settings, member: Member) -> Result<Self> {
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
            slab: Slab::new(member.budget()),
            weights: Registry::default(),
            states: Registry::default(),
            memories: 0,
            spare: None,
            programs: Registry::default(),
            arena: Buffer::empty(member.budget()),
            workspace: Workspace::new::<S>(gemm, member.budget())?,
            member,
        })
    }

    /// Frees what is kept only for speed.
    fn free_scratch(&mut self) {
        self.spare = None;
        self.arena.free();
        self.workspace.free();
        self.team.free_scratch();
    }

    /// If `work` finds no room, frees the scratch memory, which is as large as the largest run so
    /// far, and tries once more. While the model loads, that is with the other models idle.
    fn making_room<T>(&mut self, work: impl Fn(&mut Self) -> Result<T>) -> Result<T> {
        match work(self) {
            Err(Error::OutOfMemory(_)) => self.free_scratch(),
            outcome => return outcome,
        }
        if self.member.demand() != Demand::Idle {
            return work(self);
        }
        self.member.set_demand(Demand::Exclusive);
        let outcome = work(self);
        self.member.set_demand(Demand::Idle);
        outcome
    }

    fn run_once(&mut self, program: ProgramId, batch: &Batch<'_>) -> Result<Outputs> {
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
}

impl<S: Simd, E: Element> Backend for Cpu<S, E> {
    fn capabilities(&self) -> Capabilities {
        self.capabilities.clone()
    }

    fn load(&mut self, role: Role, tensor: &Tensor) -> Result<WeightId> {
        let loaded = self.making_room(|Self { simd, team, slab, capabilities, .. }| {
            Loaded::new(*simd, team, slab, tensor, role, capabilities.compute_type)
        })?;
        Ok(self.weights.insert(loaded))
    }

    fn allocate(&mut self, spec: StateSpec) -> Result<StateId> {
        let state = match self.spare.take().filter(|spare| spare.spec == spec) {
            Some(spare) => spare,
            None => self.making_room(|cpu| State::new::<S>(cpu.member.budget(), spec))?,
        };
        if state.is_memory() && self.memories > 0 && self.member.demand() == Demand::Shared {
            // Memories that filled the budget would leave no room to decode any of them.
            self.member.budget().reserve(state.bytes())?;
        }
        self.memories += usize::from(state.is_memory());
        Ok(self.states.insert(state))
    }

    fn grow(&mut self, pool: StateId, slots: usize) -> Result<()> {
        self.making_room(|cpu| cpu.states.get_mut(pool)?.grow::<S>(slots))
    }

    fn compact(&mut self, pool: StateId, kept: &[u32], slots: usize) -> Result<()> {
        self.making_room(|cpu| cpu.states.get_mut(pool)?.compact::<S>(kept, slots))
    }

    fn release(&mut self, state: StateId) {
        self.spare = self.states.remove(state).filter(State::is_memory);
        self.memories -= usize::from(self.spare.is_some());
    }

    fn compile(&mut self, graph: Graph) -> Result<ProgramId> {
        let plan = Plan::new(&graph);
        let matrix = if self.capabilities.compute_type == ComputeType::Int8 { 1 } else { 4 };
        let ledger = Ledger::new(&graph, Sizes { matrix, value: 4, cached: size_of::<E>() });
        Ok(self.programs.insert((graph, plan, ledger)))
    }

    fn run(&mut self, program: ProgramId, batch: &Batch<'_>) -> Result<Outputs> {
        self.making_room(|cpu| cpu.run_once(program, batch))
    }

    fn read(&mut self, memory: StateId) -> Result<Vec<f32>> {
        Ok(self.states.get(memory)?.stored.clone())
    }

    fn costs(&self, program: ProgramId) -> Vec<(String, Cost)> {
        self.programs.get(program).map(|(.., ledger)| ledger.costs()).unwrap_or_default()
    }

    fn set_demand(&mut self, demand: Demand) {
        if demand != Demand::Shared {
            self.free_scratch();
            trim_heap();
        }
        self.member.set_demand(demand);
    }

    fn is_memory_wanted(&self) -> bool {
        self.member.is_awaited()
    }
}
