//! The AMD platform, for ROCm 6 and 7.
//!
//! `search` decides where libraries are, `install` loads them, `sys` declares their functions, and
//! the other modules each own one kind of handle.

mod blas;
mod card;
mod code;
mod graph;
mod hiprtc;
mod install;
mod miopen;
mod module;
mod queue;
mod runtime;
mod search;
mod survey;
mod sys;
mod system;

pub(super) use survey::survey;

use std::sync::{Arc, Mutex};

use blas::Blas;
use card::Card;
use code::Origin;
use latimer_engine_core::{Error, Result};
use miopen::Miopen;
use module::Module;
use queue::Queue;
use runtime::Runtime;

use super::staging::Staging;
use super::{Facts, Platform};
use crate::precision::Precision;
use crate::{Convolution, Settings};

pub(super) fn open(settings: &Settings, precision: Precision) -> Result<Platform> {
    let runtime = Runtime::find()?;
    let card = Card::choose(runtime.cards()?, settings.index)?;
    let code = Origin::find(&runtime, &card)?.code(&card, precision)?;
    let with_matrices = ["gfx908", "gfx90a", "gfx94", "gfx95", "gfx11", "gfx12"];
    let facts = Facts {
        description: card.description.clone(),
        memory: card.memory,
        has_matrix_instructions: with_matrices
            .iter()
            .any(|family| card.architecture.starts_with(family)),
        records_blas: false,
    };
    let start = || {
        let queue = Arc::new(Queue::new(runtime, card)?);
        let wants_miopen = settings.convolution == Convolution::Miopen;
        Ok(Platform {
            card: facts,
            module: Box::new(Module::load(&queue, code)?),
            staging: Mutex::new(Staging::new(queue.clone())?),
            convolver: if wants_miopen { Some(Box::new(Miopen::new(&queue)?)) } else { None },
            blas: settings.blas.choose(|| Ok(Box::new(Blas::new(&queue)?) as _))?,
            queue,
        })
    };
    start().map_err(|error: Error| Error::Unavailable(error.to_string()))
}
