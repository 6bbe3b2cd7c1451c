//! Where a model's time has gone.

use std::fmt;
use std::time::Duration;

use latimer_engine_core::engine::{self, Engine};
use latimer_models_speaker::SpeakerModel;
use serde::Serialize;

use crate::Result;

/// The work that a model has done since it was loaded. It prints as a table.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Profile {
    /// The encoder and then the decoder, for each device, and last any speaker model.
    pub stages: Vec<Stage>,
}

/// The runs of an encoder or a decoder.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Stage {
    /// `encoder`, `decoder` or `speakers`.
    pub name: String,
    /// The batches or steps.
    pub runs: usize,
    /// The sources or hypotheses in them all.
    pub sequences: usize,
    /// Their time in milliseconds.
    pub ms: f64,
    /// Each kind of op, the slowest first. A GPU runs its ops without a break, and lists none.
    pub ops: Vec<OpProfile>,
}

/// The runs of all the ops of one kind and shape.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OpProfile {
    /// For people, such as `linear 512x2048`, which has 512 inputs. Names may change.
    pub name: String,
    /// How often one ran.
    pub calls: u64,
    /// Their time in milliseconds.
    pub ms: f64,
    /// Billions of multiply-adds a second.
    pub gmac_per_s: f64,
    /// Gigabytes a second, counting each operand and result once.
    pub gb_per_s: f64,
}

impl Profile {
    /// A half that has never run is left out.
    pub(crate) fn of<'a>(engines: impl Iterator<Item = &'a Engine>) -> Result<Self> {
        let mut stages = Vec::new();
        for engine in engines {
            let profile = engine.profile().wait()?;
            stages.push(Stage::new("encoder", profile.encoder));
            stages.push(Stage::new("decoder", profile.decoder));
        }
        stages.retain(|stage| stage.runs > 0);
        Ok(Self { stages })
    }

    pub(crate) fn with_speakers(mut self, model: Option<&SpeakerModel>) -> Result<Self> {
        if let Some(model) = model {
            self.stages.push(Stage::new("speakers", model.engine().profile().wait()?.encoder));
        }
        Ok(self)
    }
}

impl Stage {
    fn new(name: &str, stage: engine::Stage) -> Self {
        let ops = stage.ops.into_iter().map(|(name, cost)| {
            let rate = |count: u64| count as f64 / cost.time.as_nanos().max(1) as f64;
            OpProfile {
                name,
                calls: cost.calls,
                ms: milliseconds(cost.time),
                gmac_per_s: rate(cost.macs),
                gb_per_s: rate(cost.bytes),
            }
        });
        let (runs, sequences, ms) = (stage.runs, stage.sequences, milliseconds(stage.time));
        Self { name: name.into(), runs, sequences, ms, ops: ops.collect() }
    }
}

pub(crate) fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total = self.stages.iter().map(|stage| stage.ms).sum::<f64>().max(f64::MIN_POSITIVE);
        let start = |f: &mut fmt::Formatter<'_>, name: &str, ms: f64, calls: u64| {
            write!(f, "\n{name:22} {:5.1}% {ms:11.2} {calls:9}", 100.0 * ms / total)
        };
        write!(f, "{:22}  share   time (ms)     calls   GMAC/s    GB/s", "op")?;
        for Stage { name, runs, sequences, ms, ops } in &self.stages {
            start(f, name, *ms, *runs as u64)?;
            write!(f, "   {:.1} sequences a call", *sequences as f64 / (*runs).max(1) as f64)?;
            for op in ops {
                start(f, &format!("  {}", op.name), op.ms, op.calls)?;
                match op.gmac_per_s {
                    0.0 => write!(f, " {:8} {:7.1}", "", op.gb_per_s)?,
                    rate => write!(f, " {rate:8.1} {:7.1}", op.gb_per_s)?,
                }
            }
        }
        Ok(())
    }
}
