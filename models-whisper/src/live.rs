//! A pass of a live session.
//!
//! The final text of the window is forced, so that the decoder spends its steps on the few new words,
//! and a pass costs little more than its encoder. Words that look wrong and are about to become final
//! go through the seek loop instead, which has every check that a recording gets.

use latimer_engine_core::{Result, TokenId};
use latimer_speech::mel::FRAME_RATE;
use latimer_speech::{Pass, Segment, TimedWord};

use crate::context::{Context, Features};
use crate::encoded::Encoded;
use crate::fallback::Decoding;
use crate::seek::Seeker;
use crate::short_context::{Padding, most_tokens};
use crate::speaking_rate::{FASTEST, is_faster, letters};
use crate::vocabulary::Vocabulary;
use crate::words::{Aligner, Phrase, is_final};

/// The seconds of context. The encoder's cost does not depend on them.
pub(crate) const CONTEXT: f64 = 15.0;
/// This many seconds of voice without a word have been skipped: after some words, and with none.
const SKIPPED: f64 = 0.8;
const SHORT_WORD: f64 = 0.1;
/// Words with a lower mean probability may have been made up from the context.
const DOUBTFUL: f32 = 0.45;
/// With fewer letters than this to a second of voice, some speech may be missing.
const SLOWEST: f64 = 7.0;
/// Text with more words than this to each punctuation mark lacks some, at pauses of so many seconds.
const WORDS_PER_MARK: usize = 10;
const COMMA_PAUSE: f64 = 0.2;

/// The new words of `pass`. Its window is `input`, and may have been `encoded` already.
pub(crate) async fn words(
    cx: &Context<'_>,
    pass: Pass<'_>,
    input: &Features,
    encoded: Option<Encoded>,
) -> Result<Vec<TimedWord>> {
    if input.spectrogram.frames() == 0 {
        return Ok(Vec::new());
    }
    let known = forced(cx, pass);
    let padding = Padding::first(cx.options());
    let encoded = match encoded {
        Some(encoded) => encoded,
        None if known.is_empty() => match Encoded::at(cx, input, 0, padding, false).await? {
            Some(encoded) => encoded,
            None => return Ok(Vec::new()),
        },
        None => Encoded {
            encoding: cx.encode(input, 0, padding).await?,
            language: cx.request.language.clone(),
        },
    };
    let is_decided = pass.decided > pass.start;
    // Without context, the seek loop is no slower. Some scripts take too many tokens to force.
    if !(is_decided && known.is_empty()) && known.len() <= cx.model.context / 3 {
        let words = continuation(cx, pass, input, &encoded, known).await?;
        match words {
            Some(words) if !is_decided => return Ok(words),
            Some(words) if is_complete(pass, &words) && confidence(&words) >= DOUBTFUL => {
                return Ok(words);
            }
            None if !is_decided => return Ok(Vec::new()),
            _ if !has_new_speech(cx, pass).await? => return Ok(Vec::new()),
            _ => tracing::debug!("a live window is decoded from its start"),
        }
    }
    let mut seeker = Seeker::new(&cx.request.language, cx.request.is_first);
    let encoded = Encoded { language: cx.request.language.clone(), ..encoded };
    let segments = seeker.run(cx, input, Some(encoded)).await?;
    Ok(pass.new_words(with_tokens(pass, &segments, &cx.model.vocabulary)))
}

/// The tokens of the known words.
///
/// The model keeps to the style of its context, so text with little punctuation would go on so for ever.
/// Such text is forced with a comma at each pause, which is not in the transcript.
fn forced(cx: &Context<'_>, Pass { window, known, .. }: Pass<'_>) -> Vec<TokenId> {
    let lacks_marks =
        known.iter().filter(|word| is_final(&word.text)).count() * WORDS_PER_MARK < known.len();
    let mut commas = cx.model.vocabulary.text_tokens().filter(|(_, bytes)| bytes == b",");
    let comma = commas.next().map(|(token, _)| token).filter(|_| lacks_marks);
    let mut tokens = Vec::new();
    for (index, word) in known.iter().enumerate() {
        tokens.extend(word.tokens.iter().map(|&(id, _)| TokenId(id)));
        if let Some(next) = known.get(index + 1).filter(|next| next.text.starts_with(' ')) {
            let between = word.start.midpoint(word.end)..next.start.midpoint(next.end);
            let unvoiced = between.end - between.start - window.voiced(between);
            tokens.extend(comma.filter(|_| unvoiced >= COMMA_PAUSE && !is_final(&word.text)));
        }
    }
    tokens
}

/// What the model writes after the `known` tokens, unless it loops.
async fn continuation(
    cx: &Context<'_>,
    pass: Pass<'_>,
    input: &Features,
    Encoded { encoding, .. }: &Encoded,
    known: Vec<TokenId>,
) -> Result<Option<Vec<TimedWord>>> {
    let (model, prompts, language) = (cx.model, &cx.prepared.prompts, &cx.request.language.code);
    let instruction = model.instruction(language, cx.prepared.task);
    let prompt = &mut prompts.prompt(model, &prompts.initial, &instruction, false, false);
    prompt.tokens.extend(&known);
    prompt.forced = known.len();
    let frames = cx.frames(input, 0);
    let most =
        known.len() + 2 * most_tokens(frames.saturating_sub((pass.start * FRAME_RATE) as usize));
    let decoding = Decoding { cx, encoding, prompt, speech_end: None, seed: 0 };
    let attempt = decoding.attempt(cx.options().temperatures[0], most).await?;
    let new = model.vocabulary.text_only(attempt.tokens.get(known.len()..).unwrap_or_default());
    let count = letters(&model.vocabulary.decode(&new));
    if attempt.truncated || is_faster(count, pass.window.time().end - pass.start, FASTEST) {
        return Ok(None);
    }
    if new.is_empty() {
        return Ok(Some(Vec::new()));
    }
    let phrase = |tokens| Phrase { time: pass.window.time(), tokens, words: Vec::new() };
    let is_continued = !known.is_empty();
    let mut phrases = [phrase(known), phrase(new)];
    let aligner = Aligner { cx, encoding, language, start: 0.0, frames };
    aligner.time(&mut phrases[usize::from(!is_continued)..], 0.0).await?;
    let [_, Phrase { tokens, words, .. }] = phrases;
    let mut tokens = tokens.into_iter();
    let words = Vec::from_iter(words.into_iter().map(|(word, count)| TimedWord {
        tokens: tokens.by_ref().take(count).map(|token| (token.0, word.probability)).collect(),
        text: word.text,
        start: word.start,
        end: word.end,
    }));
    Ok(Some(if is_continued { words } else { pass.new_words(words) }))
}

/// Whether `words` account for the voice whose text is decided now.
fn is_complete(pass: Pass<'_>, words: &[TimedWord]) -> bool {
    let Pass { window, start, decided, .. } = pass;
    let end = words.last().map_or(start, |last| last.end.max(start));
    let count: f64 = words.iter().map(|word| letters(&word.text)).sum();
    window.voiced(end..decided.max(end)) < if words.is_empty() { SHORT_WORD } else { SKIPPED }
        && count >= SLOWEST * (window.voiced(start..decided) - SKIPPED)
}

/// The mean probability of `words`, or 1 if there are none.
fn confidence(words: &[TimedWord]) -> f32 {
    let tokens = words.iter().flat_map(|word| &word.tokens);
    1.0 - tokens.clone().map(|token| 1.0 - token.1).sum::<f32>() / tokens.count().max(1) as f32
}

/// Whether the audio without final text has speech when it is encoded alone. Its context would pass
/// for speech whatever followed.
async fn has_new_speech(cx: &Context<'_>, pass: Pass<'_>) -> Result<bool> {
    let Pass { window, start, .. } = pass;
    let Some(new) = window.parts(start..window.time().end, &[]).pop() else { return Ok(false) };
    let input = cx.features(&new);
    let padding = Padding::first(cx.options());
    Ok(input.spectrogram.frames() > 0
        && Encoded::at(cx, &input, 0, padding, false).await?.is_some())
}

/// The words of `segments`, each with the tokens that spell it.
fn with_tokens(pass: Pass<'_>, segments: &[Segment], vocabulary: &Vocabulary) -> Vec<TimedWord> {
    let mut all = Vec::new();
    for segment in segments {
        let tokens = Vec::from_iter(segment.tokens.iter().copied().map(TokenId));
        let mut tokens = vocabulary.text_only(&tokens).into_iter();
        for (mut word, timed) in
            pass.words_of(std::slice::from_ref(segment)).into_iter().zip(&segment.words)
        {
            let mut bytes = 0;
            while bytes < word.text.len()
                && let Some(token) = tokens.next()
            {
                bytes += vocabulary.bytes(token).len();
                word.tokens.push((token.0, timed.probability));
            }
            all.push(word);
        }
    }
    all
}
