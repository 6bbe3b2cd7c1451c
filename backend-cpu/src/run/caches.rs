//! Connects attention and cache writes to the place where a batch keeps its keys.

use bytemuck::{cast_slice, cast_slice_mut};
use half::f16;
use latimer_engine_core::Result;
use latimer_engine_core::backend::Sequence;
use latimer_engine_core::graph::{Attention, Cache, Heads, Keys, Rows, Value};

use super::{Operands, Run};
use crate::attention::{
    Band, Groups, Kernel, Layer, Source, Wide, pack, packed_head_len, write_slots,
};
use crate::simd::Simd;
use crate::view::View;

impl Run<'_, '_> {
    pub(super) fn kv_write<S: Simd>(
        &mut self,
        s: S,
        [keys, values]: [View<'_>; 2],
        rows: Rows,
        heads: Heads,
        (cache, layer): (Cache, usize),
    ) -> Result<()> {
        let (sequences, workers) = (self.batch.sequences.iter(), &mut *self.workers);
        if cache == Cache::SelfAttention {
            let slots = sequences.flat_map(|sequence| &sequence.slots[sequence.position..]);
            let slots: Vec<u32> = slots.copied().collect();
            let layer = self.states.get_mut(self.batch.state(cache, 0)?)?.layer_mut(layer);
            let write = match self.half_caches {
                true => write_slots::<S, f16>,
                false => write_slots::<S, f32>,
            };
            write(s, workers, [keys, values], heads, &slots, layer);
            return Ok(());
        }
        for index in 0..sequences.len() {
            let rows = self.layout.span(rows, index);
            let (k, v) = (keys.slice_rows(rows.clone()), values.slice_rows(rows));
            let layer = self.states.get_mut(self.batch.state(cache, index)?)?.layer_mut(layer);
            let sequence = vec![(k, v, layer)];
            match self.int8_attention.filter(|_| Groups::suits(heads)) {
                Some(kernels) => kernels.pack(workers, heads, sequence),
                None if self.half_caches => pack::<S, f16>(s, workers, heads, sequence),
                None => pack::<S, f32>(s, workers, heads, sequence),
            }
        }
        Ok(())
    }

    pub(super) fn attention<S: Simd>(
        &mut self,
        s: S,
        operands: &Operands<'_>,
        q: Value,
        keys: Keys,
        attention: &Attention,
        out: &mut [f32],
    ) -> Result<()> {
        let term = attention.position.as_ref().map(|term| operands.term(term)).transpose()?;
        let kernel = Kernel { q: operands.value(q), attention, term };
        let (heads, sequences) = (attention.key_heads(), &self.batch.sequences);
        let spans = (0..sequences.len()).map(|sequence| self.layout.span(q.rows, sequence));

        let int8 = self.int8_attention.filter(|_| Groups::suits(heads));
        let floats = |bytes| match self.half_caches {
            true => Layer::F16(cast_slice(bytes)),
            false => Layer::F32(cast_slice(bytes)),
        };

        let mut bands = Vec::new();
        match keys {
            Keys::Inline { k, v } if int8.is_none() && Wide::suits(attention) => {
                let [q, k, v] = [q, k, v].map(|value| operands.value(value));
                let (wide, spans) = (Wide { q, k, v, attention }, Vec::from_iter(spans));
                return wide.run(s, self.workers, &spans, &mut self.workspace.keys, out);
            }
            Keys::Inline { k, v } => {
                let len = |keys: usize| match int8 {
                    Some(_) => heads.count * Groups::new(keys, heads.dim).bytes(),
                    None => heads.count * packed_head_len(S::PANEL, keys, heads.dim) * 4,
                };
                let bytes: usize = spans.clone().map(|rows| len(rows.len())).sum();
                let packed = cast_slice_mut(self.workspace.keys.scratch(bytes / 4)?);
                let mut free = &mut *packed;
                let parts = spans.clone().filter_map(|rows| {
                    let part = free.split_off_mut(..len(rows.len()))?;
                    Some((
                        operands.value(k).slice_rows(rows.clone()),
                        operands.value(v).slice_rows(rows),
                        part,
                    ))
                });
                match int8 {
                    Some(kernels) => kernels.pack(self.workers, heads, parts.collect()),
                    None => pack::<S, f32>(s, self.workers, heads, parts.collect()),
                }

                let mut rest = &*packed;
                for rows in spans {
                    let (keys, part) = (rows.len(), &rest[..len(rows.len())]);
                    rest = &rest[part.len()..];
                    let layer =
                        int8.map_or(Layer::F32(cast_slice(part)), |it| Layer::Int8(part, it));
                    let source = Source { layer, heads, keys, slots: None };
                    bands.extend(Band::split(rows, source, 0));
                }
            }
            Keys::Cached { cache: cache @ Cache::SelfAttention, layer } => {
                let entries = |cache, sequence| {
                    Ok(floats(self.states.get(self.batch.state(cache, sequence)?)?.layer(layer)))
                };
                let encoder_output = |sequence| {
                    let cache = Cache::CrossAttention;
                    let (keys, _) = self.layout.keys(Keys::Cached { cache, layer }, sequence);
                    Result::<_>::Ok(Source {
                        layer: entries(cache, sequence)?,
                        heads,
                        keys,
                        slots: None,
                    })
                };
                let layer = entries(cache, 0)?;
                for (index, rows) in spans.enumerate() {
                    let Sequence { slots, position, .. } = sequences[index];
                    let source = Source { layer, heads, keys: slots.len(), slots: Some(slots) };
                    let merged =
                        attention.merges_cross.then(|| encoder_output(index)).transpose()?;
                    bands.extend(
                        Band::split(rows, source, position).map(|it| it.merged_with(merged)),
                    );
                }
            }
            Keys::Cached { cache: cache @ Cache::CrossAttention, layer } => {
                // Sequences that share an encoder output share bands, so it is read once for all.
                let mut first = 0;
                for group in sequences.chunk_by(|a, b| a.encoder_output == b.encoder_output) {
                    let bytes = self.states.get(self.batch.state(cache, first)?)?.layer(layer);
                    let layer = int8.map_or(floats(bytes), |kernels| Layer::Int8(bytes, kernels));
                    let (keys, _) = self.layout.keys(keys, first);
                    let rows = self.layout.span(q.rows, first).start
                        ..self.layout.span(q.rows, first + group.len() - 1).end;
                    bands.extend(Band::split(rows, Source { layer, heads, keys, slots: None }, 0));
                    first += group.len();
                }
            }
        }
        let exposed = kernel.run(s, self.workers, &bands, out);
        if !attention.expose.is_empty() {
            self.outputs.attention.push(exposed);
        }
        Ok(())
    }
}
