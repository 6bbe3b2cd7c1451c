//! Cases for a linear layer and the op after it, which a backend may run as one.

use super::Suite;
use super::script::batch_of;
use crate::backend::{Role, StateSpec};
use crate::graph::{Activation, Attention, Builder, Cache, Heads, KvShape, Mask, Norm, NormKind};

pub(super) fn add(suite: &mut Suite) {
    let shapes =
        [(5, 4168, 40), (1, 24, 1280), (37, 2056, 72), (270, 16, 136), (9, 33, 64), (1100, 8, 264)];
    shapes.into_iter().for_each(|shape| add_norms(suite, shape));

    for (rows, width, kind) in [
        (1, 2056, NormKind::Rms),
        (5, 328, NormKind::Layer),
        (8, 24, NormKind::Layer),
        (9, 40, NormKind::Rms),
    ] {
        suite.case(
            format!("{kind:?} norm before gated linear layers, {rows}x{width}"),
            move |script| {
                let mut g = Builder::default();
                let x = g.input(width);
                let x = g.bias(x, &script.vector(width)?);
                let shift = (kind == NormKind::Layer).then(|| script.vector(width)).transpose()?;
                let x =
                    g.norm(x, Norm { kind, scale: script.vector(width)?, shift, epsilon: 1e-5 });
                let gate = g.linear(x, &script.weight(Role::Matrix, 37, width)?);
                let gate = g.activate(gate, Activation::Silu);
                let y = g.linear(x, &script.weight(Role::Matrix, 37, width)?);
                let y = g.multiply(y, gate);
                g.output(y);
                script.run_random(g, &[rows], width)
            },
        );
    }

    for (rows, read_again) in [(3, false), (21, false), (260, false), (3, true)] {
        let name = format!("cache write after linear of {rows} rows, keys read again {read_again}");
        suite.case(name, move |script| {
            let heads = Heads { count: 2, dim: 16 };
            let mut g = Builder::default();
            let x = g.input(40);
            let y = g.linear(x, &script.weight(Role::Matrix, 3 * heads.width(), 40)?);
            let (q, rest) = g.bias(y, &script.vector(y.width)?).split(heads.width());
            let (k, v) = rest.split(heads.width());
            let keys = g.kv_write(k, v, heads, Cache::SelfAttention, 1);
            let y = g.attention(q, keys, Attention { mask: Mask::CAUSAL, ..Attention::new(heads) });
            g.output(y);
            if read_again {
                g.output(k);
            }
            let program = script.compile(g)?;

            let kv = KvShape::new(2, heads);
            let mut slots: Vec<u32> = (0..rows as u32).collect();
            script.rng.shuffle(&mut slots);
            let features = script.features(&[rows], 40);
            let mut batch = batch_of(&features);
            batch.kv_cache = Some(script.allocate(StateSpec::KvCache { slots: rows, kv })?);
            batch.sequences[0].slots = &slots;
            script.run(program, &batch)
        });
    }
}

pub(super) fn add_norms(suite: &mut Suite, (rows, inputs, width): (usize, usize, usize)) {
    for kind in [NormKind::Layer, NormKind::Rms] {
        suite.case(format!("{kind:?} norm after linear {rows}x{inputs}x{width}"), move |script| {
            let mut g = Builder::default();
            let (residual, x) = g.input(width + inputs).split(width);
            let mut sum = g.linear(x, &script.weight(Role::Matrix, width, inputs)?);
            let mut shift = None;
            if kind == NormKind::Layer {
                sum = g.bias(sum, &script.vector(width)?);
                sum = g.add(sum, residual);
                shift = Some(script.vector(width)?);
            }
            let y = g.norm(sum, Norm { kind, scale: script.vector(width)?, shift, epsilon: 1e-5 });
            g.output(sum);
            g.output(y);
            script.run_random(g, &[rows], width + inputs)
        });
    }
}
