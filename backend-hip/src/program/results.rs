//! The one buffer of words that a run returns: where each result goes, and how it is read.

use std::ops::Range;

use latimer_engine_core::backend::{Batch, Layout, Outputs};
use latimer_engine_core::graph::Op;
use latimer_engine_core::select::{Candidate, Choice, Selected};
use latimer_engine_core::{Result, TokenId, ensure_request};

use super::Program;
use crate::kernels::{MAX_INDEX, NONE};

/// The places of one run's results. Output values come first, where only row counts move
/// them, so a launch can hold their addresses. Kernels read the others' places from tables.
#[derive(Default)]
pub(crate) struct Results {
    /// Each with its node.
    values: Vec<(usize, Range<usize>)>,
    /// Each with its node.
    exposed: Vec<(usize, Range<usize>)>,
    answers: Vec<Answer>,
    words: usize,
}

/// The place of one selection's answer.
pub(crate) struct Answer {
    /// A token and a log-probability for each.
    pub candidates: Range<usize>,
    /// Directly after the candidates.
    probes: Range<usize>,
}

impl Results {
    pub(crate) fn new(program: &Program, batch: &Batch<'_>, layout: &Layout) -> Result<Self> {
        let mut results = Self::default();
        let nodes = program.graph.nodes().iter().enumerate();
        for (index, node) in nodes.clone() {
            if let Some(width) = node.op.output_width() {
                let place = results.take(layout.rows(node.rows) * width)?;
                results.values.push((index, place));
            }
        }
        for (index, node) in nodes {
            if let Op::Attention { keys, attention, .. } = &node.op
                && !attention.expose.is_empty()
            {
                let pairs = |s| layout.span(node.rows, s).len() * layout.keys(*keys, s).0;
                let pairs: usize = (0..layout.sequences()).map(pairs).sum();
                let place = results.take(pairs * attention.expose.len())?;
                results.exposed.push((index, place));
            }
        }
        let Some(vocabulary) = program.vocabulary else { return Ok(results) };
        results.answers.reserve(batch.selections.len());
        for selection in &batch.selections {
            let wanted = match selection.choice {
                Choice::Best(count) => count.min(vocabulary),
                Choice::Sample { .. } => 1,
            };
            let candidates = results.take(2 * wanted)?;
            let probes = results.take(selection.probes.len())?;
            results.answers.push(Answer { candidates, probes });
        }
        Ok(results)
    }

    pub(crate) fn words(&self) -> usize {
        self.words
    }

    /// The first word of what `node` outputs or exposes.
    pub(crate) fn start_of(&self, node: usize) -> usize {
        let found = self.values.iter().chain(&self.exposed).find(|(owner, _)| *owner == node);
        found.expect("the node outputs or exposes something").1.start
    }

    pub(crate) fn answers(&self) -> &[Answer] {
        &self.answers
    }

    pub(crate) fn parse(&self, words: &[u32]) -> Outputs {
        let floats = |place: &Range<usize>| bytemuck::cast_slice(&words[place.clone()]).to_vec();
        let candidate = |&[token, bits]: &[u32; 2]| {
            let log_prob = f32::from_bits(bits);
            (token != NONE).then_some(Candidate { token: TokenId(token), log_prob })
        };
        let selected = |answer: &Answer| {
            let (pairs, _) = words[answer.candidates.clone()].as_chunks();
            let candidates = pairs.iter().map_while(candidate).collect();
            Selected { candidates, probes: floats(&answer.probes) }
        };
        Outputs {
            selected: self.answers.iter().map(selected).collect(),
            values: self.values.iter().map(|(_, place)| floats(place)).collect(),
            attention: self.exposed.iter().map(|(_, place)| floats(place)).collect(),
        }
    }

    #[inline]
    fn take(&mut self, words: usize) -> Result<Range<usize>> {
        ensure_request!(
            words <= MAX_INDEX - self.words,
            "the results of a batch on a GPU must be below 8 GiB; use a smaller batch"
        );
        self.words += words;
        Ok(self.words - words..self.words)
    }
}
