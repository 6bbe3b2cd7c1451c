//! Normalisation, of rows or over time.

use std::ops::Range;

use latimer_engine_core::graph::NormKind;

use crate::simd::Simd;
use crate::threads::Workers;
use crate::view::View;

/// A norm with its weights resolved.
pub(crate) struct Norm<'a> {
    pub kind: NormKind,
    pub scale: &'a [f32],
    pub shift: Option<&'a [f32]>,
    pub epsilon: f32,
}

impl Norm<'_> {
    /// Normalises each row of `x`, or each of its heads, by its own statistics.
    pub(crate) fn rows<S: Simd>(
        &self,
        s: S,
        workers: &mut Workers<'_>,
        x: View<'_>,
        out: &mut [f32],
    ) {
        workers.each_row(out, x.cols(), &|row, out| {
            let width = self.scale.len();
            for (x, out) in x.row(row).chunks_exact(width).zip(out.chunks_exact_mut(width)) {
                enter!(s, self.normalise(s, x, out));
            }
        });
    }

    #[inline(always)]
    fn normalise<S: Simd>(&self, s: S, x: &[f32], out: &mut [f32]) {
        let (count, zero) = (x.len() as f32, s.splat(0.0));
        let mean = match self.kind {
            NormKind::Rms => 0.0,
            _ => s.sum_lanes(inlined!(s.fold(x, 0.0, zero), |sum, x| s.add(sum, x))) / count,
        };
        let centre = s.splat(mean);
        let squares = inlined!(s.fold(x, mean, zero), |sum, x| {
            s.mul_add(s.sub(x, centre), s.sub(x, centre), sum)
        });
        let factor = s.splat((s.sum_lanes(squares) / count + self.epsilon).sqrt().recip());
        inlined!(s.zip(out, x), |_, x| s.mul(s.sub(x, centre), factor));
        self.rescale(s, 0, out);
    }

    /// Normalises each column by its statistics over `rows`, which are one sequence.
    pub(crate) fn columns<S: Simd>(
        &self,
        s: S,
        workers: &mut Workers<'_>,
        x: View<'_>,
        rows: Range<usize>,
        out: &mut [f32],
    ) {
        const COLUMNS: usize = 64;
        let count = rows.len() as f64;
        workers.each_tile(out, x.cols(), &[rows.start, rows.end], COLUMNS, &|mut tile, _| {
            enter!(s, {
                let x = x.slice_cols(tile.cols());
                // A recording has many thousands of rows, too many to sum in `f32`.
                let (mut sums, mut squares) = ([0.0; COLUMNS], [0.0; COLUMNS]);
                for row in tile.rows() {
                    for ((sum, square), &x) in sums.iter_mut().zip(&mut squares).zip(x.row(row)) {
                        *sum += f64::from(x);
                        *square += f64::from(x).powi(2);
                    }
                }
                let means = sums.map(|sum| (sum / count) as f32);
                let factors: [f32; COLUMNS] = std::array::from_fn(|column| {
                    let variance = squares[column] / count - (sums[column] / count).powi(2);
                    (variance.max(0.0) as f32 + self.epsilon).sqrt().recip()
                });
                let left = tile.cols().start;
                for row in tile.rows() {
                    let out = tile.row(row);
                    for (column, (out, x)) in out.iter_mut().zip(x.row(row)).enumerate() {
                        *out = (x - means[column]) * factors[column];
                    }
                    self.rescale(s, left, out);
                }
            });
        });
    }

    #[inline(always)]
    fn rescale<S: Simd>(&self, s: S, left: usize, out: &mut [f32]) {
        inlined!(s.zip(out, &self.scale[left..]), |x, scale| s.mul(x, scale));
        if let Some(shift) = self.shift {
            inlined!(s.zip(out, &shift[left..]), |x, shift| s.add(x, shift));
        }
    }
}
