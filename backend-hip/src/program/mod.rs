//! What is decided about a graph once, before any batch.

pub(crate) mod attention;
mod fusion;
mod results;
mod table;

pub(crate) use fusion::{Fusion, KvWrite, fits_one_pass};
pub(crate) use results::Results;
pub(crate) use table::{Cut, Table, Tasks};

use latimer_engine_core::graph::{Cache, Graph, Index, Keys, Node, NormKind, Op, Rows};
use latimer_engine_core::passes::Plan;
use latimer_engine_core::{Error, Result};

use crate::kernels::{
    Kernel, MAX_DELTA_KEY_DIM, MAX_HEAD_DIM, MAX_INDEX, MAX_LSTM_LAYERS, MAX_LSTM_WIDTH,
};
use crate::launch_limit::LaunchLimit;
use crate::memory::{ALIGNMENT, layer_offset};
use crate::platform::Matrix;
use crate::precision::Precision;

/// A compiled graph.
pub(crate) struct Program {
    pub graph: Graph,
    /// How long each node's result lives. Their places depend on the batch.
    pub plan: Plan,
    /// For each node, what its kernels do of the next.
    pub fusions: Vec<Option<Fusion>>,
    /// The format of each node's result.
    pub precisions: Vec<Precision>,
    /// The tables that its kernels read, each once.
    pub tables: Vec<Table>,
    /// Its row counts, each once.
    pub rows: Vec<Rows>,
    /// The width of the logits that it selects from.
    pub vocabulary: Option<usize>,
    /// Whether those are whole rows of floats that nothing reads afterwards, and may be edited.
    pub selects_in_place: bool,
    pub launch_limit: LaunchLimit,
    /// Whether its cross-attention cache is in 8 bits.
    pub has_quantised_cache: bool,
    /// The columns of its widest attention op.
    pub attention_width: usize,
}

impl Program {
    pub(crate) fn new(
        graph: Graph,
        precision: Precision,
        launch_limit: LaunchLimit,
        has_quantised_cache: bool,
    ) -> Result<Self> {
        let nodes = graph.nodes();
        for node in nodes {
            if node.width > MAX_INDEX / 2 {
                return Err(Error::Unavailable(format!(
                    "rows of {} numbers are too wide for a GPU; use the CPU",
                    node.width
                )));
            }
            if let Op::Attention { attention, .. } = &node.op
                && attention.heads.dim > MAX_HEAD_DIM
            {
                return Err(Error::Unavailable(format!(
                    "the model's attention heads have {} columns, and a GPU takes up to \
                     {MAX_HEAD_DIM}; use the CPU",
                    attention.heads.dim
                )));
            }
            if let Op::DeltaRule { rule, .. } = &node.op
                && rule.keys.dim > MAX_DELTA_KEY_DIM
            {
                return Err(Error::Unavailable(format!(
                    "a GPU takes linear attention with keys of up to {MAX_DELTA_KEY_DIM} columns; \
                     use the CPU"
                )));
            }
            if has_quantised_cache
                && matches!(
                    node.op,
                    Op::KvWrite { cache: Cache::CrossAttention, rope: Some(_), .. }
                )
            {
                return Err(Error::Graph("a GPU cannot rotate the keys of an 8-bit cache".into()));
            }
            if let Op::Transduce { x, transducer } = &node.op
                && (x.width > MAX_LSTM_WIDTH || transducer.layers.len() > MAX_LSTM_LAYERS)
            {
                return Err(Error::Unavailable(format!(
                    "a GPU takes a transducer of up to {MAX_LSTM_LAYERS} layers of \
                     {MAX_LSTM_WIDTH}; use the CPU"
                )));
            }
        }
        let tables = nodes
            .iter()
            .enumerate()
            .flat_map(|(index, node)| tables_of(index, node, precision, has_quantised_cache));
        let fusions: Vec<_> =
            (0..nodes.len()).map(|index| Fusion::of(&graph, index, has_quantised_cache)).collect();
        let mut plan = Plan::new(&graph);
        (0..nodes.len())
            .filter(|&index| fusions[index].is_some())
            .for_each(|index| plan.join(index));
        let precisions = precisions(&graph, precision);
        let selects = |node: &Node| matches!(node.op, Op::Select { .. });
        let selects_in_place = matches!(
            nodes.iter().position(selects).map(|first| &nodes[first..]),
            Some([Node { op: Op::Select { logits }, .. }])
                if precisions[logits.node] == Precision::F32
                    && logits.width == nodes[logits.node].width
        );
        let attends = |node: &&Node| matches!(node.op, Op::Attention { .. });
        Ok(Self {
            launch_limit,
            has_quantised_cache,
            attention_width: nodes.iter().filter(attends).map(|node| node.width).max().unwrap_or(0),
            plan,
            fusions,
            precisions,
            selects_in_place,
            tables: distinct(tables),
            rows: distinct(nodes.iter().map(|node| node.rows)),
            vocabulary: nodes.iter().find_map(|node| match node.op {
                Op::Select { logits } => Some(logits.width),
                _ => None,
            }),
            graph,
        })
    }

    /// What kernels multiply the layer stride of `cache` by, to find `layer`.
    pub(crate) fn layer(&self, cache: Cache, layer: usize) -> usize {
        let kv = self.graph.cache(cache).filter(|_| cache == Cache::SelfAttention);
        kv.map_or(layer, |kv| layer_offset(kv, layer))
    }

    /// Whether `keys` are in 8 bits.
    pub(crate) fn quantises(&self, keys: Keys) -> bool {
        self.has_quantised_cache && is_cross(keys)
    }

    /// The kernels for all but its matmuls, norms and copies.
    pub(crate) fn special_kernels(&self) -> Vec<Kernel> {
        let of_node = |(node, &precision): (&Node, _)| match &node.op {
            // Few requests want attention weights, so the first that does compiles their kernel.
            Op::Attention { attention, .. } if !attention.expose.is_empty() => Vec::new(),
            Op::Attention { q, keys, attention } => {
                attention::kernels(*q, *keys, attention, (precision, self.quantises(*keys)))
                    .into_iter()
                    .map(|it| it.0)
                    .collect()
            }
            // A decoder will follow, so its kernels are compiled beside the encoder's.
            Op::KvWrite { cache: Cache::CrossAttention, heads, .. } => {
                let step =
                    if heads.dim <= 64 { Kernel::AttendAlone64 } else { Kernel::AttendAlone128 };
                vec![Kernel::WriteCache, Kernel::SelectTokens, step]
            }
            Op::KvWrite { .. } | Op::Rope { .. } => vec![Kernel::WriteCache],
            Op::Depthwise { .. } => vec![Kernel::Depthwise],
            Op::CausalConv { .. } | Op::DeltaRule { .. } => vec![Kernel::DeltaRule],
            Op::Select { .. } => vec![Kernel::SelectTokens],
            Op::Transduce { .. } => vec![Kernel::Transduce],
            _ => Vec::new(),
        };
        self.graph.nodes().iter().zip(&self.precisions).flat_map(of_node).collect()
    }

    /// Each node's place in the arena if values have `rows` rows, and the arena's bytes.
    pub(crate) fn place(&self, rows: impl Fn(Rows) -> usize) -> (Plan, usize) {
        let mut plan = self.plan.clone();
        let bytes = plan.place(ALIGNMENT, |index| {
            let node = &self.graph.nodes()[index];
            rows(node.rows) * Matrix::padded(node.width) * self.precisions[index].size()
        });
        (plan, bytes)
    }
}

fn is_cross(keys: Keys) -> bool {
    matches!(keys, Keys::Cached { cache: Cache::CrossAttention, .. })
}

/// The tables that the kernels of `node`, the graph's `index`-th, read.
fn tables_of(
    index: usize,
    node: &Node,
    precision: Precision,
    has_quantised_cache: bool,
) -> Vec<Table> {
    match &node.op {
        Op::Embed { index: Index::Token, .. } => vec![Table::Tokens],
        Op::Embed { .. } | Op::Rope { .. } => vec![Table::Positions(node.rows)],
        Op::Norm { norm, .. } if norm.kind == NormKind::Time => vec![Table::Starts(node.rows)],
        &Op::Conv1d { x, window, .. } => {
            vec![Table::Windows { input: x.rows, output: node.rows, window }]
        }
        Op::Conv2d { x, conv, .. } | Op::Depthwise { x, conv, .. } => {
            vec![Table::Windows { input: x.rows, output: node.rows, window: conv.time }]
        }
        Op::Transduce { .. } => vec![Table::Searches(node.rows)],
        Op::KvWrite { cache, rope, .. } => {
            let positions = rope.iter().map(|_| Table::Positions(node.rows));
            positions.chain([Table::Entries(*cache, node.rows)]).collect()
        }
        Op::Attention { q, keys, attention } => attention::tables(
            index,
            *q,
            *keys,
            attention,
            (precision, has_quantised_cache && is_cross(*keys)),
        ),
        Op::CausalConv { .. } => vec![Table::Recurrences, Table::Sequences(node.rows)],
        Op::DeltaRule { .. } => vec![Table::Recurrences],
        Op::GatherRows { .. } => vec![Table::SelectedRows],
        Op::Pool { x, .. } => vec![Table::Starts(x.rows)],
        Op::Broadcast { .. } => vec![Table::Sequences(node.rows)],
        Op::Select { .. } => vec![Table::Selections],
        Op::Store { .. } => vec![Table::Stored(node.rows)],
        Op::Input
        | Op::Norm { .. }
        | Op::Linear { .. }
        | Op::Pointwise { .. }
        | Op::Concat { .. }
        | Op::Output { .. } => Vec::new(),
    }
}

/// Logits stay in floats if a matmul makes them and no arithmetic reads them. Halves would round
/// those of 16 and above to steps of 1/64.
fn precisions(graph: &Graph, precision: Precision) -> Vec<Precision> {
    let nodes = graph.nodes();
    let mut precisions = vec![precision; nodes.len()];
    for node in nodes {
        if let Op::Select { logits } = node.op
            && matches!(nodes[logits.node].op, Op::Linear { .. })
            && nodes.iter().all(|reader| {
                matches!(reader.op, Op::Select { .. } | Op::Output { .. })
                    || reader.op.inputs().iter().all(|input| input.node != logits.node)
            })
        {
            precisions[logits.node] = Precision::F32;
        }
    }
    precisions
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}
