//! Turns a linear layer or a convolution into a library's tiles.

use std::ops::Range;
use std::sync::OnceLock;

use bytemuck::{cast_slice, cast_slice_mut};
use latimer_engine_core::Result;
use latimer_engine_core::backend::WeightId;
use latimer_engine_core::graph::{ConvShape, Weight};
use latimer_engine_core::tensor::quantise;

use super::{Gemm, Library, ROWS, Strip};
use crate::budget::{Budget, Reservation};
use crate::buffer::Buffer;
use crate::matmul::{FloatPanels, Int8Matrix, Matmul};
use crate::simd::Simd;
use crate::threads::{Scratch, Workers, cuts};

/// The outputs of a strip.
const STRIP: usize = 256;

/// A library, and the weights that it has packed. It packs each at its first large matmul, so
/// only those are held twice.
pub(crate) struct Provider {
    library: &'static dyn Library,
    /// Whether inputs are split by sign to keep 8-bit sums exact, at twice the work.
    splits: bool,
    floats: Packed<Box<dyn Strip<f32, f32>>>,
    quants: Packed<Int8Strip>,
    /// The input of the current matmul, in whole tiles.
    operand: Buffer<f32>,
}

/// The strips of some weights.
type Packed<T> = Vec<(WeightId, Vec<T>, Reservation)>;

/// A strip of 8-bit weights, and for each output its scale and the sum of its quantised values.
struct Int8Strip {
    strip: Box<dyn Strip<u8, i32>>,
    scales: Vec<f32>,
    sums: Vec<i32>,
}

impl Provider {
    /// `None` for the built-in kernels.
    pub(crate) fn new(gemm: Gemm, saturates: bool, budget: &Budget) -> Result<Option<Self>> {
        let Some(library) = gemm.library()? else {
            return Ok(None);
        };
        // A library chooses its own instructions, so the processor's having VNNI proves nothing.
        let (inputs, mut sums) = (512, vec![0; ROWS * STRIP]);
        let strip = library.int8(&vec![127; STRIP * inputs], inputs)?;
        strip.multiply(&vec![255; ROWS * inputs], &mut sums)?;
        let splits = saturates || sums.iter().any(|&sum| sum != 127 * 255 * inputs as i32);
        let operand = Buffer::empty(budget);
        Ok(Some(Self { library, splits, floats: Vec::new(), quants: Vec::new(), operand }))
    }

    pub(crate) fn free_scratch(&mut self) {
        self.operand.free();
    }

    /// Whether a matmul of `rows` fills enough of its tiles.
    pub(crate) fn takes(&self, rows: usize) -> bool {
        3 * rows >= 2 * rows.next_multiple_of(ROWS)
    }

    pub(crate) fn takes_convolution(&self, rows: usize, groups: usize) -> bool {
        self.library.convolves() && groups == 1 && self.takes(rows)
    }

    /// A linear layer, or with a `window`, one sequence's convolution.
    pub(crate) fn floats<S: Simd>(
        &mut self,
        s: S,
        op: Matmul<'_, '_>,
        panels: &FloatPanels,
        window: Option<ConvShape>,
    ) -> Result<()> {
        let (library, x, inputs) = (self.library, op.x, op.weight.cols);
        let cost = (self.operand.budget(), size_of::<f32>());
        let strips = packed(&mut self.floats, op.workers, op.weight, cost, |outputs| {
            let mut weights = vec![0.0; outputs.len() * inputs];
            outputs.zip(weights.chunks_mut(inputs)).for_each(|(at, row)| panels.read_row(at, row));
            match window {
                Some(window) => library.filter(&weights, inputs, window),
                None => library.floats(&weights, inputs),
            }
        })?;

        let ConvShape { taps, stride, padding } =
            window.unwrap_or(ConvShape { taps: 1, stride: 1, padding: 0 });
        let covered = |rows: usize| ((rows - 1) * stride + taps) * x.cols();
        let operand = self.operand.scratch(covered(op.rows.len().next_multiple_of(ROWS)))?;
        op.workers.each_row(operand, x.cols(), &|row, place| match row
            .checked_sub(padding)
            .filter(|&row| row < x.rows())
        {
            Some(row) => place.copy_from_slice(x.row(row)),
            None => place.fill(0.0),
        });
        op.each_tile(s, |band, strip, [sums, _]| {
            let x = &operand[band * ROWS * stride * x.cols()..][..covered(ROWS)];
            strips[strip].multiply(x, sums)
        })
    }

    /// A linear layer in 8 bits. Its results are those of Latimer's kernels, bit for bit.
    pub(crate) fn int8<S: Simd>(
        &mut self,
        s: S,
        op: Matmul<'_, '_>,
        panels: &dyn Int8Matrix,
    ) -> Result<()> {
        let (library, splits, x, inputs) = (self.library, self.splits, op.x, op.x.cols());
        let cost = (self.operand.budget(), size_of::<i8>());
        let strips = packed(&mut self.quants, op.workers, op.weight, cost, |outputs| {
            let mut weights = vec![0; outputs.len() * inputs];
            let rows = outputs.zip(weights.chunks_mut(inputs));
            let scales = rows.map(|(output, row)| panels.read_quants(output, row)).collect();
            let sum = |row: &[i8]| row.iter().map(|&quant| i32::from(quant)).sum();
            Ok(Int8Strip {
                strip: library.int8(&weights, inputs)?,
                scales,
                sums: weights.chunks(inputs).map(sum).collect(),
            })
        })?;

        // A band is its rows' scales, then their quantised values: offset by 128, or else the
        // positive parts and then the negative ones.
        let (tile, bands) = (ROWS * inputs, x.rows().div_ceil(ROWS));
        let band_len = ROWS + (1 + usize::from(splits)) * tile / 4;
        let operand = self.operand.scratch(bands * band_len)?;
        op.workers.each_item(operand.chunks_mut(band_len).enumerate(), |(band, place), _| {
            let x = x.slice_rows(band * ROWS..x.rows().min((band + 1) * ROWS));
            let (scales, quants) = place.split_at_mut(ROWS);
            let (quants, negatives) = cast_slice_mut::<_, i8>(quants).split_at_mut(tile);
            enter!(s, {
                for (index, row) in x.iter().enumerate() {
                    scales[index] = quantise(row, &mut quants[index * inputs..]);
                }
                if splits {
                    for (quant, negative) in quants.iter_mut().zip(negatives) {
                        (*quant, *negative) = ((*quant).max(0), (*quant).min(0).wrapping_neg());
                    }
                } else {
                    quants.iter_mut().for_each(|quant| *quant ^= i8::MIN);
                }
            });
        });

        op.each_tile(s, |band, strip, [sums, lower]| {
            let (scales, quants) = operand[band * band_len..][..band_len].split_at(ROWS);
            let ((quants, negatives), weights) =
                (cast_slice(quants).split_at(tile), &strips[strip]);
            weights.strip.multiply(quants, cast_slice_mut(sums))?;
            let (lower, width): (&mut [i32], _) = (cast_slice_mut(lower), weights.scales.len());
            if splits {
                weights.strip.multiply(negatives, lower)?;
            } else {
                lower
                    .iter_mut()
                    .zip(&weights.sums)
                    .for_each(|(lower, sum)| *lower = sum.wrapping_mul(128));
            }
            enter!(s, {
                for (row, sums) in sums.chunks_exact_mut(width).enumerate() {
                    let lower = &lower[if splits { row * width } else { 0 }..][..width];
                    for (column, sum) in sums.iter_mut().enumerate() {
                        let exact = sum.to_bits().cast_signed().wrapping_sub(lower[column]);
                        *sum = exact as f32 * (scales[row] * weights.scales[column]);
                    }
                }
            });
            Ok(())
        })
    }
}

impl Matmul<'_, '_> {
    /// Calls `matmul` with each band and strip, and two tiles of which it must fill the first.
    fn each_tile<S: Simd>(
        self,
        s: S,
        matmul: impl Fn(usize, usize, [&mut [f32]; 2]) -> Result<()> + Sync,
    ) -> Result<()> {
        let (cuts, failure) = (Vec::from_iter(cuts(self.rows.clone(), ROWS)), OnceLock::new());
        let (top, epilogue) = (self.rows.start, self.epilogue);
        self.workers.each_tile(self.out, self.weight.rows, &cuts, STRIP, &|mut tile, scratch| {
            let (band, cols) = ((tile.rows().start - top) / ROWS, tile.cols());
            let [sums, spare] = scratch.split([ROWS * cols.len(); 2]);
            match matmul(band, cols.start / STRIP, [sums, spare]) {
                Ok(()) => epilogue.finish(s, sums, cols.len(), cols, &mut tile),
                Err(error) => drop(failure.set(error)),
            }
        });
        failure.into_inner().map_or(Ok(()), Err)
    }
}

/// The strips of `weight`, which `pack` makes from their outputs unless they are `known`. They
/// take `size` bytes of the `budget` for each number.
fn packed<'a, T: Send>(
    known: &'a mut Packed<T>,
    workers: &mut Workers<'_>,
    weight: &Weight,
    (budget, size): (&Budget, usize),
    pack: impl Fn(Range<usize>) -> Result<T> + Sync,
) -> Result<&'a [T]> {
    let index = known.iter().position(|(id, ..)| *id == weight.id).unwrap_or(known.len());
    if index == known.len() {
        let reservation = budget.reserve(weight.rows * weight.cols * size)?;
        let mut strips = Vec::from_iter((0..weight.rows).step_by(STRIP).map(|left| (left, None)));
        workers.each_item(&mut strips, |(left, strip), _: &mut Scratch| {
            *strip = Some(pack(*left..weight.rows.min(*left + STRIP)));
        });
        let strips = strips.into_iter().filter_map(|(_, strip)| strip).collect::<Result<_>>()?;
        known.push((weight.id, strips, reservation));
    }
    Ok(&known[index].1)
}
