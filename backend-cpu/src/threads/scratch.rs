//! Working memory that belongs to one thread.

use bytemuck::{Pod, Zeroable};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([f32; 16]);

/// Grows to the most that a task has needed, and is then reused.
#[derive(Default)]
pub(crate) struct Scratch {
    lines: Vec<CacheLine>,
}

impl Scratch {
    /// Slices of `lens` floats, each on a cache line of its own. They hold whatever was there.
    pub(crate) fn split<const N: usize>(&mut self, lens: [usize; N]) -> [&mut [f32]; N] {
        let lines = lens.iter().map(|len| len.div_ceil(16)).sum();
        if self.lines.len() < lines {
            self.lines.resize(lines, CacheLine::zeroed());
        }
        let mut rest: &mut [f32] = bytemuck::cast_slice_mut(&mut self.lines);
        lens.map(|len| {
            let (taken, left) = std::mem::take(&mut rest).split_at_mut(len.next_multiple_of(16));
            rest = left;
            &mut taken[..len]
        })
    }
}
