//! Cases for state that outlives a run: the paged KV cache, and encoder outputs.

use super::Suite;
use super::attention::Variant;
use super::rows::rope;
use super::script::{Observation, Script, batch_of};
use crate::Result;
use crate::backend::{ProgramId, StateId, StateSpec};
use crate::graph::{Attention, Builder, Cache, Heads, Keys, KvShape, Mask, Rope};

const LAYERS: usize = 2;

pub(super) fn add(suite: &mut Suite) {
    for variant in Variant::ALL {
        for dim in [64, 10] {
            suite.case(format!("paged attention, {variant:?}, heads of {dim}"), move |script| {
                let attention = variant.build(script, dim, Mask::CAUSAL)?;
                decode(script, &attention, false, 21)
            });
        }
    }
    for (dim, prompt) in [(64, 270), (128, 40), (256, 270)] {
        suite.case(
            format!("paged attention with rotated keys, after {prompt} rows, heads of {dim}"),
            move |script| {
                let attention = Variant::Grouped.build(script, dim, Mask::CAUSAL)?;
                decode(script, &attention, true, prompt)
            },
        );
    }
    // The more queries there are, the fewer of a GPU's threads each gets.
    for (variant, count, kv_heads, dim, sequences) in [
        (Variant::Plain, 5, 5, 24, 411),
        (Variant::Grouped, 4, 2, 72, 1025),
        (Variant::Windowed, 7, 7, 8, 1171),
        (Variant::Windowed, 3, 1, 136, 733),
    ] {
        suite.case(
            format!("paged attention of {sequences} sequences, {variant:?}"),
            move |script| {
                let attention = variant.build(script, dim, Mask::CAUSAL)?;
                let attention = Attention { heads: Heads { count, dim }, kv_heads, ..attention };
                let crowd = Vec::from_iter((0..sequences).map(|index| (index % 3, 1)));
                take_steps(script, &attention, false, &[&[(0, 1), (0, 18), (0, 4)], &crowd])
            },
        );
    }
    for variant in [Variant::Plain, Variant::Grouped, Variant::Exposed] {
        for (dim, rows) in [(64, 1500), (64, 65), (10, 130), (96, 17), (200, 270)] {
            suite.case(
                format!("cross-attention over {rows} rows, {variant:?}, heads of {dim}"),
                move |script| {
                    let attention = variant.build(script, dim, Mask::FULL)?;
                    cross_attend(script, &attention, rows, false)
                },
            );
        }
    }
    suite.case("batches that do not fit the graph are refused", refusals);
}

/// A decoder of bare attention layers, and the width of its input.
fn decoder(
    script: &mut Script<'_>,
    attention: &Attention,
    rotated: bool,
) -> Result<(ProgramId, usize)> {
    let heads = attention.key_heads();
    let width = LAYERS * (attention.heads.width() + 2 * heads.width());
    let mut g = Builder::default();
    let mut rest = g.input(width);
    for layer in 0..LAYERS {
        let (mut q, mut k, v);
        (q, rest) = rest.split(attention.heads.width());
        (k, rest) = rest.split(heads.width());
        (v, rest) = rest.split(heads.width());
        if rotated {
            // A GPU rotates queries and keys in one launch if they are rotated alike.
            let of_keys = rope(script, heads.dim, heads.dim / 4, layer == 0)?;
            q = g.rope(q, Rope { interleaved: true, ..of_keys.clone() });
            k = g.rope(k, of_keys);
        }
        let keys = g.kv_write(k, v, heads, Cache::SelfAttention, layer);
        let y = g.attention(q, keys, attention.clone());
        g.output(y);
    }
    Ok((script.compile(g)?, width))
}

/// Prefills two prompts, then forks, reorders and extends them as a beam search does, while the
/// KV cache grows.
pub(super) fn decode(
    script: &mut Script<'_>,
    attention: &Attention,
    rotated: bool,
    prompt: usize,
) -> Result<()> {
    let steps: [&[(usize, usize)]; 6] = [
        &[(0, prompt), (0, 3)],
        &[(0, 1), (0, 1), (0, 1), (1, 7)],
        &[(2, 1), (0, 1), (2, 1), (3, 1)],
        &[(1, 1), (1, 1), (0, 1), (3, 1)],
        &[(3, 1), (2, 1), (0, 1), (1, 1)],
        &[(1, 1)],
    ];
    take_steps(script, attention, rotated, &steps)
}

/// Each step lists its sequences as the table that they continue, and their new rows.
fn take_steps(
    script: &mut Script<'_>,
    attention: &Attention,
    rotated: bool,
    steps: &[&[(usize, usize)]],
) -> Result<()> {
    let (program, width) = decoder(script, attention, rotated)?;
    let kv = KvShape::new(LAYERS, attention.key_heads());
    let mut slots = steps[0].iter().map(|&(_, len)| len).sum();
    let kv_cache = script.allocate(StateSpec::KvCache { slots, kv })?;
    let mut free: Vec<u32> = (0..slots as u32).collect();
    script.rng.shuffle(&mut free);

    let mut tables = vec![Vec::new()];
    for step in steps {
        let lengths: Vec<usize> = step.iter().map(|&(_, len)| len).collect();
        let rows: usize = lengths.iter().sum();
        if free.len() < rows {
            let more = rows.max(20);
            free.extend(slots as u32..(slots + more) as u32);
            slots += more;
            script.backend.grow(kv_cache, slots)?;
        }
        let extend = |&(parent, len): &(usize, usize)| {
            [&tables[parent], &free.split_off(free.len() - len)[..]].concat()
        };
        tables = step.iter().map(extend).collect();

        let features = script.features(&lengths, width);
        let mut batch = batch_of(&features);
        batch.kv_cache = Some(kv_cache);
        for ((sequence, table), len) in batch.sequences.iter_mut().zip(&tables).zip(lengths) {
            (sequence.position, sequence.slots) = (table.len() - len, table);
        }
        script.run(program, &batch)?;
    }
    Ok(())
}

/// Writes encoder outputs of different lengths, reads them back, and attends to them in groups.
pub(super) fn cross_attend(
    script: &mut Script<'_>,
    attention: &Attention,
    rows: usize,
    may_quantise: bool,
) -> Result<()> {
    let heads = attention.key_heads();
    let (mut encoder, mut decoder) = (Builder::default(), Builder::default());
    if may_quantise {
        encoder.allow_quantised_attention();
        decoder.allow_quantised_attention();
    }
    let width = 5 + 2 * LAYERS * heads.width();
    let (stored, mut rest) = encoder.input(width).split(5);
    encoder.store(stored);
    let q = decoder.input(attention.heads.width());
    for layer in 0..LAYERS {
        let (k, v);
        (k, rest) = rest.split(heads.width());
        (v, rest) = rest.split(heads.width());
        encoder.kv_write(k, v, heads, Cache::CrossAttention, layer);
        let y = decoder.attention(
            q,
            Keys::Cached { cache: Cache::CrossAttention, layer },
            attention.clone(),
        );
        decoder.output(y);
    }
    let (encoder, decoder) = (script.compile(encoder)?, script.compile(decoder)?);

    let lengths = [rows, 1, 33];
    let kv = KvShape { may_quantise, ..KvShape::new(LAYERS, heads) };
    let allocate = |&rows| script.allocate(StateSpec::EncoderOutput { rows, width: 5, kv });
    let encoder_outputs = lengths.iter().map(allocate).collect::<Result<Vec<_>>>()?;
    let run = |script: &mut Script<'_>, program, width, sequences: &[(usize, usize)]| {
        let lengths: Vec<usize> = sequences.iter().map(|&(_, len)| len).collect();
        let features = script.features(&lengths, width);
        let mut batch = batch_of(&features);
        for (sequence, &(encoder_output, _)) in batch.sequences.iter_mut().zip(sequences) {
            sequence.encoder_output = Some(encoder_outputs[encoder_output]);
        }
        script.run(program, &batch)
    };

    run(script, encoder, width, &[(0, lengths[0]), (1, lengths[1]), (2, lengths[2])])?;
    for &encoder_output in &encoder_outputs {
        let stored = script.backend.read(encoder_output)?;
        script.observe(Observation::Numbers(stored));
    }
    run(script, decoder, q.width, &[(0, 1); 5])?;
    run(script, decoder, q.width, &[(2, 1); 5])?;
    run(script, decoder, q.width, &[(0, 1); 19])?;
    run(script, decoder, q.width, &[(2, 53), (0, 1), (0, 3), (1, 1), (0, 1)])
}

fn refusals(script: &mut Script<'_>) -> Result<()> {
    let attention = Variant::Plain.build(script, 8, Mask::CAUSAL)?;
    let (program, width) = decoder(script, &attention, false)?;
    let kv = KvShape::new(LAYERS, attention.heads);
    let kv_cache = script.allocate(StateSpec::KvCache { slots: 4, kv })?;
    let shallow =
        script.allocate(StateSpec::KvCache { slots: 4, kv: KvShape { layers: 1, ..kv } })?;
    let features = script.features(&[2], width);
    let attempts: [(Option<StateId>, &[u32]); 5] = [
        (None, &[0, 1]),
        (Some(shallow), &[0, 1]),
        (Some(kv_cache), &[0, 4]),
        (Some(kv_cache), &[0]),
        (Some(kv_cache), &[3, 1]),
    ];
    for (kv_cache, slots) in attempts {
        let mut batch = batch_of(&features);
        (batch.kv_cache, batch.sequences[0].slots) = (kv_cache, slots);
        let refused = script.run(program, &batch).is_err();
        script.observe(Observation::Refused(refused));
    }
    Ok(())
}
