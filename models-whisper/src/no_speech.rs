//! Whether a window holds speech, by what the model makes of it without a prompt.
//!
//! Voice detection passes music and animals, and Whisper's no-speech probability alone misses many
//! of them. So two more signs are added to that: the model would rather describe a sound than write
//! a word, and it cannot tell the language. Songs show those signs too. They are told apart by
//! their words, which the model would not have written for silence. A single word and a bark or a
//! sneeze show them alike, and are told apart by their pitch.
//!
//! The limits suit whisper-tiny, base and small alike. The caller's prompt and hotwords are left
//! out, since they make the model write text for any sound.

use std::collections::HashSet;
use std::ops::Range;

use latimer_engine_core::decode::{Search, Strategy};
use latimer_engine_core::engine::{Decode, Encoding, Probe};
use latimer_engine_core::{Result, TokenId};

use crate::context::Context;
use latimer_speech::Task;
use latimer_speech::Window;

/// A window is doubted if the sum of the signs exceeds the no-speech threshold by this much.
const DOUBTED: f32 = 0.15;
/// With no more voice than this, in seconds, it may hold a single word, which shows the signs too.
const BRIEF: f64 = 4.0;
/// A brief window without a vowel is taken for a cry if the model would describe a sound with this probability.
const MAYBE_SOUND: f32 = 0.05;
/// With this probability, it is not excused for being brief.
const LIKELY_SOUND: f32 = 0.25;
/// Up to this excess, a word that fits is enough: in a brief window, and in another.
const EXCUSED_WHEN_BRIEF: f32 = 0.5;
const EXCUSED: f32 = 0.3;
/// A word fits if its first token has this probability: where there is a vowel, and where not.
const FITTING: f32 = 0.05;
const FITTING_A_CRY: f32 = 0.25;
/// What an English-only model counts as the probability of its language.
const UNKNOWN_LANGUAGE: f32 = 0.7;
/// Annotations that are made of these open a quotation or a speaker's turn, and describe no sound.
const DIALOGUE: &[u8] = b" \"'->";
/// The tokens of a doubted window that are decoded.
const OPENING: usize = 24;
/// Text is in the audio if its log-probability is this much higher than for silence: a word that
/// fits a brief window, and any other text, which then takes a few different tokens.
const LEAST_GAIN_OF_WORD: f32 = 10.0;
const LEAST_GAIN: f32 = 20.0;
const LEAST_TOKENS: usize = 4;

/// What the decoder's first step says about a window.
pub(crate) struct SpeechSigns {
    /// The log-probability of each of the model's languages.
    pub languages: Vec<f32>,
    /// How far the sum of the signs exceeds the threshold. Negative if there is no threshold.
    excess: f32,
    /// The probability that the model would describe a sound. Zero if there is no threshold.
    described: f32,
}

/// Whether `time` of `window` has so little voice that it may be a single word.
pub(crate) fn is_brief(window: &Window, time: Range<f64>) -> bool {
    window.voiced(time) <= BRIEF
}

impl SpeechSigns {
    pub(crate) async fn of(cx: &Context<'_>, encoding: &Encoding) -> Result<Self> {
        let (model, options) = (cx.model, cx.options());
        let vocabulary = &model.vocabulary;
        // Sounds are described in English.
        let prompt = untimed_instruction(cx, "en");
        let languages = vocabulary.languages.iter().map(|&(_, token)| token);
        let is_sound =
            |&token: &TokenId| !vocabulary.bytes(token).iter().all(|b| DIALOGUE.contains(b));
        let sounds = model.annotations.iter().copied().filter(is_sound);
        let probes = vec![
            Probe::new(0, languages.chain([vocabulary.no_speech]).collect()),
            Probe::new(prompt.len() - 1, sounds.collect()),
        ];
        let probes =
            cx.decode(encoding, Decode { prompt, probes, ..Decode::default() }).await?.probes;

        let (no_speech, languages) = probes[0].split_last().expect("it was asked for");
        let described: f32 = probes[1].iter().map(|log_prob| log_prob.exp()).sum();
        let best = languages.iter().copied().reduce(f32::max);
        let language = best.map_or(UNKNOWN_LANGUAGE, |best| {
            languages.iter().map(|log_prob| (log_prob - best).exp()).sum::<f32>().recip()
        });
        let sum = no_speech.exp() + described + (1.0 - language) / 2.0;
        let threshold = options.no_speech_threshold.filter(|_| !options.is_sequential());
        Ok(Self {
            languages: languages.to_vec(),
            excess: threshold.map_or(-1.0, |most| sum - most),
            described: threshold.map_or(0.0, |_| described),
        })
    }

    pub(crate) fn are_doubtful(&self) -> bool {
        self.excess > DOUBTED
    }

    /// Whether there is speech in the window, which is `time` of `window` and probably
    /// has this `language`.
    pub(crate) async fn show_speech(
        &self,
        cx: &Context<'_>,
        encoding: &Encoding,
        window: &Window,
        time: Range<f64>,
        language: &str,
    ) -> Result<bool> {
        let is_brief = is_brief(window, time.clone());
        let is_cry = is_brief && self.described > MAYBE_SOUND && !window.has_vowel(time);
        if !self.are_doubtful() && !is_cry {
            return Ok(true);
        }
        let instruction = untimed_instruction(cx, language);
        let text = opening(cx, encoding, &instruction).await?;
        let in_audio = log_probs(cx, encoding, &instruction, &text).await?;
        tracing::debug!(
            self.excess,
            is_cry,
            first = in_audio.first(),
            "a window may have no speech"
        );
        let fitting = if is_cry { FITTING_A_CRY } else { FITTING };
        let fits = in_audio.first().is_some_and(|first| first.exp() >= fitting);
        let is_word = fits && is_brief;
        let excused =
            if is_word && self.described < LIKELY_SOUND { EXCUSED_WHEN_BRIEF } else { EXCUSED };
        if fits && self.excess <= excused {
            return Ok(true);
        }
        // A loop gains a little with every turn, so each token counts once.
        let mut seen = HashSet::new();
        let counted = Vec::from_iter((0..text.len()).filter(|&index| seen.insert(text[index])));
        if !is_word && counted.len() < LEAST_TOKENS {
            return Ok(false);
        }
        let in_silence = log_probs(cx, &cx.encode_silence().await?, &instruction, &text).await?;
        let gain: f32 = counted.iter().map(|&index| in_audio[index] - in_silence[index]).sum();
        tracing::debug!(gain, "a window's text was compared with silence");
        Ok(gain >= if is_word { LEAST_GAIN_OF_WORD } else { LEAST_GAIN })
    }
}

fn untimed_instruction(cx: &Context<'_>, language: &str) -> Vec<TokenId> {
    let model = cx.model;
    [model.instruction(language, Task::Transcribe), vec![model.vocabulary.no_timestamps]].concat()
}

/// The first tokens of a window's text, by greedy search.
async fn opening(
    cx: &Context<'_>,
    encoding: &Encoding,
    instruction: &[TokenId],
) -> Result<Vec<TokenId>> {
    let model = cx.model;
    let search = Search {
        constraint: model.plain_rules.clone(),
        ..Search::new(Strategy::Greedy, vec![model.vocabulary.end], OPENING)
    };
    let request =
        Decode { prompt: instruction.to_vec(), search: Some(search), ..Decode::default() };
    Ok(cx.decode(encoding, request).await?.hypotheses.pop().unwrap_or_default().tokens)
}

/// Of each token of `text`, with no token suppressed.
async fn log_probs(
    cx: &Context<'_>,
    encoding: &Encoding,
    instruction: &[TokenId],
    text: &[TokenId],
) -> Result<Vec<f32>> {
    let Some((_, read)) = text.split_last() else { return Ok(Vec::new()) };
    let probes =
        (instruction.len() - 1..).zip(text).map(|(row, &token)| Probe::new(row, vec![token]));
    let request = Decode {
        prompt: [instruction, read].concat(),
        probes: probes.collect(),
        ..Decode::default()
    };
    Ok(cx.decode(encoding, request).await?.probes.concat())
}
