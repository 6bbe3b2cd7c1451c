//! Selection from one row of logits, in a few vector passes and without sorting the vocabulary.

use latimer_engine_core::TokenId;
use latimer_engine_core::select::{
    Bias, Candidate, Choice, Rules, Sampling, Selected, Selection, gumbel,
};

use crate::simd::Simd;
use crate::simd::math::{largest, log_sum_exp};

/// No noise exceeds this.
const MOST_NOISE: f32 = 16.7;
/// Tokens this far below the best, after tempering, neither win a draw nor count towards top-p.
const NEGLIGIBLE: f32 = 30.0;

/// Answers `selection` from `scores`, a copy of its logits that this may change.
pub(crate) fn select<S: Simd>(s: S, scores: &mut [f32], selection: &Selection) -> Selected {
    enter!(s, {
        ban(scores, &selection.rules);
        let mut softmax = Softmax::across_boundary(s, scores, selection.rules.timestamp_boundary);
        if let Some(bias) = selection.rules.bias {
            softmax.bias(scores, bias);
        }
        let chosen = match selection.choice {
            _ if !softmax.log_sum.is_finite() => Vec::new(),
            Choice::Best(count) => best(s, scores, count),
            Choice::Sample { sampling, seed } => {
                Vec::from_iter(sample(scores, softmax.most, sampling, seed))
            }
        };
        let log_prob = |token: TokenId| softmax.log_prob(scores[token.index()]);
        Selected {
            candidates: chosen
                .into_iter()
                .map(|(token, _)| Candidate { token, log_prob: log_prob(token) })
                .collect(),
            probes: selection.probes.iter().map(|&token| log_prob(token)).collect(),
        }
    })
}

/// Applies the penalty and the bans.
fn ban(scores: &mut [f32], rules: &Rules) {
    if let Some(penalty) = &rules.penalty {
        for (token, offset) in &penalty.tokens {
            let score = &mut scores[token.index()];
            *score = if *score < 0.0 { *score * penalty.factor } else { *score / penalty.factor };
            *score -= offset;
        }
    }
    if let Some(mask) = &rules.mask {
        for (scores, &word) in
            scores.chunks_mut(32).zip(mask.words()).filter(|(_, word)| **word != 0)
        {
            for (bit, score) in scores.iter_mut().enumerate() {
                *score = if word >> bit & 1 == 1 { f32::NEG_INFINITY } else { *score };
            }
        }
    }
    for range in &rules.banned {
        let end = range.end.index().min(scores.len());
        scores[range.start.index().min(end)..end].fill(f32::NEG_INFINITY);
    }
}

/// What turns a score into a log-probability. Two numbers keep that precise near zero.
#[derive(Clone, Copy)]
struct Softmax {
    most: f32,
    log_sum: f32,
}

impl Softmax {
    #[inline(always)]
    fn of<S: Simd>(s: S, scores: &[f32]) -> Self {
        let most = largest(s, scores, f32::MIN);
        Self { most, log_sum: log_sum_exp(s, scores, most) }
    }

    /// The softmax of `scores`, after banning those below the boundary if a timestamp is due.
    #[inline(always)]
    fn across_boundary<S: Simd>(s: S, scores: &mut [f32], boundary: Option<TokenId>) -> Self {
        let Some(boundary) = boundary else {
            return Self::of(s, scores);
        };
        let (text, timestamps) = scores.split_at_mut(boundary.index());
        let (below, above) = (Self::of(s, text), Self::of(s, timestamps));
        if above.most + above.log_sum > below.most && !below.log_sum.is_nan() {
            text.fill(f32::NEG_INFINITY);
            return above;
        }
        let most = below.most.max(above.most);
        let share = |part: Self| (part.most - most + part.log_sum).exp();
        Self { most, log_sum: (share(below) + share(above)).ln() }
    }

    /// Raises the favoured token's score by what gives it its share of the new total.
    fn bias(&mut self, scores: &mut [f32], Bias { token, weight }: Bias) {
        let kept = 1.0 - weight;
        let favoured = (kept * self.log_prob(scores[token.index()]).exp() + weight).ln();
        let lowered = kept.ln() - self.log_sum;
        scores.iter_mut().for_each(|score| *score = *score - self.most + lowered);
        scores[token.index()] = favoured;
        let most = favoured.max(lowered);
        *self = Self { most, log_sum: if favoured.is_nan() { favoured } else { -most } };
    }

    fn log_prob(self, score: f32) -> f32 {
        score - self.most - self.log_sum
    }
}

/// The `count` best tokens and their scores, best first.
#[inline(always)]
fn best<S: Simd>(s: S, scores: &[f32], count: usize) -> Vec<(TokenId, f32)> {
    let mut best: Vec<(TokenId, f32)> = Vec::with_capacity(count.min(scores.len()) + 1);
    let mut bar = if count == 0 { f32::INFINITY } else { f32::NEG_INFINITY };
    // Few parts hold a contender, and one test rules out each of the rest.
    let len = 8 * S::LANES;
    for (first, scores) in (0..).step_by(len).zip(scores.chunks(len)) {
        if scores.len() == len {
            let mut most = s.splat(bar);
            for v in 0..len / S::LANES {
                most = s.max(s.load(&scores[v * S::LANES..]), most);
            }
            if !s.any_greater(most, s.splat(bar)) {
                continue;
            }
        }
        for (token, &score) in (first..).map(TokenId).zip(scores) {
            if score > bar {
                best.insert(best.partition_point(|&(_, better)| better >= score), (token, score));
                best.truncate(count);
                bar = best.get(count - 1).map_or(bar, |&(_, last)| last);
            }
        }
    }
    best
}

/// One random token, and its tempered score. `most` is the largest score.
fn sample(scores: &[f32], most: f32, sampling: Sampling, seed: u64) -> Option<(TokenId, f32)> {
    let tempered = scores.iter().map(|score| (score - most) / sampling.temperature);
    let mut kept: Vec<(TokenId, f32)> =
        (0..).map(TokenId).zip(tempered).filter(|&(_, x)| x > -NEGLIGIBLE).collect();
    let descending = |a: &(TokenId, f32), b: &(TokenId, f32)| b.1.total_cmp(&a.1);

    if let Some(k) = sampling.top_k.filter(|&k| k < kept.len()) {
        let (_, &mut (_, bar), _) = kept.select_nth_unstable_by(k - 1, descending);
        kept.retain(|&(_, x)| x >= bar);
    }
    if let Some(share) = sampling.top_p {
        kept.sort_unstable_by(descending);
        let mass = |&(_, x): &(TokenId, f32)| f64::from(x.exp());
        let mut missing = f64::from(share) * kept.iter().map(mass).sum::<f64>();
        let last = kept.iter().find(|entry| {
            missing -= mass(entry);
            missing <= 0.0
        });
        let bar = last.map_or(-NEGLIGIBLE, |&(_, x)| x);
        kept.retain(|&(_, x)| x >= bar);
    }

    let (mut winner, mut highest) = (None, f32::NEG_INFINITY);
    for (token, x) in kept {
        if x + MOST_NOISE > highest
            && let noisy = x + gumbel(seed, token)
            && noisy > highest
        {
            (winner, highest) = (Some((token, x)), noisy);
        }
    }
    winner
}
