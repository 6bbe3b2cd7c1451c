//! Rules that edit log-probabilities, as in Transformers' beam search.
//!
//! `Select` edits logits, so a ban there makes every other token more probable. Here the device is
//! asked for a few more candidates than the beam needs, and the host edits their scores.

use super::Stage;
use super::frontier::probed;
use crate::TokenId;
use crate::select::{Candidate, Penalty, Rules, Selected};

/// The bans and the penalty that were taken out of one selection.
pub(super) struct Rescoring {
    rules: Rules,
    renormalises: bool,
}

impl Rescoring {
    /// Takes from `rules` what the device cannot apply at `stage`.
    pub(super) fn take(rules: &mut Rules, stage: Stage) -> Option<Self> {
        let renormalises = stage == Stage::Renormalised;
        let differs = rules.penalty.is_some() || !(renormalises || rules.banned.is_empty());
        (stage != Stage::Logits && differs && rules.bias.is_none()).then(|| {
            let (penalty, banned) = (rules.penalty.take(), std::mem::take(&mut rules.banned));
            Self { rules: Rules { penalty, banned, ..Rules::default() }, renormalises }
        })
    }

    /// How many unedited candidates are sure to hold the best `count` edited ones, or `None` for
    /// all.
    pub(super) fn candidates(&self, count: usize) -> Option<usize> {
        let Rules { penalty, banned, .. } = &self.rules;
        let raises = |it: &Penalty| it.factor < 1.0 || it.tokens.iter().any(|token| token.1 < 0.0);
        if self.renormalises || penalty.as_ref().is_some_and(raises) {
            return None;
        }
        let banned =
            banned.iter().map(|range| range.end.index().saturating_sub(range.start.index()));
        let penalised = penalty.as_ref().map_or(0, |penalty| penalty.tokens.len());
        Some(banned.fold(count + penalised, usize::saturating_add))
    }

    /// The candidates of `answer` with their edited scores, best first.
    pub(super) fn apply(&self, answer: &Selected) -> Selected {
        let all = answer.candidates.iter().copied().chain(probed(answer));
        let mut edited: Vec<Candidate> = all
            .filter(|candidate| !self.bans(candidate.token))
            .map(|Candidate { token, log_prob }| Candidate {
                token,
                log_prob: self.penalised(token, log_prob),
            })
            .collect();
        edited.sort_by(|a, b| b.log_prob.total_cmp(&a.log_prob));
        if let Some(best) = edited.first().map(|best| best.log_prob).filter(|_| self.renormalises) {
            let sum: f64 = edited.iter().map(|other| f64::from(other.log_prob - best).exp()).sum();
            let total = best + sum.ln() as f32;
            edited.iter_mut().for_each(|candidate| candidate.log_prob -= total);
        }
        Selected { candidates: edited.into(), probes: Vec::new() }
    }

    fn bans(&self, token: TokenId) -> bool {
        self.rules.banned.iter().any(|range| range.contains(&token))
    }

    fn penalised(&self, token: TokenId, log_prob: f32) -> f32 {
        let penalty = self.rules.penalty.as_ref();
        penalty.and_then(|it| Some(log_prob * it.factor - it.offset(token)?)).unwrap_or(log_prob)
    }
}
