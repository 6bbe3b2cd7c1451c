//! Whether a window holds speech, by what the model makes of it when it is told nothing.
//!
//! Voice detection passes music and animals, and Whisper's no-speech probability alone misses many
//! of them. So two more signs are added to that: the model would rather describe a sound than write
//! a word, and it cannot tell the language. Songs show those signs too. They are told apart by
//! their words, which the model would not have written for silence. A single word and a bark or a
//! sneeze show them alike, and are told apart by their pitch.
//!
//! The limits suit whisper-tiny, base and small alike. The caller's prompt and hotwords are left
//! out, since they make the model write whatever it hears.

use std::collections::HashSet;
use std::ops::Range;

use latimer_engine_core::decode::{Search, Strategy};
use latimer_engine_core::engine::{Decode, Encoding, Probe};
use latimer_engine_core::{Result, TokenId};

use crate::Task;
use crate::language::Language;
use crate::passage::Passage;
use crate::transcription::Worker;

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
pub(crate) struct Signs {
    /// The log-probability of each of the model's languages.
    pub languages: Vec<f32>,
    /// How far the sum of the signs exceeds the threshold. Negative if there is no threshold.
    excess: f32,
    /// The probability that the model would describe a sound. Zero if there is no threshold.
    described: f32,
}

/// Whether `time` of `passage` has so little voice that it may be a single word.
pub(crate) fn is_brief(passage: &Passage, time: Range<f64>) -> bool {
    passage.voiced(time) <= BRIEF
}

impl Signs {
    pub(crate) fn of(worker: &Worker, encoding: &Encoding) -> Result<Self> {
        let (model, options) = (worker.model(), worker.options());
        let vocabulary = &model.vocabulary;
        // Sounds are described in English.
        let prompt = untimed_instruction(worker, "en");
        let languages = vocabulary.languages.iter().map(|&(_, token)| token);
        let is_sound =
            |&token: &TokenId| !vocabulary.bytes(token).iter().all(|b| DIALOGUE.contains(b));
        let sounds = model.annotations.iter().copied().filter(is_sound);
        let probes = vec![
            Probe::new(0, languages.chain([vocabulary.no_speech]).collect()),
            Probe::new(prompt.len() - 1, sounds.collect()),
        ];
        let probes =
            worker.decode(encoding, Decode { prompt, probes, ..Decode::default() })?.probes;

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

    /// Whether there is speech in the window, which is `time` of `passage` and probably
    /// has this `language`.
    pub(crate) fn show_speech(
        &self,
        worker: &Worker,
        encoding: &Encoding,
        passage: &Passage,
        time: Range<f64>,
        language: &Language,
    ) -> Result<bool> {
        let is_brief = is_brief(passage, time.clone());
        let is_cry = is_brief && self.described > MAYBE_SOUND && !passage.has_vowel(time);
        if !self.are_doubtful() && !is_cry {
            return Ok(true);
        }
        let instruction = untimed_instruction(worker, &language.code);
        let text = opening(worker, encoding, &instruction)?;
        let heard = log_probs(worker, encoding, &instruction, &text)?;
        tracing::debug!(self.excess, is_cry, first = heard.first(), "a window may have no speech");
        let fitting = if is_cry { FITTING_A_CRY } else { FITTING };
        let fits = heard.first().is_some_and(|first| first.exp() >= fitting);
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
        let unheard = log_probs(worker, &worker.encode_nothing()?, &instruction, &text)?;
        let gain: f32 = counted.iter().map(|&index| heard[index] - unheard[index]).sum();
        tracing::debug!(gain, "a window's text was compared with silence");
        Ok(gain >= if is_word { LEAST_GAIN_OF_WORD } else { LEAST_GAIN })
    }
}

fn untimed_instruction(worker: &Worker, language: &str) -> Vec<TokenId> {
    let model = worker.model();
    [model.instruction(language, Task::Transcribe), vec![model.vocabulary.no_timestamps]].concat()
}

/// The first tokens of a window's text, by greedy search.
fn opening(worker: &Worker, encoding: &Encoding, instruction: &[TokenId]) -> Result<Vec<TokenId>> {
    let model = worker.model();
    let search = Search {
        constraint: model.plain_rules.clone(),
        ..Search::new(Strategy::Greedy, vec![model.vocabulary.end], OPENING)
    };
    let request =
        Decode { prompt: instruction.to_vec(), search: Some(search), ..Decode::default() };
    Ok(worker.decode(encoding, request)?.hypotheses.pop().unwrap_or_default().tokens)
}

/// Of each token of `text`, with no token suppressed.
fn log_probs(
    worker: &Worker,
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
    Ok(worker.decode(encoding, request)?.probes.concat())
}
