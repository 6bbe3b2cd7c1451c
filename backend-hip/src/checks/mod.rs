//! What a card must get right when it is opened, so that a faulty install cannot fail silently.

mod graph_replay;
mod known_answer;

use std::sync::Arc;

use latimer_engine_core::Result;
use latimer_engine_core::backend::Role;

use crate::backend::Gpu;
use crate::enqueue::usual_kernels;
use crate::kernels::Kernel;
use crate::memory::Format;
use crate::platform::{GraphSupport, Platform};
use crate::precision::Precision;
use crate::{Graphs, Settings};

/// Fails if the card miscomputes. Otherwise gives the most launches that a replayed graph may
/// hold, which is zero if kernels must be launched directly.
pub(crate) fn run(platform: &Arc<Platform>, settings: &Settings) -> Result<usize> {
    let settings = Settings { has_fallback: false, max_memory: None, ..*settings };
    let formats =
        [Role::Matrix, Role::SensitiveMatrix].map(|role| Format::of(role, settings.compute_type));
    let matmuls = usual_kernels(platform, Precision::new(settings.compute_type)?, &formats);
    platform.prepare(&[&matmuls[..], &[Kernel::Pointwise, Kernel::NormOctets]].concat())?;
    let backend = |replayable| Gpu::new(Arc::clone(platform), &settings, replayable);
    let support = match settings.graphs {
        Graphs::Auto => platform.card.graphs.clone(),
        Graphs::On => GraphSupport::Trusted,
        Graphs::Off => GraphSupport::Unfit("graphs are switched off".into()),
    };
    let trusted = if matches!(support, GraphSupport::Trusted) { usize::MAX } else { 0 };
    known_answer::check(&mut backend(trusted)?)?;

    let verdict = match support {
        GraphSupport::Trusted => return Ok(trusted),
        GraphSupport::Unproven => graph_replay::check(&mut backend(0)?)?,
        GraphSupport::Unfit(why) => Err(why),
    };
    Ok(verdict.unwrap_or_else(|why| {
        tracing::info!("{} launches kernels directly: {why}", platform.card.description);
        0
    }))
}
