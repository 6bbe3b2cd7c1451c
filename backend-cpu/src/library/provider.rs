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
use crate::epilogue::Epilogue;
use crate::product::{FloatPanels, Int8Panels};
use crate::simd::Simd;
use crate::team::{Crew, Scratch, cuts};
use crate::view::View;

/// The outputs of a strip.
const STRIP: usize = 256;

/// A library, and the weights that it has packed. It packs each at its first large product, so
/// only those are held twice.
pub(crate) struct Provider {
    library: &'static dyn Library,
    /// Whether inputs are split by sign to keep 8-bit sums exact, at twice the work.
    splits: bool,
    floats: Packed<Box<dyn Strip<f32, f32>>>,
    levels: Packed<Levels>,
    /// The input of the current product, in whole tiles.
    operand: Buffer<f32>,
}

/// The strips of some weights.
type Packed<T> = Vec<(WeightId, Vec<T>, Reservation)>;

/// A strip of 8-bit weights, and for each output the value of a level and the sum of its levels.
struct Levels {
    strip: Box<dyn Strip<u8, i32>>,
    steps: Vec<f32>,
    sums: Vec<i32>,
}

/// One product: its input, and what becomes of its result.
pub(crate) struct Request<'a, 'c> {
    pub crew: &'a mut Crew<'c>,
    pub x: View<'a>,
    pub weight: &'a Weight,
    pub epilogue: &'a Epilogue<'a>,
    /// The rows of `out` that are written.
    pub rows: Range<usize>,
    pub out: &'a mut [f32],
}

impl Provider {
    /// `None` for the built-in kernels.
    pub(crate) fn new<S: Simd>(gemm: Gemm, budget: &Budget) -> Result<Option<Self>> {
        let Some(library) = gemm.library()? else {
            return Ok(None);
        };
        // A library chooses its own instructions, so the processor's having VNNI proves nothing.
        let (inputs, mut sums) = (512, vec![0; ROWS * STRIP]);
        let strip = library.levels(&vec![127; STRIP * inputs], inputs)?;
        strip.multiply(&vec![255; ROWS * inputs], &mut sums)?;
        let splits = S::SATURATES || sums.iter().any(|&sum| sum != 127 * 255 * inputs as i32);
        let operand = Buffer::empty(budget);
        Ok(Some(Self { library, splits, floats: Vec::new(), levels: Vec::new(), operand }))
    }

    pub(crate) fn free_scratch(&mut self) {
        self.operand.free();
    }

    /// Whether a product of `rows` fills enough of its tiles.
    pub(crate) fn takes(&self, rows: usize) -> bool {
        3 * rows >= 2 * rows.next_multiple_of(ROWS)
    }

    pub(crate) fn convolves(&self) -> bool {
        self.library.convolves()
    }

    /// A linear layer, or with a `window`, one sequence's convolution.
    pub(crate) fn floats<S: Simd>(
        &mut self,
        s: S,
        request: Request<'_, '_>,
        panels: &FloatPanels<S>,
        window: Option<ConvShape>,
    ) -> Result<()> {
        let (library, x, inputs) = (self.library, request.x, request.weight.cols);
        let cost = (self.operand.budget(), size_of::<f32>());
        let strips = packed(&mut self.floats, request.crew, request.weight, cost, |outputs| {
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
        let operand = self.operand.scratch(covered(request.rows.len().next_multiple_of(ROWS)))?;
        request.crew.each_row(operand, x.cols(), |row, place| {
            match row.checked_sub(padding).filter(|&row| row < x.rows()) {
                Some(row) => place.copy_from_slice(x.row(row)),
                None => place.fill(0.0),
            }
        });
        request.each_tile(s, |band, strip, [sums, _]| {
            let x = &operand[band * ROWS * stride * x.cols()..][..covered(ROWS)];
            strips[strip].multiply(x, sums)
        })
    }

    /// A linear layer in 8 bits. Its results are those of Latimer's kernels, bit for bit.
    pub(crate) fn levels<S: Simd>(
        &mut self,
        s: S,
        request: Request<'_, '_>,
        panels: &Int8Panels<S>,
    ) -> Result<()> {
        let (library, splits, x, inputs) = (self.library, self.splits, request.x, request.x.cols());
        let cost = (self.operand.budget(), size_of::<i8>());
        let strips = packed(&mut self.levels, request.crew, request.weight, cost, |outputs| {
            let weights = outputs.clone().flat_map(|output| panels.row(output).0.take(inputs));
            let weights: Vec<i8> = weights.collect();
            let sum = |row: &[i8]| row.iter().map(|&level| i32::from(level)).sum();
            Ok(Levels {
                strip: library.levels(&weights, inputs)?,
                steps: outputs.map(|output| panels.row(output).1).collect(),
                sums: weights.chunks(inputs).map(sum).collect(),
            })
        })?;

        // A band is its rows' steps, then their levels: raised by 128, or else the positive parts
        // and then the negative ones.
        let (tile, bands) = (ROWS * inputs, x.rows().div_ceil(ROWS));
        let band_len = ROWS + (1 + usize::from(splits)) * tile / 4;
        let operand = self.operand.scratch(bands * band_len)?;
        request.crew.each_item(operand.chunks_mut(band_len).enumerate(), |(band, place), _| {
            let x = x.slice_rows(band * ROWS..x.rows().min((band + 1) * ROWS));
            let (steps, levels) = place.split_at_mut(ROWS);
            let (levels, negatives) = cast_slice_mut::<_, i8>(levels).split_at_mut(tile);
            s.enter(
                #[inline(always)]
                || {
                    for (index, row) in x.iter().enumerate() {
                        steps[index] = quantise(row, &mut levels[index * inputs..]);
                    }
                    if splits {
                        for (level, negative) in levels.iter_mut().zip(negatives) {
                            (*level, *negative) = ((*level).max(0), (*level).min(0).wrapping_neg());
                        }
                    } else {
                        levels.iter_mut().for_each(|level| *level ^= i8::MIN);
                    }
                },
            );
        });

        request.each_tile(s, |band, strip, [sums, lower]| {
            let (steps, levels) = operand[band * band_len..][..band_len].split_at(ROWS);
            let ((levels, negatives), weights) =
                (cast_slice(levels).split_at(tile), &strips[strip]);
            weights.strip.multiply(levels, cast_slice_mut(sums))?;
            let (lower, width): (&mut [i32], _) = (cast_slice_mut(lower), weights.steps.len());
            if splits {
                weights.strip.multiply(negatives, lower)?;
            } else {
                lower
                    .iter_mut()
                    .zip(&weights.sums)
                    .for_each(|(lower, sum)| *lower = sum.wrapping_mul(128));
            }
            s.enter(
                #[inline(always)]
                || {
                    for (row, sums) in sums.chunks_exact_mut(width).enumerate() {
                        let lower = &lower[if splits { row * width } else { 0 }..][..width];
                        for (column, sum) in sums.iter_mut().enumerate() {
                            let exact = sum.to_bits().cast_signed().wrapping_sub(lower[column]);
                            *sum = exact as f32 * (steps[row] * weights.steps[column]);
                        }
                    }
                },
            );
            Ok(())
        })
    }
}

impl Request<'_, '_> {
    /// Calls `product` with each band and strip, and two tiles of which it must fill the first.
    fn each_tile<S: Simd>(
        self,
        s: S,
        product: impl Fn(usize, usize, [&mut [f32]; 2]) -> Result<()> + Sync,
    ) -> Result<()> {
        let (cuts, failure) = (Vec::from_iter(cuts(self.rows.clone(), ROWS)), OnceLock::new());
        let (top, epilogue) = (self.rows.start, self.epilogue);
        self.crew.each_tile(self.out, self.weight.rows, &cuts, STRIP, |mut tile, scratch| {
            let (band, cols) = ((tile.rows().start - top) / ROWS, tile.cols());
            let [sums, spare] = scratch.split([ROWS * cols.len(); 2]);
            match product(band, cols.start / STRIP, [sums, spare]) {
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
    crew: &mut Crew<'_>,
    weight: &Weight,
    (budget, size): (&Budget, usize),
    pack: impl Fn(Range<usize>) -> Result<T> + Sync,
) -> Result<&'a [T]> {
    let index = known.iter().position(|(id, ..)| *id == weight.id).unwrap_or(known.len());
    if index == known.len() {
        let reservation = budget.reserve(weight.rows * weight.cols * size)?;
        let mut strips = Vec::from_iter((0..weight.rows).step_by(STRIP).map(|left| (left, None)));
        crew.each_item(&mut strips, |(left, strip), _: &mut Scratch| {
            *strip = Some(pack(*left..weight.rows.min(*left + STRIP)));
        });
        let strips = strips.into_iter().filter_map(|(_, strip)| strip).collect::<Result<_>>()?;
        known.push((weight.id, strips, reservation));
    }
    Ok(&known[index].1)
}
