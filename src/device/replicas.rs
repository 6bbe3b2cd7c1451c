//! Replicas of a model, one on each chosen device.

use std::fmt::Debug;
use std::sync::Arc;

use latimer_engine_core::backend::Backend;
use latimer_engine_core::engine::Engine;
use latimer_models_transformer as transformer;

use crate::{ComputeType, Device, Result};

/// At least one replica, with the device and the compute type that were chosen.
#[derive(Debug)]
pub(crate) struct Replicas<M: ?Sized> {
    pub device: Device,
    pub compute_type: ComputeType,
    pub description: String,
    models: Vec<Arc<M>>,
}

/// A loaded model.
pub(crate) trait HasEngine: Debug + Send + Sync + 'static {
    fn engine(&self) -> &Engine;
}

macro_rules! have_engines {
    ($($model:ty),+) => {$(
        impl HasEngine for $model {
            fn engine(&self) -> &Engine {
                self.engine()
            }
        }
    )+};
}

have_engines!(
    transformer::ctc::CtcModel,
    transformer::embed::TextEncoder,
    transformer::rerank::CrossEncoder,
    transformer::generate::LanguageModel,
    transformer::translate::TextModel,
    latimer_models_conformer::ParakeetModel,
    latimer_models_whisper::WhisperModel
);

impl Replicas<dyn HasEngine> {
    /// Stands for a model that runs outside Latimer's engines, and so has no replica.
    pub(crate) fn external() -> Self {
        let (device, compute_type) = (Device::Cpu, ComputeType::Float32);
        Self { device, compute_type, description: "the CPU".into(), models: Vec::new() }
    }
}

impl<M: HasEngine> Replicas<M> {
    /// The replica with the fewest requests.
    pub(crate) fn idlest(&self) -> &Arc<M> {
        self.models.iter().min_by_key(|model| model.engine().backlog()).expect("there is one")
    }

    /// The same replicas, without their type.
    pub(crate) fn erased(&self) -> Replicas<dyn HasEngine> {
        let Self { device, compute_type, .. } = *self;
        let models = self.models.iter().map(|model| Arc::clone(model) as _).collect();
        Replicas { device, compute_type, description: self.description.clone(), models }
    }
}

impl<M: ?Sized> Replicas<M> {
    pub(crate) fn all(&self) -> &[Arc<M>] {
        &self.models
    }
}

impl<M> Replicas<M> {
    pub(crate) fn load(
        device: Device,
        backends: Vec<Box<dyn Backend>>,
        load: impl Fn(Box<dyn Backend>) -> latimer_engine_core::Result<M>,
    ) -> Result<Self> {
        let names: Vec<String> =
            backends.iter().map(|backend| backend.capabilities().description).collect();
        let compute_type = ComputeType::of(backends[0].capabilities().compute_type);
        let models = backends.into_iter().map(|backend| load(backend).map(Arc::new));
        Ok(Self {
            device,
            compute_type,
            description: names.join(" and "),
            models: models.collect::<Result<_, _>>()?,
        })
    }

    /// For what all replicas have in common.
    pub(crate) fn first(&self) -> &M {
        &self.models[0]
    }
}

/// Defines the methods that say where and how fast a model runs, for a type whose `models` are [`Replicas`].
macro_rules! describe_device {
    ($($speaker_model:ident)?) => {
        /// The device that the model runs on. Never `Auto` or `Gpu`.
        pub fn device(&self) -> crate::Device {
            self.models.device
        }

        /// That device, described for people.
        pub fn device_name(&self) -> &str {
            &self.models.description
        }

        /// The precision that the model runs in. Never `Auto` or `Stored`.
        pub fn compute_type(&self) -> crate::ComputeType {
            self.models.compute_type
        }

        /// Where the model's time has gone so far.
        pub fn profile(&self) -> crate::Result<crate::Profile> {
            let profile = crate::Profile::of(self.models.all().iter().map(|model| model.engine()));
            $(let profile = profile?.with_speakers(self.$speaker_model.loaded().as_deref());)?
            profile
        }
    };
}
pub(crate) use describe_device;
