//! The speaker model of a [`Transcriber`](crate::Transcriber), which is loaded when it is first needed.

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::{fmt, thread};

use async_lock::Mutex;
use latimer_models_speaker::SpeakerModel;

use crate::{ComputeType, Device, Error, ErrorKind, LoadOptions, Result};

/// Its publisher's own repository, which needs no token.
const DEFAULT_MODEL: &str = "funasr/campplus";

#[derive(Debug)]
pub(crate) struct LazySpeakerModel {
    options: LoadOptions,
    loaded: Arc<OnceLock<Arc<SpeakerModel>>>,
    /// Held by the thread that loads it.
    loading: Arc<Mutex<()>>,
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
        Self { options, loaded: Arc::default(), loading: Arc::default() }
    }

    /// Downloads and loads the model on a thread of its own, if need be. A failure is not remembered.
    pub(crate) async fn get(&self) -> Result<Arc<SpeakerModel>> {
        let loading = self.loading.lock_arc().await;
        if let Some(model) = self.loaded() {
            return Ok(model);
        }
        let (options, slot) = (self.options.clone(), Arc::clone(&self.loaded));
        let (sender, loaded) = async_channel::bounded(1);
        let work = move || {
            let model = load(&options).map(|model| Arc::clone(slot.get_or_init(|| model)));
            drop((slot, loading));
            _ = sender.try_send(model);
        };
        let thread = thread::Builder::new().name("latimer-speakers".into()).spawn(work);
        thread.map_err(|why| failure(ErrorKind::Compute, why))?;
        loaded.recv().await.map_err(|why| failure(ErrorKind::Compute, why))?
    }

    /// The model, if it is there already.
    pub(crate) fn loaded(&self) -> Option<Arc<SpeakerModel>> {
        self.loaded.get().cloned()
    }
}

fn load(options: &LoadOptions) -> Result<Arc<SpeakerModel>> {
    let name = options.speaker_model.as_deref().unwrap_or(Path::new(DEFAULT_MODEL));
    let load = |_: &Path, model: &_, backend| SpeakerModel::load(model, backend);
    let replicas = options.locate_speaker_model(name).and_then(|model| model.load(options, load));
    let explain = |error: Error| match error.kind() {
        ErrorKind::Download => {
            failure(error.kind(), format!("{error}; or name a copy of it with --speaker-model"))
        }
        kind => failure(kind, error),
    };
    Ok(Arc::clone(&replicas.map_err(explain)?.all()[0]))
}

fn failure(kind: ErrorKind, why: impl fmt::Display) -> Error {
    Error::new(kind, format!("cannot load the speaker model: {why}"))
}
