//! Where Transformers' beam search stops, and what its rules apply to.

use latimer_engine_core::Result;
use latimer_engine_core::decode::{Search, Stage, Stop, Strategy};
use serde_json::Value;

use super::TranslateOptions;
use crate::import::Config;

#[derive(Clone, Copy, Debug)]
pub(super) struct BeamSettings {
    early_stopping: EarlyStopping,
    renormalises: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum EarlyStopping {
    /// As soon as a beam's worth of hypotheses have finished.
    On,
    /// When no live hypothesis would beat those if it finished now.
    Off,
    /// When none could at any length.
    Never,
}

impl BeamSettings {
    pub(super) fn read(config: &Config) -> Result<Self> {
        let early_stopping = match config.get_or("early_stopping", Value::Bool(false))? {
            Value::Bool(true) => EarlyStopping::On,
            Value::Bool(false) => EarlyStopping::Off,
            never if never == "never" => EarlyStopping::Never,
            _ => return Err(config.error("early_stopping must be true, false or \"never\"")),
        };
        Ok(Self { early_stopping, renormalises: config.get_or("renormalize_logits", false)? })
    }

    /// Makes `search` stop as Transformers' does, and gives the stage for its rules. An option
    /// that only CTranslate2 has leaves the search as that has it.
    pub(super) fn apply(self, search: &mut Search, options: &TranslateOptions) -> Stage {
        let Strategy::Beam(beam) = &mut search.strategy else { return Stage::Logits };
        let is_plain = beam.sampling.is_none() && beam.guide.is_none();
        if !is_plain || options.patience != 1.0 || options.coverage_penalty != 0.0 {
            return Stage::Logits;
        }
        let length_penalty = options.length_penalty;
        let may_grow = self.early_stopping == EarlyStopping::Never && length_penalty > 0.0;
        beam.stop = match self.early_stopping {
            EarlyStopping::On => Stop::Finished(beam.size),
            _ => Stop::Unbeaten { length_penalty, horizon: may_grow.then_some(search.max_tokens) },
        };
        if self.renormalises { Stage::Renormalised } else { Stage::LogProbabilities }
    }
}
