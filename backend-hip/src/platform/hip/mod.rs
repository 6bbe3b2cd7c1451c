//! The AMD platform, for HIP 6 and later.
//!
//! `search` decides where libraries are, `install` loads them, `sys` declares their functions,
//! `environment` and `known_faults` say what to avoid, and the other modules each own one kind of
//! handle.

mod blas;
mod card;
mod code;
mod environment;
mod graph;
mod hiprtc;
mod install;
mod known_faults;
mod miopen;
mod module;
mod queue;
mod runtime;
mod search;
mod sharing;
mod survey;
mod sys;
mod system;

pub(crate) use environment::limit_hardware_queues;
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
use search::Machine;
use system::System;

use super::staging::Staging;
use super::{Facts, History, Platform};
use crate::precision::Precision;
use crate::{Convolution, Settings};

pub(super) fn open(settings: &Settings, precision: Precision) -> Result<Platform> {
    let runtime = Runtime::find().inspect_err(|why| {
        // No survey can tell the caller that a card is there.
        if settings.has_fallback && environment::is_forked_child() {
            tracing::warn!("no AMD card is used: {why}");
        }
    })?;
    let card = Card::choose(runtime.cards()?, settings.index)?;
    if let Some(why) = reason_to_pass_over(&runtime, &card) {
        if settings.has_fallback {
            return Err(Error::Unavailable(why));
        } else if !card.is_slower_than_cpu() {
            tracing::warn!("{why}");
        }
    }
    environment::check().map_err(Error::Unavailable)?;
    let code = Origin::find(&runtime, &card)?.code(&card, precision)?;
    let has_one_queue = environment::has_one_hardware_queue();
    let facts = Facts {
        description: card.description.clone(),
        memory: card.memory,
        // Linux may report only what the firmware set aside, and lend the host's memory too.
        may_exceed_memory: card.integrated,
        compute_units: card.compute_units,
        wave: card.wave as usize,
        graphs: known_faults::graph_support(&card, runtime.release, has_one_queue),
        has_matrix_instructions: card
            .is_among(&["gfx908", "gfx90a", "gfx94", "gfx95", "gfx11", "gfx12"]),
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
            history: History::default(),
        })
    };
    start().map_err(|error: Error| Error::Unavailable(error.to_string()))
}

/// Why the CPU is a better choice than a card that could be opened, if it is.
fn reason_to_pass_over(runtime: &Runtime, card: &Card) -> Option<String> {
    if card.is_slower_than_cpu() {
        let Card { description, compute_units, .. } = card;
        return Some(format!(
            "{description} is integrated, with only {compute_units} compute units"
        ));
    }
    known_faults::crash(card, runtime.release, System.os())
}
