//! The conformance suite, on a user's device.

use std::time::Instant;

use latimer_engine_core::backend::Backend;
use latimer_engine_core::conformance;
use serde::Serialize;

use crate::profile::milliseconds;
use crate::{ComputeType, Device, LoadOptions, Result, device};

/// How one device fared in one compute type.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SelfTest {
    /// Never [`Device::Auto`].
    pub device: Device,
    /// That device, described for people.
    pub device_name: String,
    /// Never one that stands for a choice.
    pub compute_type: ComputeType,
    /// In the order that they ran.
    pub cases: Vec<Case>,
    /// The milliseconds that opening the device took, with any compiling of its kernels.
    pub open_ms: f64,
    /// The milliseconds that the cases took, the reference's share included.
    pub cases_ms: f64,
}

/// One op at one size.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Case {
    /// The op and the size, for people.
    pub name: String,
    /// If it passed: the largest error, relative to the largest expected value.
    pub error: Option<f32>,
    /// If it failed: why.
    pub failure: Option<String>,
}

impl SelfTest {
    /// Whether every case did.
    pub fn passed(&self) -> bool {
        self.cases.iter().all(|case| case.failure.is_none())
    }
}

/// Compares every op with a plain reference implementation, on each device that `options` choose.
/// With [`ComputeType::Auto`], all that the device has are tried.
///
/// `on_case` is called as each case ends. A failed case is a result; an error means that a device
/// could not be opened.
pub fn self_test(options: &LoadOptions, mut on_case: impl FnMut(&Case)) -> Result<Vec<SelfTest>> {
    let mut test_each = |options: &LoadOptions| -> Result<Vec<SelfTest>> {
        let start = Instant::now();
        let (device, backends) = device::open(options, None, |device, all| Ok((device, all)))?;
        let open_ms = milliseconds(start.elapsed());
        Ok(backends.into_iter().map(|it| test(device, it, open_ms, &mut on_case)).collect())
    };
    let mut tests = test_each(options)?;
    if options.compute_type == ComputeType::Auto {
        let SelfTest { device, compute_type: first, .. } = tests[0];
        let own: &[_] = match device {
            Device::Cpu => &ComputeType::OF_CPU,
            _ => &ComputeType::OF_GPU_ALONE,
        };
        for compute_type in
            own.iter().copied().chain([ComputeType::Float32]).filter(|&other| other != first)
        {
            tests.extend(test_each(&options.clone().device(device).compute_type(compute_type))?);
        }
    }
    Ok(tests)
}

fn test(
    device: Device,
    mut backend: Box<dyn Backend>,
    open_ms: f64,
    on_case: impl FnMut(&Case),
) -> SelfTest {
    let (capabilities, start) = (backend.capabilities(), Instant::now());
    let cases = conformance::run(&mut *backend).map(|outcome| Case {
        name: outcome.name,
        error: outcome.result.as_ref().ok().copied(),
        failure: outcome.result.err(),
    });
    let cases = cases.inspect(on_case).collect();
    SelfTest {
        device,
        device_name: capabilities.description,
        compute_type: ComputeType::of(capabilities.compute_type),
        cases,
        open_ms,
        cases_ms: milliseconds(start.elapsed()),
    }
}
