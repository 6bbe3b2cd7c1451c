//! The ops and their parameters. The reference interpreter is their exact definition.

use super::{Attention, Cache, DeltaRule, Heads, Keys, Rope, Transducer, Value, Weight};

/// One step of a graph. Backends match on it exhaustively, so a new op cannot be overlooked.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Op {
    /// The batch's features.
    Input,
    /// Rows of `table`, times `scale`.
    Embed { table: Weight, index: Index, scale: f32 },
    /// `x`, normalised.
    Norm { x: Value, norm: Norm },
    /// `x` times the transpose of `weight`, then the epilogue.
    Linear { x: Value, weight: Weight, epilogue: Epilogue },
    /// A convolution along each sequence, then the epilogue. A row of `weight` is one output
    /// channel, laid out as `[tap][input channel of its group]`.
    Conv1d { x: Value, weight: Weight, window: ConvShape, groups: usize, epilogue: Epilogue },
    /// A convolution over time and frequency, then the epilogue. A row of its filter is one output
    /// channel, laid out as `[tap in time][tap in frequency][input channel]`.
    Conv2d { x: Value, conv: Conv2d, epilogue: Epilogue },
    /// The same with the channels kept apart. Its filter has a column for each, and rows that are
    /// `[tap in time][tap in frequency]`. The input has those channels, or one that all of them read.
    Depthwise { x: Value, conv: Conv2d, epilogue: Epilogue },
    /// An epilogue on its own: a sum or an activation that no matmul has absorbed.
    Pointwise { x: Value, epilogue: Epilogue },
    /// `x`, with each head rotated by its row's position.
    Rope { x: Value, rope: Rope },
    /// Writes `k`, rotated by `rope` if there is one, and `v` to one layer of a cache.
    KvWrite { k: Value, v: Value, cache: Cache, layer: usize, heads: Heads, rope: Option<Rope> },
    /// Multi-head attention of `q` over `keys`, within each sequence.
    Attention { q: Value, keys: Keys, attention: Attention },
    /// A depthwise convolution of each row with those before it. The last of them are kept in the
    /// recurrent state, from `offset` on.
    CausalConv { x: Value, filter: Weight, offset: usize },
    /// Linear attention, whose matrices are kept in the recurrent state from `offset` on.
    DeltaRule { x: Value, gates: Value, rule: Box<DeltaRule>, offset: usize },
    /// The row of `x` that each selection names.
    GatherRows { x: Value },
    /// One row that sums up each sequence of `x`.
    Pool { x: Value, pooling: Pooling },
    /// Each sequence's one row of `x`, in every row that the sequence has in the result.
    Broadcast { x: Value },
    /// The columns of `left`, and then those of `right`.
    Concat { left: Value, right: Value },
    /// Answers each selection from its row of `logits`.
    Select { logits: Value },
    /// Searches each sequence of `x` greedily, under its biasing, and outputs what that emits.
    Transduce { x: Value, transducer: Box<Transducer> },
    /// Keeps each sequence's rows of `x` as its encoder output.
    Store { x: Value },
    /// Copies `x` to the host.
    Output { x: Value },
}

/// Which row of its table an embedding reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Index {
    /// The row's token.
    Token,
    /// The row's position in its sequence.
    Position,
}

/// A normalisation with its learnt scale and shift. A row that is several times as wide as those is
/// that many heads, each normalised on its own.
#[derive(Clone, Debug)]
pub struct Norm {
    /// Which statistics are removed.
    pub kind: NormKind,
    /// Multiplies each column.
    pub scale: Weight,
    /// Is added to each column.
    pub shift: Option<Weight>,
    /// Is added to the variance.
    pub epsilon: f32,
}

/// Which statistics a [`Norm`] removes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NormKind {
    /// Each row's mean and variance.
    Layer,
    /// Each row's mean square.
    Rms,
    /// Each column's mean and variance over the rows of a sequence.
    Time,
}

/// `activation(x + bias) * gate + residual`, each part optional.
#[derive(Clone, Debug, Default)]
pub struct Epilogue {
    /// A vector added to every row.
    pub bias: Option<Weight>,
    /// The non-linearity.
    pub activation: Option<Activation>,
    /// An element-wise factor.
    pub gate: Option<Value>,
    /// An element-wise summand.
    pub residual: Option<Value>,
}

/// An element-wise non-linearity.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activation {
    /// `max(x, 0)`.
    Relu,
    /// `x` times the normal distribution function of `x`.
    Gelu,
    /// GELU as approximated with `tanh`.
    GeluTanh,
    /// `x * sigmoid(1.702 x)`.
    GeluSigmoid,
    /// `x * sigmoid(x)`.
    Silu,
    /// The logistic function.
    Sigmoid,
    /// The hyperbolic tangent.
    Tanh,
    /// `c * tanh(x / c)`, which stays within `c` of zero.
    Cap(f32),
}

/// The input rows that each output row of a convolution sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConvShape {
    /// How many adjacent rows.
    pub taps: usize,
    /// How far the window moves for each output.
    pub stride: usize,
    /// How many rows of zeros are imagined at each end of a sequence.
    pub padding: usize,
}

impl ConvShape {
    /// Each output sees one input.
    pub const POINTWISE: Self = Self { taps: 1, stride: 1, padding: 0 };

    /// The number of outputs for a sequence of `len` rows.
    pub fn output_len(self, len: usize) -> usize {
        let slack = (len + 2 * self.padding).checked_sub(self.taps);
        slack.map_or(0, |slack| slack / self.stride + 1)
    }

    /// The row under `tap` for `output`, unless it lies in the padding of a sequence of `len`.
    pub fn source(self, output: usize, tap: usize, len: usize) -> Option<usize> {
        (output * self.stride + tap).checked_sub(self.padding).filter(|&row| row < len)
    }
}

/// A convolution over time and frequency. A row is laid out as `[bin][channel]`.
#[derive(Clone, Debug)]
pub struct Conv2d {
    /// Laid out as its op says.
    pub filter: Weight,
    /// Along a sequence.
    pub time: ConvShape,
    /// Along the bins of a row.
    pub frequency: ConvShape,
    /// The bins of an input row.
    pub bins: usize,
}

impl Conv2d {
    /// One along time alone.
    pub fn over_time(filter: Weight, time: ConvShape) -> Self {
        Self { filter, time, frequency: ConvShape::POINTWISE, bins: 1 }
    }

    /// The bins of an output row.
    pub fn output_bins(&self) -> usize {
        self.frequency.output_len(self.bins)
    }

    /// The row and the bin under `tap` for those of an output, unless they lie in the padding of a
    /// sequence of `len`.
    pub(crate) fn source(
        &self,
        (row, bin): (usize, usize),
        tap: usize,
        len: usize,
    ) -> Option<(usize, usize)> {
        let row = self.time.source(row, tap / self.frequency.taps, len)?;
        Some((row, self.frequency.source(bin, tap % self.frequency.taps, self.bins)?))
    }
}

/// How a sequence becomes one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pooling {
    /// Its first row.
    First,
    /// The mean of its rows.
    Mean,
}

impl Op {
    /// The values that this op reads.
    pub fn inputs(&self) -> Vec<Value> {
        self.clone().inputs_mut().into_iter().map(|value| *value).collect()
    }

    /// The numbers that this op copies to the host for each row, if it is one of the outputs.
    pub fn output_width(&self) -> Option<usize> {
        match self {
            Self::Output { x } => Some(x.width),
            Self::Transduce { transducer, .. } => Some(transducer.output_width()),
            _ => None,
        }
    }

    pub(crate) fn inputs_mut(&mut self) -> Vec<&mut Value> {
        match self {
            Self::Input | Self::Embed { .. } => Vec::new(),
            Self::Linear { x, epilogue, .. }
            | Self::Conv1d { x, epilogue, .. }
            | Self::Conv2d { x, epilogue, .. }
            | Self::Depthwise { x, epilogue, .. }
            | Self::Pointwise { x, epilogue } => {
                [x].into_iter().chain(&mut epilogue.gate).chain(&mut epilogue.residual).collect()
            }
            Self::KvWrite { k, v, .. } => vec![k, v],
            Self::Concat { left, right } => vec![left, right],
            Self::DeltaRule { x, gates, .. } => vec![x, gates],
            Self::Attention { q, keys: Keys::Inline { k, v }, .. } => vec![q, k, v],
            Self::Attention { q: x, .. }
            | Self::Norm { x, .. }
            | Self::Rope { x, .. }
            | Self::CausalConv { x, .. }
            | Self::GatherRows { x }
            | Self::Pool { x, .. }
            | Self::Broadcast { x }
            | Self::Select { logits: x }
            | Self::Transduce { x, .. }
            | Self::Store { x }
            | Self::Output { x } => vec![x],
        }
    }
}
