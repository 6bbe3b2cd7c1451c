//! What each op of a program has cost: its time, its arithmetic and its traffic.

use std::time::Duration;

use super::{Batch, Layout, Role};
use crate::graph::{Attention, Cache, Graph, Keys, Node, Op, PositionTerm, Value};

/// The work of some ops that are alike.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cost {
    /// How often they ran.
    pub calls: u64,
    /// How long they took.
    pub time: Duration,
    /// Their multiply-adds.
    pub macs: u64,
    /// The bytes that they must read and write, each counted once a call.
    pub bytes: u64,
}

impl Cost {
    /// Counts `other` too.
    pub fn add(&mut self, other: &Self) {
        self.calls += other.calls;
        self.time += other.time;
        self.macs += other.macs;
        self.bytes += other.bytes;
    }
}

/// The bytes of one number, wherever a backend keeps it.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// In a [`Role::Matrix`].
    pub matrix: f32,
    /// In a [`Role::SensitiveMatrix`].
    pub sensitive: f32,
    /// In a convolution's weight.
    pub filter: f32,
    /// In a value of the graph.
    pub value: f32,
    /// In the KV cache.
    pub cached: f32,
    /// In a cross-attention cache.
    pub cross_cached: f32,
}

/// A cost for each node of one graph.
#[derive(Debug)]
pub struct Profiler {
    sizes: Sizes,
    /// Each node's name, the columns that it reads and writes for each row, and its cost.
    nodes: Vec<(String, usize, Cost)>,
}

impl Profiler {
    /// Starts at zero.
    pub fn new(graph: &Graph, sizes: Sizes) -> Self {
        let entry = |node: &Node| {
            let read: usize = node.op.inputs().iter().map(|value| value.width).sum();
            (name(&node.op), read + node.width, Cost::default())
        };
        Self { sizes, nodes: graph.nodes().iter().map(entry).collect() }
    }

    /// Counts one run of `node`, which is the graph's `index`-th.
    pub fn record(
        &mut self,
        index: usize,
        node: &Node,
        batch: &Batch<'_>,
        layout: &Layout,
        time: Duration,
    ) {
        let (sizes, rows) = (self.sizes, layout.rows(node.rows));
        let bytes = |count: usize, size: f32| (count as f64 * f64::from(size)) as u64;
        let (macs, fetched) = match &node.op {
            _ if rows == 0 => return,
            Op::Linear { weight, .. } | Op::Conv1d { weight, .. } => {
                let size = match weight.role {
                    Role::Matrix => sizes.matrix,
                    Role::SensitiveMatrix => sizes.sensitive,
                    _ => sizes.filter,
                };
                (rows * weight.rows * weight.cols, bytes(weight.rows * weight.cols, size))
            }
            Op::Conv2d { conv, .. } => (rows * node.width * conv.filter.cols, 0),
            Op::Depthwise { conv, .. } => (rows * node.width * conv.filter.rows, 0),
            Op::CausalConv { filter, .. } => (rows * node.width * filter.rows, 0),
            Op::DeltaRule { rule, .. } => {
                let len = rule.values.count * rule.head_len();
                (3 * rows * len, bytes(2 * layout.sequences() * len, 4.0))
            }
            Op::Attention { q, keys, attention } => {
                let is_cross = matches!(keys, Keys::Cached { cache: Cache::CrossAttention, .. });
                let size = if is_cross { sizes.cross_cached } else { sizes.cached };
                let (pairs, keys) = attended(*q, *keys, attention, batch, layout);
                let widths = (attention.heads.width(), attention.key_heads().width());
                let is_xl = matches!(attention.position, Some(PositionTerm::TransformerXl { .. }));
                ((2 + usize::from(is_xl)) * pairs * widths.0, bytes(2 * keys * widths.1, size))
            }
            _ => (0, 0),
        };
        let (_, columns, cost) = &mut self.nodes[index];
        let bytes = fetched + bytes(rows * *columns, sizes.value);
        cost.add(&Cost { calls: 1, time, macs: macs as u64, bytes });
    }

    /// The nodes that have run, each with a name that those like it share.
    pub fn costs(&self) -> Vec<(String, Cost)> {
        let run = self.nodes.iter().filter(|(.., cost)| cost.calls > 0);
        run.map(|(name, _, cost)| (name.clone(), cost.clone())).collect()
    }
}

/// The pairs of a query and a key that it sees, and the keys that are fetched from a cache.
fn attended(
    q: Value,
    keys: Keys,
    attention: &Attention,
    batch: &Batch<'_>,
    layout: &Layout,
) -> (usize, usize) {
    let (mut pairs, mut fetched) = (0, 0);
    for (index, sequence) in batch.sequences.iter().enumerate() {
        let (count, first) = layout.keys(keys, index);
        let queries = first..first + layout.span(q.rows, index).len();
        pairs += queries.map(|query| attention.mask.visible(query, count).len()).sum::<usize>();
        let shared =
            index > 0 && batch.sequences[index - 1].encoder_output == sequence.encoder_output;
        fetched += match keys {
            Keys::Inline { .. } => 0,
            Keys::Cached { cache: Cache::CrossAttention, .. } if shared => 0,
            Keys::Cached { .. } => count,
        };
    }
    (pairs, fetched)
}

fn name(op: &Op) -> String {
    let plain = match op {
        Op::Linear { weight, .. } => return format!("linear {}x{}", weight.cols, weight.rows),
        Op::Conv1d { weight, .. } => return format!("conv1d {}x{}", weight.cols, weight.rows),
        Op::Attention { keys: Keys::Cached { cache: Cache::CrossAttention, .. }, .. } => {
            "cross-attention"
        }
        Op::Attention { .. } => "self-attention",
        Op::Conv2d { conv, .. } => {
            return format!("conv2d {}x{}", conv.filter.cols, conv.filter.rows);
        }
        Op::Broadcast { .. } => "broadcast",
        Op::CausalConv { .. } => "causal conv",
        Op::DeltaRule { .. } => "linear attention",
        Op::Concat { .. } => "concat",
        Op::Depthwise { .. } => "depthwise conv",
        Op::Transduce { .. } => "transducer",
        Op::Input => "input",
        Op::Embed { .. } => "embed",
        Op::Norm { .. } => "norm",
        Op::Pointwise { .. } => "pointwise",
        Op::Rope { .. } => "rope",
        Op::KvWrite { .. } => "kv write",
        Op::GatherRows { .. } => "gather",
        Op::Pool { .. } => "pool",
        Op::Select { .. } => "select",
        Op::Store { .. } => "store",
        Op::Output { .. } => "output",
    };
    plain.to_owned()
}
