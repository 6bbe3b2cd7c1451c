//! Which hypotheses a beam keeps, and when it stops. It does as CTranslate2's does, and can stop
//! where Transformers' does.

use super::frontier::{Extension, Pruned};
use crate::TokenId;
use crate::lineage::Few;
use crate::select::{Bias, Sampling, gumbel};

/// The parameters of a beam search.
#[derive(Clone, Debug)]
pub struct Beam {
    /// The hypotheses that are kept alive.
    pub size: usize,
    /// When the search is over.
    pub stop: Stop,
    /// Draws the hypotheses to keep, without replacement, instead of taking the best. The
    /// distribution is over all extensions of all live hypotheses.
    pub sampling: Option<Sampling>,
    /// Pulls the search towards some first tokens, without forcing them.
    pub guide: Option<Guide>,
}

/// When a beam search is over.
#[derive(Clone, Copy, Debug)]
pub enum Stop {
    /// When this many hypotheses have finished.
    Finished(usize),
    /// When this many have, and one of them led the beam at the time. No live hypothesis can then
    /// be more probable than that one.
    Led(usize),
    /// When a beam's worth of finished hypotheses score at least as well as the best live one, as
    /// in Transformers without early stopping.
    Unbeaten {
        /// A score is the log-probability over the length to this power.
        length_penalty: f32,
        /// The length that a live hypothesis is scored at, if not its own.
        horizon: Option<usize>,
    },
}

/// Tokens that a search is biased towards, for as long as it follows them.
#[derive(Clone, Debug)]
pub struct Guide {
    /// The tokens, from the first generated one on.
    pub tokens: Vec<TokenId>,
    /// The share of probability that is moved to each.
    pub weight: f32,
}

impl Beam {
    /// A plain beam, which stops when `size` hypotheses have finished.
    pub fn new(size: usize) -> Self {
        Self { size, stop: Stop::Finished(size), sampling: None, guide: None }
    }
}

/// A beam search under way.
pub(super) struct BeamState {
    beam: Beam,
    /// Whether each place has always held the guide's token. In CTranslate2 this belongs to the
    /// place, not to the hypothesis in it, and results are the same only if it does here too.
    guided: Vec<bool>,
    finished: usize,
    leader_finished: bool,
    /// The finished hypotheses' scores, best first, if the stop needs them.
    scores: Vec<f32>,
    /// The tokens that every hypothesis starts with.
    forced: usize,
    /// The end tokens of one hypothesis that there must be spare extensions for.
    ends: usize,
}

impl BeamState {
    pub(super) fn new(beam: Beam, forced: usize, ends: usize) -> Self {
        let (guided, scores) = (vec![true; beam.size], Vec::new());
        Self { guided, beam, finished: 0, leader_finished: false, scores, forced, ends }
    }

    /// The candidates that each hypothesis must offer, or `None` for all.
    pub(super) fn candidates(&self) -> Option<usize> {
        self.beam.sampling.map_or(Some(self.contenders()), |sampling| sampling.top_k)
    }

    /// Whether these `best` extensions all continue, and leave no place for another.
    pub(super) fn is_filled_by(&self, best: &[Extension]) -> bool {
        best.len() == self.beam.size
            && self.beam.sampling.is_none()
            && !best.iter().any(|extension| extension.finishes)
    }

    /// The bias on the `step`-th token of the hypothesis at `place`.
    pub(super) fn bias(&self, place: usize, step: usize) -> Option<Bias> {
        let guide = self.beam.guide.as_ref().filter(|_| self.guided[place])?;
        Some(Bias { token: *guide.tokens.get(step)?, weight: guide.weight })
    }

    /// Divides the best of `ranked`, which add the `step`-th token, into those that finish and
    /// those that continue. One that finishes leaves its place to the next that does not end.
    ///
    /// Right `after_forced` tokens, only the leader may end; the others that would are dropped.
    pub(super) fn prune(
        &mut self,
        ranked: &mut Few<Extension>,
        step: usize,
        after_forced: bool,
        seed: u64,
    ) -> Pruned {
        if let Some(sampling) = self.beam.sampling {
            shuffle(ranked, sampling, seed);
        }
        let allowed = |(rank, &extension): (usize, &Extension)| {
            (!(after_forced && rank > 0 && extension.ends)).then_some(extension)
        };
        let places = ranked.iter().take(self.contenders()).enumerate().map(allowed);
        let reserve = places.clone().skip(self.beam.size);
        let mut reserve = reserve.filter(|next| next.is_none_or(|next| !next.finishes));

        let mut pruned = Pruned::default();
        for (place, mut holder) in places.take(self.beam.size).enumerate() {
            let favoured = self.bias(place, step).map(|bias| bias.token);
            self.guided[place] =
                holder.is_some_and(|holder| Some(holder.candidate.token) == favoured);
            if let Some(finishing) = holder.filter(|holder| holder.finishes) {
                pruned.finishing.push(finishing);
                self.leader_finished |= place == 0;
                holder = reserve.next().flatten();
            }
            if let Some(holder) = holder {
                pruned.continuing.push(holder);
            }
        }

        self.finished += pruned.finishing.len();
        let over = match self.beam.stop {
            Stop::Finished(count) => self.finished >= count.max(1),
            Stop::Led(count) => self.leader_finished && self.finished >= count,
            Stop::Unbeaten { length_penalty, horizon } => {
                let length = self.forced + step + 1;
                let score = |extension: &Extension, length: usize| {
                    extension.log_prob / (length as f32).powf(length_penalty)
                };
                self.scores.extend(pruned.finishing.iter().map(|done| score(done, length)));
                self.scores.sort_by(|a, b| b.total_cmp(a));
                self.scores.get(self.beam.size - 1).is_some_and(|&worst| {
                    let mut live = pruned.continuing.iter();
                    live.all(|live| score(live, horizon.unwrap_or(length)) <= worst)
                })
            }
        };
        if over {
            pruned.continuing.clear();
        }
        pruned
    }

    /// Enough extensions to refill the beam even if all of it ends.
    fn contenders(&self) -> usize {
        (1 + self.ends) * self.beam.size
    }
}

/// Puts what `sampling` keeps of `ranked`, which is sorted best first, in the order of a draw.
fn shuffle(ranked: &mut Few<Extension>, sampling: Sampling, seed: u64) {
    ranked.truncate(sampling.top_k.unwrap_or(usize::MAX));
    let best = ranked.first().map_or(0.0, |best| best.log_prob);
    let tempered = |extension: &Extension| (extension.log_prob - best) / sampling.temperature;
    if let Some(share) = sampling.top_p {
        let mut missing =
            share * ranked.iter().map(|extension| tempered(extension).exp()).sum::<f32>();
        ranked.retain(|extension| {
            let needed = missing > 0.0;
            missing -= tempered(extension).exp();
            needed
        });
    }
    let noisy = (0..)
        .zip(ranked.drain(..))
        .map(|(rank, extension)| (tempered(&extension) + gumbel(seed, TokenId(rank)), extension));
    let mut noisy: Vec<(f32, Extension)> = noisy.collect();
    noisy.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.extend(noisy.into_iter().map(|(_, extension)| extension));
}
