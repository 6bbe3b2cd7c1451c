//! From tokens to the ids that the model takes: factors, special tokens and truncation.

use latimer_engine_core::engine::Source;
use latimer_engine_core::{Error, Result, TokenId, ensure_request};

use super::{TextModel, TranslateOptions};
use crate::Vocabulary;

/// Stands between the factors of a source token.
const FACTOR_SEPARATOR: char = '\u{ffe8}';

/// A source, ready to be encoded.
pub(super) struct Input {
    /// The caller's tokens, without their other factors.
    pub words: Vec<String>,
    /// The rows that the encoder makes of it.
    pub rows: usize,
    pub truncated: bool,
    /// Of the first factor.
    pub ids: Vec<TokenId>,
    pub source: Source,
}

impl TextModel {
    pub(super) fn input(&self, tokens: &[&str], options: &TranslateOptions) -> Result<Input> {
        let vocabularies = &self.vocabularies;
        let factors = factors(tokens, vocabularies.source.len())?;
        let limit = limit(options, self.source_positions);
        let mut truncated = false;
        let to_ids = |(tokens, vocabulary): (&Vec<&str>, &Vocabulary)| {
            let (bos, eos) = (
                vocabularies.add_source_bos.then(|| vocabulary.bos()),
                vocabularies.add_source_eos.then(|| vocabulary.eos()),
            );
            let mut ids: Vec<TokenId> = bos
                .iter()
                .chain(tokens)
                .chain(&eos)
                .map(|token| vocabulary.id_or_unknown(token))
                .collect();
            truncated = truncate(&mut ids, limit, vocabulary);
            ids
        };
        let mut ids: Vec<Vec<TokenId>> =
            factors.iter().zip(&vocabularies.source).map(to_ids).collect();
        let words = factors[0].iter().map(|&word| word.to_owned()).collect();
        Ok(Input {
            words,
            rows: ids[0].len(),
            truncated,
            source: Source::Tokens(vocabularies.source_input(&ids)),
            ids: ids.swap_remove(0),
        })
    }

    /// Whether `tokens` are only what a tokenizer puts around an empty sentence.
    pub(super) fn is_blank(&self, tokens: &[&str]) -> bool {
        let (bos, eos) = (self.vocabularies.source[0].bos(), self.vocabularies.source[0].eos());
        match *tokens.strip_prefix(&[bos]).unwrap_or(tokens) {
            [] => true,
            [only] => only == eos,
            // A language token may follow the end.
            [first, second] => first == eos && second != eos,
            _ => false,
        }
    }

    /// The decoder's start token, and then `tokens`.
    pub(super) fn prompt(&self, tokens: &[&str]) -> Vec<TokenId> {
        let tokens =
            self.vocabularies.decoder_start.as_deref().into_iter().chain(tokens.iter().copied());
        tokens.map(|token| self.vocabularies.target.id_or_unknown(token)).collect()
    }

    pub(super) fn end_tokens(&self, options: &TranslateOptions) -> Result<Vec<TokenId>> {
        let target = &self.vocabularies.target;
        match (&options.end_tokens[..], &options.defaults) {
            ([], Some(own)) if !own.ends.is_empty() => Ok(own.ends.clone()),
            ([], _) => Ok(vec![target.id_or_unknown(target.eos())]),
            (tokens, _) => self.known_ids(tokens),
        }
    }

    pub(super) fn suppressed(&self, options: &TranslateOptions) -> Result<Vec<Vec<TokenId>>> {
        match (&options.suppress_sequences[..], &options.defaults) {
            ([], Some(own)) => Ok(own.suppressed.clone()),
            (sequences, _) => sequences.iter().map(|sequence| self.known_ids(sequence)).collect(),
        }
    }

    pub(super) fn target_tokens(&self, ids: &[TokenId]) -> Vec<String> {
        ids.iter().map(|&id| self.vocabularies.target.token(id).to_owned()).collect()
    }

    fn known_ids(&self, tokens: &[String]) -> Result<Vec<TokenId>> {
        let unknown =
            |token| Error::Request(format!("the token {token:?} is not in the target vocabulary"));
        tokens
            .iter()
            .map(|token| self.vocabularies.target.id(token).ok_or_else(|| unknown(token)))
            .collect()
    }
}

/// The most tokens of an input, for a stack with so many `positions`.
pub(super) fn limit(options: &TranslateOptions, positions: usize) -> usize {
    if options.max_input_length == 0 { positions } else { options.max_input_length.min(positions) }
}

/// Cuts `ids` down to `limit` and says whether it had to. An end token stays, and so does a
/// language token after it.
pub(super) fn truncate(ids: &mut Vec<TokenId>, limit: usize, vocabulary: &Vocabulary) -> bool {
    if ids.len() <= limit {
        return false;
    }
    let eos = vocabulary.id_or_unknown(vocabulary.eos());
    let kept = ids
        .iter()
        .rev()
        .take(limit.min(2))
        .position(|&id| id == eos)
        .map_or(0, |from_end| from_end + 1);
    ids.drain(limit - kept..ids.len() - kept);
    true
}

/// The tokens of each of `count` factors.
fn factors<'a>(tokens: &[&'a str], count: usize) -> Result<Vec<Vec<&'a str>>> {
    if count == 1 {
        return Ok(vec![tokens.to_vec()]);
    }
    let mut factors = vec![Vec::new(); count];
    for token in tokens {
        let fields: Vec<&str> =
            token.split(FACTOR_SEPARATOR).filter(|field| !field.is_empty()).collect();
        ensure_request!(
            fields.len() == count,
            "the model takes {count} factors joined by {FACTOR_SEPARATOR}, and {token:?} has {}",
            fields.len()
        );
        factors.iter_mut().zip(fields).for_each(|(factor, field)| factor.push(field));
    }
    Ok(factors)
}
