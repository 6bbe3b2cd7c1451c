//! Follows someone who is speaking to a voice assistant.

use std::time::Duration;

use latimer_engine_core::Result;

use crate::audio::PcmStream;
use crate::vad::{Detector, Level, SLICE, Slice, SpeechFilter};
use crate::{Audio, SAMPLE_RATE, SampleFormat, TranscribeOptions};

// All in seconds.
/// With endpointing, an utterance ends if no speech has begun after so long.
const INITIAL_SILENCE: f64 = 5.0;
/// A shorter pause is as likely to be between two words.
const LEAST_PAUSE: f64 = 0.3;
/// A longer utterance is no command, and is worth transcribing only once, at its end.
const LONGEST_COMMAND: f64 = 30.0;
/// Music can pass for a voice that never pauses for this long.
const MAYBE_MUSIC: f64 = 15.0;

/// Audio that arrives as it is spoken, and is held in memory at 3.8 MB a minute. It tells when the
/// speaker pauses or has finished, by the voice detection that a transcription uses.
pub struct Utterance {
    pcm: PcmStream,
    detector: Detector,
    filter: SpeechFilter,
    samples: Vec<f32>,
    /// How many of those have been scored, and how many precede the end of the last speech.
    scored: usize,
    speech_end: Option<usize>,
    /// The pause after which voice detection would drop any further silence.
    settling: Option<f64>,
    endpointing: Option<f64>,
    is_over: bool,
}

impl Utterance {
    /// With `endpointing`, the utterance is over after that much silence.
    pub fn new(options: &TranscribeOptions, endpointing: Option<Duration>) -> Self {
        Self {
            pcm: PcmStream::default(),
            detector: Detector::new(Level::default()),
            filter: SpeechFilter::new(options),
            samples: Vec::new(),
            scored: 0,
            speech_end: None,
            settling: options.vad.then_some(options.vad_speech_pad.max(LEAST_PAUSE)),
            endpointing: endpointing.map(|time| time.as_secs_f64()),
            is_over: false,
        }
    }

    /// Takes the next interleaved samples, whose layout may change. Once it is over, they are ignored.
    pub fn push(
        &mut self,
        bytes: &[u8],
        rate: u32,
        channels: u16,
        format: SampleFormat,
    ) -> Result<()> {
        let samples = self.pcm.push(bytes, rate, channels, format)?;
        self.add(&samples);
        Ok(())
    }

    /// Takes in the last few samples, which the resampler holds back until no more follow.
    pub fn flush(&mut self) {
        let samples = self.pcm.finish();
        self.add(&samples);
    }

    /// Its length so far, in seconds.
    pub fn duration(&self) -> f64 {
        self.samples.len() as f64 / SAMPLE_RATE
    }

    /// Its samples so far, at 16 kHz.
    pub fn samples(&self) -> &[f32] {
        &self.samples
    }

    /// The bytes of memory that its samples take.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.samples[..])
    }

    /// Where the last speech ends, in seconds.
    pub fn speech_end(&self) -> Option<f64> {
        self.speech_end.map(|end| end as f64 / SAMPLE_RATE)
    }

    /// Whether endpointing has found its end.
    pub fn is_over(&self) -> bool {
        self.is_over
    }

    /// Whether it is a command that can be transcribed already. Unless the speaker goes on, the
    /// result will be that of the whole.
    pub fn is_settled(&self) -> bool {
        self.settling.is_some_and(|time| self.has_paused(time))
            && self.duration() <= LONGEST_COMMAND
    }

    /// Whether endpointing has waited so long that it should end if its transcript has no words.
    pub fn may_be_music(&self) -> bool {
        self.endpointing.is_some() && self.duration() >= MAYBE_MUSIC
    }

    /// A copy of it so far.
    pub fn to_audio(&self) -> Audio {
        Audio::samples(self.samples.clone(), latimer_audio::SAMPLE_RATE)
    }

    /// All of it.
    pub fn into_audio(mut self) -> Audio {
        self.flush();
        Audio::samples(self.samples, latimer_audio::SAMPLE_RATE)
    }

    /// A slice at a time, so that the end is found where it would be in real time.
    fn add(&mut self, mut samples: &[f32]) {
        while !samples.is_empty() && !self.is_over {
            let wanted = self.scored + SLICE - self.samples.len();
            self.samples.extend(samples.split_off(..wanted.min(samples.len())).unwrap_or_default());
            let Some(slice) = self.samples.get(self.scored..self.scored + SLICE) else { return };
            let (position, score) = (self.scored as u64, self.detector.score(slice));
            self.filter.push(Slice { position, samples: Vec::new(), score }, &mut Vec::new());
            self.scored += SLICE;
            if self.filter.is_speaking() {
                self.speech_end = Some(self.scored);
            }
            self.is_over = self.endpointing.is_some_and(|time| match self.speech_end {
                Some(_) => self.has_paused(time),
                None => self.duration() >= time.max(INITIAL_SILENCE),
            });
        }
    }

    fn has_paused(&self, time: f64) -> bool {
        self.speech_end().is_some_and(|end| self.duration() - end >= time)
    }
}
