//! The scheduler's decoding half: admits jobs, and advances them all by one step at a time.

mod admission;
mod checks;
mod shortage;
mod step;

use std::sync::Arc;

use shortage::Stuck;
use step::Step;

use super::fair_queue::FairQueue;
use super::group::GroupId;
use super::job::Job;
use super::kv_cache::KvCache;
use super::limits::Limits;
use super::pending::Reply;
use super::prefixes::Prefixes;
use super::profile::Timed;
use super::recurrent::StatePool;
use super::{Decode, Decoded};
use crate::backend::{Backend, ProgramId};
use crate::graph::{Cache, Graph, Index, Keys, KvShape, Op};
use crate::passes::fuse;
use crate::select::Selection;
use crate::{Error, Result};

/// The jobs that may wait for a place before the encoder stops making more.
const BACKLOG: usize = 4;

pub(super) struct Decoder {
    graph: Graph,
    vocabulary: usize,
    plain: ProgramId,
    exposing: Option<ProgramId>,
    variants: Vec<ProgramId>,
    /// The number of heads that each op of the exposing program exposes.
    exposed_heads: Vec<usize>,
    kv_cache: KvCache,
    states: Option<StatePool>,
    prefixes: Prefixes,
    /// The tokens of cached prompts that outlast an idle time.
    idle_tokens: usize,
    waiting: FairQueue<Job>,
    /// The leads and then the extras, each oldest first.
    active: Vec<Job>,
    stuck: Option<Stuck>,
    /// The step from which the KV cache may try to grow again.
    grows_from: u64,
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
            .cache(Cache::SelfAttention)
            .ok_or_else(|| Error::Graph("a decoder must use the KV cache".into()))?;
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
            idle_tokens: idle_tokens(&graph, kv),
            states: StatePool::of(&graph, weights(&graph)),
            graph,
            kv_cache: KvCache::new(backend, kv)?,
            prefixes: Prefixes::default(),
            waiting: FairQueue::new(),
            active: Vec::new(),
            stuck: None,
            grows_from: 0,
            running: None,
            steps: 0,
            selections: Vec::new(),
        })
    }

    /// Whether so many groups wait for their first place that more encodings would only fill memory.
    pub(super) fn is_behind(&self) -> bool {
        let has_place = |job: &Job| self.active.iter().any(|other| other.group == job.group);
        let next = (0..).map_while(|place| self.waiting.get(place));
        self.waiting.groups() >= BACKLOG
            && next.filter(|job| !has_place(job)).nth(BACKLOG - 1).is_some()
    }

    /// The same for the jobs of one group.
    pub(super) fn is_behind_with(&self, group: GroupId) -> bool {
        self.waiting.of(group).is_some_and(|jobs| jobs.len() >= BACKLOG)
    }

    pub(super) fn is_idle(&self) -> bool {
        self.waiting.is_empty() && self.active.is_empty() && self.stuck.is_none()
    }

    /// Whether any job holds slots.
    pub(super) fn is_active(&self) -> bool {
        !self.active.is_empty()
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
        // The choices for one prompt arrive one after another.
        let last = self.waiting.of(reply.id).and_then(|jobs| jobs.back());
        let last = last.or_else(|| self.active.iter().rfind(|job| job.group == reply.id));
        let twin = last.filter(|job| *job.given == *request.prompt);
        let prompt = twin.map_or_else(|| request.prompt[..].into(), |job| Arc::clone(&job.given));
        let mut job = Job::new(request, prompt, program, self.vocabulary, reply);
        if self.states.is_some() {
            job.make_recurrent();
        }
        self.waiting.push_back(job.group, job);
    }

    /// Admits what there is room for, runs one step, and retires the jobs that it finished. While it
    /// `drains`, it only finishes the leads that are active.
    pub(super) fn round(&mut self, device: &mut Timed<'_>, limits: &mut Limits, drains: bool) {
        if let Some(states) = &self.states {
            limits.sequences = limits.sequences.min(states.most_sequences);
        }
        self.waiting.sweep(Job::is_over);
        self.start_stuck_job(device.backend);
        self.retire();
        if drains {
            self.preempt_from(self.leads());
        } else if self.stuck.is_none() {
            self.admit(device.backend, limits);
        }
        for program in [self.plain].into_iter().chain(self.exposing).chain(self.variants.clone()) {
            self.advance(device, program, limits);
        }
        self.review_stuck_job();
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
            Err(shortage) => {
                match earlier.or(self.running.take()) {
                    // The step that is running may leave the room.
                    Some(step) => {
                        limits.alternating = None;
                        self.end(device, step);
                    }
                    None => self.relieve(shortage, limits),
                }
                return self.retire();
            }
        };
        if let Some(step) = earlier {
            self.end(device, step);
        }
        if alternates {
            self.running = step;
        } else if let Some(step) = step {
            self.end(device, step);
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

    fn retire(&mut self) {
        let over = self.active.extract_if(.., |job| job.part.is_none() && job.is_over());
        over.for_each(|job| job.retire(&mut self.kv_cache));
    }
}

fn exposed_heads(graph: &Graph) -> Result<Vec<usize>> {
    let counts = graph.nodes().iter().filter_map(|node| match &node.op {
        Op::Attention { attention, .. } if attention.expose.is_empty() => None,
        Op::Attention {
            attention,
            keys: Keys::Cached { cache: Cache::CrossAttention, .. },
            ..
        } => Some(Ok(attention.expose.len())),
        Op::Attention { .. } => {
            Some(Err(Error::Graph("a decoder exposes only its cross-attention".into())))
        }
        _ => None,
    });
    counts.collect()
}

/// The slots that hold an eighth as many numbers as the model's matrices, which in bytes is at most
/// a quarter of them.
fn idle_tokens(graph: &Graph, kv: KvShape) -> usize {
    weights(graph) / 8 / kv.size(|heads| 2 * heads.width()).max(1)
}

/// The numbers in the model's matrices.
fn weights(graph: &Graph) -> usize {
    let weights = graph.nodes().iter().map(|node| match &node.op {
        Op::Linear { weight, .. } => weight.rows * weight.cols,
        _ => 0,
    });
    weights.sum()
}

/// The number of positions that the graph has embeddings for, unless it has no such limit.
fn positions(graph: &Graph) -> Option<usize> {
    let tables = graph.nodes().iter().filter_map(|node| match &node.op {
        Op::Embed { table, index: Index::Position, .. } => Some(table.rows),
        _ => None,
    });
    tables.min()
}
