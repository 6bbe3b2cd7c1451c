//! The memory that every run of every program uses in turn.

use std::sync::{Arc, Weak};

use latimer_engine_core::Result;
use latimer_engine_core::backend::Batch;

use super::Heap;
use super::download::Download;
use super::heap::Buffer;
use crate::platform::Address;

/// Roomy enough that the tables and results of a growing sequence seldom move.
const MIN_BYTES: usize = 1 << 20;

/// Regions that grow to the largest run so far.
#[derive(Default)]
pub(crate) struct Workspace {
    /// The batch's features, as floats.
    pub features: Region,
    /// The rest of the batch.
    pub tables: Region,
    /// The results of nodes.
    pub arena: Region,
    /// What the kernels of one node pass to each other.
    pub scratch: Region,
    /// What returns to the host.
    pub results: Region,
    /// The last run's results, if their owner has yet to download them.
    claim: Weak<Download>,
}

impl Workspace {
    /// Uploads what a run reads, and makes room for the words that it returns.
    pub(crate) fn stage(
        &mut self,
        heap: &mut Heap,
        batch: &Batch<'_>,
        tables: &[u32],
        results: usize,
    ) -> Result<()> {
        self.finish_download();
        let features = batch.sequences.iter().map(|sequence| sequence.input.features());
        let mut next = self.features.reserve(heap, features.clone().map(size_of_val).sum())?;
        for rows in features.filter(|rows| !rows.is_empty()) {
            heap.platform().upload(next, bytemuck::cast_slice(rows))?;
            next = next.plus(size_of_val(rows));
        }
        self.results.reserve(heap, results * size_of::<u32>())?;
        let address = self.tables.reserve(heap, size_of_val(tables))?;
        heap.platform().upload(address, bytemuck::cast_slice(tables))
    }

    /// The first `words` of results, as the work that is queued will leave them.
    pub(crate) fn claim(&mut self, heap: &Heap, words: usize) -> Arc<Download> {
        let platform = Arc::clone(heap.platform());
        let download = Arc::new(Download::new(platform, self.results.address(), words));
        self.claim = Arc::downgrade(&download);
        download
    }

    /// Frees every region.
    pub(crate) fn release(&mut self) {
        self.finish_download();
        let Self { features, tables, arena, scratch, results, .. } = self;
        [features, tables, arena, scratch, results].into_iter().for_each(Region::release);
    }

    /// Changes whenever a region moves, which leaves captured graphs with stale addresses.
    pub(crate) fn generation(&self) -> u64 {
        let Self { features, tables, arena, scratch, results, .. } = self;
        features.moves + tables.moves + arena.moves + scratch.moves + results.moves
    }

    fn finish_download(&self) {
        if let Some(download) = self.claim.upgrade() {
            // It keeps a failure for its owner.
            let _ = download.words();
        }
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        self.finish_download();
    }
}

/// A buffer that is replaced when it is too small.
#[derive(Default)]
pub(crate) struct Region {
    buffer: Option<Buffer>,
    moves: u64,
}

impl Region {
    /// The address of at least `bytes`. If that is more than before, the contents are lost.
    pub(crate) fn reserve(&mut self, heap: &mut Heap, bytes: usize) -> Result<Address> {
        if bytes > self.buffer.as_ref().map_or(0, |buffer| buffer.bytes) {
            // The old buffer goes first, since the card may not hold both.
            self.release();
            self.buffer = Some(heap.allocate_rounded(bytes.max(MIN_BYTES))?);
        }
        Ok(self.address())
    }

    pub(crate) fn address(&self) -> Address {
        self.buffer.as_ref().map_or(Address::NULL, |buffer| buffer.address)
    }

    fn release(&mut self) {
        self.moves += 1;
        self.buffer = None;
    }
}
