//! The tables that say where each row comes from or goes to.

use bytemuck::{Pod, Zeroable};
use latimer_engine_core::Result;
use latimer_engine_core::graph::{self, Cache, Rows};

use super::{Writer, narrowed};
use crate::memory::CacheLayout;
use crate::platform::{Address, Matrix};

/// As in `unfold.hip`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct ConvRows {
    start: u32,
    len: u32,
    first: u32,
}

/// As in `scatter.hip`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Destination {
    first_layer: Address,
    layer_stride: u64,
}

/// As in `recurrent.hip`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Recurrence {
    before: Address,
    after: Address,
    row: u32,
    rows: u32,
}

impl Destination {
    fn new(first_layer: Matrix, row: usize, layer_stride: usize) -> Self {
        let first_layer = first_layer.skip(row * first_layer.stride).address;
        Self { first_layer, layer_stride: layer_stride as u64 }
    }
}

impl Writer<'_> {
    pub(super) fn tokens(&self) -> Vec<u32> {
        let tokens = self.batch.sequences.iter().flat_map(|sequence| sequence.input.tokens());
        tokens.map(|token| token.0).collect()
    }

    pub(super) fn sequences(&self, rows: Rows) -> Vec<u32> {
        narrowed(
            (0..self.layout.sequences()).flat_map(|s| self.layout.span(rows, s).map(move |_| s)),
        )
    }

    pub(super) fn starts(&self, rows: Rows) -> Vec<u32> {
        let starts = (0..self.layout.sequences()).map(|s| self.layout.span(rows, s).start);
        narrowed(starts.chain([self.layout.rows(rows)]))
    }

    pub(super) fn windows(
        &self,
        input: Rows,
        output: Rows,
        window: graph::ConvShape,
    ) -> Vec<ConvRows> {
        let of_sequence = |sequence| {
            let source = self.layout.span(input, sequence);
            (0..self.layout.span(output, sequence).len()).map(move |row| ConvRows {
                start: source.start as u32,
                len: source.len() as u32,
                first: (row * window.stride).wrapping_sub(window.padding) as u32,
            })
        };
        (0..self.layout.sequences()).flat_map(of_sequence).collect()
    }

    pub(super) fn entries(&self, cache: Cache, rows: Rows) -> Result<Vec<Destination>> {
        let mut entries = Vec::with_capacity(self.layout.rows(rows));
        for (index, sequence) in self.batch.sequences.iter().enumerate() {
            let CacheLayout { first_layer, layer_stride } =
                self.states.cache(self.batch.state(cache, index)?)?;
            let slots = (0..self.layout.span(rows, index).len()).map(|row| match cache {
                Cache::SelfAttention => sequence.slots[sequence.position + row] as usize,
                Cache::CrossAttention => row,
            });
            entries.extend(slots.map(|slot| Destination::new(first_layer, slot, layer_stride)));
        }
        Ok(entries)
    }

    pub(super) fn recurrences(&self) -> Result<Vec<Recurrence>> {
        let of_sequence = |sequence| {
            let (states, span) =
                (self.batch.recurrence(sequence)?, self.layout.span(Rows::Input, sequence));
            Ok(Recurrence {
                before: states.before.map_or(Ok(Address::NULL), |it| self.states.address(it))?,
                after: self.states.address(states.after)?,
                row: span.start as u32,
                rows: span.len() as u32,
            })
        };
        (0..self.layout.sequences()).map(of_sequence).collect()
    }

    pub(super) fn stored(&self, rows: Rows) -> Result<Vec<Destination>> {
        let mut destinations = Vec::with_capacity(self.layout.rows(rows));
        for sequence in 0..self.layout.sequences() {
            let stored = self.states.stored(self.batch.state(Cache::CrossAttention, sequence)?)?;
            let own = 0..self.layout.span(rows, sequence).len();
            destinations.extend(own.map(|row| Destination::new(stored, row, 0)));
        }
        Ok(destinations)
    }
}
