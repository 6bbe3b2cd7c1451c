//! Convolutions, as matmuls of their unfolded windows (im2col). A task is a band of rows in one
//! group or one bin.

use latimer_engine_core::graph::{Conv2d, ConvShape};

use super::{Matmul, Panels, STRIDE, band};
use crate::simd::Simd;
use crate::threads::cuts;
use crate::view::View;

/// Copies what a group or a bin reads of one input row.
type Unfold<'a> = dyn Fn(usize, &[f32], &mut [f32]) + Sync + 'a;

impl Matmul<'_, '_> {
    pub(crate) fn convolve<S: Simd>(
        self,
        s: S,
        filter: Panels<'_>,
        window: ConvShape,
        groups: usize,
    ) {
        let outputs = self.weight.rows / groups;
        self.unfolded(s, filter, window, (groups, outputs), &|group, row, out| {
            out.copy_from_slice(&row[group * out.len()..][..out.len()]);
        });
    }

    pub(crate) fn convolve_2d<S: Simd>(self, s: S, filter: Panels<'_>, conv: &Conv2d) {
        let (frequency, channels) = (conv.frequency, self.x.cols() / conv.bins);
        let parts = (conv.output_bins(), self.weight.rows);
        self.unfolded(s, filter, conv.time, parts, &|bin, row, out| {
            // These count columns from the start of the padding.
            let (first, padding) =
                (bin * frequency.stride * channels, frequency.padding * channels);
            let start = padding.clamp(first, first + out.len());
            let end = (padding + row.len()).clamp(start, first + out.len());
            if end - start < out.len() {
                out.fill(0.0);
            }
            if start < end {
                out[start - first..end - first]
                    .copy_from_slice(&row[start - padding..end - padding]);
            }
        });
    }

    /// A row of the result has so many `parts` of so many `outputs`. Each has its own rows of the
    /// filter, or else all have the same.
    fn unfolded<S: Simd>(
        self,
        s: S,
        filter: Panels<'_>,
        window: ConvShape,
        (parts, outputs): (usize, usize),
        unfold: &Unfold<'_>,
    ) {
        let Self { workers, x, weight, epilogue, rows, out } = self;
        let depth = weight.cols;
        let cuts =
            Vec::from_iter(cuts(rows.clone(), band(rows.len(), 4 * depth, workers.threads())));
        workers.each_tile(out, parts * outputs, &cuts, outputs, &|mut tile, scratch| {
            let lens = [STRIDE, filter.row_len(), depth].map(|len| tile.rows().len() * len);
            let [sums, quantised, unfolded] = scratch.split(lens);
            let part = tile.cols().start / outputs;
            for (row, taps) in tile.rows().zip(unfolded.chunks_exact_mut(depth)) {
                for (tap, out) in taps.chunks_exact_mut(depth / window.taps).enumerate() {
                    match window.source(row - rows.start, tap, x.rows()) {
                        Some(source) => unfold(part, x.row(source), out),
                        None => out.fill(0.0),
                    }
                }
            }
            let origin = if outputs == weight.rows { part * outputs } else { 0 };
            let unfolded = View::new(unfolded, depth);
            filter.fill(s, unfolded, (&mut tile, origin), [sums, quantised], epilogue);
        });
    }
}
