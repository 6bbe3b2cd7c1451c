//! A short matmul with a known result.

use latimer_engine_core::backend::{Backend, Batch, Input, Role, Sequence};
use latimer_engine_core::graph::{Builder, Weight};
use latimer_engine_core::tensor::Tensor;
use latimer_engine_core::{Error, Result};

use crate::enqueue::MAX_STEP_ROWS;

/// Enough to reach every lane of a matrix instruction.
const WIDTH: usize = 72;

/// How far a sound card may be from a sum of [`WIDTH`] products, each of which is -1, 0 or 1.
///
/// RDNA 3's matrix instructions are inexact even for these. They add two products at a time, and
/// lose up to six quanta in each such step: one from the sum, two from each product, and one in
/// rounding. A quantum is at most 2^-24 of the largest possible sum. Rounding the result to the
/// compute type, which holds the true sum exactly, at most doubles the error. That makes 0.002,
/// where a product that is lost or misplaced makes at least 1.
const TOLERANCE: f32 = 2.0 * 6.0 * (WIDTH / 2) as f32 * WIDTH as f32 / (1 << 24) as f32;

/// Multiplies with BLAS or our tiled kernel, whichever is in use, with the kernels for few rows,
/// and with a graph of one if the backend replays graphs.
pub(super) fn check(backend: &mut dyn Backend) -> Result<()> {
    let numbers =
        |count, seed| (seed..seed + count).map(|i| (i * i % 101 % 3) as f32 - 1.0).collect();
    // Every format of weights holds zeros and ones exactly.
    let matrix: Vec<f32> = numbers(WIDTH * WIDTH, 0);
    let matrix = Vec::from_iter(matrix.into_iter().map(f32::abs));
    let tensor = Tensor::from_values(&[WIDTH, WIDTH], &matrix).expect("the values fill the shape");

    let mut graph = Builder::default();
    let x = graph.input(WIDTH);
    let y = graph.linear(x, &Weight::load(backend, "known answer", Role::Matrix, &tensor)?);
    graph.output(y);
    let program = backend.compile(graph.finish()?)?;

    for (seed, rows) in [MAX_STEP_ROWS + 1, 32, 3, 3].into_iter().enumerate() {
        let features: Vec<f32> = numbers(rows * WIDTH, seed);
        let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum();
        let matmul = |row| matrix.chunks(WIDTH).map(move |weights| dot(row, weights));
        let expected: Vec<f32> = features.chunks(WIDTH).flat_map(matmul).collect();

        let sequences = vec![Sequence::new(Input::Features(&features))];
        let actual =
            backend.run(program, &Batch { sequences, ..Batch::default() })?.values.concat();
        // A NaN is near nothing.
        let near = |(actual, expected): (&f32, &f32)| (actual - expected).abs() <= TOLERANCE;
        if actual.len() != expected.len() || !actual.iter().zip(&expected).all(near) {
            return Err(Error::Unavailable(format!(
                "{} got a known matmul wrong; update its driver and libraries, or use the CPU",
                backend.capabilities().description
            )));
        }
    }
    Ok(())
}
