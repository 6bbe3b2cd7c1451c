//! The NVIDIA platform, for CUDA 12 and 13.

mod blas;
mod card;
mod code;
mod nvrtc;
mod queue;
mod survey;
mod sys;
mod toolkit;

pub(super) use survey::survey;

use std::sync::Arc;

use card::{Card, Driver};
use code::Origin;
use latimer_engine_core::{Error, Result};
use queue::CudaQueue;
use toolkit::{CUBLAS, Toolkit};

use super::{CardInfo, GraphSupport, Platform};
use crate::precision::Precision;
use crate::{Convolution, Settings};

pub(super) fn open(settings: &Settings, precision: Precision) -> Result<Platform> {
    if settings.convolution == Convolution::Miopen {
        return Err(Error::Unavailable(
            "MIOpen does not run on NVIDIA cards; choose built-in convolutions".into(),
        ));
    }
    let driver = Driver::start()?;
    let mut card = Card::find(&driver, settings.index.unwrap_or(0))?;
    let toolkit = Toolkit::new(&card)?;
    let origin = Origin::find(&toolkit, &card)?;
    card.overlaps_kernels &= origin.target >= 90;
    let info = CardInfo {
        description: card.description.clone(),
        memory: card.memory,
        may_exceed_memory: false,
        compute_units: card.multiprocessors,
        wave: 32,
        graphs: GraphSupport::Trusted,
        has_matrix_instructions: origin.target >= 80,
        captures_blas: true,
        has_tuned_blas: true,
        has_async_copies: origin.target >= 80,
    };
    let code = origin.code(&card, precision);
    let start = || {
        let mut platform = Platform::new(info, Arc::new(CudaQueue::new(driver, card)?), code)?;
        let blas = || blas::open(&toolkit.find(&CUBLAS)?, platform.queue.clone());
        platform.blas = settings.blas.choose(blas)?;
        Ok(platform)
    };
    start().map_err(|error: Error| Error::Unavailable(error.to_string()))
}
