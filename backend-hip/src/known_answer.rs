//! A short computation with a known result, so that a faulty installation cannot fail silently.

use latimer_engine_core::backend::{Backend, Batch, Input, Role, Sequence};
use latimer_engine_core::graph::{Builder, Weight};
use latimer_engine_core::tensor::Tensor;
use latimer_engine_core::{Error, Result};

use crate::enqueue::MAX_STEP_ROWS;

/// Enough to reach every lane of a matrix instruction.
const WIDTH: usize = 72;

/// Multiplies numbers from -1 to 1, whose sums every compute type holds exactly: with BLAS or our
/// tiled kernel, whichever is in use, with the kernels for few rows, and with a recording of one.
pub(crate) fn check(backend: &mut dyn Backend) -> Result<()> {
    let numbers =
        |count, seed| (seed..seed + count).map(|i| (i * i % 101 % 3) as f32 - 1.0).collect();
    let matrix: Vec<f32> = numbers(WIDTH * WIDTH, 0);
    let tensor = Tensor::from_values(&[WIDTH, WIDTH], &matrix).expect("the values fill the shape");

    let mut graph = Builder::default();
    let x = graph.input(WIDTH);
    let y = graph.linear(x, &Weight::load(backend, "known answer", Role::Matrix, &tensor)?);
    graph.output(y);
    let program = backend.compile(graph.finish()?)?;

    for (seed, rows) in [MAX_STEP_ROWS + 1, 32, 3, 3].into_iter().enumerate() {
        let features: Vec<f32> = numbers(rows * WIDTH, seed);
        let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum();
        let products = |row| matrix.chunks(WIDTH).map(move |weights| dot(row, weights));
        let expected: Vec<f32> = features.chunks(WIDTH).flat_map(products).collect();

        let sequences = vec![Sequence::new(Input::Features(&features))];
        let actual =
            backend.run(program, &Batch { sequences, ..Batch::default() })?.values.concat();
        if actual != expected {
            return Err(Error::Unavailable(format!(
                "{} got a known product wrong; update its driver and libraries, or use the CPU",
                backend.capabilities().description
            )));
        }
    }
    Ok(())
}
