//! From recordings to segments, with any [`Recognizer`].
//!
//! Each recording is a few tasks on the model's thread pool: one reads it, and for each `track`,
//! one scores it for voice, the `cutter` makes windows, and one task for each window awaits the model.
//! The `transcription` takes their results in order. Dropping that cancels them all.

mod cutter;
mod live;
mod results;
mod slots;
mod track;
mod transcription;

use std::fmt;
use std::num::NonZeroUsize;
use std::sync::Arc;

use async_lock::{Semaphore, SemaphoreGuardArc};
use futures_lite::FutureExt;
use futures_lite::future::{Boxed, block_on};
use latimer_audio::Warnings;
use latimer_engine_core::engine::Group;
use latimer_engine_core::{Result, ensure_request};

use results::TrackResults;
use slots::SharedSlots;
pub(crate) use slots::Slots;
pub(crate) use track::least_busy;
use track::{Input, Track};
use transcription::Started;
pub use transcription::{Transcription, Transcriptions};

use crate::audio::{Opened, Progress};
use crate::live::Source;
use crate::pool::{Spawner, ThreadPool, lost, spawn_thread};
use crate::{
    Audio, Capabilities, Clips, Language, Output, Recognizer, Request, SpeakerEmbedder,
    TranscribeOptions,
};

/// A device that takes more windows than these at once decodes faster than one file can be read.
const WINDOWS_PER_READER: usize = 4;
/// Unless audio is live, its reader gathers this many samples for each message: four seconds.
const CHUNK: usize = 64_000;
const MAX_THREADS: usize = 16;

/// A speech model with all that it needs to transcribe recordings.
pub struct Pipeline {
    capabilities: Capabilities,
    /// The windows that keep all its replicas busy.
    batch_size: usize,
    shared_slots: Arc<SharedSlots>,
    // Dropped in this order, so that the model is freed on the caller's thread.
    pool: Arc<ThreadPool>,
    prepare: Box<Prepare>,
}

/// [`Recognizer::prepare`], for a model whose type is not known.
type Prepare =
    dyn Fn(&TranscribeOptions, &mut Vec<String>) -> Result<Box<Transcribe>> + Send + Sync;
type Transcribe = dyn Fn(Track) -> Boxed<Result<Progress>> + Send + Sync;

/// What labels the speakers, which options that want those need.
type Embedder = Option<Arc<dyn SpeakerEmbedder>>;

/// What the recordings of one call share.
struct Call {
    /// As the caller gave them. Those of the `request` may ask the model for more.
    options: Arc<TranscribeOptions>,
    embedder: Embedder,
    request: Request,
    warnings: Vec<String>,
    transcribe: Box<Transcribe>,
    slots: Arc<Slots>,
    pool: Spawner,
}

impl Pipeline {
    /// `replicas` are at least one copy of the same model.
    pub fn new<R: Recognizer>(replicas: Arc<[Arc<R>]>) -> Result<Self> {
        let capabilities = replicas[0].capabilities();
        let batch_size = capabilities.batch_size.max(1) * replicas.len();
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let pool = ThreadPool::new((batch_size / 2).min(cores).clamp(2, MAX_THREADS))?.into();
        let prepare = Box::new(move |options: &TranscribeOptions, warnings: &mut Vec<String>| {
            let (state, replicas) = (replicas[0].prepare(options, warnings)?, replicas.clone());
            let transcribe =
                move |track| track::transcribe(track, replicas.clone(), state.clone()).boxed();
            Ok(Box::new(transcribe) as Box<Transcribe>)
        });
        let shared_slots = Arc::new(SharedSlots::new(batch_size));
        Ok(Self { capabilities, batch_size, shared_slots, pool, prepare })
    }

    /// The model's description of itself.
    pub fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    /// Checks `options`, and returns them with the model's defaults and language codes.
    pub fn resolve(&self, options: &TranscribeOptions) -> Result<TranscribeOptions> {
        let options = self.capabilities.resolve(options)?;
        (self.prepare)(&options, &mut Vec::new()).map(|_| options)
    }

    /// Checks `options`, and starts on one recording. The future ends once its language is known.
    pub fn start(
        &self,
        audio: Audio,
        options: &TranscribeOptions,
        embedder: Embedder,
    ) -> Result<impl Future<Output = Result<Transcription>> + Send + use<>> {
        let (call, pool) = (self.call(options, embedder)?, Arc::clone(&self.pool));
        let (sender, started) = async_channel::bounded(1);
        let starter = pool.spawner.spawn(async move {
            _ = sender.try_send(call.start(audio, None).await);
            Ok(())
        });
        let mut one = Transcriptions::new(started, starter, pool);
        Ok(async move { one.next().await.unwrap_or_else(|| Err(lost())) })
    }

    /// Checks `options`, and starts on `recordings`. Each is opened when there is room for its windows.
    pub fn start_all(
        &self,
        recordings: impl Iterator<Item = Audio> + Send + 'static,
        options: &TranscribeOptions,
        embedder: Embedder,
    ) -> Result<Transcriptions> {
        let call = self.call(options, embedder)?;
        // A recording that is decoded in order has one window at a time.
        let each = if options.is_conditioned() { 1 } else { WINDOWS_PER_READER };
        let at_once = options.batch_size.unwrap_or(self.batch_size).div_ceil(each);
        // The caller's iterator may block. `None` marks its end, so that a panic cannot pass for that.
        let (sender, inputs) = async_channel::bounded(1);
        spawn_thread("latimer-inputs", move || {
            _ = recordings.map(Some).chain([None]).try_for_each(|it| sender.send_blocking(it).ok());
        })?;
        let (sender, started) = async_channel::unbounded();
        let starter = self.pool.spawner.spawn(async move {
            let turns = Arc::new(Semaphore::new(at_once));
            while let Some(audio) = inputs.recv().await.map_err(|_| lost())? {
                let turn = Arc::new(turns.acquire_arc().await);
                _ = sender.try_send(call.start(audio, Some(turn)).await);
            }
            Ok(())
        });
        Ok(Transcriptions::new(started, starter, Arc::clone(&self.pool)))
    }

    fn call(&self, options: &TranscribeOptions, embedder: Embedder) -> Result<Call> {
        let (given, mut warnings) = (self.capabilities.resolve(options)?, Vec::new());
        ensure_request!(
            embedder.is_some() || given.wanted_speakers().is_none(),
            "speakers need a speaker model"
        );
        let mut options = given.clone();
        options.word_timestamps =
            (given.live || given.needs_whole_recording()).then_some(true).or(given.word_timestamps);
        let transcribe = (self.prepare)(&options, &mut warnings)?;
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let batch_size = options.batch_size.unwrap_or(self.batch_size);
        let slots = Slots::new(batch_size, &self.shared_slots).into();
        let code = options.spoken_languages().iter().chain(&self.capabilities.languages).next();
        let language = Language {
            // ISO 639's code for a language that has not been determined.
            code: code.map_or("und", String::as_str).into(),
            probability: options.language.is_some().into(),
        };
        let group = Group::default().shared().cancelled_by(options.cancellation.clone());
        let request = Request {
            options: options.into(),
            language,
            is_first: true,
            is_provisional: false,
            group,
            recording: Default::default(),
        };
        let (pool, embedder) = (self.pool.spawner.clone(), given.wanted_speakers().and(embedder));
        Ok(Call { options: given.into(), embedder, request, warnings, transcribe, slots, pool })
    }
}

impl Call {
    async fn start(&self, audio: Audio, turn: Option<Arc<SemaphoreGuardArc>>) -> Result<Started> {
        let Opened { tracks, duration, warnings, name } = self.open(audio).await?;
        let start = |(channel, samples)| {
            let (output, updates) = async_channel::unbounded();
            let clips = Clips::new(samples, &self.options.clips);
            let input = match self.options.live {
                true => Input::Live(Source::recording(clips, None).into()),
                false => Input::Recorded(clips),
            };
            let track = self.track(input, (&name, &warnings), Output(output));
            let task = self.pool.spawn((self.transcribe)(Track { turn: turn.clone(), ..track }));
            TrackResults::new(channel, updates, task)
        };
        Ok(Started {
            tracks: tracks.into_iter().map(start).collect(),
            duration,
            name,
            options: Arc::clone(&self.options),
            warnings: (self.warnings.clone(), warnings),
        })
    }

    /// Starts to read `audio`.
    async fn open(&self, audio: Audio) -> Result<Opened> {
        let options = &self.options;
        let (may_block, (sender, opened)) = (audio.may_block(), async_channel::bounded(1));
        let audio = audio.prefer_languages(options.spoken_languages());
        let read = audio.read(sender, if options.live { 1 } else { CHUNK });
        // Either ends by itself once no track takes its samples.
        if may_block {
            spawn_thread("latimer-pipe", || block_on(read))?;
        } else {
            self.pool.detach(read);
        }
        let opened = opened.recv().await.map_err(|_| lost())??;
        ensure_request!(
            !options.live || opened.tracks.len() == 1,
            "the channels of live audio cannot be kept apart, since a silent one would hold up the rest"
        );
        ensure_request!(
            options.script.is_empty() || opened.tracks.len() == 1,
            "a script is aligned with one channel, or with their mix"
        );
        Ok(opened)
    }

    fn track(&self, input: Input, (name, warnings): (&str, &Warnings), output: Output) -> Track {
        Track {
            input,
            request: Request { recording: (name.into(), warnings.clone()), ..self.request.clone() },
            output,
            slots: Arc::clone(&self.slots),
            pool: self.pool.clone(),
            embedder: self.embedder.clone(),
            turn: None,
        }
    }
}

impl fmt::Debug for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pipeline").field("capabilities", &self.capabilities).finish_non_exhaustive()
    }
}
