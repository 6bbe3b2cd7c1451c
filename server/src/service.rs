//! What all connections share: the models, and the bound on their requests.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use latimer::{EmbedOptions, Encoder, GenerateOptions, Generator, Reranker};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::Named;
use crate::in_flight::InFlight;
use crate::metrics::Metrics;
use crate::refusal::{Cause, Refusal};
use crate::resident::{Model, Resident, Upkeep};
use crate::settings::{Models, Settings};
use crate::speech::Speech;
use crate::text::Text;

/// Up to this many bytes of text take about a millisecond to tokenize.
const SHORT_BYTES: usize = 4096;
/// The threads that may tokenize longer texts at a time.
const TOKENIZING_THREADS: usize = 2;

pub(crate) struct Service {
    pub settings: Settings,
    pub speech: Vec<Speech>,
    pub text: Option<Text>,
    pub generator: Option<Served<Generator>>,
    pub encoder: Option<Served<Encoder>>,
    pub reranker: Option<Served<Reranker>>,
    pub in_flight: InFlight,
    pub metrics: Metrics,
    /// Is cancelled when no more requests are to be accepted.
    pub stopping: CancellationToken,
    /// Whatever must end before the server does.
    pub tasks: TaskTracker,
    /// Each Realtime session holds a clone.
    pub sessions: Arc<()>,
    queue: Arc<Semaphore>,
    tokenizing: Arc<Semaphore>,
}

/// A request's place among those that are running or waiting.
pub(crate) type Ticket = OwnedSemaphorePermit;

/// A model, and what clients are told that it is called.
pub(crate) struct Served<M> {
    pub name: String,
    pub model: Arc<Resident<M>>,
}

impl<M: Model> Served<M> {
    /// `warm_up` runs the model once.
    pub(crate) fn load(
        Named { name, load }: Named<M>,
        announce: &dyn Fn(&str),
        warm_up: impl FnOnce(&M) -> latimer::Result<()>,
    ) -> Result<(Self, Arc<M>)> {
        let model = Arc::new(Resident::new(load));
        let loaded = model.load()?;
        warm_up(&loaded).with_context(|| name.clone())?;
        announce(&format!("{name} runs on {}", loaded.place()));
        Ok((Self { name, model }, loaded))
    }

    fn upkeep(&self) -> (&str, &dyn Upkeep) {
        (&self.name, &*self.model)
    }
}

impl Service {
    pub(crate) fn load(
        models: Models,
        settings: Settings,
        announce: &dyn Fn(&str),
    ) -> Result<Self> {
        let generate = |model: &Generator| {
            model.start_tokens(&[0], &GenerateOptions::default().max_length(2))?.wait().map(drop)
        };
        let embed = |model: &Encoder| model.embed("a", &EmbedOptions::default()).map(drop);
        let rank = |model: &Reranker| model.score("a", &["a"]).map(drop);
        let speech = models
            .speech
            .into_iter()
            .map(|speech| Speech::load(speech, announce))
            .collect::<Result<_>>()?;
        let generator = models.generation.map(|model| Served::load(model, announce, generate));
        let generator = generator.transpose()?.map(|(served, _)| served);
        let encoder = models.embedding.map(|model| Served::load(model, announce, embed));
        Ok(Self {
            speech,
            generator,
            encoder: encoder.transpose()?.map(|(served, _)| served),
            reranker: models
                .reranking
                .map(|model| Served::load(model, announce, rank))
                .transpose()?
                .map(|(served, _)| served),
            text: models.translation.map(|model| Text::load(model, announce)).transpose()?,
            in_flight: InFlight::new(&settings.limits),
            metrics: Metrics::new(),
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
            sessions: Arc::default(),
            queue: Semaphore::new(settings.limits.queue).into(),
            tokenizing: Semaphore::new(TOKENIZING_THREADS).into(),
            settings,
        })
    }

    pub(crate) fn speech(&self) -> Result<&Speech, Refusal> {
        let reason =
            "this server does not transcribe speech; start it with --model, as in --model base";
        self.speech.first().ok_or_else(|| Cause::NotFound.because(reason))
    }

    /// The speech model that is called `name`, or else the first. Clients have OpenAI's names built in.
    pub(crate) fn speech_named(&self, name: Option<&str>) -> Result<&Speech, Refusal> {
        let Some(name) = name.map(str::trim) else { return self.speech() };
        let exact = self.speech.iter().find(|speech| speech.served.name == name);
        let named = exact.or_else(|| self.speech.iter().find(|speech| speech.answers_to(name)));
        named.map_or_else(|| self.speech(), Ok)
    }

    /// Logs what a client was told that it said, if the operator has asked for that.
    pub(crate) fn log_transcript(&self, route: &str, model: &str, text: &str) {
        if self.settings.logs_transcripts {
            tracing::info!(target: crate::TRANSCRIPTS, "{route} heard {text:?} with {model}");
        }
    }

    /// The requests that are running or waiting.
    pub(crate) fn jobs(&self) -> usize {
        self.settings.limits.queue - self.queue.available_permits()
    }

    /// The same without Realtime sessions, which last for hours and are often silent.
    pub(crate) fn brief_jobs(&self) -> usize {
        self.jobs().saturating_sub(Arc::strong_count(&self.sessions) - 1)
    }

    /// Lets a request go to its model, whose scheduler gives it its turns.
    pub(crate) fn admit(&self) -> Result<Ticket, Refusal> {
        Arc::clone(&self.queue).try_acquire_owned().map_err(|_| {
            let most = self.settings.limits.queue;
            Cause::Busy.because(format!("the queue is full, with {most} requests; try again later"))
        })
    }

    /// Runs `submit`, which tokenizes `bytes` of text, where it holds up no connection.
    pub(crate) async fn prepare<T: Send + 'static>(
        &self,
        bytes: usize,
        submit: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        if bytes <= SHORT_BYTES {
            return submit();
        }
        let thread = Arc::clone(&self.tokenizing).acquire_owned().await;
        spawn_blocking(move || (submit(), thread).0).await?
    }

    /// Each model, with its name.
    pub(crate) fn residents(&self) -> impl Iterator<Item = (&str, &dyn Upkeep)> {
        let all = [
            self.text.as_ref().map(|text| text.served.upkeep()),
            self.generator.as_ref().map(Served::upkeep),
            self.encoder.as_ref().map(Served::upkeep),
            self.reranker.as_ref().map(Served::upkeep),
        ];
        self.speech.iter().map(|speech| speech.served.upkeep()).chain(all.into_iter().flatten())
    }

    /// Starts to load the first speech model if it has been unloaded. A failure is left for a request to meet.
    pub(crate) fn wake(&self) {
        if let Some(speech) = self.speech.first().filter(|it| !it.served.model.is_loaded()) {
            let model = Arc::clone(&speech.served.model);
            self.tasks.spawn(async move { drop(model.get().await) });
        }
    }

    /// Frees the devices, which must not be left to the end of the process.
    pub(crate) fn unload(&self) {
        for (_, model) in self.residents() {
            model.unload_after(Duration::ZERO);
        }
    }
}
