//! Finds the nodes whose work the kernels of the node before them can do.

use latimer_engine_core::graph::{Cache, Epilogue, Graph, Norm, NormKind, Op, Rope, Value};

use crate::kernels::{OCTET, is_in_octets};

/// As in `norm.hip`.
const NORM_MAX_OCTETS: usize = 512;

/// The node after a linear layer or a rotation, which gets no launch of its own.
pub(crate) enum Fusion {
    /// A norm of the whole result. Its kernel adds the layer's bias and residual.
    Norm(Value, Norm),
    /// A write of the result's last columns, from `first` on, which nothing else reads.
    KvWrite { cache: Cache, layer: usize, first: usize },
    /// A write of keys that are rotated as the node's queries are.
    RotatedKvWrite(KvWrite),
}

/// The operands of an [`Op::KvWrite`].
#[derive(Clone, Copy)]
pub(crate) struct KvWrite {
    pub k: Value,
    pub v: Value,
    pub cache: Cache,
    pub layer: usize,
}

impl Fusion {
    /// That of the graph's `index`-th node, if it has one.
    pub(crate) fn of(graph: &Graph, index: usize, has_quantised_cache: bool) -> Option<Self> {
        let [node, next, later @ ..] = &graph.nodes()[index..] else { return None };
        if let Op::Rope { rope, .. } = &node.op
            && let Op::KvWrite { k, v, cache, layer, rope: Some(ref other), .. } = next.op
        {
            let parts = |it: &Rope| (it.frequencies.id, it.head_dim, it.interleaved, it.amplitude);
            let fits = parts(rope) == parts(other)
                && k.rows == node.rows
                && k.node != index
                && v.node != index;
            return fits.then_some(Self::RotatedKvWrite(KvWrite { k, v, cache, layer }));
        }
        let Op::Linear { epilogue, .. } = &node.op else { return None };
        match next.op {
            Op::Norm { x, ref norm } => {
                let only_adds = matches!(epilogue, Epilogue { activation: None, gate: None, .. });
                let fits = (x.node, x.width) == (index, node.width)
                    && fits_one_pass(x, norm)
                    && only_adds
                    && epilogue.residual.is_none_or(is_in_octets);
                fits.then(|| Self::Norm(x, norm.clone()))
            }
            Op::KvWrite { cache: Cache::CrossAttention, .. } if has_quantised_cache => None,
            Op::KvWrite { k, v, cache, layer, rope: None, .. } => {
                let mut read_later = later.iter().flat_map(|reader| reader.op.inputs());
                let fits = [k.node, v.node] == [index; 2]
                    && is_in_octets(k)
                    && [v.offset, node.width] == [k.offset + k.width, v.offset + v.width]
                    && read_later.all(|x| x.node != index || x.offset + x.width <= k.offset);
                fits.then_some(Self::KvWrite { cache, layer, first: k.offset })
            }
            _ => None,
        }
    }
}

/// Whether `norm_octets` can normalise `x`.
pub(crate) fn fits_one_pass(x: Value, norm: &Norm) -> bool {
    norm.kind != NormKind::Time
        && norm.scale.cols == x.width
        && is_in_octets(x)
        && x.width <= NORM_MAX_OCTETS * OCTET
}
