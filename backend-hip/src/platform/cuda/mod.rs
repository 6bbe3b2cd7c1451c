//! The NVIDIA platform, for CUDA 12 and 13.
//!
//! The driver is called through cudarc. NVRTC and cuBLAS are bound here instead: cudarc looks for
//! them only on the search path, by one major version's names, and without regard to the driver.

mod blas;
mod card;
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
use latimer_engine_core::{Error, Result};
use module::Module;
use nvrtc::Nvrtc;
use queue::Queue;
use toolkit::{CUBLAS, NVRTC, Toolkit};

use super::staging::Staging;
use super::{Facts, Platform};
use crate::precision::Precision;
use crate::{Convolution, Settings};

pub(super) fn open(settings: &Settings, precision: Precision) -> Result<Platform> {
    if settings.convolution == Convolution::Miopen {
        return Err(Error::Unavailable(
            "MIOpen does not run on NVIDIA cards; choose built-in convolutions".into(),
        ));
    }
    let card = Card::find(&Driver::start()?, settings.index.unwrap_or(0))?;
    let toolkit = Toolkit::new(&card)?;
    let code = Nvrtc::new(&toolkit.find(&NVRTC)?, &card)?.kernels(&card, precision)?;
    let facts = Facts {
        description: card.description.clone(),
        memory: card.memory,
        has_matrix_instructions: card.architecture >= 80,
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
        })
    };
    start().map_err(|error: Error| Error::Unavailable(error.to_string()))
}
