//! Attention for one query.

use super::Matrix;
use super::ops::{capped, dot};
use super::select::log_sum_exp;
use crate::graph::{Attention, PositionTerm};

/// A [`PositionTerm`] with its tables resolved.
#[derive(Clone, Copy)]
pub(super) enum Term<'a> {
    None,
    Alibi(&'a [f32]),
    Bias(&'a Matrix, usize),
    Shaw(&'a Matrix, Option<&'a Matrix>, usize),
    TransformerXl(&'a Matrix, &'a Matrix, usize),
}

/// The result for the query at `index` among the keys, and each head's weight on every key. The
/// mask applies to the first `own` keys.
pub(super) fn attend(
    query: &[f32],
    (index, own): (usize, usize),
    keys: &Matrix,
    values: &Matrix,
    attention: &Attention,
    term: Term<'_>,
) -> (Vec<f32>, Matrix) {
    let scale = f64::from(attention.scale);
    let masked = attention.mask.visible(index, own);
    let is_visible = |key: &usize| masked.contains(key) || *key >= own;
    let entry = |key, zero, entries| PositionTerm::entry(index, key, zero, entries);
    let (mut result, mut all_weights) = (Vec::new(), Matrix::new());

    for (head, query) in query.chunks(attention.heads.dim).enumerate() {
        let columns = attention.heads.columns(attention.key_head(head));
        let score = |key: usize| {
            let position = match term {
                Term::None => 0.0,
                Term::Alibi(slopes) => -f64::from(slopes[head]) * index.abs_diff(key) as f64,
                Term::Bias(table, zero) => table[head][entry(key, zero, table[head].len())].into(),
                Term::Shaw(table, _, zero) => {
                    scale * dot(query, &table[entry(key, zero, table.len())])
                }
                Term::TransformerXl(table, bias, zero) => {
                    let entry = entry(key, zero, table.len());
                    let relative = &table[entry][attention.heads.columns(head)];
                    scale * dot(query, relative) + f64::from(bias[head][entry])
                }
            };
            let product = scale * dot(query, &keys[key][columns.clone()]);
            attention.cap.map_or(product, |cap| capped(product, cap)) + position
        };
        let scores: Vec<f64> = (0..keys.len())
            .map(|key| if is_visible(&key) { score(key) } else { f64::NEG_INFINITY })
            .collect();
        let total = log_sum_exp(&scores);
        let weights: Vec<f64> = scores.iter().map(|score| (score - total).exp()).collect();

        for column in 0..attention.heads.dim {
            let value = |key: usize| {
                let position = match term {
                    Term::Shaw(_, Some(table), zero) => {
                        table[entry(key, zero, table.len())][column]
                    }
                    _ => 0.0,
                };
                f64::from(values[key][columns.start + column]) + f64::from(position)
            };
            let visible = (0..keys.len()).filter(is_visible);
            result.push(visible.map(|key| weights[key] * value(key)).sum::<f64>() as f32);
        }
        all_weights.push(weights.iter().map(|&weight| weight as f32).collect());
    }
    (result, all_weights)
}
