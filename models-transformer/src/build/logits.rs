//! From a decoder's last states to its logits.
//!
//! A language model's last states have a few huge columns. In 8 bits, those would leave no precision
//! to the others, and would magnify the rounding of their own weights.

use latimer_engine_core::Result;
use latimer_engine_core::backend::Role;
use latimer_engine_core::graph::{Activation, InputRounding, Value, Weight};
use latimer_engine_core::tensor::{Element, Tensor};

use super::Network;
use crate::{Family, Transformer};

const SCOPE: &str = "decoder/projection";
const WEIGHT: &str = "decoder/projection/weight";
/// A column is an outlier if the last norm scales it up this much more than the median one.
const OUTLYING: f32 = 6.0;
/// The most columns that are corrected.
const OUTLIERS: usize = 16;

/// What the output layer's weights lose by rounding, in its outlying columns.
pub(super) struct Correction {
    /// Picks those columns from a row.
    columns: Weight,
    errors: Weight,
}

impl Transformer {
    pub(super) fn logits(
        &self,
        net: &mut Network<'_, '_>,
        x: Value,
        correction: Option<Correction>,
    ) -> Result<Value> {
        let shape = [Some(self.vocabulary_size()?), Some(x.width)];
        let mut weight = net.weights.load(WEIGHT, Role::SensitiveMatrix, &shape)?;
        if self.spec.family == Family::Generator {
            weight = weight.with(InputRounding::TwoPasses);
        }
        let logits = net.graph.linear(x, &weight);
        let mut logits = net.bias(logits, SCOPE)?;
        if let Some(Correction { columns, errors }) = correction {
            let outliers = net.graph.linear(x, &columns.with(InputRounding::TwoPasses));
            let lost = net.graph.linear(outliers, &errors);
            logits = net.graph.add(logits, lost);
        }
        Ok(self
            .spec
            .output_cap
            .map_or(logits, |cap| net.graph.activate(logits, Activation::Cap(cap))))
    }

    /// There is none unless the backend rounds the output layer, and that is a language model's with
    /// outlying columns.
    pub(super) fn correction(&self, net: &mut Network<'_, '_>) -> Result<Option<Correction>> {
        let (weights, width) = (&mut *net.weights, self.spec.decoder.width);
        let compute_type = weights.compute_type();
        let is_rounded = compute_type.has_inputs_in_int8() || compute_type.quantises_only_weights();
        let norm = "decoder/layer_norm/gamma";
        let follows_norm = weights.has(norm) && !weights.has("decoder/project_out/weight");
        if !is_rounded || !follows_norm || self.spec.family != Family::Generator {
            return Ok(None);
        }
        let offset = f32::from(u8::from(self.spec.decoder.norms_from_one));
        let gains = weights.tensor(norm, &[Some(width)])?.to_vec();
        let outliers = outliers(gains.iter().map(|gain| (gain + offset).abs()));
        let matrix = weights.tensor(WEIGHT, &[Some(self.vocabulary_size()?), Some(width)])?;
        if outliers.is_empty() || matrix.element() == Element::I8 {
            return Ok(None);
        }

        let mut derive = |name, rows: usize, values: &dyn Fn() -> Vec<f32>| {
            weights.derive(name, Role::SensitiveMatrix, || {
                let values = values();
                Tensor::from_values(&[rows, values.len() / rows], &values)
                    .ok_or_else(|| format!("{name} is empty"))
            })
        };
        let one_hot =
            |&outlier: &usize| (0..width).map(move |at| f32::from(u8::from(at == outlier)));
        let columns = || outliers.iter().flat_map(one_hot).collect();
        Ok(Some(Correction {
            columns: derive("decoder/outliers", outliers.len(), &columns)?,
            errors: derive("decoder/rounding_errors", matrix.rows(), &|| {
                errors(matrix, &outliers)
            })?,
        }))
    }
}

/// The columns whose `gains` are outlying, largest first.
fn outliers(gains: impl Iterator<Item = f32>) -> Vec<usize> {
    let mut gains = Vec::from_iter(gains.enumerate());
    gains.sort_by(|a, b| b.1.total_cmp(&a.1));
    let bar = OUTLYING * gains[gains.len() / 2].1;
    gains.iter().take(OUTLIERS).filter(|(_, gain)| *gain > bar).map(|(at, _)| *at).collect()
}

/// What each row of `matrix` loses in `columns` when it is quantised.
fn errors(matrix: &Tensor, columns: &[usize]) -> Vec<f32> {
    let (mut row, mut quants) = (vec![0.0; matrix.cols()], vec![0; matrix.cols()]);
    let mut errors = Vec::with_capacity(matrix.rows() * columns.len());
    for index in 0..matrix.rows() {
        let scale = matrix.read_row_int8(index, &mut row, &mut quants);
        errors.extend(columns.iter().map(|&at| row[at] - f32::from(quants[at]) * scale));
    }
    errors
}
