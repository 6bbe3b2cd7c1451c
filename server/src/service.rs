//! What all connections share: the models, and the queue for them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use latimer::{EmbedOptions, Encoder, GenerateOptions, Generator};
use tokio::sync::{Semaphore, oneshot};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::in_flight::InFlight;
use crate::metrics::Metrics;
use crate::refusal::{Cause, Refusal};
use crate::resident::{Resident, Upkeep};
use crate::settings::{Settings, Uri};
use crate::speech::Speech;
use crate::text::Text;
use crate::{AllowedHost, AllowedOrigin, Limits, Named};

/// The jobs of each [`Lane`] that run at a time. A long one fills several of the model's places.
const SHORT_JOBS: usize = 16;
const LONG_JOBS: usize = 2;
const GENERATIONS: usize = 32;
/// More bytes of text than these make a long job.
const SHORT_BYTES: usize = 4096;

pub(crate) struct Service {
    pub settings: Front,
    speech: Option<Speech>,
    pub text: Option<Text>,
    pub generator: Option<Served<Generator>>,
    pub encoder: Option<Served<Encoder>>,
    pub in_flight: InFlight,
    pub metrics: Metrics,
    /// Is cancelled when no more requests are to be accepted.
    pub stopping: CancellationToken,
    /// Whatever must end before the server does.
    pub tasks: TaskTracker,
    queue: Arc<Semaphore>,
    lanes: [Semaphore; 3],
}

/// A model of which the server needs to know only the name.
pub(crate) struct Served<M> {
    pub name: String,
    pub model: Resident<M>,
}

/// The [`Settings`] that concern no model.
pub(crate) struct Front {
    pub wyoming: Option<Uri>,
    pub zeroconf: Option<String>,
    pub http: Option<String>,
    pub api_key: Option<String>,
    pub allowed_hosts: Vec<AllowedHost>,
    pub allowed_origins: Vec<AllowedOrigin>,
    pub speech_pad: Option<Duration>,
    pub endpointing: Option<Duration>,
    pub idle_unload: Option<Duration>,
    pub limits: Limits,
}

/// Short jobs never queue behind long ones.
#[derive(Clone, Copy)]
pub(crate) enum Lane {
    Short,
    Long,
    /// Nobody knows how long one of these will be.
    Generation,
}

impl Lane {
    pub(crate) fn for_text(bytes: usize) -> Self {
        if bytes <= SHORT_BYTES { Self::Short } else { Self::Long }
    }
}

impl<M> Served<M> {
    /// `warm` runs the model once, and says where.
    fn load(
        Named { name, load }: Named<M>,
        announce: &dyn Fn(&str),
        warm: impl Fn(&M) -> latimer::Result<String>,
    ) -> Result<Self> {
        let model = Resident::new(load);
        announce(&format!("{name} runs on {}", warm(&*model.get()?)?));
        Ok(Self { name, model })
    }
}

impl Service {
    pub(crate) fn load(settings: Settings, announce: &dyn Fn(&str)) -> Result<Self> {
        let Settings { speech, translation, generation, embedding, .. } = settings;
        let Settings { wyoming, zeroconf, http, api_key, allowed_hosts, allowed_origins, .. } =
            settings;
        let Settings { speech_pad, endpointing, idle_unload, limits, .. } = settings;
        let generate = |model: &Generator| {
            model.start_tokens(&[0], &GenerateOptions::default().max_length(2))?.wait()?;
            Ok(format!("{} in {}", model.device_name(), model.compute_type()))
        };
        let embed = |model: &Encoder| {
            model.embed("a", &EmbedOptions::default())?;
            Ok(format!("{} in {}", model.device_name(), model.compute_type()))
        };
        Ok(Self {
            speech: speech.map(|speech| Speech::load(speech, announce)).transpose()?,
            generator: generation
                .map(|model| Served::load(model, announce, generate))
                .transpose()?,
            encoder: embedding.map(|model| Served::load(model, announce, embed)).transpose()?,
            text: translation.map(|translation| Text::load(translation, announce)).transpose()?,
            in_flight: InFlight::new(&limits),
            metrics: Metrics::new(),
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
            queue: Arc::new(Semaphore::new(limits.queue)),
            lanes: [SHORT_JOBS, LONG_JOBS, GENERATIONS].map(Semaphore::new),
            settings: Front {
                wyoming,
                zeroconf,
                http,
                api_key,
                allowed_hosts,
                allowed_origins,
                speech_pad,
                endpointing,
                idle_unload,
                limits,
            },
        })
    }

    pub(crate) fn speech(&self) -> Result<&Speech, Refusal> {
        let reason =
            "this server does not transcribe speech; start it with --model, as in --model base";
        self.speech.as_ref().ok_or_else(|| Cause::NotFound.because(reason))
    }

    /// The jobs that are running or waiting.
    pub(crate) fn jobs(&self) -> usize {
        self.settings.limits.queue - self.queue.available_permits()
    }

    /// Refuses now what [`submit`](Self::submit) would.
    pub(crate) fn check_room(&self) -> Result<(), Refusal> {
        self.queue.try_acquire().map(drop).map_err(|_| self.busy())
    }

    /// Runs `job` on a thread of its own when its turn comes, unless it is `cancelled` first.
    pub(crate) fn submit(
        self: &Arc<Self>,
        lane: Lane,
        cancelled: CancellationToken,
        job: impl FnOnce(&Self) + Send + 'static,
    ) -> Result<(), Refusal> {
        let ticket = Arc::clone(&self.queue).try_acquire_owned().map_err(|_| self.busy())?;
        let service = Arc::clone(self);
        self.tasks.spawn(async move {
            let turn = cancelled.run_until_cancelled(service.lanes[lane as usize].acquire()).await;
            if turn.is_some() {
                let service = Arc::clone(&service);
                // Whoever waits for a job that panics sees its channel close.
                let _ = spawn_blocking(move || job(&service)).await;
            }
            drop(ticket);
        });
        Ok(())
    }

    /// The same for a job with one result. Dropping the future cancels it, which the job is shown.
    pub(crate) async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        lane: Lane,
        job: impl FnOnce(&Self, &CancellationToken) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let ((sender, result), cancelled) = (oneshot::channel(), CancellationToken::new());
        let _interest = cancelled.clone().drop_guard();
        self.submit(lane, cancelled.clone(), move |service| {
            drop(sender.send(job(service, &cancelled)))
        })?;
        result.await.map_err(|_| Cause::Internal.because("the job ended early"))?
    }

    /// Each model, with what clients are told that it is called.
    pub(crate) fn residents(&self) -> impl Iterator<Item = (&str, &dyn Upkeep)> {
        let all: [Option<(&str, &dyn Upkeep)>; 4] = [
            self.speech.as_ref().map(|speech| (&*speech.name, &speech.model as _)),
            self.text.as_ref().map(|text| (&*text.name, &text.model as _)),
            self.generator.as_ref().map(|served| (&*served.name, &served.model as _)),
            self.encoder.as_ref().map(|served| (&*served.name, &served.model as _)),
        ];
        all.into_iter().flatten()
    }

    /// Starts to load the speech model if it has been unloaded. A failure is left for a job to meet.
    pub(crate) fn wake(self: &Arc<Self>) {
        if self.speech().is_ok_and(|speech| !speech.model.is_loaded()) {
            let service = Arc::clone(self);
            self.tasks.spawn_blocking(move || drop(service.speech().map(|own| own.model.get())));
        }
    }

    /// Frees the devices, which must not be left to the end of the process.
    pub(crate) fn unload(&self) {
        for (_, model) in self.residents() {
            model.unload_after(Duration::ZERO);
        }
    }

    fn busy(&self) -> Refusal {
        let most = self.settings.limits.queue;
        Cause::Busy.because(format!("the queue is full, with {most} requests; try again later"))
    }
}
