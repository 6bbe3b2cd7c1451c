//! The scheduler's decoding half: admits jobs, and advances them all by one step at a time.

use std::collections::VecDeque;

use super::job::{Job, Part, Size};
use super::limits::{Limits, halve};
use super::pool::Pool;
use super::prefixes::Prefixes;
use super::profile::Timed;
use super::reply::Reply;
use super::{Decode, Decoded};
use crate::backend::{Backend, Batch, Input, Layout, Outputs, ProgramId};
use crate::decode::{AttentionRow, Beam, Guide, Strategy};
use crate::graph::{Cache, Graph, Index, Keys, Op};
use crate::passes::fuse;
use crate::select::{Bias, Rules, Selection};
use crate::{Error, Result, ensure_request};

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
            self.step(device, program, limits);
            self.retire();
        }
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
        self.active.extract_if(.., |job| job.is_over()).for_each(|job| job.retire(&mut self.pool));
    }

    /// Runs the jobs of `program`.
    fn step(&mut self, device: &mut Timed<'_>, program: ProgramId, limits: &mut Limits) {
        let (crowded, mut budget) = (self.active.len() > 1, limits.prompt_rows);
        let spare = (limits.free_rows / self.taken().sequences.max(1)).saturating_sub(1);
        let (mut members, mut selections): (Vec<(&mut Job, Part)>, Vec<Selection>) =
            Default::default();
        for job in self.active.iter_mut().filter(|job| job.program == program) {
            if let Some(prefix) = job.wanted_prefix() {
                // It is better to wait for a prefix than to compute it too.
                if budget == 0
                    || members.iter().any(|(other, _)| other.coming_prefix() == Some(prefix))
                {
                    continue;
                }
                job.catch_up(&mut self.pool, &mut self.prefixes);
            }
            let first_row = members.last().map_or(0, |(_, part)| part.rows.end);
            if let Some(part) =
                job.begin(&mut self.pool, &mut budget, spare, first_row, &mut selections)
            {
                members.push((job, part));
            }
        }
        if members.is_empty() {
            return;
        }

        let prompt_rows = limits.prompt_rows - budget;
        let sequences = members.iter().flat_map(|(job, _)| job.sequences()).collect();
        let outputs = self.pool.prepare(device.backend).and_then(|pool| {
            device.run(program, &Batch { sequences, pool: Some(pool), selections })
        });
        let Outputs { selected, attention: weights, values } = match outputs {
            Ok(outputs) => outputs,
            Err(Error::OutOfMemory(_))
                if crowded
                    || prompt_rows > 1
                    || limits.free_rows > 1
                    || self.prefixes.tokens() > 0 =>
            {
                return self.shrink(prompt_rows, limits);
            }
            Err(error) => return members.into_iter().for_each(|(job, _)| job.fail(error.clone())),
        };

        let mut output = values.first().map_or(&[][..], Vec::as_slice);
        let (width, mut selected) = (output.len() / selected.len().max(1), selected.into_iter());
        let mut weights: Vec<&[f32]> = weights.iter().map(Vec::as_slice).collect();
        for (job, part) in members {
            let rows = part.rows.filter(|_| self.exposing == Some(program));
            let rows = rows
                .map(|_| next_row(&mut weights, &self.exposed_heads, job.memory_rows()))
                .collect();
            let output = output.split_off(..part.selections * width).unwrap_or_default();
            job.share_prefix(&mut self.pool, &mut self.prefixes);
            job.end(
                &mut self.pool,
                selected.by_ref().take(part.selections).collect(),
                output,
                rows,
            );
        }
    }

    /// Lowers a limit after a step with `prompt_rows` prompt tokens found no room, and starts every
    /// job again. Pausing some would not do, since their slots may be what the others lack.
    fn shrink(&mut self, prompt_rows: usize, limits: &mut Limits) {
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

    /// Refuses a request that would fail the steps it joined.
    fn check(&self, request: &Decode) -> Result<()> {
        let len = Layout::input_len(&self.graph, Input::Tokens(&request.prompt), 0)?;
        let needs_encoding = self.graph.cache(Cache::Memory).is_some();
        ensure_request!(
            request.encoding.is_some() || !needs_encoding,
            "the model needs an encoder result"
        );
        ensure_request!(
            request.kept == 0
                || (request.kept <= len
                    && !needs_encoding
                    && !request.attention
                    && request.probes.is_empty()),
            "only the start of a prompt that is merely continued can be kept"
        );
        ensure_request!(
            request.probes.is_sorted_by_key(|probe| probe.position)
                && request.probes.iter().all(|probe| probe.position < len),
            "probes must lie within the prompt, in order"
        );
        let probed = request.probes.iter().flat_map(|probe| probe.tokens.iter().copied()).collect();
        Selection { probes: probed, ..Selection::default() }.check(self.vocabulary)?;
        let Some(search) = &request.search else {
            return Ok(());
        };
        if let Strategy::Beam(Beam { guide: Some(Guide { tokens, weight }), .. }) = &search.strategy
        {
            for &token in tokens {
                let rules =
                    Rules { bias: Some(Bias { token, weight: *weight }), ..Rules::default() };
                Selection { rules, ..Selection::default() }.check(self.vocabulary)?;
            }
        }
        search.check(len)
    }
}

/// Takes the next row's weights off the front of each exposing op's.
fn next_row(weights: &mut [&[f32]], heads: &[usize], keys: usize) -> AttentionRow {
    let parts =
        weights.iter_mut().zip(heads).filter_map(|(rest, heads)| rest.split_off(..heads * keys));
    parts.flatten().copied().collect()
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
