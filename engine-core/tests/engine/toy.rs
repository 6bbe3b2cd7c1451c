//! A random encoder-decoder of five tokens, on the reference interpreter.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use latimer_engine_core::backend::{
    Backend, Batch, Capabilities, ComputeType, Outputs, ProgramId, Role, Started, StateId,
    StateSpec, WeightId,
};
use latimer_engine_core::engine::{EncoderGraphs, Engine, Model};
use latimer_engine_core::graph::{
    Attention, Builder, Cache, Graph, Heads, Keys, Mask, Rows, Weight,
};
use latimer_engine_core::reference::Reference;
use latimer_engine_core::tensor::Tensor;
use latimer_engine_core::{Error, Result};

pub(crate) const VOCABULARY: usize = 5;
pub(crate) const POSITIONS: usize = 700;
const HEADS: Heads = Heads { count: 2, dim: 4 };

/// What the backend has been asked, and how it is to misbehave.
#[derive(Default)]
pub(crate) struct Log {
    /// The sequences of each run.
    pub batches: Vec<usize>,
    pub states: usize,
    pub pool_slots: usize,
    /// The most rows in a run, states at a time, and slots in the pool that there is room for.
    pub max_rows: Option<usize>,
    pub max_states: Option<usize>,
    pub max_slots: Option<usize>,
    pub fail: bool,
    pub panic: bool,
    /// The steps that began before the outputs of the last were asked for.
    pub overlaps: usize,
    /// The run, by its place in `batches`, that begins well and ends in failure.
    pub failing_step: Option<usize>,
    /// The calls that could have found no room, and those among them, by number, that do.
    pub allocations: usize,
    pub failing_allocations: Range<usize>,
    /// The rows of all runs.
    pub rows: usize,
    /// After this many runs, the next waits.
    pub max_runs: Option<usize>,
    pub is_paused: bool,
}

impl Log {
    pub(crate) fn is_paused_after(&self, runs: usize) -> bool {
        self.is_paused && self.batches.len() >= runs
    }

    fn count_allocation(&mut self) -> Result<()> {
        self.allocations += 1;
        fit(1, self.failing_allocations.contains(&(self.allocations - 1)).then_some(0))
    }
}

struct Watched {
    device: Reference,
    log: Arc<Mutex<Log>>,
    alternating_sequences: Option<usize>,
    /// Every step that has not ended holds a clone.
    running: Arc<()>,
}

fn fit(count: usize, room: Option<usize>) -> Result<()> {
    match room {
        Some(room) if count > room => Err(Error::OutOfMemory("the device is full".into())),
        _ => Ok(()),
    }
}

impl Backend for Watched {
    fn capabilities(&self) -> Capabilities {
        let alternating_sequences = self.alternating_sequences;
        Capabilities { alternating_sequences, ..self.device.capabilities() }
    }

    fn load(&mut self, role: Role, tensor: &Tensor) -> Result<WeightId> {
        self.log.lock().unwrap().count_allocation()?;
        self.device.load(role, tensor)
    }

    fn allocate(&mut self, spec: StateSpec) -> Result<StateId> {
        let mut log = self.log.lock().unwrap();
        log.count_allocation()?;
        fit(log.states + 1, log.max_states)?;
        if let StateSpec::KvCache { slots, .. } = spec {
            fit(slots, log.max_slots)?;
        }
        log.states += 1;
        self.device.allocate(spec)
    }

    fn grow(&mut self, pool: StateId, slots: usize) -> Result<()> {
        let mut log = self.log.lock().unwrap();
        log.count_allocation()?;
        fit(slots, log.max_slots)?;
        log.pool_slots = slots;
        self.device.grow(pool, slots)
    }

    fn release(&mut self, state: StateId) {
        self.log.lock().unwrap().states -= 1;
        self.device.release(state);
    }

    fn compile(&mut self, graph: Graph) -> Result<ProgramId> {
        self.log.lock().unwrap().count_allocation()?;
        self.device.compile(graph)
    }

    fn run(&mut self, program: ProgramId, batch: &Batch<'_>) -> Result<Outputs> {
        let mut log = self.log.lock().unwrap();
        while log.max_runs.is_some_and(|most| log.batches.len() >= most) {
            log.is_paused = true;
            drop(log);
            std::thread::yield_now();
            log = self.log.lock().unwrap();
        }
        log.is_paused = false;
        let rows = batch.sequences.iter().map(|sequence| sequence.input.tokens().len()).sum();
        log.count_allocation()?;
        fit(rows, log.max_rows)?;
        log.rows += rows;
        log.batches.push(batch.sequences.len());
        let (fail, panic) = (log.fail, log.panic);
        drop(log);
        assert!(!panic, "the device caught fire");
        if fail {
            Err(Error::Compute("the device fell off the bus".into()))
        } else {
            self.device.run(program, batch)
        }
    }

    fn start(&mut self, program: ProgramId, batch: &Batch<'_>) -> Result<Started> {
        let mut outputs = Ok(self.run(program, batch)?);
        let (mut log, running) = (self.log.lock().unwrap(), Arc::clone(&self.running));
        log.overlaps += usize::from(Arc::strong_count(&running) > 2);
        if log.failing_step == Some(log.batches.len() - 1) {
            outputs = Err(Error::Compute("a kernel failed".into()));
        }
        Ok(Box::new(move || {
            drop(running);
            outputs
        }))
    }

    fn read(&mut self, memory: StateId) -> Result<Vec<f32>> {
        self.device.read(memory)
    }
}

/// The engine, and its backend's log. Holding the log's lock stalls the engine at its next run.
pub(crate) fn start() -> (Engine, Arc<Mutex<Log>>) {
    start_alternating(None)
}

pub(crate) fn start_alternating(alternating_sequences: Option<usize>) -> (Engine, Arc<Mutex<Log>>) {
    let log = Arc::default();
    (try_start(&log, alternating_sequences, true).unwrap(), log)
}

/// The same model without its encoder.
pub(crate) fn start_decoder_only() -> (Engine, Arc<Mutex<Log>>) {
    let log = Arc::default();
    (try_start(&log, None, false).unwrap(), log)
}

/// A model that gives a row for each token.
pub(crate) fn try_start_forward(log: &Arc<Mutex<Log>>) -> Result<Engine> {
    let (backend, [embeddings, _, mix, _]) = load(log, None)?;
    let mut g = Builder::default();
    let x = g.embed_tokens(&embeddings, 1.0);
    let y = g.linear(x, &mix);
    g.output(y);
    Engine::start(backend, Model { forward: vec![g.finish()?], ..Model::default() })
}

fn load(
    log: &Arc<Mutex<Log>>,
    alternating_sequences: Option<usize>,
) -> Result<(Box<dyn Backend>, [Weight; 4])> {
    let (device, log) = (Reference::new(ComputeType::Float32), Arc::clone(log));
    let mut backend = Watched { device, log, alternating_sequences, running: Arc::default() };
    let (width, mut rng) = (HEADS.width(), fastrand::Rng::with_seed(11));
    let mut weight = |role, rows: usize, spread: f32| {
        let values: Vec<f32> = (0..rows * width).map(|_| (rng.f32() - 0.5) * spread).collect();
        let tensor = Tensor::from_values(&[rows, width], &values).unwrap();
        Weight::load(&mut backend, "w", role, &tensor)
    };
    let weights = [
        weight(Role::Matrix, VOCABULARY, 3.0)?,
        weight(Role::Table, POSITIONS, 2.0)?,
        weight(Role::Matrix, 2 * width, 1.5)?,
        weight(Role::Matrix, VOCABULARY, 0.5)?,
    ];
    Ok((Box::new(backend), weights))
}

pub(crate) fn try_start(
    log: &Arc<Mutex<Log>>,
    alternating_sequences: Option<usize>,
    has_encoder: bool,
) -> Result<Engine> {
    let (backend, [embeddings, positions, mix, output]) = load(log, alternating_sequences)?;
    let width = HEADS.width();
    let encoder = |restore: bool| {
        let mut g = Builder::default();
        let x = if restore { g.input(width) } else { g.embed_tokens(&embeddings, 1.0) };
        g.store(x);
        let (k, v) = g.linear(x, &mix).split(width);
        g.kv_write(k, v, HEADS, Cache::CrossAttention, 0);
        g.finish().unwrap()
    };
    let decoder = |expose: Vec<usize>| {
        let mut g = Builder::default();
        let (tokens, places) =
            (g.embed_tokens(&embeddings, 1.0), g.embed_positions(&positions, Rows::Input));
        let x = g.add(tokens, places);
        let (k, v) = g.linear(x, &mix).split(width);
        let keys = g.kv_write(k, v, HEADS, Cache::SelfAttention, 0);
        let past = g.attention(x, keys, Attention { mask: Mask::CAUSAL, ..Attention::new(HEADS) });
        let mut x = g.add(x, past);
        if has_encoder {
            let memory = Keys::Cached { cache: Cache::CrossAttention, layer: 0 };
            let source = g.attention(x, memory, Attention { expose, ..Attention::new(HEADS) });
            x = g.add(x, source);
        }
        let x = g.gather_rows(x);
        let logits = g.linear(x, &output);
        g.select(logits);
        g.finish().unwrap()
    };
    let model = Model {
        encoder: has_encoder
            .then(|| EncoderGraphs { encode: encoder(false), restore: encoder(true) }),
        decoder: Some(decoder(Vec::new())),
        exposing_decoder: Some(decoder(vec![0, 1])),
        ..Model::default()
    };
    Engine::start(backend, model)
}
