//! The AMD platform, for HIP 6 and later.
//!
//! `search` decides where libraries are, `install` loads them, `sys` declares their functions,
//! and `environment` and `known_faults` say what to avoid.

mod blas;
mod card;
mod code;
mod environment;
mod hiprtc;
mod install;
mod known_faults;
mod miopen;
mod queue;
mod runtime;
mod search;
mod sharing;
mod survey;
mod sys;
mod system;
mod topology;

pub(crate) use environment::limit_hardware_queues;
pub(super) use survey::survey;

use std::sync::Arc;

use card::Card;
use code::Origin;
use latimer_engine_core::{Error, Result};
use miopen::Miopen;
use queue::HipQueue;
use runtime::Runtime;
use search::Machine;
use system::System;

use super::{CardInfo, Platform};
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
    let info = CardInfo {
        description: card.description.clone(),
        memory: card.memory,
        // Linux may report only what the firmware set aside, and lend the host's memory too.
        may_exceed_memory: card.integrated,
        compute_units: card.compute_units,
        wave: card.wave as usize,
        graphs: known_faults::graph_support(&card, runtime.release, has_one_queue),
        has_matrix_instructions: card
            .is_among(&["gfx908", "gfx90a", "gfx94", "gfx95", "gfx11", "gfx12"]),
        captures_blas: false,
        has_tuned_blas: false,
        has_async_copies: false,
    };
    let start = || {
        let queue = Arc::new(HipQueue::new(runtime, card)?);
        let mut platform = Platform::new(info, queue.clone(), code)?;
        if settings.convolution == Convolution::Miopen {
            platform.convolver = Some(Box::new(Miopen::new(&queue)?));
        }
        platform.blas = settings.blas.choose(|| blas::open(&queue))?;
        Ok(platform)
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
