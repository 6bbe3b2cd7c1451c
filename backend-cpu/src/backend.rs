//! The [`Backend`] itself: what it owns, and how a run begins.

use std::time::Instant;

use latimer_engine_core::backend::{
    Backend, Batch, Capabilities, ComputeType, Cost, Demand, Layout, Outputs, Profiler, ProgramId,
    Programs, Registry, Role, Sizes, StateId, StateSpec, States, WeightId, Weights,
};
use latimer_engine_core::graph::{Cache, Graph};
use latimer_engine_core::passes::Plan;
use latimer_engine_core::tensor::Tensor;
use latimer_engine_core::{Error, Result};

use crate::budget::{Member, trim_heap};
use crate::buffer::Buffer;
use crate::kernels::Kernels;
use crate::run::{Operands, Run, Workspace};
use crate::simd::MAX_LANES;
use crate::slab::{Packing, Slab};
use crate::state::{Format, State};
use crate::threads::ThreadPool;
use crate::weight::Loaded;
use crate::weight_cache::WeightCache;
use crate::{Gemm, Settings};

pub(crate) struct Cpu {
    kernels: Kernels,
    cache_format: Format,
    gemm: Gemm,
    capabilities: Capabilities,
    pool: ThreadPool,
    slab: Slab,
    weights: Registry<Weights, Loaded>,
    states: Registry<States, State>,
    /// How many of those are encoder outputs.
    encoder_outputs: usize,
    /// The encoder output released last. The next of its size reuses it, without page faults.
    spare: Option<State>,
    programs: Registry<Programs, (Graph, Plan, Profiler)>,
    /// Every value of the running program.
    arena: Buffer<f32>,
    workspace: Workspace,
    /// Dropped last, so that a model which waits for this one finds its memory free.
    member: Member,
}

impl Cpu {
    pub(crate) fn new(settings: Settings, member: Member) -> Result<Self> {
        let Settings { set, gemm, compute_type, threads } = settings;
        let kernels = set.kernels()?;
        let free_rows = match compute_type {
            ComputeType::Float32 => kernels.float_rows,
            ComputeType::Int16 | ComputeType::Int8 | ComputeType::Int4 => kernels.int_rows,
            other => {
                return Err(Error::Unavailable(format!(
                    "the CPU does not compute in {other}; use int4, int8, int16 or float32"
                )));
            }
        };
        let plural = if threads.get() == 1 { "" } else { "s" };
        let description = match gemm {
            Gemm::Builtin => format!("CPU ({set}, {threads} thread{plural})"),
            _ => format!("CPU ({set} and {gemm}, {threads} thread{plural})"),
        };
        Ok(Self {
            cache_format: Format {
                narrow: compute_type.has_inputs_in_int8(),
                panel: kernels.panel,
            },
            gemm,
            capabilities: Capabilities {
                description,
                compute_type,
                batch_rows: 1024,
                batch_sequences: 128,
                alternating_sequences: None,
                free_rows,
            },
            pool: ThreadPool::new(threads)?,
            slab: Slab::new(
                member.budget(),
                WeightCache::of_user(format!("{set}-{compute_type}-{gemm}"))?,
            ),
            weights: Registry::default(),
            states: Registry::default(),
            encoder_outputs: 0,
            spare: None,
            programs: Registry::default(),
            arena: Buffer::empty(member.budget()),
            workspace: Workspace::new(gemm, kernels.saturates, member.budget())?,
            kernels,
            member,
        })
    }

    fn packing(&self, role: Role) -> Packing {
        // Only x86 multiplies 16-bit integers faster than floats. A library takes floats.
        let narrows_filters = cfg!(target_arch = "x86_64") && self.gemm == Gemm::Builtin;
        match (role, self.capabilities.compute_type) {
            (Role::Table, _) => Packing::Table,
            (Role::PositionKeys, _) | (_, ComputeType::Float32) => Packing::Float,
            (_, ComputeType::Int16) => Packing::Int16,
            (Role::Filter, _) if narrows_filters => Packing::Int16,
            (Role::Filter, _) => Packing::Float,
            (Role::Matrix, ComputeType::Int4) => Packing::Int4,
            _ => Packing::Int8,
        }
    }

    /// Frees what is kept only for speed.
    fn free_scratch(&mut self) {
        self.spare = None;
        self.arena.free();
        self.workspace.free();
        self.pool.free_scratch();
    }

    /// If `work` finds no room, frees the scratch memory, which is as large as the largest run so
    /// far, and tries once more. While the model loads, that is with the other models idle.
    fn retry_if_full<T>(&mut self, work: impl Fn(&mut Self) -> Result<T>) -> Result<T> {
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
        let (graph, plan, profiler) = self.programs.get_mut(program)?;
        let layout = &Layout::new(graph, batch, |id| Ok(self.states.get(id)?.spec))?;
        let nodes = graph.nodes();
        let arena = self.arena.scratch(
            plan.place(MAX_LANES, |node| layout.rows(nodes[node].rows) * nodes[node].width),
        )?;

        self.pool.work(|workers| {
            let (states, workspace) = (&mut self.states, &mut self.workspace);
            let mut run = Run {
                half_caches: self.cache_format.narrow,
                int8_attention: (self.cache_format.narrow && graph.may_quantise_attention())
                    .then_some(&*self.kernels.attention),
                workers,
                states,
                workspace,
                batch,
                layout,
                outputs: Outputs::default(),
                rotations_of: None,
            };
            let mut start = Instant::now();
            for (index, node) in nodes.iter().enumerate() {
                let (operands, out) = Operands::around(arena, nodes, plan, index, &self.weights);
                (self.kernels.run_node)(&mut run, node, &operands, out)?;
                let end = Instant::now();
                profiler.record(
                    index,
                    node,
                    batch,
                    layout,
                    end - std::mem::replace(&mut start, end),
                );
            }
            Ok(run.outputs)
        })
    }
}

impl Backend for Cpu {
    fn capabilities(&self) -> Capabilities {
        self.capabilities.clone()
    }

    fn load(&mut self, role: Role, tensor: &Tensor) -> Result<WeightId> {
        let packing = self.packing(role);
        let loaded = self.retry_if_full(|Self { kernels, pool, slab, .. }| {
            pool.work(|workers| (kernels.pack)(packing, workers, slab, tensor))
        })?;
        Ok(self.weights.insert(loaded))
    }

    fn allocate(&mut self, spec: StateSpec) -> Result<StateId> {
        let state = match self.spare.take().filter(|spare| spare.spec == spec) {
            Some(spare) => spare,
            None => {
                self.retry_if_full(|cpu| State::new(cpu.member.budget(), cpu.cache_format, spec))?
            }
        };
        if state.is_encoder_output()
            && self.encoder_outputs > 0
            && self.member.demand() == Demand::Shared
        {
            // Encoder outputs that filled the budget would leave no room to decode any of them.
            self.member.budget().reserve(state.bytes())?;
        }
        self.encoder_outputs += usize::from(state.is_encoder_output());
        Ok(self.states.insert(state))
    }

    fn grow(&mut self, kv_cache: StateId, slots: usize) -> Result<()> {
        self.retry_if_full(|cpu| cpu.states.get_mut(kv_cache)?.grow(slots))
    }

    fn compact(&mut self, kv_cache: StateId, kept: &[u32], slots: usize) -> Result<()> {
        self.retry_if_full(|cpu| cpu.states.get_mut(kv_cache)?.compact(kept, slots))
    }

    fn release(&mut self, state: StateId) {
        self.spare = self.states.remove(state).filter(State::is_encoder_output);
        self.encoder_outputs -= usize::from(self.spare.is_some());
    }

    fn compile(&mut self, graph: Graph) -> Result<ProgramId> {
        if let Some(mut cache) = self.slab.cache.take() {
            cache.close();
        }
        let plan = Plan::new(&graph);
        let size = |role| match self.packing(role) {
            Packing::Table | Packing::Float => 4.0,
            Packing::Int16 => 2.0,
            Packing::Int8 => 1.0,
            Packing::Int4 => 4.5 / 8.0,
        };
        let cached = self.cache_format.size() as f32;
        let cross = graph.cache(Cache::CrossAttention);
        let sizes = Sizes {
            matrix: size(Role::Matrix),
            sensitive: size(Role::SensitiveMatrix),
            filter: size(Role::Filter),
            value: 4.0,
            cached,
            cross_cached: if cross.is_some_and(|kv| self.cache_format.quantises(kv)) {
                1.0
            } else {
                cached
            },
        };
        let profiler = Profiler::new(&graph, sizes);
        Ok(self.programs.insert((graph, plan, profiler)))
    }

    fn run(&mut self, program: ProgramId, batch: &Batch<'_>) -> Result<Outputs> {
        self.retry_if_full(|cpu| cpu.run_once(program, batch))
    }

    fn read(&mut self, encoder_output: StateId) -> Result<Vec<f32>> {
        Ok(self.states.get(encoder_output)?.stored.clone())
    }

    fn costs(&self, program: ProgramId) -> Vec<(String, Cost)> {
        self.programs.get(program).map(|(.., profiler)| profiler.costs()).unwrap_or_default()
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

    fn on_memory_wanted(&mut self, waker: std::task::Waker) {
        self.member.on_claim(waker);
    }
}
