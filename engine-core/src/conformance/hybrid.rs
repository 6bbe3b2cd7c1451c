//! Cases for decoders that keep more than one kind of state: linear attention, layers with heads of
//! their own, and attention over both caches at once.

use super::Suite;
use super::script::{Observation, Script, batch_of};
use crate::Result;
use crate::backend::{Recurrence, Role, StateId, StateSpec};
use crate::graph::{Attention, Builder, Cache, DeltaRule, Heads, Mask};

/// Each step lists its sequences as the one of the step before that they continue, and their new rows.
const STEPS: [&[(usize, usize)]; 4] =
    [&[(0, 9), (0, 2)], &[(0, 1), (0, 1), (1, 2)], &[(2, 1), (0, 5), (2, 1)], &[(1, 1)]];

pub(super) fn add(suite: &mut Suite) {
    for (keys, values, taps) in
        [((2, 128), (4, 40), 4), ((1, 10), (3, 7), 3), ((1, 24), (1, 136), 1)]
    {
        let [keys, values] = [keys, values].map(|(count, dim)| Heads { count, dim });
        suite.case(
            format!("linear attention, heads of {} and {}", keys.dim, values.dim),
            move |script| linear_attention(script, keys, values, taps),
        );
    }
    for dims in [[64, 512], [10, 16], [256, 264]] {
        suite.case(format!("paged attention, heads of {dims:?} in turn"), move |script| {
            let heads = |layer: usize| Heads { count: 2 - layer % 2, dim: dims[layer % 2] };
            let layers = (0..3).map(|layer| Attention::new(heads(layer)));
            decode(script, &Vec::from_iter(layers), 0)
        });
    }
    for (dim, rows, before) in [(64, 300, None), (10, 7, Some(3))] {
        suite.case(format!("merged attention over {rows} rows, heads of {dim}"), move |script| {
            let mask = Mask { before, ..Mask::CAUSAL };
            let plain = Attention::new(Heads { count: 4, dim });
            decode(
                script,
                &vec![Attention { kv_heads: 2, mask, merges_cross: true, ..plain }; 2],
                rows,
            )
        });
    }
}

fn linear_attention(
    script: &mut Script<'_>,
    keys: Heads,
    values: Heads,
    taps: usize,
) -> Result<()> {
    let channels = 2 * keys.width() + values.width();
    let (mut g, width) = (Builder::default(), channels + 2 * values.count);
    let (x, gates) = g.input(width).split(channels);
    for _ in 0..2 {
        let convolved = g.causal_conv(x, &script.weight(Role::Table, taps, channels)?);
        g.output(convolved);
        let rates = Vec::from_iter(script.numbers(values.count, 0.5).iter().map(|it| it.abs()));
        let (rates, biases) = (script.load(Role::Table, 1, &rates)?, script.vector(values.count)?);
        let y = g.delta_rule(x, gates, DeltaRule { keys, values, rates, biases });
        g.output(y);
    }
    let len = 2 * ((taps - 1) * channels + values.width() * keys.dim);
    let program = script.compile(g)?;

    let mut ends: Vec<(usize, Option<StateId>)> = vec![(0, None)];
    for step in STEPS {
        let features = script.features(&Vec::from_iter(step.iter().map(|it| it.1)), width);
        let (mut batch, earlier) = (batch_of(&features), std::mem::take(&mut ends));
        for (sequence, &(parent, rows)) in batch.sequences.iter_mut().zip(step) {
            let ((position, before), after) =
                (earlier[parent], script.allocate(StateSpec::Recurrent { len })?);
            (sequence.position, sequence.recurrence) =
                (position, Some(Recurrence { before, after }));
            ends.push((position + rows, Some(after)));
        }
        script.run(program, &batch)?;
        batch.sequences.push(batch.sequences[0]);
        let writes_twice = script.backend.run(program, &batch);
        script.observe(Observation::Refused(writes_twice.is_err()));
    }
    Ok(())
}

/// Runs a decoder of bare attention `layers`, over an encoder output of `encoded` rows if they merge.
fn decode(script: &mut Script<'_>, layers: &[Attention], encoded: usize) -> Result<()> {
    let width = layers.iter().map(|layer| 3 * layer.heads.width()).max().unwrap_or(0);
    let [mut encoder, mut decoder] = [(); 2].map(|()| Builder::default());
    let inputs = [encoder.input(width), decoder.input(width)];
    for (layer, attention) in layers.iter().enumerate() {
        let heads = attention.key_heads();
        let [of_encoder, (q, k, v)] = inputs.map(|x| {
            let (q, rest) = x.split(attention.heads.width());
            let (first, rest) = rest.split(heads.width());
            let second = rest.split(heads.width()).0;
            if layer == 0 { (q, first, second) } else { (q, second, first) }
        });
        if attention.merges_cross {
            encoder.kv_write(of_encoder.1, of_encoder.2, heads, Cache::CrossAttention, layer);
        }
        let keys = decoder.kv_write(k, v, heads, Cache::SelfAttention, layer);
        let mask = Mask { after: Some(0), ..attention.mask };
        let y = decoder.attention(q, keys, Attention { mask, ..attention.clone() });
        decoder.output(y);
    }
    let decoder = decoder.finish()?;
    let mut encoder_output = None;
    if let Some(kv) = decoder.cache(Cache::CrossAttention) {
        encoder_output =
            Some(script.allocate(StateSpec::EncoderOutput { rows: encoded, width: 0, kv })?);
        let (program, features) = (script.compile(encoder)?, script.features(&[encoded], width));
        let mut batch = batch_of(&features);
        batch.sequences[0].encoder_output = encoder_output;
        script.run(program, &batch)?;
    }
    let kv = decoder.cache(Cache::SelfAttention).expect("the layers write to it");
    let (program, kv_cache) =
        (script.backend.compile(decoder)?, script.allocate(StateSpec::KvCache { slots: 1, kv })?);

    let (mut tables, mut slots) = (vec![Vec::new()], 0);
    for step in STEPS {
        let extend = |&(parent, rows): &(usize, usize)| {
            slots += rows as u32;
            Vec::from_iter(tables[parent].iter().copied().chain(slots - rows as u32..slots))
        };
        tables = step.iter().map(extend).collect();
        script.backend.grow(kv_cache, slots as usize)?;
        let features = script.features(&Vec::from_iter(step.iter().map(|it| it.1)), width);
        let mut batch = batch_of(&features);
        batch.kv_cache = Some(kv_cache);
        for ((sequence, table), (_, rows)) in batch.sequences.iter_mut().zip(&tables).zip(step) {
            (sequence.position, sequence.slots) = (table.len() - rows, table);
            sequence.encoder_output = encoder_output;
        }
        script.run(program, &batch)?;
    }
    Ok(())
}
