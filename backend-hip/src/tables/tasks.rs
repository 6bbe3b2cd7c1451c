//! Cuts a batch's queries into the tasks of an attention kernel.

use std::mem::offset_of;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use latimer_engine_core::Result;
use latimer_engine_core::graph::Cache;

use super::{Writer, append, cached};
use crate::kernels::{GROUP_ROWS, NONE};
use crate::platform::Address;
use crate::program::{Cut, Tasks};

/// The longest sequence that goes in groups. A longer one fills enough of a tile.
const MAX_GROUPED: usize = 2 * GROUP_ROWS;

impl Cut {
    /// The multiply-adds that the longest of the `tasks` is worth, with queries of `width`.
    pub(super) fn cost(self, tasks: &[u32], width: usize) -> usize {
        const WORD: usize = size_of::<u32>();
        let tasks = tasks.chunks_exact(size_of::<Task>() / WORD);
        let keys = tasks.map(|task| task[offset_of!(Task, keys) / WORD]).max().unwrap_or(0);
        // A query that is alone reuses nothing that it reads, and so takes as long as many.
        let queries = match self {
            Self::Singly => 32,
            Self::Lone | Self::AllLone => 8,
            Self::Groups(_) | Self::AllGroups => GROUP_ROWS,
            Self::Tiles(queries) | Self::AllTiles(queries) => queries,
        };
        (2 * queries * width).saturating_mul(keys as usize)
    }
}

/// As in `attention.hip`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Task {
    cache: Address,
    layer_stride: u64,
    slot_stride: u32,
    slots: u32,
    keys: u32,
    row: u32,
    rows: u32,
    index: u32,
    keys_before: u32,
    padding: u32,
}

impl Writer<'_> {
    /// Appends them to `words`, and returns their number.
    pub(super) fn tasks(&mut self, tasks: Tasks, words: &mut Vec<u32>) -> Result<usize> {
        let Tasks { queries, cache, cut } = tasks;
        let (size, lengths) = match cut {
            Cut::Singly | Cut::AllLone => (1, 0..=usize::MAX),
            Cut::Lone => (1, 1..=1),
            Cut::Groups(least) => (GROUP_ROWS, least..=MAX_GROUPED),
            Cut::AllGroups => (GROUP_ROWS, 0..=usize::MAX),
            Cut::Tiles(size) => (size, MAX_GROUPED + 1..=usize::MAX),
            Cut::AllTiles(size) => (size, 0..=usize::MAX),
        };
        let (mut open, mut count, mut keys_before) = (None::<Task>, 0, 0u32);
        for sequence in 0..self.layout.sequences() {
            let span = self.layout.span(queries, sequence);
            if !lengths.contains(&span.len()) {
                continue;
            }
            let whole = self.whole_sequence(cache, sequence, &span)?;
            for (offset, row) in (0..).zip(whole.row..whole.row + whole.rows) {
                match &mut open {
                    // Cross-attention ignores positions, so other sequences' queries may join.
                    Some(last)
                        if (last.rows as usize) < size
                            && last.row + last.rows == row
                            && (offset > 0
                                || cache == Some(Cache::CrossAttention)
                                    && last.cache == whole.cache) =>
                    {
                        last.rows += 1;
                    }
                    _ => {
                        let index = whole.index + offset;
                        let next = Task { row, rows: 1, index, keys_before, ..whole };
                        count += append(words, open.replace(next).as_slice());
                    }
                }
                // It only counts when weights are exposed, and those must fit the results.
                keys_before = keys_before.wrapping_add(whole.keys);
            }
        }
        Ok(count + append(words, open.as_slice()))
    }

    /// One task for all the queries of a sequence.
    #[inline]
    fn whole_sequence(
        &mut self,
        cache: Option<Cache>,
        sequence: usize,
        span: &Range<usize>,
    ) -> Result<Task> {
        let (row, rows) = (span.start as u32, span.len() as u32);
        let inline = Task { row, rows, keys: rows, slots: NONE, ..Task::zeroed() };
        let Some(cache) = cache else { return Ok(inline) };

        let entries = self.states.cache(self.batch.state(cache, sequence)?)?;
        let (keys, position) = self.layout.keys(cached(cache), sequence);
        let (index, [slots, _]) = match cache {
            Cache::SelfAttention => {
                (position, self.lists.push(self.batch.sequences[sequence].slots.iter().copied()))
            }
            Cache::CrossAttention => (0, [NONE; 2]),
        };
        Ok(Task {
            cache: entries.first_layer.address,
            layer_stride: entries.layer_stride as u64,
            slot_stride: entries.first_layer.stride as u32,
            slots,
            keys: keys as u32,
            index: index as u32,
            ..inline
        })
    }

    /// As `attend_general` describes it.
    pub(super) fn exposure(&self, node: usize, heads: usize, exposed: &[usize]) -> Vec<u32> {
        let rank = |head| exposed.binary_search(&head).map_or(NONE, |rank| rank as u32);
        let header = [self.results.start_of(node) as u32, exposed.len() as u32];
        header.into_iter().chain((0..heads).map(rank)).collect()
    }
}
