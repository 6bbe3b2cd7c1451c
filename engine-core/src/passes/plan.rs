//! Gives every value an offset in one arena, so that running a graph allocates nothing.

use std::ops::Range;

use crate::graph::Graph;

/// Where each node's result lives. Results that are alive together never overlap, and a result
/// never overlaps its own operands.
#[derive(Clone, Debug)]
pub struct Plan {
    last_reader: Vec<usize>,
    places: Vec<Range<usize>>,
    /// The nodes whose results are alive, by increasing offset. Kept for its allocation.
    alive: Vec<usize>,
}

impl Plan {
    /// Finds how long each result of `graph` lives. Nothing has a place until
    /// [`place`](Self::place).
    pub fn new(graph: &Graph) -> Self {
        let count = graph.nodes().len();
        let mut last_reader: Vec<usize> = (0..count).collect();
        for (index, node) in graph.nodes().iter().enumerate() {
            for input in node.op.inputs() {
                last_reader[input.node] = index;
            }
        }
        Self { last_reader, places: vec![0..0; count], alive: Vec::new() }
    }

    /// Lets `node` run together with the next: that one's result overlaps neither's operands.
    pub fn join(&mut self, node: usize) {
        self.last_reader.iter_mut().filter(|last| **last == node).for_each(|last| *last += 1);
    }

    /// Puts each result, of `size(node)` units, in the lowest gap that fits, at a multiple of
    /// `alignment`. Returns the units that the arena needs.
    pub fn place(&mut self, alignment: usize, size: impl Fn(usize) -> usize) -> usize {
        self.alive.clear();
        let mut arena = 0;
        for node in 0..self.places.len() {
            self.alive.retain(|&other| self.last_reader[other] >= node);
            let size = size(node);
            let (mut offset, mut rank) = (0, 0);
            while let Some(next) = self.alive.get(rank).map(|&other| &self.places[other])
                && offset + size > next.start
            {
                offset = next.end.next_multiple_of(alignment);
                rank += 1;
            }
            self.places[node] = offset..offset + size;
            self.alive.insert(rank, node);
            arena = arena.max(offset + size);
        }
        arena
    }

    /// The part of the arena that holds the result of `node`.
    pub fn range(&self, node: usize) -> Range<usize> {
        self.places[node].clone()
    }
}
