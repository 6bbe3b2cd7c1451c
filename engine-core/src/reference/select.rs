//! Selection from one row of logits.

use crate::TokenId;
use crate::select::{Bias, Candidate, Choice, Rules, Sampling, Selected, Selection, gumbel};

pub(super) fn select(logits: &[f32], selection: &Selection) -> Selected {
    let log_probs = distribution(logits, &selection.rules);
    let log_prob = |token: TokenId| log_probs[token.index()];

    let tokens = (0..logits.len() as u32).map(TokenId);
    let mut ranked: Vec<TokenId> = tokens.filter(|&token| log_prob(token).is_finite()).collect();
    ranked.sort_by(|&a, &b| log_prob(b).total_cmp(&log_prob(a)));

    let chosen = match selection.choice {
        Choice::Best(count) => ranked.into_iter().take(count).collect(),
        Choice::Sample { sampling, seed } => {
            Vec::from_iter(sample(ranked, &log_probs, sampling, seed))
        }
    };
    let candidate = |token| Candidate { token, log_prob: log_prob(token) as f32 };
    Selected {
        candidates: chosen.into_iter().map(candidate).collect(),
        probes: selection.probes.iter().map(|&token| log_prob(token) as f32).collect(),
    }
}

/// The log-probability of every token under `rules`.
fn distribution(logits: &[f32], rules: &Rules) -> Vec<f64> {
    let edit = |(&logit, token): (&f32, TokenId)| {
        let masked = rules.mask.as_ref().is_some_and(|mask| mask.bans(token));
        if masked || rules.banned.iter().any(|range| range.contains(&token)) {
            return f64::NEG_INFINITY;
        }
        let penalty = rules.penalty.as_ref().and_then(|it| Some((it.factor, it.offset(token)?)));
        f64::from(match penalty {
            Some((factor, offset)) if logit < 0.0 => logit * factor - offset,
            Some((factor, offset)) => logit / factor - offset,
            None => logit,
        })
    };
    let mut scores: Vec<f64> = logits.iter().zip((0..).map(TokenId)).map(edit).collect();

    if let Some(boundary) = rules.timestamp_boundary {
        let (text, timestamps) = scores.split_at_mut(boundary.index());
        let together = log_sum_exp(timestamps);
        if text.iter().all(|&score| together > score) {
            text.fill(f64::NEG_INFINITY);
        }
    }

    let total = log_sum_exp(&scores);
    scores.iter_mut().for_each(|score| *score -= total);

    if let Some(Bias { token, weight }) = rules.bias {
        let weight = f64::from(weight);
        let favoured = ((1.0 - weight) * scores[token.index()].exp() + weight).ln();
        scores.iter_mut().for_each(|score| *score += (1.0 - weight).ln());
        scores[token.index()] = favoured;
    }
    scores
}

/// Draws from `ranked`, the possible tokens from best to worst.
fn sample(
    mut ranked: Vec<TokenId>,
    log_probs: &[f64],
    sampling: Sampling,
    seed: u64,
) -> Option<TokenId> {
    let tempered = |token: TokenId| log_probs[token.index()] / f64::from(sampling.temperature);

    if let Some(&last) = sampling.top_k.and_then(|k| ranked.get(k - 1)) {
        ranked.retain(|&token| tempered(token) >= tempered(last));
    }
    if let Some(share) = sampling.top_p {
        let total = log_sum_exp(&ranked.iter().map(|&token| tempered(token)).collect::<Vec<_>>());
        let mut sum = 0.0;
        let reaches = |&token: &TokenId| {
            sum += (tempered(token) - total).exp();
            sum >= f64::from(share)
        };
        if let Some(last) = ranked.iter().copied().find(reaches) {
            ranked.retain(|&token| tempered(token) >= tempered(last));
        }
    }
    let noisy = |token| tempered(token) + f64::from(gumbel(seed, token));
    ranked.into_iter().max_by(|&a, &b| noisy(a).total_cmp(&noisy(b)))
}

pub(super) fn log_sum_exp(scores: &[f64]) -> f64 {
    let largest = scores.iter().copied().fold(f64::MIN, f64::max);
    largest + scores.iter().map(|score| (score - largest).exp()).sum::<f64>().ln()
}
