//! The [`Backend`] over a [`Platform`].

use std::sync::Arc;

use latimer_engine_core::backend::{
    Backend, Batch, Capabilities, ComputeType, Layout, Outputs, ProgramId, Programs, Registry,
    Role, Started, StateId, StateSpec, WeightId,
};
use latimer_engine_core::graph::{Cache, Graph};
use latimer_engine_core::tensor::Tensor;
use latimer_engine_core::{Error, Result};

use crate::enqueue::Enqueue;
use crate::memory::{Heap, States, Weights, Workspace};
use crate::platform::Platform;
use crate::precision::Precision;
use crate::program::{Program, Replays, Results};
use crate::tables::{Buffers, Tables};
use crate::{Settings, known_answer};

/// The positions to allow for each hypothesis: its own, and its share of an encoder's result. Half
/// the free memory goes to these, and the rest to activations and to growing the pool.
const SLOTS_OF_A_SEQUENCE: usize = 400;

/// Whatever holds a device's resources also holds the platform, which therefore goes last.
pub(crate) struct Gpu {
    replays: Replays,
    programs: Registry<Programs, Program>,
    buffers: Buffers,
    workspace: Workspace,
    states: States,
    weights: Weights,
    heap: Heap,
    /// Those of one position in the largest pool that a program uses.
    slot_bytes: usize,
    shared: bool,
    compute_type: ComputeType,
    precision: Precision,
    platform: Arc<Platform>,
}

impl Gpu {
    /// `platform` must have loaded the kernels for `precision`, which is that of `settings`.
    pub(crate) fn open(
        platform: Arc<Platform>,
        settings: &Settings,
        precision: Precision,
    ) -> Result<Self> {
        let compute_type = settings.compute_type;
        let mut gpu = Self {
            replays: Replays::default(),
            programs: Registry::default(),
            buffers: Buffers::default(),
            workspace: Workspace::default(),
            states: States::new(precision),
            weights: Weights::new(precision, compute_type.has_only_weights_in_int8()),
            heap: Heap::new(Arc::clone(&platform), settings.max_memory)?,
            slot_bytes: 0,
            shared: settings.shared,
            compute_type,
            precision,
            platform,
        };
        known_answer::check(&mut gpu)?;
        Ok(gpu)
    }

    /// If `work` finds no room, frees the workspace, which is as large as the largest run so far, and
    /// tries once more.
    fn making_room<T>(&mut self, work: impl Fn(&mut Self) -> Result<T>) -> Result<T> {
        match work(self) {
            Err(Error::OutOfMemory(_)) => {
                self.workspace.release();
                work(self)
            }
            result => result,
        }
    }

    /// The tables are made while the card may still be at work on the run before.
    fn start_once(&mut self, id: ProgramId, batch: &Batch<'_>) -> Result<Started> {
        let Self { replays, buffers, workspace, states, weights, heap, .. } = self;
        let (program, platform) = (self.programs.get(id)?, &*self.platform);
        let layout = Layout::new(&program.graph, batch, |state| states.spec(state))?;
        let results = Results::new(program, batch, &layout)?;
        let tables = Tables::new(program, batch, &layout, states, &results, buffers)?;
        workspace.stage(heap, batch, tables.words(), results.words())?;

        replays.run(platform, workspace, (id, tables.shape()), &mut |workspace| {
            let (layout, tables, results) = (&layout, &tables, &results);
            Enqueue::new(program, layout, tables, results, weights, heap, workspace)?.all()
        })?;

        let download = workspace.claim(heap, results.words());
        Ok(Box::new(move || Ok(results.parse(download.words()?))))
    }
}

impl Backend for Gpu {
    fn capabilities(&self) -> Capabilities {
        let room = self.heap.budget().saturating_sub(self.weights.bytes());
        let fitting = room / 2 / (SLOTS_OF_A_SEQUENCE * self.slot_bytes).max(1);
        // A card's memory is a fair guide to how much work it takes to fill it. Beyond two
        // thousand hypotheses, the host's bookkeeping outgrows its caches.
        let filling = (self.platform.card.memory >> 25).clamp(16, 2048);
        let convolutions = self.platform.convolver().map_or("", |_| ", MIOpen convolutions");
        let products = if self.platform.has_blas() { "" } else { ", built-in products" };
        Capabilities {
            description: format!("{}{convolutions}{products}", self.platform.card.description),
            compute_type: self.compute_type,
            batch_rows: 1500 * (room >> 30).clamp(1, 16),
            batch_sequences: fitting.clamp(16, filling),
            // The number of rows picks the kernels, and so the rounding.
            free_rows: 1,
            alternating_sequences: (!self.shared).then_some(1024),
        }
    }

    fn load(&mut self, role: Role, tensor: &Tensor) -> Result<WeightId> {
        self.weights.load(&mut self.heap, role, tensor)
    }

    fn allocate(&mut self, spec: StateSpec) -> Result<StateId> {
        self.making_room(|gpu| gpu.states.allocate(&mut gpu.heap, spec))
    }

    fn grow(&mut self, pool: StateId, slots: usize) -> Result<()> {
        self.making_room(|gpu| gpu.states.grow(&mut gpu.heap, pool, slots))
    }

    fn release(&mut self, state: StateId) {
        self.states.release(&mut self.heap, state);
    }

    fn compile(&mut self, graph: Graph) -> Result<ProgramId> {
        if let Some(kv) = graph.cache(Cache::Pool) {
            let bytes = kv.layers * 2 * kv.heads.width() * self.precision.size();
            self.slot_bytes = self.slot_bytes.max(bytes);
        }
        Ok(self.programs.insert(Program::new(graph, self.precision)?))
    }

    fn run(&mut self, id: ProgramId, batch: &Batch<'_>) -> Result<Outputs> {
        self.start(id, batch)?()
    }

    fn start(&mut self, id: ProgramId, batch: &Batch<'_>) -> Result<Started> {
        self.making_room(|gpu| gpu.start_once(id, batch))
    }

    fn read(&mut self, memory: StateId) -> Result<Vec<f32>> {
        self.states.read(&self.platform, memory)
    }
}
