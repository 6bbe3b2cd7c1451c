//! The NVIDIA platform through the public API. Run the tests that need a card with `--ignored`.

use std::thread;

use latimer_backend_hip::{Blas, Settings, Vendor};
use latimer_engine_core::backend::{Backend, Batch, ComputeType, Input, Role, Sequence, StateSpec};
use latimer_engine_core::conformance::{self, Outcome};
use latimer_engine_core::graph::{Attention, Builder, Heads, Keys, KvShape, Weight};
use latimer_engine_core::tensor::Tensor;
use latimer_engine_core::{Error, Result};

fn open_cuda(index: usize, compute_type: ComputeType) -> Result<Box<dyn Backend>> {
    let settings = Settings { index: Some(index), ..Settings::new(compute_type) };
    latimer_backend_hip::open(Vendor::Nvidia, &settings)
}

fn open(compute_type: ComputeType) -> Box<dyn Backend> {
    open_cuda(0, compute_type).unwrap()
}

fn unavailable(result: Result<Box<dyn Backend>>) -> String {
    match result.map(|_| ()) {
        Err(Error::Unavailable(message)) if !message.contains('\n') => message,
        other => panic!("{other:?} instead of one line that says what is unavailable"),
    }
}

/// In every compute type at once. Each is opened on this thread and run on another, as by an
/// engine.
fn conforms(blas: Blas, launch_limit: Option<usize>, suite: fn(&mut dyn Backend) -> Vec<Outcome>) {
    use ComputeType::{
        Bfloat16, Float16, Float32, Int4Bfloat16, Int4Float16, Int8Bfloat16, Int8Float16,
    };
    let start = |compute_type| {
        let settings = Settings {
            blas,
            launch_limit,
            takes_tiles_in_turn: true,
            ..Settings::new(compute_type)
        };
        let mut backend = latimer_backend_hip::open(Vendor::Nvidia, &settings).unwrap();
        (compute_type, thread::spawn(move || suite(&mut *backend)))
    };
    for (compute_type, suite) in
        [Float32, Float16, Bfloat16, Int8Float16, Int8Bfloat16, Int4Float16, Int4Bfloat16]
            .map(start)
    {
        let outcomes = suite.join().unwrap();
        outcomes.iter().for_each(|outcome| println!("{compute_type}: {outcome}"));
        assert!(outcomes.iter().all(|outcome| outcome.result.is_ok()), "{compute_type} failed");
    }
}

/// An encoder output of `gibibytes` in `float16`.
fn encoder_output(gibibytes: usize) -> StateSpec {
    let kv = KvShape::new(0, Heads { count: 1, dim: 64 });
    StateSpec::EncoderOutput { rows: gibibytes << 19, width: 1024, kv }
}

/// Multiplies `rows` rows of `value` by a matrix of twos with 8 columns, and returns the last sum.
fn last_sum(backend: &mut dyn Backend, rows: usize, outputs: usize, value: f32) -> Result<f32> {
    let twos = Tensor::from_values(&[outputs, 8], &vec![2.0; outputs * 8]).unwrap();
    let mut graph = Builder::default();
    let x = graph.input(8);
    let y = graph.linear(x, &Weight::load(backend, "twos", Role::Matrix, &twos)?);
    graph.output(y.split(outputs - 1).1);
    let program = backend.compile(graph.finish()?)?;
    let features = vec![value; rows * 8];
    let sequences = vec![Sequence::new(Input::Features(&features))];
    Ok(backend.run(program, &Batch { sequences, ..Batch::default() })?.values[0][rows - 1])
}

#[test]
fn a_missing_driver_or_card_is_unavailable() {
    assert!(unavailable(open_cuda(usize::MAX, ComputeType::Float16)).contains("NVIDIA"));
}

#[test]
fn int8_is_unavailable_and_the_error_names_the_alternative() {
    assert!(unavailable(open_cuda(0, ComputeType::Int8)).contains("float16"));
}

#[test]
#[ignore = "needs an NVIDIA card"]
fn every_op_conforms_with_built_in_matmul() {
    conforms(Blas::Builtin, None, |backend| conformance::run(backend).collect());
}

#[test]
#[ignore = "needs an NVIDIA card and cuBLAS"]
fn every_op_conforms_in_small_launches() {
    for blas in [Blas::Builtin, Blas::Vendor] {
        conforms(blas, Some(1 << 20), |backend| conformance::run(backend).collect());
    }
}

#[test]
#[ignore = "needs an NVIDIA card and cuBLAS"]
fn large_shapes_conform_with_cublas() {
    conforms(Blas::Vendor, None, |backend| conformance::run_large(backend).collect());
}

#[test]
#[ignore = "needs an NVIDIA card"]
fn large_shapes_conform_with_built_in_matmul() {
    conforms(Blas::Builtin, None, |backend| conformance::run_large(backend).collect());
}

#[test]
#[ignore = "needs an NVIDIA card"]
fn bfloat16_holds_what_overflows_float16() {
    let mut backend = open(ComputeType::Bfloat16);
    for rows in [1, 1000] {
        assert_eq!(last_sum(&mut *backend, rows, 8, 65_536.0).unwrap(), 1_048_576.0);
    }
}

#[test]
#[ignore = "needs an NVIDIA card"]
fn float16_saturates_instead_of_overflowing() {
    let mut backend = open(ComputeType::Float16);
    for rows in [1, 100] {
        assert_eq!(last_sum(&mut *backend, rows, 8, -60_000.0).unwrap(), -65_504.0);
    }
}

#[test]
#[ignore = "needs an NVIDIA card"]
fn heads_beyond_256_columns_are_refused() {
    let mut graph = Builder::default();
    let x = graph.input(264);
    graph.attention(x, Keys::Inline { k: x, v: x }, Attention::new(Heads { count: 1, dim: 264 }));
    let refusal = open(ComputeType::Float16).compile(graph.finish().unwrap()).unwrap_err();
    assert!(refusal.to_string().contains("up to 256"), "{refusal}");
}

#[test]
#[ignore = "needs an NVIDIA card to itself"]
fn the_backend_works_again_after_running_out_of_memory() {
    let mut backend = open(ComputeType::Float16);
    let exhausted = |error: Error| assert!(error.to_string().contains("out of memory"), "{error}");
    exhausted(backend.allocate(encoder_output(1 << 40)).unwrap_err());

    let mut held = Vec::new();
    exhausted(loop {
        match backend.allocate(encoder_output(1)) {
            Ok(state) => held.push(state),
            Err(error) => break error,
        }
    });
    // The sums alone take 2 GiB.
    let large_run = |backend: &mut dyn Backend| last_sum(backend, 1 << 15, 1 << 15, 1.0);
    exhausted(large_run(&mut *backend).unwrap_err());
    assert_eq!(last_sum(&mut *backend, 1, 8, 1.0).unwrap(), 16.0);

    // Nearly the whole card at once, so the released buffers that were kept must go too.
    held.iter().for_each(|&state| backend.release(state));
    let most = backend.allocate(encoder_output(held.len() * 8 / 9)).unwrap();
    backend.release(most);
    assert_eq!(large_run(&mut *backend).unwrap(), 16.0);
}
