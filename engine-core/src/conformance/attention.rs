//! Cases for attention over a sequence's own rows, and the variants that every source shares.

use super::Suite;
use super::script::{Script, batch_of};
use crate::Result;
use crate::backend::Role;
use crate::graph::{Attention, Builder, Heads, Keys, Mask, PositionTerm};

/// One feature of attention, on top of the plain op.
#[derive(Clone, Copy, Debug)]
pub(super) enum Variant {
    Plain,
    Grouped,
    Windowed,
    Alibi,
    Bias,
    Shaw,
    ShawKeys,
    Exposed,
    Capped,
}

impl Variant {
    pub(super) const ALL: [Self; 9] = [
        Self::Plain,
        Self::Grouped,
        Self::Windowed,
        Self::Alibi,
        Self::Bias,
        Self::Shaw,
        Self::ShawKeys,
        Self::Exposed,
        Self::Capped,
    ];

    /// Attention with four heads of `dim`.
    pub(super) fn build(
        self,
        script: &mut Script<'_>,
        dim: usize,
        mask: Mask,
    ) -> Result<Attention> {
        let mut attention = Attention { mask, ..Attention::new(Heads { count: 4, dim }) };
        match self {
            Self::Plain => {}
            Self::Grouped => attention.kv_heads = 2,
            Self::Windowed => {
                attention.mask = Mask { before: Some(5), after: mask.after.or(Some(2)) }
            }
            Self::Alibi => {
                let slopes = script.load(Role::Table, 1, &[0.5, 0.25, 0.0625, 0.004])?;
                attention.position = Some(PositionTerm::Alibi { slopes });
            }
            Self::Bias => {
                let table = script.weight(Role::Table, 4, 19)?;
                attention.position = Some(PositionTerm::Bias { table, zero: 11 });
            }
            Self::Shaw | Self::ShawKeys => {
                let keys = script.weight(Role::Table, 9, dim)?;
                let values = matches!(self, Self::Shaw)
                    .then(|| script.weight(Role::Table, 9, dim))
                    .transpose()?;
                attention.position = Some(PositionTerm::Shaw { keys, values, zero: 5 });
            }
            Self::Exposed => attention.expose = vec![1, 3],
            Self::Capped => attention.cap = Some(0.7),
        }
        Ok(attention)
    }
}

pub(super) fn add(suite: &mut Suite) {
    for variant in Variant::ALL {
        for (mask, dim) in
            [(Mask::FULL, 64), (Mask::CAUSAL, 64), (Mask::FULL, 6), (Mask::CAUSAL, 24)]
        {
            let causal = if mask == Mask::CAUSAL { "causal " } else { "" };
            suite.case(format!("{causal}attention, {variant:?}, heads of {dim}"), move |script| {
                let (g, width) = graph(variant.build(script, dim, mask)?);
                script.run_random(g, &[67, 1, 14], width)
            });
        }
    }

    for (len, dim) in [(513, 64), (300, 80), (130, 128), (70, 256), (64, 32)] {
        for variant in [Variant::Plain, Variant::Windowed] {
            suite.case(
                format!("attention over {len} rows, {variant:?}, heads of {dim}"),
                move |script| {
                    let attention = variant.build(script, dim, Mask::FULL)?;
                    let (g, width) = graph(Attention {
                        heads: Heads { count: 2, dim },
                        kv_heads: 2,
                        ..attention
                    });
                    script.run_random(g, &[len], width)
                },
            );
        }
    }

    suite.case("attention with scores far beyond the range of exp", |script| {
        let (g, width) =
            graph(Attention { scale: 8.0, ..Attention::new(Heads { count: 1, dim: 64 }) });
        let program = script.compile(g)?;
        // Whole numbers give scores that are exact or nearly so, so the softmax is what is on
        // trial.
        let features = [script.numbers(300 * width, 1.5).iter().map(|x| x.round()).collect()];
        script.run(program, &batch_of(&features))
    });

    suite.case("attention with many weights below the normal range of f16", |script| {
        let (g, width) =
            graph(Attention { scale: 1.0, ..Attention::new(Heads { count: 1, dim: 8 }) });
        let program = script.compile(g)?;
        // The first key outweighs each other one 2^14.4 times, and its value has the other sign.
        let mut features = vec![0.0; 400 * width];
        for (index, row) in features.chunks_mut(width).enumerate() {
            let (key, value) = if index == 0 { (10.0, -1.0) } else { (0.0, 1.0) };
            (row[0], row[8], row[16]) = (1.0, key, value);
        }
        script.run(program, &batch_of(&[features]))
    });
}

/// Attention over an input that holds queries, keys and values side by side, and its width.
pub(super) fn graph(attention: Attention) -> (Builder, usize) {
    graph_in(Builder::default(), attention)
}

pub(super) fn graph_in(mut g: Builder, attention: Attention) -> (Builder, usize) {
    let (queries, keys) = (attention.heads.width(), attention.key_heads().width());
    let (q, rest) = g.input(queries + 2 * keys).split(queries);
    let (k, v) = rest.split(keys);
    let y = g.attention(q, Keys::Inline { k, v }, attention);
    g.output(y);
    (g, queries + 2 * keys)
}
