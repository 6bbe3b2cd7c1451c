//! From tokens to the rows that a stack starts from.

use latimer_engine_core::Result;
use latimer_engine_core::backend::Role;
use latimer_engine_core::graph::{ConvShape, Value};
use latimer_engine_core::tensor::Tensor;

use super::Network;
use crate::positions::MAX_COMPUTED;
use crate::{FactorMerge, Transformer};

impl Transformer {
    /// The embedding of each token of the decoder.
    pub(super) fn embed_target(&self, net: &mut Network<'_, '_>) -> Result<Value> {
        let stack = &self.spec.decoder;
        let projected = net.weights.has("decoder/project_in/weight");
        let shape = [None, (!projected).then_some(stack.width)];
        let table = net.weights.load("decoder/embeddings/weight", Role::SensitiveMatrix, &shape)?;
        let mut x = net.graph.embed_tokens(&table, stack.embedding_scale);
        if self.spec.starts_from_zero {
            // A gate that is shut at the first position, so that the table can stay tied.
            let positions = self.max_positions().1.unwrap_or(MAX_COMPUTED);
            let gate = net.weights.derive("decoder/start_gate", Role::Table, || {
                matrix(positions, x.width, |position, _| position > 0)
            })?;
            let gate = net.graph.embed_positions(&gate, x.rows);
            x = net.graph.multiply(x, gate);
        }
        net.optional_linear(x, "decoder/project_in", Some(stack.width))
    }

    /// The embedding of each token of the encoder, from [its input](crate::Vocabularies::source_input).
    pub(super) fn embed_source(&self, net: &mut Network<'_, '_>) -> Result<Value> {
        self.embed_factors(net, true)
    }

    /// Unless the input has `all` factors, it has the first, and the others' ids are zero.
    pub(super) fn embed_factors(&self, net: &mut Network<'_, '_>, all: bool) -> Result<Value> {
        let (width, scale) = (self.spec.encoder.width, self.spec.encoder.embedding_scale);
        let name = |factor| format!("encoder/embeddings_{factor}/weight");
        let factors = self.source_embeddings().len();
        if factors < 2 {
            let table = net.weights.load(&name(0), Role::SensitiveMatrix, &[None, Some(width)])?;
            return Ok(net.graph.embed_tokens(&table, scale));
        }

        // Each factor's table, and the column that it starts at.
        let (mut tables, mut column) = (Vec::new(), 0);
        for factor in 0..factors {
            let added = self.spec.factor_merge == FactorMerge::Add;
            let rest = width.saturating_sub(column);
            let cols = (added || factor + 1 == factors).then_some(rest);
            let table = net.weights.tensor(&name(factor), &[None, cols])?;
            tables.push((table, column));
            column += if added { 0 } else { table.cols() };
        }
        let table = net.weights.derive("encoder/factors", Role::SensitiveMatrix, || {
            let widened = tables.iter().map(|&(table, column)| widen(table, column, width));
            let stacked = widened.collect::<Option<Vec<_>>>().and_then(|all| Tensor::stack(&all));
            stacked.ok_or_else(|| "the factors' embeddings do not fit together".into())
        })?;
        let x = net.graph.embed_tokens(&table, scale);
        if !all {
            let others = net.weights.vector("encoder/other_factors", || {
                let mut sums = vec![0.0; width];
                for &(table, column) in &tables[1..] {
                    let mut row = vec![0.0; table.cols()];
                    table.read_row(0, &mut row);
                    sums.iter_mut().skip(column).zip(row).for_each(|(sum, x)| *sum += x * scale);
                }
                Some(sums)
            })?;
            return Ok(net.graph.bias(x, &others));
        }
        let sum = net.weights.derive("encoder/factor_sum", Role::Filter, || {
            matrix(width, factors * width, |channel, input| input % width == channel)
        })?;
        Ok(net.graph.conv1d(x, &sum, ConvShape { taps: factors, stride: factors, padding: 0 }, 1))
    }
}

/// `table` from `column` on, among zeros up to `width`.
fn widen(table: &Tensor, column: usize, width: usize) -> Option<Tensor> {
    if table.cols() == width {
        return Some(table.clone());
    }
    let mut values = vec![0.0; table.rows() * width];
    for (row, out) in values.chunks_mut(width).enumerate() {
        table.read_row(row, out.get_mut(column..column + table.cols())?);
    }
    Tensor::from_values(&[table.rows(), width], &values)
}

/// Ones where `is_one` says so for a row and a column, and zeros elsewhere.
fn matrix(
    rows: usize,
    cols: usize,
    is_one: impl Fn(usize, usize) -> bool,
) -> Result<Tensor, String> {
    let values: Vec<f32> = (0..rows * cols).map(|i| is_one(i / cols, i % cols).into()).collect();
    Tensor::from_values(&[rows, cols], &values).ok_or_else(|| "the model has no positions".into())
}
