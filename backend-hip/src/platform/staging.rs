//! Copies between the host and the card, through a ring of pinned memory.
//!
//! The card reads and writes only the ring, never a caller's slice. So an upload need not wait, and
//! a failure cannot leave a copy running on memory that Rust has taken back.

use std::sync::Arc;
use std::{ptr, slice};

use latimer_engine_core::Result;

use super::operands::Address;
use super::queue::{Direction, Queue};

const RING_BYTES: usize = 4 << 20;
/// The card takes one piece of an upload while the host copies the next into the ring.
const PIECE_BYTES: usize = RING_BYTES / 8;

pub(super) struct Staging {
    ring: *mut u8,
    /// Queued copies may be using the ring up to here.
    busy: usize,
    queue: Arc<dyn Queue>,
}

// SAFETY: the ring is owned, and is ordinary memory to every thread.
unsafe impl Send for Staging {}

impl Staging {
    pub(super) fn new(queue: Arc<dyn Queue>) -> Result<Self> {
        queue.bind()?;
        let mut ring = ptr::null_mut();
        // SAFETY: the card is this thread's, and it writes one pointer.
        let status = unsafe { (queue.api().allocate_pinned)(&mut ring, RING_BYTES, 0) };
        queue.check("lock host memory", status).map(|()| Self { ring: ring.cast(), busy: 0, queue })
    }

    pub(super) fn upload(&mut self, to: Address, bytes: &[u8]) -> Result<()> {
        for (index, piece) in bytes.chunks(PIECE_BYTES).enumerate() {
            let (staged, to) = (self.claim(piece.len())?, to.plus(index * PIECE_BYTES));
            // SAFETY: the claimed bytes are in the ring, and nothing else uses them before a wait.
            unsafe {
                staged.copy_from_nonoverlapping(piece.as_ptr(), piece.len());
                self.queue.copy(
                    staged.cast(),
                    to.pointer(),
                    piece.len(),
                    Direction::HostToDevice,
                )?;
            }
        }
        Ok(())
    }

    pub(super) fn download(&mut self, from: Address, bytes: &mut [u8]) -> Result<()> {
        if bytes.is_empty() {
            return self.drain();
        }
        for (index, piece) in bytes.chunks_mut(RING_BYTES).enumerate() {
            let (staged, from) =
                (self.claim(piece.len())?, from.plus(index * RING_BYTES).pointer());
            // SAFETY: the claimed bytes are in the ring, and nothing else uses them before a wait.
            unsafe { self.queue.copy(from, staged.cast(), piece.len(), Direction::DeviceToHost) }?;
            self.drain()?;
            // SAFETY: the copy has finished, so it has written all of these bytes.
            piece.copy_from_slice(unsafe { slice::from_raw_parts(staged, piece.len()) });
        }
        Ok(())
    }

    /// The start of `bytes` of the ring, at most all of it, that no queued copy uses.
    fn claim(&mut self, bytes: usize) -> Result<*mut u8> {
        if self.busy + bytes > RING_BYTES {
            self.drain()?;
        }
        let start = self.ring.wrapping_add(self.busy);
        self.busy += bytes.next_multiple_of(64);
        Ok(start)
    }

    fn drain(&mut self) -> Result<()> {
        self.queue.wait()?;
        self.busy = 0;
        Ok(())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let _ = self.queue.wait();
        // SAFETY: the ring came from this queue, and no copy is running.
        unsafe { (self.queue.api().free_pinned)(self.ring.cast()) };
    }
}
