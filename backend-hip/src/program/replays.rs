//! Records the launches of a shape that recurs, so that a decoding step costs the host one call.

use latimer_engine_core::Result;
use latimer_engine_core::backend::ProgramId;

use crate::memory::Workspace;
use crate::platform::{Platform, Recording};
use crate::tables::Shape;

const MAX_SHAPES: usize = 64;
/// Another thread's work on the card can spoil a recording, but some work can never be recorded.
const MAX_ATTEMPTS: u8 = 2;

/// The shapes that have run lately, least recent first.
#[derive(Default)]
pub(crate) struct Replays {
    entries: Vec<Entry>,
    /// That of the workspace which the entries ran in.
    generation: u64,
}

struct Entry {
    key: (ProgramId, Shape),
    recording: Option<Box<dyn Recording>>,
    /// How often it has been recorded, with or without success.
    attempts: u8,
}

impl Replays {
    /// Queues the work that `enqueue` would, which must depend on nothing but `key`.
    ///
    /// A shape's first run is direct, and grows the workspace to fit it. So its second, which is
    /// recorded, allocates nothing.
    pub(crate) fn run(
        &mut self,
        platform: &Platform,
        workspace: &mut Workspace,
        key: (ProgramId, Shape),
        enqueue: &mut dyn FnMut(&mut Workspace) -> Result<()>,
    ) -> Result<()> {
        self.forget_if_moved(workspace);
        let known = self.entries.iter().rposition(|entry| entry.key == key);
        let mut entry = match known {
            Some(index) => self.entries.remove(index),
            None => Entry { key, recording: None, attempts: 0 },
        };
        if known.is_some() && entry.recording.is_none() && entry.attempts < MAX_ATTEMPTS {
            entry.attempts += 1;
            // A true fault shows again below.
            entry.recording = platform.record(&mut || enqueue(workspace)).ok();
        }
        match &entry.recording {
            Some(recording) => recording.replay()?,
            None => enqueue(workspace)?,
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
            self.entries.clear();
        }
    }
}
