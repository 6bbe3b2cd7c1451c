//! Cases for attention that a backend may quantise. One that does not must be as exact as ever.

use super::Suite;
use super::attention::{Variant, graph_in};
use super::caches::cross_attend;
use super::script::batch_of;
use crate::backend::ComputeType;
use crate::graph::{Attention, Builder, Heads, Mask};

pub(super) fn add(suite: &mut Suite) {
    for (variant, mask, dim, len) in [
        (Variant::Plain, Mask::FULL, 64, 333),
        (Variant::Grouped, Mask::FULL, 128, 70),
        (Variant::Bias, Mask::CAUSAL, 24, 270),
        (Variant::Capped, Mask::FULL, 136, 64),
    ] {
        let name = format!("quantised attention over {len} rows, {variant:?}, heads of {dim}");
        suite.quantised_case(name, ComputeType::has_inputs_in_int8, move |script| {
            let (g, width) = graph(variant.build(script, dim, mask)?);
            script.run_random(g, &[len, 1, 14], width)
        });
    }

    for (variant, dim, rows) in
        [(Variant::Plain, 64, 600), (Variant::Exposed, 10, 65), (Variant::Exposed, 64, 70)]
    {
        let name = format!("quantised cross-attention over {rows} rows, {variant:?}");
        suite.quantised_case(name, has_int8_cache, move |script| {
            let attention = variant.build(script, dim, Mask::FULL)?;
            cross_attend(script, &attention, rows, true)
        });
    }

    // A query is parallel to half of the keys, and a value is the same on all of those. The offsets
    // make no difference to the softmax, but would to a careless rounding.
    for dims in [2, 17, 64] {
        let name = format!("quantised attention whose sums are at their limit, in {dims} columns");
        suite.quantised_case(name, ComputeType::has_inputs_in_int8, move |script| {
            let heads = Heads { count: 1, dim: 64 };
            let (g, width) = graph(Attention { scale: 2.0 / dims as f32, ..Attention::new(heads) });
            let (program, mut features) = (script.compile(g)?, vec![0.0; 128 * width]);
            for (index, row) in features.chunks_mut(width).enumerate() {
                let sign = if index >> (dims % 6) & 1 == 0 { 1.0 } else { -1.0 };
                for column in (0..dims).map(|at| at * 8 % 63 + at / 63 * 63) {
                    (row[column], row[64 + column]) = (sign, sign + 2.0);
                }
                row[128..].fill(sign + 0.5);
            }
            script.run(program, &batch_of(&[features]))
        });
    }
}

fn has_int8_cache(compute_type: ComputeType) -> bool {
    compute_type.has_inputs_in_int8() || compute_type.quantises_only_weights()
}

fn graph(attention: Attention) -> (Builder, usize) {
    let mut g = Builder::default();
    g.allow_quantised_attention();
    graph_in(g, attention)
}
