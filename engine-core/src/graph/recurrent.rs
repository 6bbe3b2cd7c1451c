//! Linear attention: the ops that carry a recurrent state from one run of a sequence to the next.

use super::{Builder, Heads, Op, Rows, Value, Weight};

/// The gated delta rule. Each value head has a matrix `S`, of key columns by value columns, which
/// starts at zero. For each row, with its query and key scaled to length one:
///
/// ```text
/// S = S * exp(-rate * softplus(a + bias))
/// S = S + key ⊗ (value - key · S) * sigmoid(b)
/// result = query · S / sqrt(key columns)
/// ```
#[derive(Clone, Debug)]
pub struct DeltaRule {
    /// The heads of a query and of a key. Each serves some adjacent value heads.
    pub keys: Heads,
    /// The heads of a value.
    pub values: Heads,
    /// A vector with each value head's rate of decay.
    pub rates: Weight,
    /// A vector with each value head's bias.
    pub biases: Weight,
}

impl DeltaRule {
    /// Is added to the squared length of a query or a key.
    pub const EPSILON: f32 = 1e-6;

    /// The floats of one head's matrix.
    pub fn head_len(&self) -> usize {
        self.keys.dim * self.values.dim
    }

    /// The key head that serves value head `head`.
    pub fn key_head(&self, head: usize) -> usize {
        head / (self.values.count / self.keys.count)
    }
}

impl Builder {
    /// A depthwise convolution of each row of `x` with those before it, also in earlier runs.
    /// `filter` has a row for each tap, the earliest first.
    pub fn causal_conv(&mut self, x: Value, filter: &Weight) -> Value {
        self.require_table(filter, filter.rows, x.width);
        let offset = self.take_state(x, (filter.rows - 1) * x.width);
        self.push(Op::CausalConv { x, filter: filter.clone(), offset }, x.rows, x.width)
    }

    /// `rule`, over the queries, keys and values in `x`. `gates` has each head's `b`, then each `a`.
    pub fn delta_rule(&mut self, x: Value, gates: Value, rule: DeltaRule) -> Value {
        let DeltaRule { keys, values, .. } = rule;
        self.require_table(&rule.rates, 1, values.count);
        self.require_table(&rule.biases, 1, values.count);
        self.require(
            rule.head_len() > 0
                && values.count.is_multiple_of(keys.count)
                && x.width == 2 * keys.width() + values.width()
                && (gates.rows, gates.width) == (x.rows, 2 * values.count),
            "the linear attention does not fit its heads",
        );
        let offset = self.take_state(x, values.count * rule.head_len());
        self.push(Op::DeltaRule { x, gates, rule: rule.into(), offset }, x.rows, values.width())
    }

    /// Adds `len` floats to the recurrent state, and returns where they start.
    fn take_state(&mut self, x: Value, len: usize) -> usize {
        self.require(x.rows == Rows::Input, "a recurrent state follows the input rows");
        let offset = self.graph.recurrent_len.unwrap_or(0);
        self.graph.recurrent_len = Some(offset + len);
        offset
    }
}
