//! Linear attention, and the convolution before it.
//!
//! The convolution keeps its last inputs as `[row][channel]`. The delta rule keeps `[head][strip][key
//! column]`, with a strip of value columns for each. A task is one head of one sequence, and takes it
//! through all its rows while the matrix is in the core's cache.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use latimer_engine_core::Result;
use latimer_engine_core::graph::{DeltaRule, Rows, Value};

use super::{Operands, Run};
use crate::simd::Simd;
use crate::threads::Workers;
use crate::view::View;

/// The vectors across a strip.
const VECTORS: usize = 4;

/// One op's part of a sequence's state before its new rows, if it has one, and after them.
type Parts<'a> = (Option<&'a [f32]>, &'a mut [f32]);

/// What one row does to one head.
struct Update<'a> {
    query: &'a [f32],
    key: &'a [f32],
    decay: f32,
    strength: f32,
}

impl Run<'_, '_> {
    pub(super) fn causal_conv<S: Simd>(
        &mut self,
        s: S,
        x: View<'_>,
        filter: View<'_>,
        offset: usize,
        out: &mut [f32],
    ) -> Result<()> {
        let (layout, width, kept) = (self.layout, x.cols(), filter.rows() - 1);
        let cuts = self.sequence_cuts();
        self.with_states(offset..offset + kept * width, |workers, parts| {
            let (before, after): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
            // A sequence's rows, counted from the first that it has kept.
            let input = |sequence: usize, index: usize| match index.checked_sub(kept) {
                Some(new) => Some(x.row(cuts[sequence] + new)),
                None => before[sequence].map(|rows| &rows[index * width..][..width]),
            };
            workers.each_row(out, width, &|row, out| {
                let sequence = cuts.partition_point(|&start| start <= row) - 1;
                out.fill(0.0);
                enter!(s, {
                    for (index, weights) in (row - cuts[sequence]..).zip(filter.iter()) {
                        let inputs = input(sequence, index).unwrap_or_default().iter().zip(weights);
                        out.iter_mut()
                            .zip(inputs)
                            .for_each(|(sum, (x, weight))| *sum += x * weight);
                    }
                });
            });
            for (sequence, after) in after.into_iter().enumerate() {
                let new = layout.span(Rows::Input, sequence).len();
                for (index, out) in (new..).zip(after.chunks_exact_mut(width)) {
                    match input(sequence, index) {
                        Some(row) => out.copy_from_slice(row),
                        None => out.fill(0.0),
                    }
                }
            }
        })
    }

    pub(super) fn delta_rule<S: Simd>(
        &mut self,
        s: S,
        operands: &Operands<'_>,
        inputs: [Value; 2],
        (rule, offset): (&DeltaRule, usize),
        out: &mut [f32],
    ) -> Result<()> {
        let ([x, gates], DeltaRule { keys, values, .. }) =
            (inputs.map(|it| operands.value(it)), rule);
        let (rates, biases) = (operands.vector(&rule.rates)?, operands.vector(&rule.biases)?);
        let (cuts, len) = (self.sequence_cuts(), rule.head_len());
        self.with_states(offset..offset + values.count * len, |workers, parts| {
            let heads = parts.into_iter().flat_map(|(before, after)| {
                let before = move |head: usize| before.map(|all| &all[head * len..][..len]);
                after.chunks_exact_mut(len).enumerate().map(move |(head, own)| (before(head), own))
            });
            let heads = Vec::from_iter(heads.map(Mutex::new));
            workers.each_tile(out, values.width(), &cuts, values.dim, &|mut tile, scratch| {
                let sequence = cuts.partition_point(|&start| start < tile.rows().start);
                let head = tile.cols().start / values.dim;
                let own = heads[sequence * values.count + head].lock();
                let (before, matrix) = &mut *own.unwrap_or_else(PoisonError::into_inner);
                match before {
                    Some(before) => matrix.copy_from_slice(before),
                    None => matrix.fill(0.0),
                }
                let ([query, key], columns) =
                    (scratch.split([keys.dim; 2]), keys.columns(rule.key_head(head)));
                enter!(s, {
                    for row in tile.rows() {
                        let (x, gates) = (x.row(row), gates.row(row));
                        scale_to(s, &x[columns.clone()], (keys.dim as f32).sqrt().recip(), query);
                        scale_to(s, &x[keys.width()..][columns.clone()], 1.0, key);
                        let decay = (-rates[head]
                            * softplus(gates[values.count + head] + biases[head]))
                        .exp();
                        let update = Update {
                            query,
                            key,
                            decay,
                            strength: (1.0 + (-gates[head]).exp()).recip(),
                        };
                        let (value, width) =
                            (&x[2 * keys.width()..][values.columns(head)], VECTORS * S::LANES);
                        let strips = matrix.chunks_mut(width * keys.dim).zip(value.chunks(width));
                        for ((strip, value), out) in strips.zip(tile.row(row).chunks_mut(width)) {
                            // With a constant length, the loads need no checks.
                            match value.len() == width {
                                true => update.apply(s, strip, &value[..width], out),
                                false => update.apply(s, strip, value, out),
                            }
                        }
                    }
                });
            });
        })
    }

    /// Each sequence's first row, and the total.
    fn sequence_cuts(&self) -> Vec<usize> {
        let ends = (0..self.layout.sequences()).map(|it| self.layout.span(Rows::Input, it).end);
        [0].into_iter().chain(ends).collect()
    }

    /// Gives `work` that `part` of each sequence's states.
    fn with_states(
        &mut self,
        part: Range<usize>,
        work: impl FnOnce(&mut Workers<'_>, Vec<Parts<'_>>),
    ) -> Result<()> {
        let all = (0..self.layout.sequences()).map(|sequence| self.batch.recurrence(sequence));
        let all = all.collect::<Result<Vec<_>>>()?;
        // Those that are written leave the registry meanwhile, so that the others can be read.
        let take =
            all.iter().map(|it| Ok(std::mem::take(&mut self.states.get_mut(it.after)?.stored)));
        let mut written = take.collect::<Result<Vec<_>>>()?;
        let parts = all.iter().zip(&mut written).map(|(it, after)| {
            let before = it.before.map(|state| self.states.get(state)).transpose()?;
            Ok((before.map(|state| &state.stored[part.clone()]), &mut after[part.clone()]))
        });
        work(self.workers, parts.collect::<Result<_>>()?);
        for (it, after) in all.iter().zip(written) {
            self.states.get_mut(it.after)?.stored = after;
        }
        Ok(())
    }
}

impl Update<'_> {
    /// Updates a `strip` as wide as `value`, and writes its columns of the result.
    #[inline(always)]
    fn apply<S: Simd>(&self, s: S, strip: &mut [f32], value: &[f32], out: &mut [f32]) {
        let (width, decay) = (value.len(), s.splat(self.decay));
        let from = |v: usize| width.min(v * S::LANES)..;
        let mut changes = [s.splat(0.0); VECTORS];
        for (row, &key) in strip.chunks_exact(width).zip(self.key) {
            for (v, sum) in changes.iter_mut().enumerate() {
                *sum = s.mul_add(s.load(&row[from(v)]), s.splat(key), *sum);
            }
        }
        for (v, change) in changes.iter_mut().enumerate() {
            let error = s.sub(s.load(&value[from(v)]), s.mul(*change, decay));
            *change = s.mul(error, s.splat(self.strength));
        }
        let mut sums = [s.splat(0.0); VECTORS];
        for ((row, &key), &query) in strip.chunks_exact_mut(width).zip(self.key).zip(self.query) {
            for (v, sum) in sums.iter_mut().enumerate() {
                let memory =
                    s.mul_add(changes[v], s.splat(key), s.mul(s.load(&row[from(v)]), decay));
                s.store(memory, &mut row[from(v)]);
                *sum = s.mul_add(memory, s.splat(query), *sum);
            }
        }
        for (v, sum) in sums.into_iter().enumerate() {
            s.store(sum, &mut out[from(v)]);
        }
    }
}

/// Writes `x`, scaled to `length`.
#[inline(always)]
fn scale_to<S: Simd>(s: S, x: &[f32], length: f32, out: &mut [f32]) {
    let mut squares = s.splat(0.0);
    for part in x.chunks(S::LANES) {
        squares = s.mul_add(s.load(part), s.load(part), squares);
    }
    let factor = s.splat(length / (s.sum_lanes(squares) + DeltaRule::EPSILON).sqrt());
    inlined!(s.zip(out, x), |_, x| s.mul(x, factor));
}

#[inline(always)]
fn softplus(x: f32) -> f32 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}
