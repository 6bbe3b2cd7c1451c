//! Builds a graph one op at a time, and checks its shapes.

use super::{
    Activation, Attention, Cache, Conv2d, ConvShape, Epilogue, Graph, Heads, Index, Keys, KvShape,
    Mask, Node, Norm, NormKind, Op, Pooling, PositionTerm, Rope, Rows, Transducer, Value, Weight,
};
use crate::backend::Role;
use crate::{Error, Result};

/// Appends ops to a graph. The first misfit is kept for [`finish`](Self::finish) to report, so a
/// model reads as a plain sequence of operations.
#[derive(Debug)]
pub struct Builder {
    pub(super) graph: Graph,
    fault: Option<String>,
}

impl Default for Builder {
    fn default() -> Self {
        let graph = Graph {
            nodes: Vec::new(),
            derived: Vec::new(),
            kv_cache: None,
            cross_cache: None,
            recurrent_len: None,
            may_quantise_attention: false,
        };
        Self { graph, fault: None }
    }
}

impl Builder {
    /// The graph, or the first op whose operands did not fit.
    pub fn finish(self) -> Result<Graph> {
        self.fault.map_or(Ok(self.graph), |fault| Err(Error::Graph(fault)))
    }

    /// Lets a backend that quantises the inputs of linear layers do so in attention too, except over
    /// the KV cache. Results then move by a few hundredths of their size. Call it before any op.
    pub fn allow_quantised_attention(&mut self) {
        self.require(self.graph.nodes.is_empty(), "quantised attention is for a whole graph");
        self.graph.may_quantise_attention = true;
    }

    /// The batch's features, `width` to a row.
    pub fn input(&mut self, width: usize) -> Value {
        self.require(width > 0, "an input needs columns");
        self.push(Op::Input, Rows::Input, width)
    }

    /// Each token's row of `table`, times `scale`.
    pub fn embed_tokens(&mut self, table: &Weight, scale: f32) -> Value {
        self.embed(table, Index::Token, scale, Rows::Input)
    }

    /// For each of `rows`, the row of `table` at its position.
    pub fn embed_positions(&mut self, table: &Weight, rows: Rows) -> Value {
        self.require_sequences(rows);
        self.embed(table, Index::Position, 1.0, rows)
    }

    /// `x`, normalised.
    pub fn norm(&mut self, x: Value, norm: Norm) -> Value {
        let by_heads = norm.kind != NormKind::Time && x.width.is_multiple_of(norm.scale.cols);
        for weight in [&norm.scale].into_iter().chain(&norm.shift) {
            self.require_table(weight, 1, if by_heads { norm.scale.cols } else { x.width });
        }
        if norm.kind == NormKind::Time {
            self.require_sequences(x.rows);
        }
        self.push(Op::Norm { x, norm }, x.rows, x.width)
    }

    /// `x` times the transpose of `weight`.
    pub fn linear(&mut self, x: Value, weight: &Weight) -> Value {
        self.require(weight.role.is_matrix(), "a linear layer needs a matrix");
        self.require(weight.cols == x.width, "the matrix does not fit its input");
        let op = Op::Linear { x, weight: weight.clone(), epilogue: Epilogue::default() };
        self.push(op, x.rows, weight.rows)
    }

    /// A convolution along each sequence of `x`. One that keeps every length has the rows of `x`.
    pub fn conv1d(&mut self, x: Value, weight: &Weight, window: ConvShape, groups: usize) -> Value {
        self.require(weight.role == Role::Filter, "a convolution needs a filter");
        self.require(
            groups > 0
                && weight.rows.is_multiple_of(groups)
                && x.width.is_multiple_of(groups)
                && weight.cols == window.taps * x.width / groups,
            "the filter does not fit its input",
        );
        let rows = self.convolved(x.rows, window);
        let (filter, epilogue) = (weight.clone(), Epilogue::default());
        self.push(Op::Conv1d { x, weight: filter, window, groups, epilogue }, rows, weight.rows)
    }

    /// A convolution over the time and the frequency of each sequence of `x`.
    pub fn conv2d(&mut self, x: Value, conv: Conv2d) -> Value {
        let Conv2d { filter, time, frequency, bins } = &conv;
        self.require(filter.role == Role::Filter, "a convolution needs a filter");
        let fits = frequency.stride > 0
            && conv.output_bins() > 0
            && x.width.is_multiple_of(*bins)
            && filter.cols == time.taps * frequency.taps * x.width / bins;
        self.require(fits, "the filter does not fit its input");
        let width = filter.rows * if fits { conv.output_bins() } else { 1 };
        let rows = self.convolved(x.rows, *time);
        self.push(Op::Conv2d { x, conv, epilogue: Epilogue::default() }, rows, width)
    }

    /// A depthwise convolution of each sequence of `x`.
    pub fn depthwise(&mut self, x: Value, conv: Conv2d) -> Value {
        let Conv2d { filter, time, frequency, bins } = &conv;
        self.require_table(filter, time.taps * frequency.taps, filter.cols);
        let fits = frequency.stride > 0
            && conv.output_bins() > 0
            && [*bins, bins * filter.cols].contains(&x.width);
        self.require(fits, "the filter does not fit its input");
        let (rows, bins) =
            (self.convolved(x.rows, *time), if fits { conv.output_bins() } else { 1 });
        let width = bins * filter.cols;
        self.push(Op::Depthwise { x, conv, epilogue: Epilogue::default() }, rows, width)
    }

    /// `x` with `bias` added to every row.
    pub fn bias(&mut self, x: Value, bias: &Weight) -> Value {
        self.require_table(bias, 1, x.width);
        self.pointwise(x, Epilogue { bias: Some(bias.clone()), ..Epilogue::default() })
    }

    /// `activation` of each element.
    pub fn activate(&mut self, x: Value, activation: Activation) -> Value {
        self.pointwise(x, Epilogue { activation: Some(activation), ..Epilogue::default() })
    }

    /// The element-wise product.
    pub fn multiply(&mut self, x: Value, gate: Value) -> Value {
        self.require_alike(x, gate);
        self.pointwise(x, Epilogue { gate: Some(gate), ..Epilogue::default() })
    }

    /// The element-wise sum.
    pub fn add(&mut self, x: Value, residual: Value) -> Value {
        self.require_alike(x, residual);
        self.pointwise(x, Epilogue { residual: Some(residual), ..Epilogue::default() })
    }

    /// `x`, with each head rotated by its row's position.
    pub fn rope(&mut self, x: Value, rope: Rope) -> Value {
        let pairs = rope.frequencies.cols;
        self.require_sequences(x.rows);
        self.require_table(&rope.frequencies, 1, pairs);
        self.require(
            x.width.is_multiple_of(rope.head_dim) && 2 * pairs <= rope.head_dim,
            "the rotation does not fit the heads",
        );
        self.push(Op::Rope { x, rope }, x.rows, x.width)
    }

    /// Writes `k` and `v` to one layer of `cache`, and returns where attention finds them.
    pub fn kv_write(
        &mut self,
        k: Value,
        v: Value,
        heads: Heads,
        cache: Cache,
        layer: usize,
    ) -> Keys {
        self.require_alike(k, v);
        self.require(k.width == heads.width(), "the keys do not fit their heads");
        self.use_cache(cache, layer, heads, k.rows);
        self.push(Op::KvWrite { k, v, cache, layer, heads, rope: None }, k.rows, 0);
        Keys::Cached { cache, layer }
    }

    /// Attention of `q` over `keys`.
    pub fn attention(&mut self, q: Value, keys: Keys, attention: Attention) -> Value {
        let Attention { heads, kv_heads, mask, position, expose, .. } = &attention;
        self.require_sequences(q.rows);
        self.require(
            q.width == heads.width() && heads.count.is_multiple_of(*kv_heads),
            "the queries do not fit their heads",
        );
        self.require(
            expose.is_sorted_by(|a, b| a < b) && expose.iter().all(|&head| head < heads.count),
            "exposed heads must exist and increase",
        );
        match keys {
            Keys::Inline { k, v } => {
                self.require_alike(k, v);
                let fits = k.rows == q.rows && k.width == attention.key_heads().width();
                self.require(fits, "the keys do not fit the queries");
            }
            Keys::Cached { cache, layer } => {
                self.use_cache(cache, layer, attention.key_heads(), q.rows);
                self.require(
                    cache == Cache::SelfAttention || (*mask == Mask::FULL && position.is_none()),
                    "cross-attention takes neither a mask nor a position term",
                );
            }
        }
        if attention.merges_cross {
            let is_simple =
                position.is_none() && expose.is_empty() && !self.graph.may_quantise_attention;
            match keys {
                Keys::Cached { cache: Cache::SelfAttention, layer } if is_simple => {
                    self.use_cache(Cache::CrossAttention, layer, attention.key_heads(), q.rows)
                }
                _ => self.require(false, "only simple attention over the KV cache can be merged"),
            }
        }
        if let Some(term) = position {
            self.require_position_term(term, *heads);
            self.require(
                matches!(keys, Keys::Inline { .. })
                    || !matches!(term, PositionTerm::TransformerXl { .. }),
                "Transformer-XL's positions take no cache",
            );
            self.require(attention.cap.is_none(), "capped scores have no position term");
        }
        self.push(Op::Attention { q, keys, attention }, q.rows, q.width)
    }

    /// The row of `x` that each selection names.
    pub fn gather_rows(&mut self, x: Value) -> Value {
        self.require(x.rows == Rows::Input, "selections name input rows");
        self.push(Op::GatherRows { x }, Rows::Selected, x.width)
    }

    /// One row for each sequence of `x`.
    pub fn pool(&mut self, x: Value, pooling: Pooling) -> Value {
        self.require_sequences(x.rows);
        self.push(Op::Pool { x, pooling }, Rows::Sequences, x.width)
    }

    /// Each sequence's one row of `x`, in all that it has of `rows`.
    pub fn broadcast(&mut self, x: Value, rows: Rows) -> Value {
        self.require(x.rows == Rows::Sequences, "only a sequence's one row can be broadcast");
        self.require_sequences(rows);
        self.push(Op::Broadcast { x }, rows, x.width)
    }

    /// The columns of `left`, and then those of `right`.
    pub fn concat(&mut self, left: Value, right: Value) -> Value {
        self.require(left.rows == right.rows, "the operands differ in their rows");
        self.push(Op::Concat { left, right }, left.rows, left.width + right.width)
    }

    /// Answers each selection from its row of `logits`.
    pub fn select(&mut self, logits: Value) {
        let first = !self.graph.nodes.iter().any(|node| matches!(node.op, Op::Select { .. }));
        self.require(
            first && logits.rows == Rows::Selected,
            "a graph selects once, from gathered rows",
        );
        self.push(Op::Select { logits }, logits.rows, 0);
    }

    /// Searches each sequence of `x` greedily, and outputs what that emits.
    pub fn transduce(&mut self, x: Value, transducer: Transducer) {
        let Transducer { embedding, layers, projection, head, head_bias, durations, .. } =
            &transducer;
        self.require_sequences(x.rows);
        let outputs = embedding.rows + durations.as_ref().map_or(0, |it| it.cols);
        let gates = layers.iter().flat_map(|layer| [&layer.input, &layer.recurrent]);
        let others = [(embedding, embedding.rows), (projection, x.width), (head, outputs)];
        for (weight, rows) in gates.map(|weight| (weight, 4 * x.width)).chain(others) {
            let fits = weight.role != Role::Table && (weight.rows, weight.cols) == (rows, x.width);
            self.require(fits, &format!("{weight} should be {rows} by {}", x.width));
        }
        layers.iter().for_each(|layer| self.require_table(&layer.bias, 1, 4 * x.width));
        durations.iter().for_each(|it| self.require_table(it, 1, it.cols));
        self.require_table(head_bias, 1, outputs);
        self.require(
            !layers.is_empty()
                && transducer.max_symbols > 0
                && transducer.blank.index() < embedding.rows
                && outputs <= 1 << f32::MANTISSA_DIGITS,
            "a transducer needs a layer, a symbol for each frame, a blank and ids that floats hold",
        );
        self.push(Op::Transduce { x, transducer: transducer.into() }, x.rows, 0);
    }

    /// Keeps each sequence's rows of `x` as its encoder output.
    pub fn store(&mut self, x: Value) {
        self.require_sequences(x.rows);
        self.require(self.graph.stored().is_none(), "a graph stores one encoder output");
        self.push(Op::Store { x }, x.rows, 0);
    }

    /// Copies `x` to the host.
    pub fn output(&mut self, x: Value) {
        self.push(Op::Output { x }, x.rows, 0);
    }

    fn embed(&mut self, table: &Weight, index: Index, scale: f32, rows: Rows) -> Value {
        let fits = table.role.is_matrix() || table.role == Role::Table;
        self.require(fits, "a filter is no embedding table");
        self.push(Op::Embed { table: table.clone(), index, scale }, rows, table.cols)
    }

    /// The rows that `window` leaves of `rows`. Those of one that keeps every length are the same.
    fn convolved(&mut self, rows: Rows, window: ConvShape) -> Rows {
        self.require_sequences(rows);
        self.require(window.taps > 0 && window.stride > 0, "a window needs taps and a stride");
        if window.stride == 1 && window.taps == 2 * window.padding + 1 {
            return rows;
        }
        let known = self.graph.derived.iter().position(|&other| other == (rows, window));
        Rows::Derived(known.unwrap_or_else(|| {
            self.graph.derived.push((rows, window));
            self.graph.derived.len() - 1
        }))
    }

    fn pointwise(&mut self, x: Value, epilogue: Epilogue) -> Value {
        self.push(Op::Pointwise { x, epilogue }, x.rows, x.width)
    }

    pub(super) fn push(&mut self, op: Op, rows: Rows, width: usize) -> Value {
        for input in op.inputs() {
            let source = self.graph.nodes.get(input.node);
            let exists = source.is_some_and(|source| {
                source.rows == input.rows && input.offset + input.width <= source.width
            });
            self.require(exists && input.width > 0, "an operand is empty or from another graph");
        }
        self.graph.nodes.push(Node { op, rows, width });
        Value { node: self.graph.nodes.len() - 1, rows, offset: 0, width }
    }

    fn use_cache(&mut self, cache: Cache, layer: usize, heads: Heads, rows: Rows) {
        self.require_sequences(rows);
        self.require(
            cache == Cache::CrossAttention || rows == Rows::Input,
            "slots belong to input rows",
        );
        let may_quantise = self.graph.may_quantise_attention && cache == Cache::CrossAttention;
        let shape = match cache {
            Cache::SelfAttention => &mut self.graph.kv_cache,
            Cache::CrossAttention => &mut self.graph.cross_cache,
        };
        let shape = shape.get_or_insert(KvShape { may_quantise, ..KvShape::new(0, heads) });
        let is_new = layer >= shape.layers;
        if is_new && heads != shape.heads && cache == Cache::SelfAttention && layer < 128 {
            if shape.other_layers == 0 {
                shape.other_heads = heads;
            }
            shape.other_layers |= 1 << layer;
        }
        shape.layers = shape.layers.max(layer + 1);
        let fits = shape.heads_of(layer) == heads;
        self.require(fits, "the layers of a cache have too many kinds of heads");
    }

    fn require_position_term(&mut self, term: &PositionTerm, heads: Heads) {
        match term {
            PositionTerm::Alibi { slopes } => self.require_table(slopes, 1, heads.count),
            PositionTerm::Bias { table, .. } => self.require_table(table, heads.count, table.cols),
            PositionTerm::Shaw { keys, values, .. } => {
                for table in [keys].into_iter().chain(values) {
                    self.require_table(table, keys.rows, heads.dim);
                }
            }
            PositionTerm::TransformerXl { keys, bias, zero } => {
                self.require_table(bias, heads.count, keys.rows);
                self.require(
                    keys.role == Role::PositionKeys
                        && keys.cols == heads.width()
                        && *zero < keys.rows,
                    "the keys of the positions do not fit the heads",
                );
            }
        }
    }

    pub(super) fn require_table(&mut self, weight: &Weight, rows: usize, cols: usize) {
        let fits = weight.role == Role::Table && (weight.rows, weight.cols) == (rows, cols);
        self.require(fits, &format!("{} should be a table of {rows} by {cols}", weight.name));
    }

    fn require_alike(&mut self, a: Value, b: Value) {
        self.require((a.rows, a.width) == (b.rows, b.width), "the operands differ in shape");
    }

    fn require_sequences(&mut self, rows: Rows) {
        self.require(rows != Rows::Selected, "selected rows belong to no sequence");
    }

    pub(super) fn require(&mut self, holds: bool, fault: &str) {
        if !holds && self.fault.is_none() {
            self.fault = Some(format!("%{}: {fault}", self.graph.nodes.len()));
        }
    }
}
