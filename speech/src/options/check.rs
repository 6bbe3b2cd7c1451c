//! The range of each option.

use latimer_audio::language_code;
use latimer_engine_core::{Result, ensure_request, within};

use super::{TranscribeOptions, is_auto};
use crate::Speakers;
use crate::speakers::check_names;

/// Far more than the few hundred tokens that the model can be told.
const MAX_TEXT_BYTES: usize = 1 << 17;
/// Some three million words.
const MAX_SCRIPT_BYTES: usize = 16 << 20;
const MAX_TEMPERATURES: usize = 100;

impl TranscribeOptions {
    /// Checks that each language that these name exists.
    pub fn check_languages(&self) -> Result<()> {
        let given = self.language.iter().filter(|name| !is_auto(name));
        for name in given.chain(&self.allowed_languages) {
            ensure_request!(
                language_code(name).is_some(),
                "unknown language {name:?}; give a language's name or code, such as German or de"
            );
        }
        Ok(())
    }

    /// Checks that these are in range, for a model whose windows have up to `max_window` seconds.
    pub fn check_ranges(&self, max_window: f64) -> Result<()> {
        self.check_search()?;
        self.check_windows()?;
        check_names(&self.speaker_names)?;
        self.wanted_speakers().map_or(Ok(()), Speakers::check)?;
        ensure_request!(
            !(self.live && self.needs_whole_recording()),
            "speakers and a script need the whole recording, so live audio can have neither"
        );
        within("the length in bytes of a script", [self.script.len()], 0..=MAX_SCRIPT_BYTES)?;
        let longest = max_window.max(Self::default().chunk_length);
        within("the chunk length", [self.chunk_length], 1.0..=longest)?;
        within(
            "the number of windows for language detection",
            [self.language_detection_windows],
            1..=20,
        )?;
        within(
            "the threshold for language detection",
            [self.language_detection_threshold],
            0.0..=1.0,
        )?;
        let texts = [&self.initial_prompt, &self.hotwords, &self.prefix];
        within(
            "the length in bytes of a prompt, prefix or list of hotwords",
            texts.map(String::len),
            0..=MAX_TEXT_BYTES,
        )?;
        within("the latest initial timestamp", [self.max_initial_timestamp], 0.0..=30.0)?;
        within(
            "the silence around a hallucination",
            self.hallucination_silence_threshold,
            0.0..=3600.0,
        )
    }

    fn check_search(&self) -> Result<()> {
        within("the beam size", [self.beam_size], 1..=100)?;
        within("the number of samples to take the best of", [self.best_of], 1..=100)?;
        within("the patience", [self.patience], 0.01..=100.0)?;
        within("the length penalty", [self.length_penalty], -10.0..=10.0)?;
        within("the repetition penalty", [self.repetition_penalty], 0.01..=100.0)?;
        within("the number of new tokens", self.max_new_tokens, 1..=100_000)?;
        within("the number of temperatures", [self.temperatures.len()], 1..=MAX_TEMPERATURES)?;
        within("a temperature", self.temperatures.iter().copied(), 0.0..=10.0)?;
        within(
            "the temperature that resets the prompt",
            [self.prompt_reset_on_temperature],
            0.0..=10.0,
        )?;
        within(
            "the compression ratio threshold",
            self.compression_ratio_threshold,
            0.0..=f32::INFINITY,
        )?;
        within("the log-probability threshold", self.log_prob_threshold, f32::NEG_INFINITY..=0.0)?;
        within("the no-speech threshold", self.no_speech_threshold, 0.0..=1.0)
    }

    fn check_windows(&self) -> Result<()> {
        within("the batch size", self.batch_size, 1..=256)?;
        within("the voice threshold", [self.vad_threshold], 0.0..=1.0)?;
        within(
            "the threshold at which voice stops",
            self.vad_neg_threshold,
            0.0..=self.vad_threshold,
        )?;
        within("the shortest speech in seconds", [self.vad_min_speech], 0.0..=10.0)?;
        within("the shortest silence in seconds", self.vad_min_silence, 0.0..=60.0)?;
        within("the padding of speech in seconds", [self.vad_speech_pad], 0.0..=10.0)?;
        let mut reached = 0.0;
        for clip in &self.clips {
            ensure_request!(
                reached <= clip.start && clip.start < clip.end,
                "the clip from {} to {} is out of order; clips must rise from 0 without overlapping",
                clip.start,
                clip.end
            );
            reached = clip.end;
        }
        Ok(())
    }
}
