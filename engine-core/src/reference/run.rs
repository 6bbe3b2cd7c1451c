//! Walks a graph, fetching each op's operands and keeping its result.

use super::attention::{Term, attend};
use super::{Matrix, Rounding, State, ops, select};
use crate::backend::{Batch, ComputeType, Layout, Outputs, Registry, StateId, States, Weights};
use crate::graph::{
    Attention, Cache, Epilogue, Graph, Index, InputRounding, Keys, Node, NormKind, Op,
    PositionTerm, Rope, Value, Weight,
};
use crate::tensor::GROUP;
use crate::{Error, Result};

pub(super) struct Run<'a> {
    pub compute_type: ComputeType,
    pub weights: &'a Registry<Weights, Matrix>,
    pub states: &'a mut Registry<States, State>,
    pub batch: &'a Batch<'a>,
    pub layout: &'a Layout,
    pub values: Vec<Matrix>,
    pub outputs: Outputs,
}

impl<'a> Run<'a> {
    pub(super) fn interpret(mut self, graph: &Graph) -> Result<Outputs> {
        for node in graph.nodes() {
            let result = self.evaluate(node)?;
            self.values.push(result);
        }
        Ok(self.outputs)
    }

    fn evaluate(&mut self, node: &Node) -> Result<Matrix> {
        let inputs = self.batch.sequences.iter().map(|sequence| sequence.input);
        Ok(match &node.op {
            Op::Input => inputs
                .flat_map(|input| input.features().chunks(node.width))
                .map(Vec::from)
                .collect(),
            Op::Embed { table, index, scale } => {
                let entries: Vec<usize> = match index {
                    Index::Token => {
                        inputs.flat_map(|input| input.tokens()).map(|t| t.index()).collect()
                    }
                    Index::Position => self.layout.positions(node.rows).collect(),
                };
                let table = self.weight(table)?;
                entries
                    .iter()
                    .map(|&entry| table[entry].iter().map(|x| x * scale).collect())
                    .collect()
            }
            Op::Norm { x, norm } => {
                let normalised = match norm.kind {
                    NormKind::Time => {
                        self.map_sequences(*x, |x| ops::normalise_columns(x, norm.epsilon))
                    }
                    kind => {
                        let normalise = |head| ops::normalise(head, kind, norm.epsilon);
                        let rows = self.value(*x);
                        let heads = rows.iter().map(|row| row.chunks(norm.scale.cols));
                        heads.map(|heads| heads.flat_map(normalise).collect()).collect()
                    }
                };
                let scaled = self.broadcast(normalised, Some(&norm.scale), |x, scale| x * scale)?;
                self.broadcast(scaled, norm.shift.as_ref(), |x, shift| x + shift)?
            }
            Op::Linear { x, weight, epilogue } => {
                self.epilogue(self.linear(&self.value(*x), weight)?, epilogue)?
            }
            Op::Conv1d { x, weight, window, groups, epilogue } => {
                let filter = self.weight(weight)?;
                let product = self.map_sequences(*x, |x| ops::conv1d(x, filter, *window, *groups));
                self.epilogue(product, epilogue)?
            }
            Op::Conv2d { x, conv, epilogue } => {
                let filter = self.weight(&conv.filter)?;
                self.epilogue(self.map_sequences(*x, |x| ops::conv2d(x, filter, conv)), epilogue)?
            }
            Op::Depthwise { x, conv, epilogue } => {
                let filter = self.weight(&conv.filter)?;
                self.epilogue(
                    self.map_sequences(*x, |x| ops::depthwise(x, filter, conv)),
                    epilogue,
                )?
            }
            Op::Pointwise { x, epilogue } => self.epilogue(self.value(*x), epilogue)?,
            Op::Rope { x, rope } => self.rotated(*x, Some(rope))?,
            Op::Attention { q, keys, attention } => self.attention(*q, *keys, attention)?,
            Op::CausalConv { x, filter, offset } => self.causal_conv(*x, filter, *offset)?,
            Op::DeltaRule { x, gates, rule, offset } => {
                self.delta_rule(*x, *gates, rule, *offset)?
            }
            Op::GatherRows { x } => {
                let x = self.value(*x);
                self.batch.selections.iter().map(|selection| x[selection.row].clone()).collect()
            }
            Op::Pool { x, pooling } => self.map_sequences(*x, |x| vec![ops::pool(x, *pooling)]),
            Op::Broadcast { x } => {
                let repeated =
                    |(sequence, row)| vec![row; self.layout.span(node.rows, sequence).len()];
                self.value(*x).into_iter().enumerate().flat_map(repeated).collect()
            }
            Op::Concat { left, right } => {
                let pairs = self.value(*left).into_iter().zip(self.value(*right));
                pairs.map(|(left, right)| [left, right].concat()).collect()
            }
            Op::KvWrite { k, v, cache, layer, rope, .. } => {
                let mut entries = self.rotated(*k, rope.as_ref())?.into_iter().zip(self.value(*v));
                for sequence in 0..self.layout.sequences() {
                    let (state, slots) = self.slots(*cache, sequence)?;
                    let new = &slots[slots.len() - self.layout.span(node.rows, sequence).len()..];
                    let places = new.iter().map(|&slot| (*layer, slot));
                    self.states.get_mut(state)?.entries.extend(places.zip(entries.by_ref()));
                }
                Matrix::new()
            }
            Op::Select { logits } => {
                let rows = self.value(*logits).into_iter().zip(&self.batch.selections);
                self.outputs.selected =
                    rows.map(|(row, selection)| select::select(&row, selection)).collect();
                Matrix::new()
            }
            Op::Transduce { x, transducer } => {
                let sequences = self.sequences(*x).into_iter().zip(&self.batch.sequences);
                let outputs = sequences.map(|(x, it)| self.transduce(&x, transducer, it.biasing));
                let outputs = outputs.collect::<Result<Matrix>>()?;
                self.outputs.values.push(outputs.concat());
                Matrix::new()
            }
            Op::Store { x } => {
                for (sequence, rows) in self.sequences(*x).into_iter().enumerate() {
                    let (encoder_output, _) = self.slots(Cache::CrossAttention, sequence)?;
                    self.states.get_mut(encoder_output)?.stored = rows;
                }
                Matrix::new()
            }
            Op::Output { x } => {
                self.outputs.values.push(self.value(*x).concat());
                Matrix::new()
            }
        })
    }

    pub(super) fn linear(&self, x: &Matrix, weight: &Weight) -> Result<Matrix> {
        let round = |row: &Vec<f32>| match Rounding::of(weight.role, self.compute_type) {
            Rounding::None => row.clone(),
            Rounding::Rows => match weight.rounding {
                InputRounding::Whole => ops::rounded(row, 1),
                InputRounding::Inliers => ops::with_inliers_rounded(row),
                InputRounding::TwoPasses => ops::rounded(row, 2),
            },
            Rounding::Groups => {
                row.chunks(GROUP).flat_map(|group| ops::rounded(group, 1)).collect()
            }
        };
        Ok(ops::linear(&x.iter().map(round).collect(), self.weight(weight)?))
    }

    fn epilogue(&self, x: Matrix, epilogue: &Epilogue) -> Result<Matrix> {
        let mut x = self.broadcast(x, epilogue.bias.as_ref(), |x, bias| x + bias)?;
        if let Some(activation) = epilogue.activation {
            x.iter_mut().flatten().for_each(|x| *x = ops::activate(*x, activation));
        }
        if let Some(gate) = epilogue.gate {
            x.iter_mut().flatten().zip(self.value(gate).concat()).for_each(|(x, gate)| *x *= gate);
        }
        if let Some(residual) = epilogue.residual {
            x.iter_mut()
                .flatten()
                .zip(self.value(residual).concat())
                .for_each(|(x, other)| *x += other);
        }
        Ok(x)
    }

    fn rotated(&self, x: Value, rope: Option<&Rope>) -> Result<Matrix> {
        let mut rows = self.value(x);
        if let Some(rope) = rope {
            let frequencies = &self.weight(&rope.frequencies)?[0];
            for (row, position) in rows.iter_mut().zip(self.layout.positions(x.rows)) {
                ops::rotate(row, position, rope, frequencies);
            }
        }
        Ok(rows)
    }

    fn attention(&mut self, q: Value, keys: Keys, attention: &Attention) -> Result<Matrix> {
        let term = match &attention.position {
            None => Term::None,
            Some(PositionTerm::Alibi { slopes }) => Term::Alibi(&self.weight(slopes)?[0]),
            Some(PositionTerm::Bias { table, zero }) => Term::Bias(self.weight(table)?, *zero),
            Some(PositionTerm::Shaw { keys, values, zero }) => {
                let values = values.as_ref().map(|values| self.weight(values)).transpose()?;
                Term::Shaw(self.weight(keys)?, values, *zero)
            }
            Some(PositionTerm::TransformerXl { keys, bias, zero }) => {
                Term::TransformerXl(self.weight(keys)?, self.weight(bias)?, *zero)
            }
        };
        let (mut result, mut exposed) = (Matrix::new(), Vec::new());
        for (sequence, queries) in self.sequences(q).into_iter().enumerate() {
            let (k, v) = match keys {
                Keys::Inline { k, v } => {
                    (self.sequences(k).remove(sequence), self.sequences(v).remove(sequence))
                }
                Keys::Cached { cache, layer } => self.cached(cache, layer, sequence)?,
            };
            let (_, first) = self.layout.keys(keys, sequence);
            let cross = match keys {
                Keys::Cached { layer, .. } if attention.merges_cross => {
                    self.cached(Cache::CrossAttention, layer, sequence)?
                }
                _ => Default::default(),
            };
            let (own, k, v) = (k.len(), [k, cross.0].concat(), [v, cross.1].concat());
            for (query, index) in queries.iter().zip(first..) {
                let (row, weights) = attend(query, (index, own), &k, &v, attention, term);
                result.push(row);
                exposed.extend(attention.expose.iter().flat_map(|&head| &weights[head]));
            }
        }
        if !attention.expose.is_empty() {
            self.outputs.attention.push(exposed);
        }
        Ok(result)
    }

    fn cached(&self, cache: Cache, layer: usize, sequence: usize) -> Result<(Matrix, Matrix)> {
        let (state, slots) = self.slots(cache, sequence)?;
        let entries = &self.states.get(state)?.entries;
        let unwritten = || Error::Request("attention reads a slot that nothing has written".into());
        slots
            .iter()
            .map(|&slot| entries.get(&(layer, slot)).cloned().ok_or_else(unwritten))
            .collect()
    }

    /// The state behind `cache` for a sequence, and the slot there of each of its keys.
    fn slots(&self, cache: Cache, sequence: usize) -> Result<(StateId, Vec<usize>)> {
        let (keys, _) = self.layout.keys(Keys::Cached { cache, layer: 0 }, sequence);
        let slot = |key: usize| match cache {
            Cache::SelfAttention => self.batch.sequences[sequence].slots[key] as usize,
            Cache::CrossAttention => key,
        };
        Ok((self.batch.state(cache, sequence)?, (0..keys).map(slot).collect()))
    }

    /// Combines each row of `x` with `vector`, if there is one.
    fn broadcast(
        &self,
        mut x: Matrix,
        vector: Option<&Weight>,
        combine: fn(f32, f32) -> f32,
    ) -> Result<Matrix> {
        if let Some(vector) = vector {
            let repeated = self.weight(vector)?[0].iter().cycle();
            x.iter_mut().flatten().zip(repeated).for_each(|(x, &y)| *x = combine(*x, y));
        }
        Ok(x)
    }

    fn map_sequences(&self, x: Value, map: impl Fn(&Matrix) -> Matrix) -> Matrix {
        self.sequences(x).iter().flat_map(map).collect()
    }

    pub(super) fn sequences(&self, x: Value) -> Vec<Matrix> {
        let rows = self.value(x);
        let spans = (0..self.layout.sequences()).map(|sequence| self.layout.span(x.rows, sequence));
        spans.map(|span| rows[span].to_vec()).collect()
    }

    fn value(&self, x: Value) -> Matrix {
        self.values[x.node].iter().map(|row| row[x.offset..][..x.width].to_vec()).collect()
    }

    pub(super) fn weight(&self, weight: &Weight) -> Result<&'a Matrix> {
        self.weights.get(weight.id)
    }
}
