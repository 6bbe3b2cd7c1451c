//! The [`Backend`] over a [`Platform`].

use std::sync::Arc;

use latimer_engine_core::backend::{
    Backend, Batch, Capabilities, Layout, Outputs, ProgramId, Programs, Registry, Role, Started,
    StateId, StateSpec, WeightId,
};
use latimer_engine_core::graph::{Cache, Graph, Rows};
use latimer_engine_core::tensor::Tensor;
use latimer_engine_core::{Error, Result};

use crate::enqueue::{Enqueue, Tuning};
use crate::graph_cache::GraphCache;
use crate::launch_limit::LaunchLimit;
use crate::memory::{Heap, States, Weights, Workspace};
use crate::platform::Platform;
use crate::precision::Precision;
use crate::program::{Program, Results};
use crate::tables::{Buffers, Tables};
use crate::{Blas, Settings};

/// The positions to allow for each hypothesis: its own, and its share of an encoder output. Half
/// the free memory goes to these, and the rest to activations and to growing the KV cache.
const SLOTS_OF_A_SEQUENCE: usize = 400;
/// The rows of one Whisper window, which is the unit that batches of rows are counted in.
const WINDOW_ROWS: usize = 1500;
/// The fewest hypotheses that a step is given room for.
const MIN_SEQUENCES: usize = 16;
/// The rows that a step multiplies in about the time of one, even without matrix instructions.
const FREE_ROWS: usize = 4;
/// What any model is expected to need for one input, besides its weights.
const MIN_WORKING_BYTES: usize = 256 << 20;

/// Whatever holds a device's resources also holds the platform, which therefore goes last.
pub(crate) struct Gpu {
    graphs: GraphCache,
    tuning: Tuning,
    programs: Registry<Programs, Program>,
    buffers: Buffers,
    workspace: Workspace,
    states: States,
    weights: Weights,
    heap: Heap,
    /// The bytes of one position in the largest KV cache that a program uses.
    slot_bytes: usize,
    settings: Settings,
    precision: Precision,
    launch_limit: LaunchLimit,
    platform: Arc<Platform>,
}

impl Gpu {
    /// `platform` must have the kernels for the compute type of `settings`. A graph of up
    /// to `replayable` launches is replayed.
    pub(crate) fn new(
        platform: Arc<Platform>,
        settings: &Settings,
        replayable: usize,
    ) -> Result<Self> {
        let precision = Precision::new(settings.compute_type)?;
        let own_limit = LaunchLimit::of(&platform.card, precision);
        Ok(Self {
            graphs: GraphCache::new(replayable),
            tuning: Tuning::new(settings),
            programs: Registry::default(),
            buffers: Buffers::default(),
            workspace: Workspace::default(),
            states: States::new(precision, settings.compute_type.quantises_only_weights()),
            weights: Weights::new(precision, settings.compute_type),
            heap: Heap::new(Arc::clone(&platform), settings)?,
            slot_bytes: 0,
            settings: *settings,
            precision,
            launch_limit: settings.launch_limit.map_or(own_limit, LaunchLimit),
            platform,
        })
    }

    /// From now on, replays graphs of up to `launches`.
    pub(crate) fn replay_up_to(&mut self, launches: usize) {
        self.graphs = GraphCache::new(launches);
    }

    /// The launches in the largest graph that it holds.
    pub(crate) fn largest_graph(&self) -> Option<usize> {
        self.graphs.largest()
    }

    /// If `work` finds no room, frees the graphs and the workspace, which is as large as the
    /// largest run so far, and tries once more.
    fn retry_if_full<T>(&mut self, work: impl Fn(&mut Self) -> Result<T>) -> Result<T> {
        match work(self) {
            Err(Error::OutOfMemory(_)) => {
                self.graphs.clear();
                self.workspace.release();
                work(self)
            }
            result => result,
        }
    }

    /// The bytes of one position in a cache of `graph`.
    fn entry_bytes(&self, graph: &Graph, cache: Cache) -> usize {
        graph.cache(cache).map_or(0, |kv| self.states.position(cache, kv) * self.precision.size())
    }

    /// An estimate of what one window takes: its activations, as much again for scratch memory, and
    /// its keys and values.
    fn working_bytes(&self, program: &Program) -> usize {
        let (_, arena) = program.place(|rows| match rows {
            Rows::Input | Rows::Derived(_) => WINDOW_ROWS,
            Rows::Sequences | Rows::Selected => MIN_SEQUENCES,
        });
        let entries = [Cache::SelfAttention, Cache::CrossAttention]
            .map(|it| self.entry_bytes(&program.graph, it));
        (2 * arena + WINDOW_ROWS * entries.iter().sum::<usize>()).max(MIN_WORKING_BYTES)
    }

    /// The tables are made while the card may still be at work on the run before.
    fn start_once(&mut self, id: ProgramId, batch: &Batch<'_>) -> Result<Started> {
        let Self { graphs, tuning, buffers, workspace, states, weights, heap, .. } = self;
        let (program, platform) = (self.programs.get(id)?, &*self.platform);
        let layout = Layout::new(&program.graph, batch, |state| states.spec(state))?;
        let results = Results::new(program, batch, &layout)?;
        let tables = Tables::new(program, batch, &layout, states, &results, buffers)?;
        workspace.stage(heap, batch, tables.words(), results.words())?;

        graphs.run(platform, workspace, (id, tables.shape()), &mut |workspace| {
            let (layout, tables, results) = (&layout, &tables, &results);
            Enqueue::new(program, layout, tables, results, weights, (heap, workspace), tuning)?
                .all()
        })?;

        let download = workspace.claim(heap, results.words());
        Ok(Box::new(move || Ok(results.parse(download.words()?))))
    }
}

impl Backend for Gpu {
    fn capabilities(&self) -> Capabilities {
        let room = self.heap.budget().saturating_sub(self.weights.bytes());
        let fitting = room / 2 / (SLOTS_OF_A_SEQUENCE * self.slot_bytes).max(1);
        let card = &self.platform.card;
        // A card's memory and its compute units each bound the work that it takes to fill it.
        // Beyond four thousand hypotheses, the host's bookkeeping outgrows its caches.
        let filling = (card.memory >> 25).min(32 * card.compute_units).clamp(MIN_SEQUENCES, 4096);
        let windows = (room >> 30).min(card.compute_units / 2).clamp(1, 16);
        let convolutions = self.platform.convolver().map_or("", |_| ", MIOpen convolutions");
        let matmul = if self.platform.has_blas() { "" } else { ", built-in matmul kernels" };
        let launches = if self.graphs.is_on() { "" } else { ", no graphs" };
        Capabilities {
            description: format!("{}{convolutions}{matmul}{launches}", card.description),
            compute_type: self.settings.compute_type,
            batch_rows: WINDOW_ROWS * windows,
            batch_sequences: fitting.clamp(MIN_SEQUENCES, filling),
            free_rows: FREE_ROWS,
            alternating_sequences: (!self.settings.shared).then_some(2048),
        }
    }

    fn load(&mut self, role: Role, tensor: &Tensor) -> Result<WeightId> {
        self.weights.load(&mut self.heap, role, tensor)
    }

    fn allocate(&mut self, spec: StateSpec) -> Result<StateId> {
        self.retry_if_full(|gpu| gpu.states.allocate(&mut gpu.heap, spec))
    }

    fn grow(&mut self, kv_cache: StateId, slots: usize) -> Result<()> {
        self.retry_if_full(|gpu| gpu.states.grow(&mut gpu.heap, kv_cache, slots))
    }

    fn release(&mut self, state: StateId) {
        self.states.release(&mut self.heap, state);
    }

    fn compile(&mut self, graph: Graph) -> Result<ProgramId> {
        self.slot_bytes = self.slot_bytes.max(self.entry_bytes(&graph, Cache::SelfAttention));
        let cross = Cache::CrossAttention;
        let quantises = graph.cache(cross).is_some_and(|kv| self.states.quantises(cross, kv));
        let program = Program::new(graph, self.precision, self.launch_limit, quantises)?;
        self.weights.finish_loading();
        self.platform.prepare(&program.special_kernels())?;
        if self.settings.has_fallback {
            self.heap.ensure_room(self.working_bytes(&program))?;
        }
        // HIP on Windows can hang a process that exits with work queued, such as weights' uploads.
        self.platform.wait()?;
        Ok(self.programs.insert(program))
    }

    fn run(&mut self, id: ProgramId, batch: &Batch<'_>) -> Result<Outputs> {
        self.start(id, batch)?()
    }

    fn start(&mut self, id: ProgramId, batch: &Batch<'_>) -> Result<Started> {
        let start = |gpu: &mut Self| gpu.retry_if_full(|gpu| gpu.start_once(id, batch));
        match start(self) {
            // A BLAS may lack kernels for only some sizes or types.
            Err(Error::Compute(failure))
                if self.settings.blas == Blas::Auto && self.platform.drop_blas_if_failed() =>
            {
                tracing::warn!("going on with built-in matmul kernels: {failure}");
                self.graphs.clear();
                start(self)
            }
            started => started,
        }
    }

    fn read(&mut self, encoder_output: StateId) -> Result<Vec<f32>> {
        self.states.read(&self.platform, encoder_output)
    }
}
