//! Latimer's GPU backend.
//!
//! The kernels in `kernels/` and all of this crate but `platform/` know no vendor. A run turns its
//! batch into `tables`, has `enqueue` launch kernels for each node or replays a captured graph of
//! those, and reads one buffer of results.

#![cfg_attr(
    not(feature = "hip"),
    allow(dead_code, reason = "only the AMD platform uses all of the shared code")
)]

mod backend;
mod checks;
mod enqueue;
mod graph_cache;
mod kernel_cache;
mod kernels;
mod launch_limit;
mod memory;
mod platform;
mod precision;
mod program;
mod settings;
mod survey;
mod tables;

pub use settings::{Blas, Convolution, Graphs, Settings, Vendor};
pub use survey::{CardReport, LibraryReport, Survey};

use latimer_engine_core::backend::Backend;
use latimer_engine_core::{Error, Result};

/// Opens one of `vendor`'s cards, and checks that it computes correctly.
///
/// Unless its kernels are built in, the first call for a model of card and a compute type compiles
/// them, which takes some seconds. The backend may be moved to another thread.
///
/// # Errors
///
/// [`Error::Unavailable`] if the vendor's feature is off, if the card, its driver or a library that
/// `settings` call for is missing or fails the check, or if the compute type is a CPU's.
pub fn open(vendor: Vendor, settings: &Settings) -> Result<Box<dyn Backend>> {
    let precision = precision::Precision::new(settings.compute_type)?;
    let platform = platform::open(vendor, settings, precision)?;
    let can_fall_back = settings.blas == Blas::Auto && platform.has_blas();
    let checked = checks::run(&platform, settings);
    match checked.and_then(move |replayable| backend::Gpu::new(platform, settings, replayable)) {
        Ok(gpu) => Ok(Box::new(gpu)),
        // Some faults of a vendor's BLAS show only in its first matmul, which is the known-answer
        // check.
        Err(error) if can_fall_back => {
            tracing::warn!(
                "trying built-in matmul kernels, since the vendor's BLAS failed: {error}"
            );
            open(vendor, &Settings { blas: Blas::Builtin, ..*settings })
        }
        Err(Error::Compute(failure)) => Err(Error::Unavailable(failure)),
        Err(error) => Err(error),
    }
}

/// Asks AMD's runtime for one hardware queue on each card, by setting `GPU_MAX_HW_QUEUES` if it is
/// unset. Some Radeons never idle once they have two, and so get no graphs without this.
///
/// Outside Windows it does nothing once the process has a second thread.
pub fn prepare_process() {
    #[cfg(feature = "hip")]
    platform::limit_hardware_queues();
}

/// Looks for `vendor`'s libraries and cards, without opening a card.
pub fn survey(vendor: Vendor) -> Survey {
    platform::survey(vendor)
}
