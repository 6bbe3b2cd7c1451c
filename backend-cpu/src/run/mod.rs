//! Sends each node of a graph to its kernel.

mod caches;
mod matmul;
mod operands;
mod recurrent;
mod rotation;
mod transducer;

use latimer_engine_core::Result;
use latimer_engine_core::backend::{Batch, Layout, Outputs, Registry, States, WeightId};
use latimer_engine_core::graph::{Cache, Index, Node, NormKind, Op, Rows};
use latimer_engine_core::select::Selected;

pub(crate) use operands::Operands;

use crate::attention::Int8Attention;
use crate::budget::Budget;
use crate::buffer::{Buffer, floats};
use crate::depthwise::Convolution;
use crate::library::{Gemm, Provider};
use crate::matmul::{Matmul, Quantiser};
use crate::rows;
use crate::select::select;
use crate::simd::Simd;
use crate::state::State;
use crate::threads::Workers;
use crate::view::View;

/// What ops need besides their operands.
pub(crate) struct Workspace {
    quantiser: Quantiser,
    provider: Option<Provider>,
    /// Keys that are being rotated or packed.
    keys: Buffer<f32>,
    /// For each row, its sines and then its cosines.
    rotations: Buffer<f32>,
}

impl Workspace {
    pub(crate) fn new(gemm: Gemm, saturates: bool, budget: &Budget) -> Result<Self> {
        let (quantiser, provider) =
            (Quantiser::new(budget), Provider::new(gemm, saturates, budget)?);
        Ok(Self {
            quantiser,
            provider,
            keys: Buffer::empty(budget),
            rotations: Buffer::empty(budget),
        })
    }

    /// Frees all that the next run can allocate again.
    pub(crate) fn free(&mut self) {
        self.quantiser = Quantiser::new(self.keys.budget());
        self.keys.free();
        self.rotations.free();
        self.provider.iter_mut().for_each(Provider::free_scratch);
    }
}

/// One run of a program.
pub(crate) struct Run<'a, 'c> {
    /// Whether keys and values are cached as `f16`.
    pub half_caches: bool,
    /// The kernels for attention in 8 bits, if the program and the compute type allow that.
    pub int8_attention: Option<&'a dyn Int8Attention>,
    /// The frequencies, rows and amplitude that the workspace's rotations are for.
    pub rotations_of: Option<(WeightId, Rows, f32)>,
    pub workers: &'a mut Workers<'c>,
    pub states: &'a mut Registry<States, State>,
    pub workspace: &'a mut Workspace,
    pub batch: &'a Batch<'a>,
    pub layout: &'a Layout,
    pub outputs: Outputs,
}

impl Run<'_, '_> {
    /// Computes `node` into `out`.
    pub(crate) fn node<S: Simd>(
        &mut self,
        s: S,
        node: &Node,
        operands: &Operands<'_>,
        out: &mut [f32],
    ) -> Result<()> {
        let (layout, workers) = (self.layout, &mut *self.workers);
        let inputs = self.batch.sequences.iter().map(|sequence| sequence.input);
        let sequences = 0..layout.sequences();
        match &node.op {
            Op::Output { x } => {
                // The budget must have room for them, but stops counting them once the caller has
                // them.
                let (mut values, _) =
                    floats(self.workspace.keys.budget(), layout.rows(x.rows) * x.width)?;
                if !values.is_empty() {
                    rows::copy(operands.value(*x), &mut values);
                }
                self.outputs.values.push(values);
            }
            _ if layout.rows(node.rows) == 0 => {}
            Op::Input => {
                for (sequence, input) in inputs.enumerate() {
                    let (first, features) =
                        (layout.span(node.rows, sequence).start, input.features());
                    out[first * node.width..][..features.len()].copy_from_slice(features);
                }
            }
            Op::Embed { table, index, scale } => {
                let entries: Vec<usize> = match index {
                    Index::Token => {
                        inputs.flat_map(|input| input.tokens()).map(|token| token.index()).collect()
                    }
                    Index::Position => layout.positions(node.rows).collect(),
                };
                let table = operands.weight(table)?;
                workers.each_row(out, node.width, &|row, out| {
                    table.read_row(entries[row], out);
                    out.iter_mut().for_each(|x| *x *= scale);
                });
            }
            Op::Norm { x, norm } => {
                let (x, norm) = (operands.value(*x), operands.norm(norm)?);
                match norm.kind {
                    NormKind::Layer | NormKind::Rms => norm.rows(s, workers, x, out),
                    NormKind::Time => sequences
                        .for_each(|i| norm.columns(s, workers, x, layout.span(node.rows, i), out)),
                }
            }
            Op::Linear { x, weight, epilogue } => {
                let (x, epilogue) = (operands.value(*x), &operands.epilogue(epilogue)?);
                let op = Matmul { workers, x, weight, epilogue, rows: 0..x.rows(), out };
                self.workspace.linear(s, op, operands.weight(weight)?)?;
            }
            &Op::Conv1d { x, ref weight, window, groups, ref epilogue } => {
                let (filter, epilogue) = (operands.weight(weight)?, &operands.epilogue(epilogue)?);
                for sequence in sequences {
                    let x = operands.value(x).slice_rows(layout.span(x.rows, sequence));
                    let rows = layout.span(node.rows, sequence);
                    let op = Matmul { workers, x, weight, epilogue, rows, out };
                    self.workspace.convolve(s, op, filter, window, groups)?;
                }
            }
            Op::Conv2d { x, conv, epilogue } => {
                let (weight, epilogue) = (&conv.filter, &operands.epilogue(epilogue)?);
                let filter = operands.panels(weight)?;
                for sequence in sequences {
                    let x = operands.value(*x).slice_rows(layout.span(x.rows, sequence));
                    let rows = layout.span(node.rows, sequence);
                    Matmul { workers, x, weight, epilogue, rows, out }.convolve_2d(s, filter, conv);
                }
            }
            Op::Depthwise { x, conv, epilogue } => {
                let filter = View::new(operands.vector(&conv.filter)?, conv.filter.cols);
                let epilogue = &operands.epilogue(epilogue)?;
                for sequence in sequences {
                    let x = operands.value(*x).slice_rows(layout.span(x.rows, sequence));
                    let rows = layout.span(node.rows, sequence);
                    Convolution { x, filter, conv, epilogue }.run(s, workers, rows, out);
                }
            }
            Op::Pointwise { x, epilogue } => {
                let (x, epilogue) = (operands.value(*x), operands.epilogue(epilogue)?);
                workers.each_row(out, node.width, &|row, out| {
                    enter!(s, epilogue.apply(s, x.row(row), (row, 0), &[], out));
                });
            }
            Op::Rope { x, rope } => self.rotate(s, operands, *x, rope, out)?,
            &Op::KvWrite { k, v, cache, layer, heads, ref rope } => {
                let Some(rope) = rope else {
                    return self.kv_write(
                        s,
                        [k, v].map(|it| operands.value(it)),
                        k.rows,
                        heads,
                        (cache, layer),
                    );
                };
                let spare = Buffer::empty(self.workspace.keys.budget());
                let mut space = std::mem::replace(&mut self.workspace.keys, spare);
                let rotated = space.scratch(layout.rows(k.rows) * k.width)?;
                self.rotate(s, operands, k, rope, rotated)?;
                let entries = [View::new(rotated, k.width), operands.value(v)];
                self.kv_write(s, entries, k.rows, heads, (cache, layer))?;
                self.workspace.keys = space;
            }
            Op::Attention { q, keys, attention } => {
                self.attention(s, operands, *q, *keys, attention, out)?
            }
            Op::CausalConv { x, filter, offset } => {
                let filter = View::new(operands.vector(filter)?, filter.cols);
                self.causal_conv(s, operands.value(*x), filter, *offset, out)?
            }
            Op::DeltaRule { x, gates, rule, offset } => {
                self.delta_rule(s, operands, [*x, *gates], (rule, *offset), out)?
            }
            Op::GatherRows { x } => {
                let (x, selections) = (operands.value(*x), &self.batch.selections);
                workers.each_row(out, node.width, &|row, out| {
                    out.copy_from_slice(x.row(selections[row].row))
                });
            }
            Op::Pool { x, pooling } => {
                let input = operands.value(*x);
                workers.each_row(out, node.width, &|i, out| {
                    rows::pool(input.slice_rows(layout.span(x.rows, i)), *pooling, out)
                });
            }
            Op::Broadcast { x } => {
                for (sequence, row) in operands.value(*x).iter().enumerate() {
                    let rows = layout.span(node.rows, sequence);
                    let out = &mut out[rows.start * node.width..rows.end * node.width];
                    out.chunks_exact_mut(node.width).for_each(|out| out.copy_from_slice(row));
                }
            }
            Op::Concat { left, right } => {
                let (left, right) = (operands.value(*left), operands.value(*right));
                workers.each_row(out, node.width, &|row, out| {
                    out[..left.cols()].copy_from_slice(left.row(row));
                    out[left.cols()..].copy_from_slice(right.row(row));
                });
            }
            Op::Select { logits } => {
                let selected = &mut self.outputs.selected;
                selected.resize(self.batch.selections.len(), Selected::default());
                let tasks =
                    operands.value(*logits).iter().zip(&self.batch.selections).zip(selected);
                workers.each_item(tasks, |((logits, selection), selected), scratch| {
                    let [scores] = scratch.split([logits.len()]);
                    scores.copy_from_slice(logits);
                    *selected = select(s, scores, selection);
                });
            }
            Op::Transduce { x, transducer } => self.transduce(s, operands, *x, transducer)?,
            Op::Store { x } => {
                for sequence in sequences {
                    let state = self.batch.state(Cache::CrossAttention, sequence)?;
                    let x = operands.value(*x).slice_rows(layout.span(x.rows, sequence));
                    rows::copy(x, &mut self.states.get_mut(state)?.stored);
                }
            }
        }
        Ok(())
    }
}
