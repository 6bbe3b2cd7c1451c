//! Captures the launches of a shape that recurs as a graph, so that a decoding step costs the host
//! one call.

use latimer_engine_core::Result;
use latimer_engine_core::backend::ProgramId;

use crate::memory::Workspace;
use crate::platform::{Graph, Platform};
use crate::tables::Shape;

const MAX_SHAPES: usize = 64;
/// Another thread's work on the card can spoil a capture, but some work can never be captured.
const MAX_ATTEMPTS: u8 = 2;

/// The shapes that have run lately, least recent first.
pub(crate) struct GraphCache {
    entries: Vec<Entry>,
    /// A shape with more launches than these is never captured.
    max_launches: usize,
    /// The generation of the workspace that the entries ran in.
    generation: u64,
}

struct Entry {
    key: (ProgramId, Shape),
    graph: Option<Graph>,
    /// The launches of its last direct run.
    launches: usize,
    /// How often it has been captured, with or without success.
    attempts: u8,
}

impl GraphCache {
    pub(crate) fn new(max_launches: usize) -> Self {
        Self { entries: Vec::new(), max_launches, generation: 0 }
    }

    pub(crate) fn is_on(&self) -> bool {
        self.max_launches > 0
    }

    /// The launches in the largest graph that it holds.
    pub(crate) fn largest(&self) -> Option<usize> {
        let captured = self.entries.iter().filter(|entry| entry.graph.is_some());
        captured.map(|entry| entry.launches).max()
    }

    /// Frees every graph.
    pub(crate) fn clear(&mut self) {
        self.entries.clear();
    }

    /// Queues the work that `enqueue` would, which must depend on nothing but `key`.
    ///
    /// A shape's first run is direct, and grows the workspace to fit it. So its second, which is
    /// captured, allocates nothing.
    pub(crate) fn run(
        &mut self,
        platform: &Platform,
        workspace: &mut Workspace,
        key: (ProgramId, Shape),
        enqueue: &mut dyn FnMut(&mut Workspace) -> Result<()>,
    ) -> Result<()> {
        if !self.is_on() {
            return enqueue(workspace);
        }
        self.forget_if_moved(workspace);
        let known = self.entries.iter().rposition(|entry| entry.key == key);
        let mut entry = match known {
            Some(index) => self.entries.remove(index),
            None => Entry { key, graph: None, launches: 0, attempts: 0 },
        };
        let capturable = entry.attempts < MAX_ATTEMPTS && entry.launches <= self.max_launches;
        if known.is_some() && entry.graph.is_none() && capturable {
            entry.attempts += 1;
            // A true fault shows again below.
            entry.graph = platform.capture(&mut || enqueue(workspace)).ok();
        }
        match &entry.graph {
            Some(graph) => graph.replay()?,
            None => {
                let before = platform.launches();
                enqueue(workspace)?;
                entry.launches = platform.launches().wrapping_sub(before);
            }
        }

        self.forget_if_moved(workspace);
        if self.entries.len() == MAX_SHAPES {
            self.entries.remove(0);
        }
        self.entries.push(entry);
        Ok(())
    }

    fn forget_if_moved(&mut self, workspace: &Workspace) {
        if self.generation != workspace.generation() {
            self.generation = workspace.generation();
            self.clear();
        }
    }
}
