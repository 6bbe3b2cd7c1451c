//! Transformer-XL's relative positions, as tables that are computed once.
//!
//! A score is `(q + u) k + (q + v) p`, where `p` is a projection of the sinusoids of the distance.
//! With `u` in the query that is `(q + u) (k + p) + (v - u) p`, whose last term is a constant.

use std::sync::{Arc, LazyLock};

use latimer_engine_core::Result;
use latimer_engine_core::backend::Role;
use latimer_engine_core::graph::{Attention, Heads, PositionTerm};
use latimer_engine_core::tensor::Tensor;
use ndarray::{Array2, ArrayView2};

use super::{MAX_FRAMES, Network};
use crate::config::EncoderConfig;

/// A row for each distance from a query to a key, made when it is first needed.
#[derive(Clone)]
pub(super) struct Sinusoids {
    /// The row of a key at the query's own position.
    zero: usize,
    table: Arc<LazyLock<Array2<f32>, MakeTable>>,
}

type MakeTable = Box<dyn FnOnce() -> Array2<f32> + Send>;

impl Sinusoids {
    pub(super) fn new(config: &EncoderConfig) -> Self {
        let (zero, width) = (MAX_FRAMES / config.subsampling_factor - 1, config.hidden_size);
        let make = move || {
            let frequency = |pair: usize| 10_000f32.powf((2 * pair) as f32 / width as f32).recip();
            let frequencies = Vec::from_iter((0..width / 2).map(frequency));
            Array2::from_shape_fn((2 * zero + 1, width), |(entry, column)| {
                let angle = (zero as f32 - entry as f32) * frequencies[column / 2];
                if column % 2 == 0 { angle.sin() } else { angle.cos() }
            })
        };
        Self { zero, table: Arc::new(LazyLock::new(Box::new(make))) }
    }

    /// The table times the transpose of the square matrix `weight`.
    fn projected(&self, weight: &[f32]) -> Vec<f32> {
        let width = self.table.ncols();
        let weight = ArrayView2::from_shape((width, width), weight).expect("its shape was checked");
        self.table.dot(&weight.t()).iter().copied().collect()
    }
}

impl Network<'_> {
    pub(super) fn position_term(
        &mut self,
        name: &str,
        &Attention { heads, scale, .. }: &Attention,
        sinusoids: &Sinusoids,
    ) -> Result<PositionTerm> {
        let (Heads { count, dim }, width, zero) = (heads, heads.width(), sinusoids.zero);
        let weight = self.tensor(&format!("{name}.relative_k_proj.weight"), &[width, width])?;
        let sinusoids = sinusoids.clone();
        let keys =
            Tensor::derived("of sinusoids", [weight], &[2 * zero + 1, width], move |[it]| {
                sinusoids.projected(&it)
            });
        let bias = |part| self.tensor(&format!("{name}.bias_{part}"), &[count, dim]);
        let sources = [&keys, bias("u")?, bias("v")?];
        let bias =
            Tensor::derived("of heads", sources, &[count, 2 * zero + 1], move |[keys, u, v]| {
                let of_entry = |head: usize, key: &[f32]| {
                    scale * heads.columns(head).map(|at| (v[at] - u[at]) * key[at]).sum::<f32>()
                };
                let pairs =
                    (0..count).flat_map(|head| keys.chunks(width).map(move |key| (head, key)));
                pairs.map(|(head, key)| of_entry(head, key)).collect()
            });
        Ok(PositionTerm::TransformerXl {
            keys: self.load(&format!("{name}.position_keys"), Role::PositionKeys, &keys)?,
            bias: self.load(&format!("{name}.position_bias"), Role::Table, &bias)?,
            zero,
        })
    }
}
