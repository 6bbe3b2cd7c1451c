//! The ways in which sentence-transformers makes one row of many.

use latimer_engine_core::Result;
use ndarray::{Array1, Array2, Axis};
use serde::Deserialize;

use crate::import::Config;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(super) enum Pooling {
    Cls,
    Max,
    Mean,
    /// The sum, over the root of the number of rows.
    #[serde(rename = "mean_sqrt_len_tokens")]
    RootMean,
    /// Each row weighs as much as its position, counting from one.
    WeightedMean,
    LastToken,
}

/// The switch that older configurations have for each, in the order in which their results are joined.
const SWITCHES: [(&str, Pooling); 6] = [
    ("pooling_mode_cls_token", Pooling::Cls),
    ("pooling_mode_max_tokens", Pooling::Max),
    ("pooling_mode_mean_tokens", Pooling::Mean),
    ("pooling_mode_mean_sqrt_len_tokens", Pooling::RootMean),
    ("pooling_mode_weightedmean_tokens", Pooling::WeightedMean),
    ("pooling_mode_lasttoken", Pooling::LastToken),
];

impl Pooling {
    /// Those that a module's `config` names, or else the mean.
    pub(super) fn read(config: &Config) -> Result<Vec<Self>> {
        let mut chosen = match config.get::<String>("pooling_mode") {
            Ok(_) => vec![config.get("pooling_mode")?],
            Err(_) => config.get_or("pooling_mode", Vec::new())?,
        };
        if chosen.is_empty() {
            for (key, pooling) in SWITCHES {
                chosen.extend(config.get_or(key, false)?.then_some(pooling));
            }
        }
        Ok(if chosen.is_empty() { vec![Self::Mean] } else { chosen })
    }

    /// Sums up the rows of `states` after the first `skipped`, of which there is at least one.
    pub(super) fn of(self, states: &Array2<f32>, skipped: usize) -> Array1<f32> {
        let rows = states.slice_axis(Axis(0), (skipped..).into());
        let count = rows.nrows() as f32;
        match self {
            Self::Cls => rows.row(0).to_owned(),
            Self::LastToken => rows.row(rows.nrows() - 1).to_owned(),
            Self::Max => rows.fold_axis(Axis(0), f32::NEG_INFINITY, |most, &x| most.max(x)),
            Self::Mean => rows.sum_axis(Axis(0)) / count,
            Self::RootMean => rows.sum_axis(Axis(0)) / count.sqrt(),
            Self::WeightedMean => {
                let weights =
                    Array1::from_iter((skipped + 1..=states.nrows()).map(|place| place as f32));
                (&rows * &weights.view().insert_axis(Axis(1))).sum_axis(Axis(0)) / weights.sum()
            }
        }
    }
}
