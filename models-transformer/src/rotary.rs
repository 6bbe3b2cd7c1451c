//! Rotary positions: how fast each pair of a head's columns turns.

use std::f32::consts::TAU;

/// One layer's rotation.
#[derive(Clone, Debug, PartialEq)]
pub struct Rotary {
    /// The columns at the start of each head that turn.
    pub(crate) dims: usize,
    /// Before scaling, frequencies fall geometrically from one towards one over this.
    pub(crate) base: f32,
    /// Whether a pair is two adjacent columns, rather than one from each half.
    pub(crate) interleaved: bool,
    pub(crate) scaling: Scaling,
    /// Multiplies what turns.
    pub(crate) amplitude: f32,
}

/// How frequencies were lowered to lengthen a model's context from an `original` one.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Scaling {
    None,
    /// All are divided by a factor.
    Linear(f32),
    /// Only the first `pairs` turn, and theirs are divided by a factor.
    Proportional {
        pairs: usize,
        factor: f32,
    },
    /// Those that turn fewer than `low` times in that context are, and those above `high` are not.
    Llama3 {
        factor: f32,
        low: f32,
        high: f32,
        original: usize,
    },
    /// Likewise, but blending by the number of the pair, whose bounds may be `rounded` outwards.
    Yarn {
        factor: f32,
        low: f32,
        high: f32,
        original: usize,
        rounded: bool,
    },
    /// Each has a divisor for sequences that fit that context, and another for longer ones.
    Listed {
        short: Vec<f32>,
        long: Vec<f32>,
        original: usize,
    },
}

impl Rotary {
    /// The amplitude that goes with listed divisors, for a context that is `factor` times the `original`.
    pub(crate) fn listed_amplitude(factor: f32, original: usize) -> f32 {
        (1.0 + factor.max(1.0).ln() / (original as f32).ln()).sqrt()
    }

    /// The length beyond which a sequence has its `long` frequencies, if it has any.
    pub(crate) fn changes_after(&self) -> Option<usize> {
        match self.scaling {
            Scaling::Listed { original, .. } => Some(original),
            _ => None,
        }
    }

    /// One for each pair, in `f32` as in training. `None` if the parameters make no rotation.
    pub(crate) fn frequencies(&self, long: bool) -> Option<Vec<f32>> {
        let dims = self.dims as f32;
        let frequency = |pair: usize| {
            let plain = self.base.powf(2.0 * pair as f32 / dims).recip();
            let blend = |kept: f32, factor: f32| {
                let kept = kept.clamp(0.0, 1.0);
                plain * kept + plain / factor * (1.0 - kept)
            };
            Some(match self.scaling {
                Scaling::None => plain,
                Scaling::Linear(factor) => plain / factor,
                Scaling::Proportional { pairs, factor } if pair < pairs => plain / factor,
                Scaling::Proportional { .. } => 0.0,
                Scaling::Llama3 { factor, low, high, original } => {
                    blend((original as f32 * plain / TAU - low) / (high - low), factor)
                }
                Scaling::Yarn { factor, low, high, original, rounded } => {
                    let pair_with =
                        |turns: f32| dims / 2.0 * (original as f32 / (TAU * turns)).log(self.base);
                    let (first, last) = (pair_with(high), pair_with(low));
                    let (first, last) =
                        if rounded { (first.floor(), last.ceil()) } else { (first, last) };
                    let (first, last) = (first.max(0.0), last.min(dims - 1.0));
                    blend(1.0 - (pair as f32 - first) / (last - first).max(0.001), factor)
                }
                Scaling::Listed { ref short, long: ref divisors, .. } => {
                    let divisors = if long { divisors } else { short };
                    plain / divisors.get(pair).filter(|_| 2 * divisors.len() == self.dims)?
                }
            })
        };
        let sound = self.dims.is_multiple_of(2) && self.amplitude.is_finite();
        (0..self.dims / 2).map(|pair| frequency(pair).filter(|f| sound && f.is_finite())).collect()
    }
}
