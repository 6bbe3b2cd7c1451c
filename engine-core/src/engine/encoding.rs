//! The handle to an encoder output on the device.

use std::sync::Arc;
use std::sync::mpsc::Sender;

use super::scheduler::Message;
use crate::backend::StateId;

/// An encoder's output on the device, with its cross-attention cache. Clones share it, and its
/// memory is reused once the last is dropped.
#[derive(Clone, Debug)]
pub struct Encoding(pub(super) Arc<Stored>);

#[derive(Debug)]
pub(super) struct Stored {
    pub state: StateId,
    pub rows: usize,
    pub width: usize,
    pub is_urgent: bool,
    /// Leads to its engine, and tells that engine's encodings from another's.
    pub owner: Arc<Sender<Message>>,
}

impl Encoding {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.0.rows
    }

    /// The columns of each row.
    pub fn width(&self) -> usize {
        self.0.width
    }

    pub(super) fn state(&self) -> StateId {
        self.0.state
    }
}

impl Drop for Stored {
    fn drop(&mut self) {
        // An engine that has stopped has freed everything.
        _ = self.owner.send(Message::Release { state: self.state, is_urgent: self.is_urgent });
    }
}
