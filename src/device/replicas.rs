//! Replicas of a model, one on each chosen device.

use std::sync::Arc;

use latimer_engine_core::backend::Backend;

use crate::{ComputeType, Device, Error, Result};

/// At least one replica, with the device and the compute type that were chosen.
#[derive(Debug)]
pub(crate) struct Replicas<M> {
    pub device: Device,
    pub compute_type: ComputeType,
    pub description: String,
    models: Vec<Arc<M>>,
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
            models: models.collect::<Result<_, _>>().map_err(Error::engine)?,
        })
    }

    /// For what all replicas have in common.
    pub(crate) fn first(&self) -> &M {
        &self.models[0]
    }

    /// The replica with the least `work`.
    pub(crate) fn least(&self, work: impl Fn(&M) -> usize) -> &Arc<M> {
        self.models.iter().min_by_key(|model| work(model)).expect("there is one")
    }

    pub(crate) fn all(&self) -> &[Arc<M>] {
        &self.models
    }
}

/// Defines the methods that say where a model runs, for a type whose `models` are [`Replicas`].
macro_rules! describe_device {
    () => {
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
    };
}
pub(crate) use describe_device;
