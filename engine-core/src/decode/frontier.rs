//! The state of one search: its live hypotheses, and those that have finished.

use super::beam::BeamState;
use super::rescoring::Rescoring;
use super::{AttentionRow, Hypothesis, Search, Stage, Strategy};
use crate::lineage::{Few, inherit};
use crate::select::{Candidate, Choice, Selected, Selection};
use crate::{Error, Result, TokenId};

/// For more candidates than this, it is quicker to fetch the whole distribution.
const MAX_SELECTED: usize = 256;

/// A live hypothesis with one more token.
#[derive(Clone, Copy, Debug)]
pub(super) struct Extension {
    pub parent: usize,
    pub candidate: Candidate,
    /// Of the whole hypothesis.
    pub log_prob: f32,
    /// Whether the token is an end token.
    pub ends: bool,
    /// Whether it is, or the hypothesis may grow no longer.
    pub finishes: bool,
}

/// The extensions that survive a step.
#[derive(Default)]
pub(super) struct Pruned {
    pub finishing: Few<Extension>,
    pub continuing: Few<Extension>,
}

pub(crate) struct Frontier {
    search: Search,
    vocabulary: usize,
    beam: Option<BeamState>,
    live: Vec<Hypothesis>,
    finished: Vec<Hypothesis>,
    seeds: fastrand::Rng,
    /// The generator as it was at the last checkpoint.
    earlier_seeds: fastrand::Rng,
}

impl Frontier {
    pub(crate) fn new(search: Search, prompt: &[TokenId], vocabulary: usize) -> Self {
        let stage = search.constraint.stage();
        let ends = if stage == Stage::Logits { 1 } else { search.end_tokens.len().max(1) };
        let (roots, beam) = match &search.strategy {
            Strategy::Greedy => (1, None),
            Strategy::Beam(beam) => (1, Some(BeamState::new(beam.clone(), search.forced, ends))),
            Strategy::Sample { count, .. } => (*count, None),
        };
        let root = Hypothesis {
            tokens: prompt[prompt.len() - search.forced..].to_vec(),
            ..Hypothesis::default()
        };
        let seeds = fastrand::Rng::with_seed(search.seed);
        let (live, earlier_seeds) = (vec![root; roots], seeds.clone());
        Self { search, vocabulary, beam, live, finished: Vec::new(), seeds, earlier_seeds }
    }

    /// Marks the start of a step's selections.
    pub(crate) fn checkpoint(&mut self) {
        self.earlier_seeds = self.seeds.clone();
    }

    /// Returns to the checkpoint, so that a step which is retried draws the same seeds.
    pub(crate) fn roll_back(&mut self) {
        self.seeds = self.earlier_seeds.clone();
    }

    /// The hypotheses still to be continued. The search is over when there are none.
    pub(crate) fn live(&self) -> &[Hypothesis] {
        &self.live
    }

    /// The selection for live hypothesis `index`, whose last token is at `row` of the batch.
    pub(crate) fn selection(&mut self, index: usize, row: usize) -> Selection {
        let tokens = &self.live[index].tokens;
        let mut selection =
            Selection { row, rules: self.search.constraint.rules(tokens), ..Selection::default() };
        match (&self.beam, &self.search.strategy) {
            (Some(beam), _) => {
                selection.rules.bias =
                    selection.rules.bias.or(beam.bias(index, tokens.len() - self.search.forced));
                let mut count = beam.candidates();
                if let Some(rescoring) = Rescoring::take(&mut selection.rules, self.stage()) {
                    count = count.and_then(|count| rescoring.candidates(count));
                }
                match count {
                    Some(count @ ..=MAX_SELECTED) => selection.choice = Choice::Best(count),
                    _ => selection.probes = (0..self.vocabulary as u32).map(TokenId).collect(),
                }
            }
            (_, &Strategy::Sample { sampling, .. }) => {
                selection.choice = Choice::Sample { sampling, seed: self.seeds.u64(..) }
            }
            _ => selection.choice = Choice::Best(1),
        }
        selection
    }

    /// For speculative decoding: the selection that would follow each `draft` token, if the one
    /// live hypothesis chose it. Those tokens are in the rows from `row` on.
    pub(crate) fn draft_selections(&mut self, draft: &[TokenId], row: usize) -> Vec<Selection> {
        let (seeds, len) = (self.seeds.clone(), self.live[0].tokens.len());
        let selections = (row..).zip(draft).map(|(row, &token)| {
            self.live[0].tokens.push(token);
            self.selection(0, row)
        });
        let selections = selections.collect();
        self.live[0].tokens.truncate(len);
        self.seeds = seeds;
        selections
    }

    /// Uses up the seed of one draft selection, whose result has been accepted.
    pub(crate) fn skip_selection(&mut self) {
        self.seeds.u64(..);
    }

    /// The tokens that the first live hypothesis has after the prompt.
    pub(crate) fn generated(&self) -> &[TokenId] {
        &self.live[0].tokens[self.search.forced..]
    }

    /// How many more it may have.
    pub(crate) fn room(&self) -> usize {
        self.search.max_tokens - self.live[0].tokens.len()
    }

    /// Takes an answer for each live hypothesis, and if it is wanted their `attention`: a row for
    /// each, or one for all. Returns, for each one now alive, its parent and its new token.
    pub(crate) fn advance(
        &mut self,
        answers: &[Selected],
        attention: &[AttentionRow],
    ) -> Result<Few<(usize, Candidate)>> {
        let mut extensions = match (&self.beam, self.stage()) {
            (None, _) | (_, Stage::Logits) => self.extensions(answers),
            _ => self.extensions(&self.rescored(answers)),
        };
        if extensions.is_empty() && self.finished.is_empty() {
            return Err(Error::Compute(
                "no token is possible: every one is suppressed, or the model's output is not a number".into(),
            ));
        }
        let step = self.live[0].tokens.len() - self.search.forced;
        let after_forced = step == 0 && self.search.forced > 0 && self.stage() == Stage::Logits;
        let Pruned { finishing, continuing } = match &mut self.beam {
            Some(beam) => beam.prune(&mut extensions, step, after_forced, self.seeds.u64(..)),
            None => {
                let (finishing, continuing) =
                    extensions.iter().copied().partition(|extension| extension.finishes);
                Pruned { finishing, continuing }
            }
        };

        let row = |extension: &Extension| attention.get(extension.parent).or(attention.last());
        for extension in &finishing {
            let hypothesis = self.finished.push_mut(self.live[extension.parent].clone());
            hypothesis.extend(extension, row(extension));
        }
        let parents: Few<usize> = continuing.iter().map(|extension| extension.parent).collect();
        inherit(&mut self.live, &parents, |child, parent| {
            child.tokens.clone_from(&parent.tokens);
            child.attention.clone_from(&parent.attention);
        });
        for (hypothesis, extension) in self.live.iter_mut().zip(&continuing) {
            hypothesis.extend(extension, row(extension));
        }
        Ok(continuing.iter().map(|extension| (extension.parent, extension.candidate)).collect())
    }

    /// The finished hypotheses, the most probable first. `prompt_attention` may have no rows.
    pub(crate) fn finish(mut self, prompt_attention: &[AttentionRow]) -> Vec<Hypothesis> {
        // Each forced token was predicted by the row before its own.
        let before_last = prompt_attention.split_last().map_or(&[][..], |(_, rows)| rows);
        let forced = &before_last[before_last.len().saturating_sub(self.search.forced)..];
        for hypothesis in &mut self.finished {
            hypothesis.attention.splice(..0, forced.iter().cloned());
        }
        self.finished.sort_by(|a, b| b.log_prob.total_cmp(&a.log_prob));
        self.finished
    }

    fn stage(&self) -> Stage {
        self.search.constraint.stage()
    }

    /// The answers, after the rules that their selections left to the host.
    fn rescored(&self, answers: &[Selected]) -> Vec<Selected> {
        let rescored = |(answer, hypothesis): (&Selected, &Hypothesis)| {
            let mut rules = self.search.constraint.rules(&hypothesis.tokens);
            let rescoring = Rescoring::take(&mut rules, self.stage());
            rescoring.map_or_else(|| answer.clone(), |rescoring| rescoring.apply(answer))
        };
        answers.iter().zip(&self.live).map(rescored).collect()
    }

    /// For a beam they come best first, and the earlier among equals. Those that it cannot want may
    /// be left out.
    fn extensions(&self, answers: &[Selected]) -> Few<Extension> {
        let extension = |parent: usize, candidate: Candidate| {
            let hypothesis = &self.live[parent];
            let ends = self.search.end_tokens.contains(&candidate.token);
            let finishes = ends || hypothesis.tokens.len() + 1 >= self.search.max_tokens;
            let log_prob = hypothesis.log_prob + candidate.log_prob;
            Extension { parent, candidate, log_prob, ends, finishes }
        };
        let mut extensions: Few<Extension> = Few::new();
        if let Some(beam) = &self.beam
            && let Some(count @ ..=MAX_SELECTED) = beam.candidates()
        {
            for (parent, candidate) in merged(&self.live, answers).take(count) {
                extensions.push(extension(parent, candidate));
                if beam.is_filled_by(&extensions) {
                    break;
                }
            }
            return extensions;
        }
        for (parent, answer) in answers.iter().enumerate() {
            let candidates = answer.candidates.iter().copied().chain(probed(answer));
            extensions.extend(candidates.map(|candidate| extension(parent, candidate)));
        }
        if self.beam.is_some() {
            extensions.sort_by(|a, b| b.log_prob.total_cmp(&a.log_prob));
        }
        extensions
    }
}

/// The possible tokens of an answer that probed them all.
pub(super) fn probed(answer: &Selected) -> impl Iterator<Item = Candidate> {
    let candidate = |(id, &log_prob)| Candidate { token: TokenId(id), log_prob };
    (0..).zip(&answer.probes).map(candidate).filter(|probed| probed.log_prob.is_finite())
}

/// The candidates of all `answers`, each with its parent, in the order of what they make of `live`.
fn merged(live: &[Hypothesis], answers: &[Selected]) -> impl Iterator<Item = (usize, Candidate)> {
    let mut rests: Few<&[Candidate]> = answers.iter().map(|answer| &*answer.candidates).collect();
    std::iter::from_fn(move || {
        let (mut parent, mut best) = (0, f32::NEG_INFINITY);
        for (index, (rest, hypothesis)) in rests.iter().zip(live).enumerate() {
            let own = hypothesis.log_prob + rest.first().map_or(f32::NAN, |next| next.log_prob);
            (parent, best) = if own > best { (index, own) } else { (parent, best) };
        }
        Some((parent, *rests[parent].split_off_first()?))
    })
}

impl Hypothesis {
    /// Takes the extension's token, which the attention in `row` predicted.
    fn extend(&mut self, extension: &Extension, row: Option<&AttentionRow>) {
        let token = extension.candidate.token;
        match extension.ends {
            true => self.end = Some(token),
            false => self.tokens.push(token),
        }
        self.log_prob = extension.log_prob;
        if let Some(row) = row {
            self.attention.push(row.clone());
        }
    }
}
