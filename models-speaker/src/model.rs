//! A model on a device: from samples to an embedding.

use std::sync::Arc;

use latimer_engine_core::Result;
use latimer_engine_core::backend::Backend;
use latimer_engine_core::engine::{Engine, Group, Model, Pending, Source};
use latimer_speech::SpeakerEmbedder;
use latimer_speech::mel::{FRAME, HOP, KaldiFeatures};

use crate::build::{MAX_FRAMES, build};
use crate::{CamPlusPlus, MELS};

/// A CAM++, running on one device.
#[derive(Debug)]
pub struct SpeakerModel {
    engine: Engine,
    features: KaldiFeatures,
    projection: Arc<Projection>,
}

/// From the mean and the deviation of each channel over time to the embedding.
#[derive(Debug)]
struct Projection {
    channels: usize,
    weight: Vec<f32>,
    bias: Vec<f32>,
}

impl SpeakerModel {
    /// Loads `model` into `backend`.
    pub fn load(model: &CamPlusPlus, mut backend: Box<dyn Backend>) -> Result<Self> {
        let (graph, channels) = build(model, &mut *backend)?;
        let (linear, norm) = ("xvector.dense.linear", "xvector.dense.nonlinear.batchnorm");
        let [weight, bias] =
            model.folded(linear, &[0, 2 * channels, 1], norm)?.map(|it| it.to_vec());
        Ok(Self {
            engine: Engine::start(backend, Model { forward: vec![graph], ..Model::default() })?,
            features: KaldiFeatures::new(MELS),
            projection: Projection { channels, weight, bias }.into(),
        })
    }

    /// The engine.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }
}

impl SpeakerEmbedder for SpeakerModel {
    fn embed(&self, samples: &[f32], group: &Group) -> Pending<Vec<f32>> {
        let samples = &samples[..samples.len().min(FRAME + (MAX_FRAMES - 1) * HOP)];
        let (features, projection) = (self.features.of(samples), Arc::clone(&self.projection));
        let frames = self.engine.forward(0, Source::Features(features), group);
        frames.map(move |values| projection.of(&values[0]))
    }
}

impl Projection {
    fn of(&self, frames: &[f32]) -> Vec<f32> {
        let frames = frames.chunks(self.channels);
        let (count, mut statistics) = (frames.len() as f32, vec![0.0; 2 * self.channels]);
        let (means, deviations) = statistics.split_at_mut(self.channels);
        for frame in frames.clone() {
            means.iter_mut().zip(frame).for_each(|(mean, x)| *mean += x / count);
        }
        for frame in frames {
            for ((sum, mean), x) in deviations.iter_mut().zip(&*means).zip(frame) {
                *sum += (x - mean).powi(2);
            }
        }
        deviations.iter_mut().for_each(|sum| *sum = (*sum / (count - 1.0).max(1.0)).sqrt());
        let product = |row: &[f32]| row.iter().zip(&statistics).map(|(a, b)| a * b).sum::<f32>();
        let rows = self.weight.chunks(statistics.len());
        rows.zip(&self.bias).map(|(row, bias)| product(row) + bias).collect()
    }
}
