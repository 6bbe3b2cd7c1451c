//! Connects attention and cache writes to the place where a batch keeps its keys.

use latimer_engine_core::Result;
use latimer_engine_core::graph::{Attention, Cache, Heads, Keys, Rope, Value};

use super::{Operands, Run, rotate};
use crate::attention::{Band, Kernel, Packed, Paged, Wide, pack, packed_head_len, write_slots};
use crate::simd::{Element, Simd};
use crate::view::View;

impl<S: Simd, E: Element> Run<'_, '_, S, E> {
    pub(super) fn kv_write(
        &mut self,
        operands: &Operands<'_, S>,
        [k, v]: [Value; 2],
        rope: Option<&Rope>,
        heads: Heads,
        cache: Cache,
        layer: usize,
    ) -> Result<()> {
        let (mut keys, values) = (operands.value(k), operands.value(v));
        if let Some(rope) = rope {
            let rotated = self.workspace.keys.scratch(keys.rows() * keys.cols())?;
            rotate(self.crew, self.layout, operands, k, rope, rotated)?;
            keys = View::new(rotated, k.width);
        }
        let sequences = self.batch.sequences.iter();
        if cache == Cache::SelfAttention {
            let slots = sequences.flat_map(|sequence| &sequence.slots[sequence.position..]);
            let slots: Vec<u32> = slots.copied().collect();
            let layer = self.states.get_mut(self.batch.state(cache, 0)?)?.layer_mut(layer);
            write_slots(self.s, self.crew, [keys, values], heads, &slots, layer);
            return Ok(());
        }
        for index in 0..sequences.len() {
            let rows = self.layout.span(k.rows, index);
            let (k, v) = (keys.slice_rows(rows.clone()), values.slice_rows(rows));
            let layer = self.states.get_mut(self.batch.state(cache, index)?)?.layer_mut(layer);
            pack(self.s, self.crew, heads, [(k, v, layer)]);
        }
        Ok(())
    }

    pub(super) fn attention(
        &mut self,
        operands: &Operands<'_, S>,
        q: Value,
        keys: Keys,
        attention: &Attention,
        out: &mut [f32],
    ) -> Result<()> {
        let term = attention.position.as_ref().map(|term| operands.term(term)).transpose()?;
        let kernel = Kernel { q: operands.value(q), attention, term };
        let (s, heads, sequences) = (self.s, attention.key_heads(), &self.batch.sequences);
        let spans = (0..sequences.len()).map(|sequence| self.layout.span(q.rows, sequence));

        let exposed = match keys {
            Keys::Inline { k, v } if Wide::suits(attention) => {
                let [q, k, v] = [q, k, v].map(|value| operands.value(value));
                let (wide, spans) = (Wide { q, k, v, attention }, Vec::from_iter(spans));
                return wide.run(s, self.crew, &spans, &mut self.workspace.keys, out);
            }
            Keys::Inline { k, v } => {
                let len = |keys: usize| heads.count * packed_head_len::<S>(keys, heads.dim);
                let packed =
                    self.workspace.keys.scratch(spans.clone().map(|rows| len(rows.len())).sum())?;
                let mut free = &mut *packed;
                let parts = spans.clone().filter_map(|rows| {
                    let part = free.split_off_mut(..len(rows.len()))?;
                    Some((
                        operands.value(k).slice_rows(rows.clone()),
                        operands.value(v).slice_rows(rows),
                        part,
                    ))
                });
                pack(s, self.crew, heads, parts);

                let (mut bands, mut rest) = (Vec::new(), &*packed);
                for rows in spans {
                    let (keys, part) = (rows.len(), &rest[..len(rows.len())]);
                    bands.extend(Band::split(
                        rows,
                        Packed { heads: part, keys, dim: heads.dim },
                        keys,
                        0,
                    ));
                    rest = &rest[part.len()..];
                }
                kernel.run(s, self.crew, &bands, out)
            }
            Keys::Cached { cache: Cache::SelfAttention, layer } => {
                let layer =
                    self.states.get(self.batch.state(Cache::SelfAttention, 0)?)?.layer(layer);
                let bands = spans.zip(sequences).flat_map(|(rows, sequence)| {
                    let slots = sequence.slots;
                    Band::split(rows, Paged { layer, heads, slots }, slots.len(), sequence.position)
                });
                kernel.run(s, self.crew, &bands.collect::<Vec<_>>(), out)
            }
            Keys::Cached { cache: Cache::CrossAttention, layer } => {
                // Sequences that share a memory share its bands, so it is read once for them all.
                let (mut bands, mut first) = (Vec::new(), 0);
                for group in sequences.chunk_by(|a, b| a.memory == b.memory) {
                    let (count, _) = self.layout.keys(keys, first);
                    let layer = self
                        .states
                        .get(self.batch.state(Cache::CrossAttention, first)?)?
                        .layer(layer);
                    let rows = self.layout.span(q.rows, first).start
                        ..self.layout.span(q.rows, first + group.len() - 1).end;
                    bands.extend(Band::split(
                        rows,
                        Packed { heads: layer, keys: count, dim: heads.dim },
                        count,
                        0,
                    ));
                    first += group.len();
                }
                kernel.run(s, self.crew, &bands, out)
            }
        };
        if !attention.expose.is_empty() {
            self.outputs.attention.push(exposed);
        }
        Ok(())
    }
}
