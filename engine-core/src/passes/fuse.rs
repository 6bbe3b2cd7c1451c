//! Folds element-wise ops into the op before them, and rotations into cache writes.

use crate::graph::{Epilogue, Graph, Node, Op, Value};

/// The same computation in fewer passes over memory.
///
/// A node is absorbed by its only reader, and the two run in the reader's place, where all their
/// operands exist. Absorbed nodes have no effects, so running them later changes nothing.
#[must_use]
pub fn fuse(mut graph: Graph) -> Graph {
    let mut readers = vec![0; graph.nodes.len()];
    for input in graph.nodes.iter().flat_map(|node| node.op.inputs()) {
        readers[input.node] += 1;
    }

    let mut absorbed = vec![false; graph.nodes.len()];
    for index in 0..graph.nodes.len() {
        let private = |value: Value| {
            let source = &graph.nodes[value.node];
            (readers[value.node] == 1 && value.width == source.width).then_some(&source.op)
        };
        if let Some((source, op)) = absorb(&graph.nodes[index].op, private) {
            absorbed[source.node] = true;
            graph.nodes[index].op = op;
        }
    }
    graph.nodes = without(graph.nodes, &absorbed);
    graph
}

/// The operand that `op` can absorb, and the op that results. `private` gives the op behind a
/// value that nothing else reads.
fn absorb<'g>(op: &Op, private: impl Fn(Value) -> Option<&'g Op>) -> Option<(Value, Op)> {
    match op {
        Op::Pointwise { x, epilogue } => {
            let attempt = |x, later: &Epilogue| Some((x, extended(private(x)?, later)?));
            attempt(*x, epilogue).or_else(|| {
                let (other, commuted) = commuted(*x, epilogue)?;
                attempt(other, &commuted)
            })
        }
        &Op::KvWrite { k: rotated, v, cache, layer, heads, rope: None } => {
            match private(rotated)? {
                Op::Rope { x: k, rope } if rope.head_dim == heads.dim => {
                    let rope = Some(rope.clone());
                    Some((rotated, Op::KvWrite { k: *k, v, cache, layer, heads, rope }))
                }
                _ => None,
            }
        }
        _ => None,
    }
}

/// `op` followed by `later`, if its epilogue has not yet passed the stages that `later` uses.
fn extended(op: &Op, later: &Epilogue) -> Option<Op> {
    let mut op = op.clone();
    let (Op::Linear { epilogue, .. }
    | Op::Conv1d { epilogue, .. }
    | Op::Conv2d { epilogue, .. }
    | Op::Depthwise { epilogue, .. }
    | Op::Pointwise { epilogue, .. }) = &mut op
    else {
        return None;
    };
    let stages = |e: &Epilogue| {
        [e.bias.is_some(), e.activation.is_some(), e.gate.is_some(), e.residual.is_some()]
    };
    let last = stages(epilogue).iter().rposition(|&used| used);
    let first = stages(later).iter().position(|&used| used);
    if last >= first {
        return None;
    }
    *epilogue = Epilogue {
        bias: epilogue.bias.take().or_else(|| later.bias.clone()),
        activation: epilogue.activation.or(later.activation),
        gate: epilogue.gate.or(later.gate),
        residual: later.residual,
    };
    Some(op)
}

/// A lone sum or product, with its operands exchanged.
fn commuted(x: Value, epilogue: &Epilogue) -> Option<(Value, Epilogue)> {
    let mut commuted = epilogue.clone();
    match &mut commuted {
        Epilogue { bias: None, activation: None, gate: Some(other), residual: None }
        | Epilogue { bias: None, activation: None, gate: None, residual: Some(other) } => {
            Some((std::mem::replace(other, x), commuted))
        }
        _ => None,
    }
}

/// The nodes that are not `removed`, with their operands renumbered.
fn without(nodes: Vec<Node>, removed: &[bool]) -> Vec<Node> {
    let mut kept = Vec::new();
    let mut renumbered = Vec::with_capacity(nodes.len());
    for (mut node, &removed) in nodes.into_iter().zip(removed) {
        renumbered.push(kept.len());
        if !removed {
            for input in node.op.inputs_mut() {
                input.node = renumbered[input.node];
            }
            kept.push(node);
        }
    }
    kept
}
