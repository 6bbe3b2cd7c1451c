//! The NVIDIA platform, for CUDA 12 and 13.
//!
//! The driver is called through cudarc. NVRTC and cuBLAS are bound here instead: cudarc looks for
//! them only on the search path, by one major version's names, and without regard to the driver.

mod blas;
mod card;
mod code;
mod graph;
mod module;
mod nvrtc;
mod queue;
mod survey;
mod toolkit;

pub(super) use survey::survey;

use std::sync::{Arc, Mutex};

use blas::Blas;
use card::{Card, Driver};
use code::Origin;
use latimer_engine_core::{Error, Result};
use module::Module;
use queue::Queue;
use toolkit::{CUBLAS, Toolkit};

use super::staging::Staging;
use super::{Facts, GraphSupport, History, Platform};
use crate::precision::Precision;
use crate::{Convolution, Settings};

pub(super) fn open(settings: &Settings, precision: Precision) -> Result<Platform> {
    if settings.convolution == Convolution::Miopen {
        return Err(Error::Unavailable(
            "MIOpen does not run on NVIDIA cards; choose built-in convolutions".into(),
        ));
    }
    let mut card = Card::find(&Driver::start()?, settings.index.unwrap_or(0))?;
    let toolkit = Toolkit::new(&card)?;
    let origin = Origin::find(&toolkit, &card)?;
    let code = origin.code(&card, precision)?;
    card.overlaps_kernels &= origin.target >= 90;
    let facts = Facts {
        description: card.description.clone(),
        memory: card.memory,
        may_exceed_memory: false,
        compute_units: card.multiprocessors,
        wave: 32,
        graphs: GraphSupport::Trusted,
        has_matrix_instructions: origin.target >= 80,
        records_blas: true,
    };
    let start = || {
        let queue = Arc::new(Queue::new(card)?);
        let blas = || Ok(Box::new(Blas::new(&toolkit.find(&CUBLAS)?, &queue)?) as _);
        Ok(Platform {
            card: facts,
            convolver: None,
            blas: settings.blas.choose(blas)?,
            module: Box::new(Module::load(&queue, &code)?),
            staging: Mutex::new(Staging::new(queue.clone())?),
            queue,
            history: History::default(),
        })
    };
    start().map_err(|error: Error| Error::Unavailable(error.to_string()))
}
