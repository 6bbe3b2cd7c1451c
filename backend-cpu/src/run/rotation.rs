//! Rotary positions. The sines and cosines of a run's rows serve all its layers.

use latimer_engine_core::Result;
use latimer_engine_core::graph::{Rope, Value};

use super::{Operands, Run};
use crate::simd::Simd;
use crate::view::View;

impl Run<'_, '_> {
    /// Writes `x` to `out`, with each head turned by the angles of its row's position.
    pub(super) fn rotate<S: Simd>(
        &mut self,
        s: S,
        operands: &Operands<'_>,
        x: Value,
        rope: &Rope,
        out: &mut [f32],
    ) -> Result<()> {
        let (frequencies, rows) = (operands.vector(&rope.frequencies)?, x.rows);
        let (x, pairs) = (operands.value(x), frequencies.len());
        let table = self.workspace.rotations.scratch(x.rows() * 2 * pairs)?;
        let key = Some((rope.frequencies.id, rows, rope.amplitude));
        if std::mem::replace(&mut self.rotations_of, key) != key {
            let positions = Vec::from_iter(self.layout.positions(rows));
            self.workers.each_row(table, 2 * pairs, &|row, out| {
                for (pair, frequency) in frequencies.iter().enumerate() {
                    let (sin, cos) = (positions[row] as f32 * frequency).sin_cos();
                    (out[pair], out[pairs + pair]) = (sin * rope.amplitude, cos * rope.amplitude);
                }
            });
        }
        let table = View::new(table, 2 * pairs);
        self.workers.each_row(out, x.cols(), &|row, out| {
            out.copy_from_slice(x.row(row));
            enter!(s, turn(out, rope, table.row(row).split_at(pairs)));
        });
        Ok(())
    }
}

#[inline(always)]
fn turn(row: &mut [f32], rope: &Rope, (sines, cosines): (&[f32], &[f32])) {
    for head in row.chunks_exact_mut(rope.head_dim) {
        let angles = sines.iter().zip(cosines);
        if rope.interleaved {
            for ([x, y], (sin, cos)) in head.as_chunks_mut().0.iter_mut().zip(angles) {
                (*x, *y) = (*x * cos - *y * sin, *y * cos + *x * sin);
            }
        } else {
            let (first, second) = head.split_at_mut(sines.len());
            for ((x, y), (sin, cos)) in first.iter_mut().zip(second).zip(angles) {
                (*x, *y) = (*x * cos - *y * sin, *y * cos + *x * sin);
            }
        }
    }
}
