//! Checks a batch against a graph, and resolves the graph's symbolic row counts.

use std::ops::Range;

use super::{Batch, Input, Sequence, StateId, StateSpec};
use crate::graph::{Attention, Cache, Graph, Index, Keys, KvShape, Op, PositionTerm, Rows};
use crate::{Error, Result, ensure_request};

/// Where each sequence's rows lie in the values of one run.
///
/// Holding one is proof that every token, position, slot, state and selection of the batch is in
/// range for the graph, so kernels need not check them again.
#[derive(Clone, Debug)]
pub struct Layout {
    /// For the input and then each derived row count: where each sequence starts, and the total.
    starts: Vec<Vec<usize>>,
    encoder_rows: Vec<usize>,
    positions: Vec<usize>,
    selections: usize,
}

impl Layout {
    /// Lays `batch` out for `graph`. `state` looks up the backend's states.
    pub fn new(
        graph: &Graph,
        batch: &Batch<'_>,
        state: impl Fn(StateId) -> Result<StateSpec>,
    ) -> Result<Self> {
        ensure_request!(!batch.sequences.is_empty(), "a batch needs a sequence");
        let mut layout = Self {
            starts: vec![vec![0]; 1 + graph.derived.len()],
            encoder_rows: Vec::with_capacity(batch.sequences.len()),
            positions: batch.sequences.iter().map(|sequence| sequence.position).collect(),
            selections: batch.selections.len(),
        };
        let requirements = Requirements::of(graph);
        let kv_cache = batch.kv_cache.map(&state).transpose()?;
        for sequence in &batch.sequences {
            let len = requirements.check_input(graph, sequence.input, sequence.position)?;
            check_slots(graph, sequence, len, kv_cache)?;
            if let Some(biasing) = sequence.biasing {
                let fits = requirements.transducers.iter().all(|&it| it == biasing.vocabulary());
                ensure_request!(fits, "the biasing is for another vocabulary");
            }
            let encoder_output = sequence.encoder_output.map(&state).transpose()?;
            layout.encoder_rows.push(requirements.check_encoder_output(
                graph,
                len,
                encoder_output,
            )?);
            for (starts, rows) in layout.starts.iter_mut().zip(packed_rows(graph)) {
                starts.push(starts[starts.len() - 1] + graph.sequence_len(rows, len));
            }
        }
        if let Some(len) = graph.recurrent_len {
            check_recurrences(batch, |id| Ok(state(id)? == StateSpec::Recurrent { len }))?;
        }
        for selection in &batch.selections {
            let row = selection.row;
            ensure_request!(row < layout.rows(Rows::Input), "the batch has no row {row} to select");
            requirements.logits.map_or(Ok(()), |size| selection.check(size))?;
        }
        Ok(layout)
    }

    /// The rows of `input` if `graph` accepts it at `position`. This lets a scheduler refuse one
    /// request instead of failing the batch that it would have joined.
    pub(crate) fn input_len(graph: &Graph, input: Input<'_>, position: usize) -> Result<usize> {
        Requirements::of(graph).check_input(graph, input, position)
    }

    /// The number of sequences.
    #[inline]
    pub fn sequences(&self) -> usize {
        self.positions.len()
    }

    /// The row count that `rows` stands for.
    #[inline]
    pub fn rows(&self, rows: Rows) -> usize {
        match rows {
            Rows::Selected => self.selections,
            _ => self.span(rows, self.sequences() - 1).end,
        }
    }

    /// Which of `rows` belong to `sequence`. Never empty, but for selected rows.
    #[inline]
    pub fn span(&self, rows: Rows, sequence: usize) -> Range<usize> {
        let starts = match rows {
            Rows::Input => &self.starts[0],
            Rows::Derived(index) => &self.starts[1 + index],
            Rows::Sequences => return sequence..sequence + 1,
            Rows::Selected => return 0..0,
        };
        starts[sequence]..starts[sequence + 1]
    }

    /// The position of each of `rows`, in order.
    pub fn positions(&self, rows: Rows) -> impl Iterator<Item = usize> {
        let starts = self.positions.iter().enumerate();
        starts.flat_map(move |(sequence, &start)| start..start + self.span(rows, sequence).len())
    }

    /// How many keys `sequence` has in `keys`, and the index among them of its first query.
    #[inline]
    pub fn keys(&self, keys: Keys, sequence: usize) -> (usize, usize) {
        let position = self.positions[sequence];
        match keys {
            Keys::Inline { k, .. } => (self.span(k.rows, sequence).len(), 0),
            Keys::Cached { cache: Cache::SelfAttention, .. } => {
                (position + self.span(Rows::Input, sequence).len(), position)
            }
            Keys::Cached { cache: Cache::CrossAttention, .. } => {
                (self.encoder_rows[sequence], position)
            }
        }
    }
}

fn packed_rows(graph: &Graph) -> impl Iterator<Item = Rows> {
    [Rows::Input].into_iter().chain((0..graph.derived.len()).map(Rows::Derived))
}

/// What a graph's ops require of every sequence.
#[derive(Default)]
struct Requirements {
    feature_widths: Vec<usize>,
    vocabularies: Vec<usize>,
    /// The entries of each position table, and the rows that index it.
    position_tables: Vec<(usize, Rows)>,
    /// The rows that are written to the encoder output.
    encoder_writes: Vec<Rows>,
    stored_width: Option<usize>,
    logits: Option<usize>,
    /// The vocabulary of each.
    transducers: Vec<usize>,
}

impl Requirements {
    fn of(graph: &Graph) -> Self {
        let mut requirements = Self::default();
        for node in graph.nodes() {
            match &node.op {
                Op::Input => requirements.feature_widths.push(node.width),
                Op::Embed { table, index: Index::Token, .. } => {
                    requirements.vocabularies.push(table.rows)
                }
                Op::Embed { table, .. } => {
                    requirements.position_tables.push((table.rows, node.rows))
                }
                Op::Attention {
                    attention:
                        Attention {
                            position: Some(PositionTerm::TransformerXl { keys, zero, .. }), ..
                        },
                    ..
                } => {
                    requirements.position_tables.push(((zero + 1).min(keys.rows - zero), node.rows))
                }
                Op::Transduce { transducer, .. } => {
                    requirements.transducers.push(transducer.vocabulary())
                }
                Op::KvWrite { cache: Cache::CrossAttention, .. } => {
                    requirements.encoder_writes.push(node.rows)
                }
                Op::Store { x } => {
                    requirements.encoder_writes.push(node.rows);
                    requirements.stored_width = Some(x.width);
                }
                Op::Select { logits } => requirements.logits = Some(logits.width),
                _ => {}
            }
        }
        requirements
    }

    #[inline]
    fn check_input(&self, graph: &Graph, input: Input<'_>, position: usize) -> Result<usize> {
        let len = match (input, &self.feature_widths[..], &self.vocabularies[..]) {
            (Input::Tokens(tokens), [], sizes) => {
                if let (Some(token), Some(&size)) = (tokens.iter().max(), sizes.iter().min()) {
                    ensure_request!(
                        token.index() < size,
                        "token {token} is outside the vocabulary of {size}"
                    );
                }
                tokens.len()
            }
            (Input::Features(features), &[width], []) => {
                let count = features.len();
                ensure_request!(
                    count.is_multiple_of(width),
                    "{count} features are not rows of {width}"
                );
                count / width
            }
            (Input::Tokens(_), ..) => {
                return Err(Error::Request("the model takes features, not tokens".into()));
            }
            (Input::Features(_), ..) => {
                return Err(Error::Request("the model takes tokens, not features".into()));
            }
        };
        ensure_request!(
            packed_rows(graph).all(|rows| graph.sequence_len(rows, len) > 0),
            "an input of {len} rows is too short for the model"
        );
        for &(entries, rows) in &self.position_tables {
            let needed = position.saturating_add(graph.sequence_len(rows, len));
            ensure_request!(
                needed <= entries,
                "the input needs {needed} positions, and the model has {entries}"
            );
        }
        Ok(len)
    }

    /// Returns the rows of the sequence's encoder output, or zero if the graph uses none.
    #[inline]
    fn check_encoder_output(
        &self,
        graph: &Graph,
        len: usize,
        encoder_output: Option<StateSpec>,
    ) -> Result<usize> {
        if graph.cross_cache.is_none() && self.stored_width.is_none() {
            return Ok(0);
        }
        let Some(StateSpec::EncoderOutput { rows, width, kv }) = encoder_output else {
            return Err(Error::Request(
                "the model needs an encoder output for each sequence".into(),
            ));
        };
        ensure_request!(
            rows > 0
                && graph.cross_cache.is_none_or(|used| holds(kv, used))
                && self.stored_width.is_none_or(|stored| stored == width)
                && self
                    .encoder_writes
                    .iter()
                    .all(|&written| graph.sequence_len(written, len) == rows),
            "a sequence's encoder output has the wrong shape for the model"
        );
        Ok(rows)
    }
}

#[inline]
fn check_slots(
    graph: &Graph,
    sequence: &Sequence<'_>,
    len: usize,
    kv_cache: Option<StateSpec>,
) -> Result<()> {
    let Some(used) = graph.kv_cache else {
        return Ok(());
    };
    let Some(StateSpec::KvCache { slots, kv }) = kv_cache else {
        return Err(Error::Request("the model needs a KV cache".into()));
    };
    ensure_request!(holds(kv, used), "the KV cache has the wrong shape for the model");
    ensure_request!(
        sequence.slots.len().checked_sub(len) == Some(sequence.position)
            && (sequence.slots.iter().fold(0, |highest, &slot| slot.max(highest)) as usize) < slots,
        "a sequence needs a KV cache slot for each of its positions"
    );
    Ok(())
}

fn check_recurrences(batch: &Batch<'_>, fits: impl Fn(StateId) -> Result<bool>) -> Result<()> {
    let all = (0..batch.sequences.len()).map(|sequence| batch.recurrence(sequence));
    let all = all.collect::<Result<Vec<_>>>()?;
    let states = || all.iter().flat_map(|own| own.before.into_iter().chain([own.after]));
    for (own, sequence) in all.iter().zip(&batch.sequences) {
        ensure_request!(
            fits(own.after)?
                && own.before.map_or(Ok(sequence.position == 0), &fits)?
                && states().filter(|&other| other == own.after).count() == 1,
            "a sequence needs a recurrent state to start from, and one of its own to write"
        );
    }
    Ok(())
}

fn holds(cache: KvShape, used: KvShape) -> bool {
    KvShape { layers: used.layers, ..cache } == used && cache.layers >= used.layers
}
