//! The scheduler's decoding half: admits jobs, and advances them all by one step at a time.

mod checks;
mod step;

use std::collections::VecDeque;

use step::Step;

use super::job::{Job, Size};
use super::limits::{Limits, halve};
use super::pool::Pool;
use super::prefixes::Prefixes;
use super::profile::Timed;
use super::reply::Reply;
use super::{Decode, Decoded};
use crate::backend::{Backend, ProgramId};
use crate::graph::{Cache, Graph, Index, Keys, Op};
use crate::passes::fuse;
use crate::select::Selection;
use crate::{Error, Result};

pub(super) struct Decoder {
    graph: Graph,
    vocabulary: usize,
    plain: ProgramId,
    exposing: Option<ProgramId>,
    variants: Vec<ProgramId>,
    /// The number of heads that each op of the exposing program exposes.
    exposed_heads: Vec<usize>,
    pool: Pool,
    prefixes: Prefixes,
    waiting: VecDeque<Job>,
    active: Vec<Job>,
    /// A step of the plain program that the device has been left with.
    running: Option<Step>,
    /// How many have begun.
    steps: u64,
    /// Empty between steps, and kept for its allocation.
    selections: Vec<Selection>,
}

impl Decoder {
    pub(super) fn new(
        backend: &mut dyn Backend,
        graph: Graph,
        exposing: Option<Graph>,
        variants: Vec<Graph>,
    ) -> Result<Self> {
        let kv = graph
            .cache(Cache::Pool)
            .ok_or_else(|| Error::Graph("a decoder must use the pool".into()))?;
        let vocabulary = graph.nodes().iter().find_map(|node| match node.op {
            Op::Select { logits } => Some(logits.width),
            _ => None,
        });
        let graph = fuse(graph);
        Ok(Self {
            vocabulary: vocabulary.ok_or_else(|| Error::Graph("a decoder must select".into()))?,
            plain: backend.compile(graph.clone())?,
            exposed_heads: exposing.as_ref().map(exposed_heads).transpose()?.unwrap_or_default(),
            exposing: exposing.map(|graph| backend.compile(fuse(graph))).transpose()?,
            variants: variants
                .into_iter()
                .map(|graph| backend.compile(fuse(graph)))
                .collect::<Result<_>>()?,
            graph,
            pool: Pool::new(backend, kv)?,
            prefixes: Prefixes::default(),
            waiting: VecDeque::new(),
            active: Vec::new(),
            running: None,
            steps: 0,
            selections: Vec::new(),
        })
    }

    pub(super) fn waiting(&self) -> usize {
        self.waiting.len()
    }

    pub(super) fn is_idle(&self) -> bool {
        self.waiting.is_empty() && self.active.is_empty()
    }

    pub(super) fn accept(&mut self, mut request: Decode, reply: Reply<Decoded>) {
        let program = match self.check(&request).and_then(|()| self.program(&request)) {
            Ok(program) => program,
            Err(error) => return reply.send(Err(error)),
        };
        if let (Some(search), Some(positions)) = (&mut request.search, positions(&self.graph)) {
            // The last token is never fed back, so it needs no position.
            let room = positions - request.prompt.len() + 1;
            search.max_tokens = search.max_tokens.min(search.forced + room);
        }
        self.waiting.push_back(Job::new(request, program, self.vocabulary, reply));
    }

    /// Admits what there is room for, runs one step, and retires the jobs that it finished.
    pub(super) fn round(&mut self, device: &mut Timed<'_>, limits: &mut Limits) {
        self.waiting.retain(|job| !job.is_over());
        self.retire();
        let mut taken = self.taken();
        // Shares are rounded, and those that were meant to fill a batch must.
        let fits = |size: Size| size.sequences <= limits.sequences && size.share < 1.0001;
        while let Some(job) =
            self.waiting.pop_front_if(|job| self.active.is_empty() || fits(job.with(taken)))
        {
            taken = job.with(taken);
            self.active.push(job);
        }
        for program in [self.plain].into_iter().chain(self.exposing).chain(self.variants.clone()) {
            self.advance(device, program, limits);
        }
    }

    /// Runs the jobs of `program`. Many take turns: half are left running, and their step ends in the
    /// next round, once that of the others has begun.
    fn advance(&mut self, device: &mut Timed<'_>, program: ProgramId, limits: &mut Limits) {
        let jobs = self.active.iter().filter(|job| job.program == program);
        let total: usize = jobs.map(Job::width).sum();
        if total == 0 {
            return;
        }
        let earlier = self.running.take_if(|_| program == self.plain);
        // Halves that have grown apart both end now, and are cut afresh.
        let is_even = |step: &Step| (total..=2 * total).contains(&(3 * step.sequences));
        let alternates = program == self.plain
            && limits.alternating.is_some_and(|least| total >= least)
            && earlier.as_ref().is_none_or(is_even);
        let enough = if alternates && earlier.is_none() { total.div_ceil(2) } else { total };
        let step = match self.begin(device, program, enough, limits) {
            Ok(step) => step,
            Err(crowding) => return self.shrink(crowding.prompt_rows, limits),
        };
        earlier.into_iter().for_each(|step| self.end(device, step));
        match alternates {
            true => self.running = step,
            false => step.into_iter().for_each(|step| self.end(device, step)),
        }
        self.retire();
    }

    fn program(&self, request: &Decode) -> Result<ProgramId> {
        let (program, lack) = match (request.attention, request.variant) {
            (false, None) => return Ok(self.plain),
            (true, None) => (self.exposing, "the model exposes no attention heads"),
            (false, Some(index)) => (self.variants.get(index).copied(), "there is no such decoder"),
            (true, Some(_)) => (None, "only the usual decoder exposes attention heads"),
        };
        program.ok_or_else(|| Error::Request(lack.into()))
    }

    fn taken(&self) -> Size {
        self.active.iter().fold(Size::default(), |taken, job| job.with(taken))
    }

    fn retire(&mut self) {
        let over = self.active.extract_if(.., |job| job.part.is_none() && job.is_over());
        over.for_each(|job| job.retire(&mut self.pool));
    }

    /// Lowers a limit after a step with `prompt_rows` prompt tokens found no room, and starts every
    /// job again. Pausing some would not do, since their slots may be what the others lack.
    fn shrink(&mut self, prompt_rows: usize, limits: &mut Limits) {
        self.running = None;
        self.prefixes.clear(&mut self.pool);
        limits.free_rows = 1;
        if self.active.len() > 1 {
            limits.sequences = halve(self.taken().sequences, "hypotheses");
        } else if prompt_rows > 1 {
            limits.prompt_rows = halve(prompt_rows, "prompt tokens");
        }
        for mut job in self.active.drain(..).rev() {
            job.restart(&mut self.pool, self.vocabulary);
            self.waiting.push_front(job);
        }
    }
}

fn exposed_heads(graph: &Graph) -> Result<Vec<usize>> {
    let counts = graph.nodes().iter().filter_map(|node| match &node.op {
        Op::Attention { attention, .. } if attention.expose.is_empty() => None,
        Op::Attention { attention, keys: Keys::Cached { cache: Cache::Memory, .. }, .. } => {
            Some(Ok(attention.expose.len()))
        }
        Op::Attention { .. } => {
            Some(Err(Error::Graph("a decoder exposes only its cross-attention".into())))
        }
        _ => None,
    });
    counts.collect()
}

/// The number of positions that the graph has embeddings for, unless it has no such limit.
fn positions(graph: &Graph) -> Option<usize> {
    let tables = graph.nodes().iter().filter_map(|node| match &node.op {
        Op::Embed { table, index: Index::Position, .. } => Some(table.rows),
        _ => None,
    });
    tables.min()
}
