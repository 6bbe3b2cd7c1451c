//! Hands the rectangles of one matrix to different threads.

use std::marker::PhantomData;
use std::ops::Range;

use super::{Scratch, Workers};

/// The only way to a rectangle of a matrix.
pub(crate) struct Tile<'a> {
    matrix: Matrix<'a>,

    rows: Range<usize>,
    cols: Range<usize>,
}

#[derive(Clone, Copy)]
struct Matrix<'a> {
    start: *mut f32,
    width: usize,
    borrow: PhantomData<&'a mut [f32]>,
}

// SAFETY: the pointer is used only through tiles, which do not overlap.
unsafe impl Sync for Matrix<'_> {}

impl Tile<'_> {
    pub(crate) fn rows(&self) -> Range<usize> {
        self.rows.clone()
    }

    pub(crate) fn cols(&self) -> Range<usize> {
        self.cols.clone()
    }

    /// The tile's part of `row`, which counts from the top of the matrix.
    #[inline(always)]
    pub(crate) fn row(&mut self, row: usize) -> &mut [f32] {
        assert!(self.rows.contains(&row));
        let Matrix { start, width, .. } = self.matrix;
        // SAFETY: `each_tile` keeps the rectangle inside the matrix and gives it to this tile
        // alone.
        unsafe {
            std::slice::from_raw_parts_mut(
                start.add(row * width + self.cols.start),
                self.cols.len(),
            )
        }
    }
}

/// The boundaries that divide `rows` into bands of `step` and a remainder, both ends included.
pub(crate) fn cuts(rows: Range<usize>, step: usize) -> impl Iterator<Item = usize> {
    rows.clone().step_by(step).chain([rows.end])
}

impl Workers<'_> {
    /// Calls `task` with each tile of `out`: the rows between two adjacent `cuts`, by up to `cols`
    /// columns. Each thread starts on bands of its own and takes them column by column, so that
    /// they share what a column reads.
    pub(crate) fn each_tile(
        &mut self,
        out: &mut [f32],
        width: usize,
        cuts: &[usize],
        cols: usize,
        task: &(dyn Fn(Tile<'_>, &mut Scratch) + Sync),
    ) {
        assert!(cuts.is_sorted() && cuts.last().is_some_and(|&rows| rows <= out.len() / width));
        let matrix = &Matrix { start: out.as_mut_ptr(), width, borrow: PhantomData };
        let (bands, columns) = (cuts.len() - 1, width.div_ceil(cols));
        let group = bands.div_ceil(self.threads());
        self.each(bands * columns, &|index, scratch| {
            let first = index / (group * columns) * group;
            let (index, height) = (index - first * columns, group.min(bands - first));
            let (band, left) = (first + index % height, index / height * cols);
            let (rows, cols) = (cuts[band]..cuts[band + 1], left..width.min(left + cols));
            task(Tile { matrix: *matrix, rows, cols }, scratch);
        });
    }
}
