//! The conformance suite on each instruction set and GEMM provider.
//!
//! One that this machine or this build lacks is reported as ignored. It needs no other crate of the
//! workspace, so it is quick to build for another architecture, or with a library.

use std::num::NonZeroUsize;

use latimer_backend_cpu::{Gemm, InstructionSet, Settings, open};
use latimer_engine_core::backend::{Batch, ComputeType, Input, Role, Sequence};
use latimer_engine_core::conformance;
use latimer_engine_core::graph::{Builder, Weight};
use latimer_engine_core::tensor::Tensor;
use libtest_mimic::{Arguments, Failed, Trial};

fn every_op_agrees_with_the_reference(settings: Settings) -> Result<(), Failed> {
    let mut backend = open(settings)?;
    let failures = conformance::run(&mut *backend).filter(|outcome| outcome.result.is_err());
    let failures: Vec<String> = failures.map(|outcome| outcome.to_string()).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

/// Whole numbers whose largest magnitude in each row is 127, so that quantising keeps them. Most
/// are at most `usual`, and none has a sign of `against`.
fn quants(rng: &mut fastrand::Rng, rows: usize, cols: usize, usual: i8, against: i8) -> Vec<f32> {
    let quant = |index: usize| {
        let most = if rng.u8(..) < 3 { 127 } else { usual };
        let quant = if index.is_multiple_of(cols) { 127 } else { rng.i8(-most..=most) };
        f32::from(if quant.signum() == against { -quant } else { quant })
    };
    (0..rows * cols).map(quant).collect()
}

/// Small inputs are summed in 16 bits, and weights at full scale take those sums to their limit.
fn sums_are_the_exact_integers(settings: Settings) -> Result<(), Failed> {
    let (mut rng, mut backend) = (fastrand::Rng::with_seed(5), open(settings)?);
    for case in 0..105 {
        let rows = if case % 11 == 0 { rng.usize(64..97) } else { rng.usize(1..20) };
        let (inputs, outputs) = (rng.usize(1..700), rng.usize(1..300));
        let x =
            quants(&mut rng, rows, inputs, [127, 70, 40, 12, 3][case % 5], [0, 1, -1][case % 3]);
        let w = match case % 7 {
            0..3 => (0..outputs).flat_map(|row| vec![[127.0, -127.0][row % 2]; inputs]).collect(),
            // Small weights that are parallel to a row of inputs take a longer run to its limit.
            3..5 => x.iter().copied().cycle().take(outputs * inputs).collect(),
            _ => quants(&mut rng, outputs, inputs, [127, 50][case % 2], 0),
        };
        let dot = |x: &[f32], w: &[f32]| {
            x.iter().zip(w).map(|(&x, &w)| x as i64 * w as i64).sum::<i64>() as f32
        };
        let expected: Vec<f32> =
            x.chunks(inputs).flat_map(|x| w.chunks(inputs).map(move |w| dot(x, w))).collect();

        let tensor = Tensor::from_values(&[outputs, inputs], &w).unwrap();
        let mut g = Builder::default();
        let input = g.input(inputs);
        let y = g.linear(input, &Weight::load(&mut *backend, "w", Role::Matrix, &tensor)?);
        g.output(y);
        let program = backend.compile(g.finish()?)?;
        let batch =
            Batch { sequences: vec![Sequence::new(Input::Features(&x))], ..Batch::default() };
        assert!(backend.run(program, &batch)?.values[0] == expected, "case {case}");
    }
    Ok(())
}

fn main() -> std::process::ExitCode {
    type Check = fn(Settings) -> Result<(), Failed>;
    use ComputeType::{Float32, Int4, Int8, Int16};
    let agrees: (_, Check) =
        ("every_op_agrees_with_the_reference", every_op_agrees_with_the_reference);
    let mut checks = Vec::from([Float32, Int16, Int8, Int4].map(|kind| (kind, agrees)));
    checks.push((Int8, ("sums_are_the_exact_integers", sums_are_the_exact_integers)));
    let builtin = InstructionSet::ALL.iter().map(|&set| (Gemm::Builtin, set));
    let libraries = Gemm::ALL[1..].iter().map(|&gemm| (gemm, InstructionSet::best()));
    let mut trials = Vec::new();
    for (gemm, set) in builtin.chain(libraries) {
        for &(compute_type, (name, check)) in &checks {
            // An odd number of threads divides nothing evenly.
            let settings =
                Settings { set, gemm, compute_type, threads: NonZeroUsize::new(3).unwrap() };
            let trial = Trial::test(format!("{gemm}::{set}::{compute_type}::{name}"), move || {
                check(settings)
            });
            trials.push(trial.with_ignored_flag(!set.is_available() || !gemm.is_available()));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
