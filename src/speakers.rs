//! The speaker model of a [`Transcriber`](crate::Transcriber), which is loaded when it is first needed.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, thread};

use async_lock::Mutex;
use latimer_models_speaker::SpeakerModel;

use crate::{ComputeType, Device, Error, ErrorKind, LoadOptions, Result};

/// Its publisher's own repository, which needs no token.
const DEFAULT_MODEL: &str = "funasr/campplus";

#[derive(Debug)]
pub(crate) struct LazySpeakerModel {
    options: LoadOptions,
    loaded: Arc<Mutex<Option<Arc<SpeakerModel>>>>,
}

impl LazySpeakerModel {
    /// For a speech model that `options` have put on `device`. It is small enough for one replica,
    /// and is never held in fewer than 16 bits.
    pub(crate) fn new(options: &LoadOptions, device: Device) -> Self {
        let mut options = options.clone().device(device).reload(false);
        options.device_indices.truncate(1);
        options.cpu_compute_type = None;
        if options.compute_type != ComputeType::Float32 {
            options.compute_type = ComputeType::Auto;
        }
        Self { options, loaded: Arc::default() }
    }

    /// Downloads and loads the model on a thread of its own, if need be. A failure is not remembered.
    pub(crate) async fn get(&self) -> Result<Arc<SpeakerModel>> {
        let mut slot = self.loaded.lock_arc().await;
        if let Some(model) = &*slot {
            return Ok(Arc::clone(model));
        }
        let (options, (sender, loaded)) = (self.options.clone(), async_channel::bounded(1));
        let work = move || {
            let model = load(&options).map(|model| Arc::clone(slot.insert(model)));
            drop(slot);
            _ = sender.try_send(model);
        };
        let thread = thread::Builder::new().name("latimer-speakers".into()).spawn(work);
        thread.map_err(|why| failure(ErrorKind::Compute, why))?;
        loaded.recv().await.map_err(|why| failure(ErrorKind::Compute, why))?
    }

    /// The model, if it is there already.
    pub(crate) fn loaded(&self) -> Option<Arc<SpeakerModel>> {
        self.loaded.try_lock()?.clone()
    }
}

fn load(options: &LoadOptions) -> Result<Arc<SpeakerModel>> {
    let name = options.speaker_model.as_deref().unwrap_or(Path::new(DEFAULT_MODEL));
    let load = |_: &Path, model: &_, backend| SpeakerModel::load(model, backend);
    let replicas = options.locate_speaker_model(name).and_then(|model| model.load(options, load));
    Ok(Arc::clone(&replicas.map_err(|error| failure(error.kind(), error))?.all()[0]))
}

fn failure(kind: ErrorKind, why: impl fmt::Display) -> Error {
    Error::new(kind, format!("cannot load the speaker model: {why}"))
}
