//! One suite that holds any backend to the [reference interpreter](crate::reference).
//!
//! A case is a script that loads random weights, runs graphs and keeps what it observes. It is
//! played twice from one seed: on the reference with its graphs as built, and on the backend with
//! them fused. The two sets of observations must agree. The suite is a library, not a test, so that
//! it can run on machines that have the device but not the source.

mod attention;
mod caches;
mod conformer;
mod dense;
mod fused;
mod hybrid;
mod large;
mod matmul;
mod quantised;
mod rows;
mod script;
mod selection;

use std::fmt;

use script::{Observation, Script};

use crate::Result;
use crate::backend::{Backend, ComputeType};
use crate::reference::Reference;

/// What became of one case.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The op and sizes that the case covers.
    pub name: String,
    /// The largest error, relative to the largest expected value; or why the case failed.
    pub result: Result<f32, String>,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.result {
            Ok(error) => write!(f, "ok      {} (error {error:.1e})", self.name),
            Err(reason) => write!(f, "FAILED  {}: {reason}", self.name),
        }
    }
}

/// Plays every case on `backend`, as the iterator is advanced.
pub fn run(backend: &mut dyn Backend) -> impl Iterator<Item = Outcome> {
    let mut suite = Suite::default();
    matmul::add(&mut suite);
    rows::add(&mut suite);
    attention::add(&mut suite);
    caches::add(&mut suite);
    conformer::add(&mut suite);
    fused::add(&mut suite);
    hybrid::add(&mut suite);
    dense::add(&mut suite);
    quantised::add(&mut suite);
    selection::add(&mut suite);
    suite.play(backend)
}

/// Likewise, for cases at the shapes of a large model. The reference takes a minute over these.
pub fn run_large(backend: &mut dyn Backend) -> impl Iterator<Item = Outcome> {
    let mut suite = Suite::default();
    large::add(&mut suite);
    suite.play(backend)
}

/// The largest error allowed, relative to the largest expected value of an observation.
///
/// `f16` keeps 11 bits, and a few roundings add up; `bf16` keeps 3 fewer, and int16 about as many.
/// Int8 and int4 are compared with a reference that quantises alike, which leaves their 16-bit caches
/// and convolutions, and the odd input that rounds the other way.
fn tolerance(compute_type: ComputeType) -> f32 {
    match compute_type {
        ComputeType::Float32 => 2e-5,
        ComputeType::Float16 | ComputeType::Int8Float16 | ComputeType::Int16 => 4e-3,
        ComputeType::Int8 | ComputeType::Int4 | ComputeType::Int4Float16 => 4e-3,
        ComputeType::Bfloat16 | ComputeType::Int8Bfloat16 | ComputeType::Int4Bfloat16 => 8.0 * 4e-3,
    }
}

/// The same for attention in 8 bits, which is compared with exact attention. Queries, keys, weights
/// and values are each rounded by about a hundredth of their size, and the errors add up.
const QUANTISED_ATTENTION: f32 = 4e-2;

#[derive(Default)]
struct Suite {
    cases: Vec<Case>,
}

impl Suite {
    fn play(self, backend: &mut dyn Backend) -> impl Iterator<Item = Outcome> {
        self.cases.into_iter().map(|case| Outcome { result: case.check(backend), name: case.name })
    }

    fn case(
        &mut self,
        name: impl Into<String>,
        play: impl Fn(&mut Script<'_>) -> Result<()> + 'static,
    ) {
        self.cases.push(Case { name: name.into(), play: Box::new(play), quantised_in: |_| false });
    }

    /// A case whose graphs allow quantised attention.
    fn quantised_case(
        &mut self,
        name: String,
        quantised_in: fn(ComputeType) -> bool,
        play: impl Fn(&mut Script<'_>) -> Result<()> + 'static,
    ) {
        self.cases.push(Case { name, play: Box::new(play), quantised_in });
    }
}

type Play = dyn Fn(&mut Script<'_>) -> Result<()>;

struct Case {
    name: String,
    play: Box<Play>,
    /// The compute types whose attention may be in 8 bits.
    quantised_in: fn(ComputeType) -> bool,
}

impl Case {
    fn check(&self, backend: &mut dyn Backend) -> Result<f32, String> {
        let compute_type = backend.capabilities().compute_type;
        let seed =
            self.name.bytes().fold(0u64, |seed, byte| seed.wrapping_mul(31) ^ u64::from(byte));
        let expected = Script::new(&mut Reference::new(compute_type), seed, false).play(&self.play);
        let expected = expected.map_err(|error| format!("the reference failed: {error}"))?;
        let actual =
            Script::new(backend, seed, true).play(&self.play).map_err(|error| error.to_string())?;

        if actual.len() != expected.len() || expected.is_empty() {
            return Err(format!("{} results instead of {}", actual.len(), expected.len()));
        }
        let is_quantised = (self.quantised_in)(compute_type);
        let tolerance = if is_quantised { QUANTISED_ATTENTION } else { tolerance(compute_type) };
        let pairs = actual.iter().zip(&expected).enumerate();
        pairs
            .map(|(index, (actual, expected))| {
                compare(actual, expected, tolerance).map_err(|why| format!("result {index}: {why}"))
            })
            .try_fold(0.0, |worst, error| Ok(error?.max(worst)))
    }
}

fn compare(actual: &Observation, expected: &Observation, tolerance: f32) -> Result<f32, String> {
    let (Observation::Numbers(actual), Observation::Numbers(expected)) = (actual, expected) else {
        return if actual == expected {
            Ok(0.0)
        } else {
            Err(format!("{actual:?} instead of {expected:?}"))
        };
    };
    if actual.len() != expected.len() {
        return Err(format!("{} numbers instead of {}", actual.len(), expected.len()));
    }
    let finite = expected.iter().filter(|x| x.is_finite());
    let scale = finite.fold(0.01, |scale: f32, x| scale.max(x.abs()));
    actual.iter().zip(expected).enumerate().try_fold(0.0, |worst: f32, (index, (a, e))| {
        let error = if a.is_finite() || e.is_finite() { (a - e).abs() / scale } else { 0.0 };
        if error <= tolerance {
            Ok(worst.max(error))
        } else {
            Err(format!("number {index} is {a} instead of {e}, on a scale of {scale}"))
        }
    })
}
