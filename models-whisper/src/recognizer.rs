//! Whisper's side of the speech pipeline.

use std::sync::Arc;

use latimer_engine_core::{Error, Result, ensure_request};
use latimer_speech::mel::{FRAME_RATE, Spectrogram};
use latimer_speech::{
    Capabilities, Clips, Language, Output, Pass, Recognizer, Request, Segment, Task, TimedWord,
    TranscribeOptions, Votes, Window,
};

use crate::WhisperModel;
use crate::context::{Context, Features, Prepared};
use crate::encoded::Encoded;
use crate::language::{opening_language, switches};
use crate::live;
use crate::model::FRAMES_PER_TIMESTAMP;
use crate::prompt::PromptTokens;
use crate::rules::WhisperRules;
use crate::seek::Seeker;
use crate::short_context::Padding;

/// How far the sequential algorithm reads ahead: ten minutes. Whisper's features depend on the
/// loudest moment of the whole recording, and this stands in for that.
const LOOKAHEAD_FRAMES: usize = 60_000;

/// What Whisper keeps from one window to the next.
#[derive(Clone)]
pub struct State {
    prepared: Arc<Prepared>,
    seeker: Option<Seeker>,
    /// What language detection has computed of the next window.
    detected: Option<(Arc<Features>, Encoded)>,
}

impl Recognizer for WhisperModel {
    type State = State;

    fn capabilities(&self) -> Capabilities {
        let rows = self.engine().capabilities().batch_rows;
        let codes = self.vocabulary.languages.iter().map(|(code, _)| code.clone());
        Capabilities {
            max_window: self.window_frames as f64 / FRAME_RATE,
            // Even a CPU gains from a few, since their steps share one pass over the weights.
            batch_size: (rows * FRAMES_PER_TIMESTAMP / self.window_frames).max(4),
            languages: if self.is_multilingual() { codes.collect() } else { vec!["en".into()] },
            default_language: self.config.language.clone(),
            speech_pad: None,
            live_context: live::CONTEXT,
            translates: self.is_multilingual(),
            options: TranscribeOptions::ALL.iter().map(|option| option.name).collect(),
        }
    }

    fn prepare(&self, options: &TranscribeOptions, warnings: &mut Vec<String>) -> Result<State> {
        let task = options.task.unwrap_or(self.config.task);
        ensure_request!(
            task == Task::Transcribe || task == self.config.task || !self.config.is_turbo,
            "large-v3-turbo was not trained to translate, and would write the spoken language; use large-v3 or medium"
        );
        let size = self.vocabulary.size;
        if let Some(id) = options.suppress_tokens.iter().find(|&&id| id as usize >= size) {
            return Err(Error::Request(format!(
                "the token {id} cannot be suppressed: the model has only {size}"
            )));
        }
        let prepared = Prepared {
            task,
            prompts: PromptTokens::new(self, options, warnings),
            rules: Arc::new(WhisperRules::new(&self.vocabulary, &self.annotations, options)),
            window_frames: self.window_frames.min((options.chunk_length * FRAME_RATE) as usize),
        };
        Ok(State { prepared: prepared.into(), seeker: None, detected: None })
    }

    async fn recognize(
        &self,
        window: &Window,
        request: &Request,
        state: &mut State,
    ) -> Result<Vec<Segment>> {
        let cx = &Context { model: self, request, prepared: &state.prepared };
        let seeker =
            state.seeker.get_or_insert_with(|| Seeker::new(&request.language, request.is_first));
        // Without detection's encoding, there is more memory for those of the utterances.
        match state.detected.take().filter(|_| !request.options.multilingual) {
            Some((input, encoded)) => seeker.run(cx, &input, Some(encoded)).await,
            None if request.options.multilingual => {
                let parts = window.parts(window.time(), &switches(cx, window).await?);
                seeker.run_each(cx, parts).await
            }
            None => seeker.run(cx, &cx.features(window), None).await,
        }
    }

    async fn recognize_live(
        &self,
        pass: Pass<'_>,
        request: &Request,
        state: &mut State,
    ) -> Result<Vec<TimedWord>> {
        let cx = &Context { model: self, request, prepared: &state.prepared };
        match state.detected.take() {
            Some((input, encoded)) => live::words(cx, pass, &input, Some(encoded)).await,
            None => live::words(cx, pass, &cx.features(pass.window), None).await,
        }
    }

    async fn detect_language(
        &self,
        window: &Window,
        request: &Request,
        state: &mut State,
    ) -> Result<Option<Language>> {
        let cx = &Context { model: self, request, prepared: &state.prepared };
        // A window of several languages may give any of them.
        if request.options.multilingual
            && !request.options.live
            && let Some(language) = opening_language(cx, window).await?
        {
            return Ok(Some(language));
        }
        let input = Arc::new(cx.features(window));
        let encoded = Encoded::at(cx, &input, 0, Padding::first(cx.options()), true).await?;
        state.detected = encoded.clone().map(|encoded| (input, encoded));
        Ok(encoded.map(|encoded| encoded.language))
    }

    fn sequential(
        &self,
        clips: &mut Clips,
        request: &Request,
        state: State,
        output: &Output,
    ) -> Option<impl Future<Output = Result<()>> + Send> {
        Some(async move {
            sequential(&Context { model: self, request, prepared: &state.prepared }, clips, output)
                .await
        })
    }
}

/// OpenAI's algorithm. Each clip is one endless window, whose features are computed ahead of the
/// seek loop.
async fn sequential(cx: &Context<'_>, clips: &mut Clips, output: &Output) -> Result<()> {
    let mut seeker = None::<Seeker>;
    while let Some(start) = clips.next_clip() {
        let spectrogram = Spectrogram::new(cx.model.mels());
        let mut input = Features { window: Window::unscored(start, 0), spectrogram };
        let (mut seek, mut ended) = (0, false);
        if let Some(seeker) = &mut seeker {
            seeker.rewind();
        }
        loop {
            input.spectrogram.forget(seek);
            while !ended && input.spectrogram.frames() < seek + LOOKAHEAD_FRAMES {
                let samples = clips.read().await?;
                ended = samples.is_none();
                match samples {
                    Some(samples) => input.spectrogram.push(&samples),
                    None => input.spectrogram.finish(),
                }
            }
            if seek >= input.spectrogram.frames() {
                break;
            }
            input.window = Window::unscored(start, input.spectrogram.frames());
            let (seeker, encoded) = match &mut seeker {
                Some(seeker) => (seeker, None),
                None => {
                    let (language, encoded) = vote(cx, &input).await?;
                    output.language(language.clone());
                    (seeker.insert(Seeker::new(&language, true)), encoded)
                }
            };
            output.segments(seeker.step(cx, &input, encoded).await?);
            seek = seeker.seek();
        }
    }
    if seeker.is_none() {
        output.language(cx.request.language.clone());
    }
    Ok(())
}

/// The language that `input` starts in, and its first encoding if detection needed that.
async fn vote(cx: &Context<'_>, input: &Features) -> Result<(Language, Option<Encoded>)> {
    let (mut votes, mut first) = (Votes::new(cx.request), None);
    for seek in (0..input.spectrogram.frames()).step_by(cx.prepared.window_frames) {
        if votes.suffice() {
            break;
        }
        if let Some(encoded) =
            Encoded::at(cx, input, seek, Padding::first(cx.options()), true).await?
        {
            votes.add(encoded.language.clone());
            first.get_or_insert(encoded);
        }
    }
    Ok((votes.result(), first))
}
