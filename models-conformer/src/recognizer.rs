//! Parakeet's side of the speech pipeline.

use std::ops::Range;
use std::sync::Arc;

use latimer_engine_core::biasing::Biasing;
use latimer_engine_core::{Result, ensure_request};
use latimer_speech::mel::FRAME_RATE;
use latimer_speech::{
    Capabilities, Language, Pass, Recognizer, Request, SAMPLE_RATE, Segment, Segmenter, TimedWord,
    TranscribeOptions, Window,
};

use crate::model::batch_scale;
use crate::padding::{ends_abruptly, padded};
use crate::{ParakeetModel, hotwords, languages, recovery};

/// In seconds. With much longer windows the model leaves out whole sentences.
const MAX_WINDOW: f64 = 30.0;
/// What voice detection keeps on each side of speech. With less, soft first and last sounds are lost.
const SPEECH_PAD: f64 = 1.0;
/// The seconds that are added after speech that has been cut off.
const AFTER_CUT: f64 = 0.4;
/// The seconds that are added before and after speech that is searched again.
const ROOM: [f64; 2] = [0.5, 1.0];

/// What a recording's windows are searched with.
#[derive(Clone, Debug)]
pub struct State {
    biasing: Option<Arc<Biasing>>,
    /// The next window's words, if its language was detected from them.
    words: Option<Vec<TimedWord>>,
}

impl Recognizer for ParakeetModel {
    type State = State;

    fn capabilities(&self) -> Capabilities {
        let device = self.engine().capabilities();
        let frames = device.batch_rows * batch_scale(device.compute_type);
        Capabilities {
            max_window: MAX_WINDOW,
            // Enough for the next batch too, and for a batch of short recordings.
            batch_size: (2 * frames / (MAX_WINDOW * FRAME_RATE) as usize).max(8),
            languages: self.languages.clone(),
            default_language: self.languages.first().filter(|_| self.languages.len() == 1).cloned(),
            speech_pad: Some(SPEECH_PAD),
            options: vec!["hotwords", "beam_size", "temperatures"],
            ..Capabilities::default()
        }
    }

    fn prepare(&self, options: &TranscribeOptions, warnings: &mut Vec<String>) -> Result<State> {
        let is_given = |name| options.given().contains(&name);
        ensure_request!(
            !is_given("beam_size") || options.beam_size == 1,
            "this model searches greedily, so its beam size can only be 1"
        );
        ensure_request!(
            !is_given("temperatures") || options.temperatures == [0.0],
            "this model searches greedily, so its temperature can only be 0"
        );
        // On a short or noisy clip the model may drift to another language, and to its script.
        let language = options.language.as_ref().filter(|_| self.languages.len() > 1);
        let banned = language.map(|code| languages::foreign_tokens(&self.vocabulary, code));
        if banned.is_none() && options.hotwords.is_empty() {
            return Ok(State { biasing: None, words: None });
        }
        let (boosts, unknown) = hotwords::boosts(&options.hotwords, &self.vocabulary);
        if let Some(first) = unknown.first() {
            let (first, count) = (format!("{first:.40}"), unknown.len());
            warnings.push(format!(
                "the model lacks the letters for {count} of the hotwords, such as {first:?}"
            ));
        }
        let biasing = Biasing::new(self.vocabulary.len(), banned.unwrap_or_default(), boosts)?;
        Ok(State { biasing: Some(biasing.into()), words: None })
    }

    async fn detect_language(
        &self,
        window: &Window,
        request: &Request,
        state: &mut State,
    ) -> Result<Option<Language>> {
        let words = state.words.insert(self.words(window, request, &state.biasing).await?);
        let text = String::from_iter(words.iter().map(|word| word.text.as_str()));
        Ok((!text.is_empty()).then(|| languages::detect(&text, &self.languages)))
    }

    async fn recognize(
        &self,
        window: &Window,
        request: &Request,
        state: &mut State,
    ) -> Result<Vec<Segment>> {
        let words = self.words_once(window, request, state).await?;
        let has_sentences = self.vocabulary.has_sentences();
        let segmenter =
            if has_sentences { Segmenter::by_sentences() } else { Segmenter::default() };
        Ok(segmenter.segments_of(window, words))
    }

    async fn recognize_live(
        &self,
        pass: Pass<'_>,
        request: &Request,
        state: &mut State,
    ) -> Result<Vec<TimedWord>> {
        Ok(pass.new_words(self.words_once(pass.window, request, state).await?))
    }
}

impl ParakeetModel {
    /// The words of `window`, which language detection may have found already.
    async fn words_once(
        &self,
        window: &Window,
        request: &Request,
        state: &mut State,
    ) -> Result<Vec<TimedWord>> {
        match state.words.take() {
            Some(words) => Ok(words),
            None => self.words(window, request, &state.biasing).await,
        }
    }

    /// All the words of `window`, on its clock.
    async fn words(
        &self,
        window: &Window,
        request: &Request,
        biasing: &Option<Arc<Biasing>>,
    ) -> Result<Vec<TimedWord>> {
        let (samples, whole) = (window.samples(), window.time());
        let index = |time: f64| ((time * SAMPLE_RATE).round() as usize).min(samples.len());
        let is_cut =
            window.voiced((whole.end - 0.05).max(0.0)..whole.end) > 0.0 && ends_abruptly(&samples);
        let pauses = [0.0, if is_cut { AFTER_CUT } else { 0.0 }];
        let mut words = self.words_in(&samples, whole.clone(), pauses, request, biasing).await?;

        let mut gaps = recovery::skipped(window, &words);
        let mut is_whole_window = words.is_empty() && gaps.len() == 1;
        while let Some(gap) = gaps.pop() {
            let pauses =
                if gap.end - gap.start + ROOM[0] + ROOM[1] <= MAX_WINDOW { ROOM } else { [0.0; 2] };
            let part = &samples[index(gap.start)..index(gap.end)];
            let found = self.words_in(part, gap.clone(), pauses, request, biasing).await?;
            if found.is_empty() {
                gaps.extend(recovery::last_resort(window, gap));
                is_whole_window = false;
            } else if recovery::are_credible(&found, is_whole_window) {
                let place = words.partition_point(|word| word.start < gap.start);
                words.splice(place..place, found);
            }
        }
        if recovery::are_a_sound(window, &words) {
            words.clear();
        }
        if !recovery::is_understood(window, &words) {
            request.warn(
                "the model seems not to understand some of this; if that is speech, it may be in \
                 another language, so try Whisper",
            );
        }
        Ok(words)
    }

    /// One search of the `samples` of some `time`, with pauses before and after them.
    async fn words_in(
        &self,
        samples: &[f32],
        time: Range<f64>,
        [before, after]: [f64; 2],
        request: &Request,
        biasing: &Option<Arc<Biasing>>,
    ) -> Result<Vec<TimedWord>> {
        let features = self.features().of(&padded(samples, before, after));
        if features.is_empty() {
            return Ok(Vec::new());
        }
        let emissions = self.search(features, biasing.clone(), &request.group).await?;
        let mut words = self.vocabulary.words(&emissions, self.frame);
        for word in &mut words {
            let latest = (time.end - self.frame).max(time.start);
            word.start = (time.start + word.start - before).clamp(time.start, latest);
            word.end = (time.start + word.end - before).max(word.start + self.frame).min(time.end);
        }
        recovery::drop_crammed(&mut words);
        Ok(words)
    }
}
