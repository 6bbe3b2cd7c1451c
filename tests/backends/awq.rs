//! AWQ's matrices on the 4-bit kernels, against the product with their dequantised weights.

use std::path::Path;

use latimer_engine_core::backend::{Batch, ComputeType, Input, Role, Sequence};
use latimer_engine_core::graph::{Builder, Weight};
use latimer_engine_core::tensor::GROUP;
use latimer_models_transformer::Transformer;

use crate::{Target, Trials};

pub(crate) fn add(trials: &mut Trials<'_>) {
    if trials.target.compute_type.has_weights_in_int4() {
        for model in ["awq-gemm-hf", "awq-gemm-ct2", "awq-gemv-hf", "awq-gemv-ct2"] {
            trials.add(&format!("{model}_keeps_its_weights"), move |target| check(target, model));
        }
    }
}

/// Rounding the weights to 4 bits again would be off by several times the tolerance.
fn check(target: Target, model: &str) {
    let model = Transformer::import(&Path::new("tests/fixtures/stacks").join(model)).unwrap();
    let tolerance = if target.compute_type == ComputeType::Int4Bfloat16 { 3.2e-2 } else { 4e-3 };
    let (mut backend, mut rng) = (target.open(), fastrand::Rng::with_seed(4));
    for (name, rows) in [("self_attention/linear_0", 1), ("ffn/linear_1", 7), ("ffn/linear_0", 150)]
    {
        let tensor = model.tensors.get(&format!("decoder/layer_0/{name}/weight")).unwrap();
        let weight = Weight::load(&mut *backend, name, Role::Matrix, tensor).unwrap();
        let mut g = Builder::default();
        let x = g.input(weight.cols);
        let y = g.linear(x, &weight);
        g.output(y);
        let program = backend.compile(g.finish().unwrap()).unwrap();

        // Each group of these is exact in 8 bits.
        let step = |at: usize| if at.is_multiple_of(GROUP) { 127 } else { rng.i8(-127..=127) };
        let x = Vec::from_iter((0..rows * weight.cols).map(step).map(|it| f32::from(it) / 64.0));
        let batch =
            Batch { sequences: vec![Sequence::new(Input::Features(&x))], ..Batch::default() };
        let actual = backend.run(program, &batch).unwrap().values.remove(0);

        let dequantised = tensor.to_vec();
        let expected = Vec::from_iter(x.chunks(weight.cols).flat_map(|x| {
            dequantised
                .chunks(weight.cols)
                .map(move |w| x.iter().zip(w).map(|(x, w)| x * w).sum::<f32>())
        }));
        let scale = expected.iter().fold(0.0, |most: f32, it| most.max(it.abs()));
        let error = actual.iter().zip(&expected).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp);
        assert!(
            actual.len() == expected.len() && error.unwrap() <= tolerance * scale,
            "{name}: {error:?}"
        );
    }
}
