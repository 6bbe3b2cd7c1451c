//! Plain allocations, and a bounded stock of used ones, since the driver's allocator is slow.

use std::collections::VecDeque;
use std::sync::Arc;

use latimer_engine_core::{Error, Result};

use super::ALIGNMENT;
use crate::platform::{Address, Platform};

const MAX_SPARES: usize = 1024;
/// Spare buffers may fill one part in this many of the card.
const SPARE_SHARE: usize = 8;

/// One allocation, which is freed when dropped.
pub(super) struct Buffer {
    pub address: Address,
    pub bytes: usize,
    platform: Arc<Platform>,
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.platform.free(self.address);
    }
}

/// The source of all device memory.
pub(crate) struct Heap {
    platform: Arc<Platform>,
    /// Oldest first.
    spares: VecDeque<Buffer>,
    spare_bytes: usize,
}

impl Heap {
    pub(crate) fn new(platform: Arc<Platform>) -> Self {
        Self { platform, spares: VecDeque::new(), spare_bytes: 0 }
    }

    pub(crate) fn platform(&self) -> &Platform {
        &self.platform
    }

    /// A buffer of at least `bytes`, in one of eight sizes for each power of two, so that similar
    /// requests can take over each other's.
    pub(super) fn allocate_rounded(&mut self, bytes: usize) -> Result<Buffer> {
        let step = (1 << bytes.max(1).ilog2() >> 3).max(ALIGNMENT);
        self.allocate(bytes.checked_next_multiple_of(step).unwrap_or(bytes).max(step))
    }

    /// A buffer of exactly `bytes`, which is not zero.
    pub(super) fn allocate(&mut self, bytes: usize) -> Result<Buffer> {
        let alike = self.spares.iter().rposition(|spare| spare.bytes == bytes);
        if let Some(spare) = alike.and_then(|index| self.spares.remove(index)) {
            self.spare_bytes -= bytes;
            return Ok(spare);
        }
        if bytes > self.platform.card.memory {
            return Err(self.exhausted(bytes));
        }
        let mut address = self.platform.allocate(bytes)?;
        if address.is_none() {
            self.keep_spares(0, 0);
            address = self.platform.allocate(bytes)?;
        }
        let address = address.ok_or_else(|| self.exhausted(bytes))?;
        Ok(Buffer { address, bytes, platform: Arc::clone(&self.platform) })
    }

    /// Keeps `buffer` for a later request of its size.
    pub(super) fn recycle(&mut self, buffer: Buffer) {
        self.spare_bytes += buffer.bytes;
        self.spares.push_back(buffer);
        self.keep_spares(MAX_SPARES, self.platform.card.memory / SPARE_SHARE);
    }

    fn keep_spares(&mut self, count: usize, bytes: usize) {
        while (self.spares.len() > count || self.spare_bytes > bytes)
            && let Some(oldest) = self.spares.pop_front()
        {
            self.spare_bytes -= oldest.bytes;
        }
    }

    fn exhausted(&self, bytes: usize) -> Error {
        Error::OutOfMemory(format!(
            "{} is out of memory: {} MiB more did not fit in its {} MiB; use a smaller model or \
             batch, or close other programs that use the card",
            self.platform.card.description,
            bytes.div_ceil(1 << 20),
            self.platform.card.memory >> 20,
        ))
    }
}
