//! The ways in which a row learns its position, and the tables that are computed for them.

use latimer_engine_core::tensor::{Element, Tensor};

/// The most positions, or distances, that a table is computed for.
pub(crate) const MAX_COMPUTED: usize = 4096;

/// A position scheme.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Positions {
    /// A stored table is added to the embeddings.
    Table,
    /// A computed table is added to the embeddings.
    Sinusoids(Sinusoids),
    /// Each layer has Shaw's key and value vectors for the distances up to some limit.
    Shaw,
    /// T5's bias for each head and bucket of distances. A layer without its own has the first layer's.
    Buckets {
        /// From here on, all distances share a bucket.
        max_distance: usize,
    },
    /// Each layer's [`LayerAttention`](crate::LayerAttention) says how it rotates queries and keys.
    Rotary,
    /// A convolution of the stem's has added them.
    Convolved,
    /// Scores fall with distance, at a rate for each head.
    Alibi {
        /// Whether the scale of the scores applies to the rates too.
        scaled: bool,
    },
}

/// Sines in the first half of a row and cosines in the second, of frequencies that fall
/// geometrically from one towards one ten-thousandth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sinusoids {
    /// The position that a sequence starts at.
    pub(crate) first: usize,
    /// The number of positions.
    pub(crate) count: usize,
    /// Whether the last frequency is one ten-thousandth, rather than a step short of it.
    pub(crate) reaches_end: bool,
    /// What the values are rounded to.
    pub(crate) element: Element,
}

impl Sinusoids {
    /// What a CTranslate2 model uses when it stores no table.
    pub(crate) const CTRANSLATE2: Self =
        Self { first: 1, count: MAX_COMPUTED, reaches_end: true, element: Element::F32 };

    /// A row of `width` for each position.
    pub(crate) fn table(self, width: usize) -> Result<Tensor, String> {
        let pairs = width / 2;
        let steps = pairs.saturating_sub(self.reaches_end.into()).max(1) as f64;
        let frequencies: Vec<f64> = (0..pairs).map(|i| 1e-4_f64.powf(i as f64 / steps)).collect();
        let mut values = Vec::with_capacity(self.count * width);
        for position in self.first..self.first + self.count {
            for wave in [f64::sin, f64::cos] {
                values.extend(frequencies.iter().map(|f| wave(position as f64 * f) as f32));
            }
        }
        Tensor::from_rounded(&[self.count, width], &values, self.element).ok_or_else(|| {
            format!("sinusoids cannot fill {} positions of width {width}", self.count)
        })
    }
}

/// ALiBi's rate for each of `heads`. They fall geometrically to 1/256 over the largest power of two,
/// and the other heads take rates from in between.
pub(crate) fn alibi_slopes(heads: usize) -> impl Iterator<Item = f32> {
    let whole = 1 << heads.ilog2();
    let steps = (1..=whole).map(|head| 2 * head).chain((1..).step_by(2)).take(heads);
    steps.map(move |step| (-4.0 * step as f32 / whole as f32).exp2())
}

/// Spreads `biases`, a row for each bucket, into a row for each head and a column for each key
/// from `max_distance` before the query: up to the query if `causal`, or else as far beyond it.
pub(crate) fn bias_by_distance(
    biases: &Tensor,
    max_distance: usize,
    causal: bool,
) -> Result<Tensor, String> {
    let (heads, values) = (biases.cols(), &biases.to_vec());
    // Without a mask, the second half of the buckets is for the keys after the query.
    let buckets = if causal { biases.rows() } else { biases.rows() / 2 };
    let misfit = || {
        format!(
            "a relative_attention_max_distance of {max_distance} is out of range for {} buckets",
            biases.rows()
        )
    };
    if buckets < 2 || !(buckets / 2 + 1..=MAX_COMPUTED).contains(&max_distance) {
        return Err(misfit());
    }

    let bucket = |distance| bucket(distance, buckets, max_distance);
    let after = (1..=max_distance).filter(|_| !causal).map(|distance| buckets + bucket(distance));
    let keys: Vec<usize> = (0..=max_distance).rev().map(bucket).chain(after).collect();
    let table = (0..heads).flat_map(|head| keys.iter().map(move |key| values[key * heads + head]));
    Tensor::from_values(&[heads, keys.len()], &table.collect::<Vec<_>>()).ok_or_else(misfit)
}

/// Half of the buckets hold one distance each, and the others widen geometrically. The arithmetic
/// is in `f32` because that decided the boundaries in training.
fn bucket(distance: usize, buckets: usize, max_distance: usize) -> usize {
    let exact = buckets / 2;
    if distance < exact {
        return distance;
    }
    let log = |distance: usize| (distance as f32 / exact as f32).ln();
    let wide = log(distance) / log(max_distance) * (buckets - exact) as f32;
    (exact + wide as usize).min(buckets - 1)
}
