//! The state of one search: its live hypotheses, and those that have finished.

use super::beam::BeamState;
use super::{AttentionRow, Hypothesis, Search, Strategy};
use crate::select::{Candidate, Choice, Selected, Selection};
use crate::{Error, Result, TokenId};

/// For more candidates than this, it is quicker to fetch the whole distribution.
const MAX_SELECTED: usize = 256;

/// What the model said about one live hypothesis.
pub(crate) struct Answer {
    pub selected: Selected,
    pub attention: Option<AttentionRow>,
}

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
    pub finishing: Vec<Extension>,
    pub continuing: Vec<Extension>,
}

pub(crate) struct Frontier {
    search: Search,
    vocabulary: usize,
    beam: Option<BeamState>,
    live: Vec<Hypothesis>,
    finished: Vec<Hypothesis>,
    /// Those that were alive a step ago. Reusing their memory keeps the host ahead of a GPU.
    spent: Vec<Hypothesis>,
    seeds: fastrand::Rng,
}

impl Frontier {
    pub(crate) fn new(search: Search, prompt: &[TokenId], vocabulary: usize) -> Self {
        let (roots, beam) = match &search.strategy {
            Strategy::Greedy => (1, None),
            Strategy::Beam(beam) => (1, Some(BeamState::new(beam.clone()))),
            Strategy::Sample { count, .. } => (*count, None),
        };
        let root = Hypothesis {
            tokens: prompt[prompt.len() - search.forced..].to_vec(),
            ..Hypothesis::default()
        };
        let seeds = fastrand::Rng::with_seed(search.seed);
        let (live, finished, spent) = (vec![root; roots], Vec::new(), Vec::new());
        Self { search, vocabulary, beam, live, finished, spent, seeds }
    }

    /// The hypotheses still to be continued. The search is over when there are none.
    pub(crate) fn live(&self) -> &[Hypothesis] {
        &self.live
    }

    /// The question about live hypothesis `index`, whose last token is at `row` of the batch.
    pub(crate) fn question(&mut self, index: usize, row: usize) -> Selection {
        let tokens = &self.live[index].tokens;
        let mut question =
            Selection { row, rules: self.search.constraint.rules(tokens), ..Selection::default() };
        match (&self.beam, &self.search.strategy) {
            (Some(beam), _) => {
                question.rules.bias =
                    question.rules.bias.or(beam.bias(index, tokens.len() - self.search.forced));
                match beam.candidates() {
                    Some(count @ ..=MAX_SELECTED) => question.choice = Choice::Best(count),
                    _ => question.probes = (0..self.vocabulary as u32).map(TokenId).collect(),
                }
            }
            (_, &Strategy::Sample { sampling, .. }) => {
                question.choice = Choice::Sample { sampling, seed: self.seeds.u64(..) }
            }
            _ => question.choice = Choice::Best(1),
        }
        question
    }

    /// The questions that the one live hypothesis would go on to, if it chose each of `guesses`.
    /// Those are in the rows from `row` on.
    pub(crate) fn questions_after(&mut self, guesses: &[TokenId], row: usize) -> Vec<Selection> {
        let (seeds, len) = (self.seeds.clone(), self.live[0].tokens.len());
        let questions = (row..).zip(guesses).map(|(row, &guess)| {
            self.live[0].tokens.push(guess);
            self.question(0, row)
        });
        let questions = questions.collect();
        self.live[0].tokens.truncate(len);
        self.seeds = seeds;
        questions
    }

    /// Counts the next of those as asked.
    pub(crate) fn pass_question(&mut self) {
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

    /// Takes an answer for each live hypothesis. Returns, for each one now alive, its parent and
    /// its new token.
    pub(crate) fn advance(&mut self, answers: &[Answer]) -> Result<Vec<(usize, Candidate)>> {
        let extensions = self.extensions(answers);
        if extensions.is_empty() && self.finished.is_empty() {
            return Err(Error::Compute(
                "no token is possible: every one is suppressed, or the model's output is not a number".into(),
            ));
        }
        let step = self.live[0].tokens.len() - self.search.forced;
        let Pruned { finishing, continuing } = match &mut self.beam {
            Some(beam) => beam.prune(
                extensions,
                step,
                step == 0 && self.search.forced > 0,
                self.seeds.u64(..),
            ),
            None => {
                let (finishing, continuing) =
                    extensions.into_iter().partition(|extension| extension.finishes);
                Pruned { finishing, continuing }
            }
        };

        let extend = |hypothesis: &mut Hypothesis, extension: &Extension| {
            hypothesis.extend(&self.live[extension.parent], extension, &answers[extension.parent])
        };
        finishing
            .iter()
            .for_each(|each| extend(self.finished.push_mut(Hypothesis::default()), each));
        self.spent.resize_with(continuing.len(), Hypothesis::default);
        self.spent.iter_mut().zip(&continuing).for_each(|(spent, each)| extend(spent, each));
        std::mem::swap(&mut self.live, &mut self.spent);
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

    fn extensions(&self, answers: &[Answer]) -> Vec<Extension> {
        let each = answers.iter().zip(&self.live).enumerate().flat_map(
            |(parent, (answer, hypothesis))| {
                let Selected { candidates, probes } = &answer.selected;
                let probed = (0..)
                    .zip(probes)
                    .map(|(id, &log_prob)| Candidate { token: TokenId(id), log_prob });
                candidates
                    .iter()
                    .copied()
                    .chain(probed.filter(|probed| probed.log_prob.is_finite()))
                    .map(move |candidate| {
                        let ends = self.search.end_tokens.contains(&candidate.token);
                        let finishes =
                            ends || hypothesis.tokens.len() + 1 >= self.search.max_tokens;
                        Extension {
                            parent,
                            candidate,
                            log_prob: hypothesis.log_prob + candidate.log_prob,
                            ends,
                            finishes,
                        }
                    })
            },
        );
        let count = answers.iter().map(|answer| answer.selected.candidates.len()).sum();
        let mut extensions = Vec::with_capacity(count);
        each.for_each(|extension| extensions.push(extension));
        extensions
    }
}

impl Hypothesis {
    /// Becomes `parent` with one more token.
    fn extend(&mut self, parent: &Self, extension: &Extension, answer: &Answer) {
        let token = extension.candidate.token;
        self.tokens.clone_from(&parent.tokens);
        self.tokens.extend((!extension.ends).then_some(token));
        self.end = extension.ends.then_some(token);
        self.log_prob = extension.log_prob;
        self.attention.clone_from(&parent.attention);
        self.attention.extend(answer.attention.clone());
    }
}
