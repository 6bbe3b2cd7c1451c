//! Whisper's tokens: text, then a few special ones with the languages among them, then timestamps.

use std::path::Path;

use latimer_engine_core::{Error, Result, TokenId};
use latimer_models_transformer::vocabulary::TokenList;

/// The end-of-text token of GPT-2's vocabulary, which only the English-only models have. They
/// have the language tokens too, but were never trained on them.
const ENGLISH_ONLY_END: TokenId = TokenId(50_256);

#[derive(Debug)]
pub(crate) struct Vocabulary {
    /// The bytes of each text token.
    text: Vec<Box<[u8]>>,
    /// The names of the other tokens, as far as the model's files list them.
    special: Vec<String>,
    /// The number of ids.
    pub size: usize,
    /// Each language's code and token. Empty for an English-only model.
    pub languages: Vec<(String, TokenId)>,
    pub end: TokenId,
    pub start: TokenId,
    pub translate: TokenId,
    pub transcribe: TokenId,
    pub start_of_lm: TokenId,
    pub start_of_previous: TokenId,
    pub no_speech: TokenId,
    pub no_timestamps: TokenId,
}

impl Vocabulary {
    /// Reads the vocabulary of the model in `directory`, which has `size` ids.
    pub(crate) fn read(directory: &Path, size: usize) -> Result<Self> {
        let list = TokenList::of_whisper(directory, size)?;
        let TokenList { path, tokens } = &list;

        let find = |names: &[&str]| {
            let id = tokens.iter().rposition(|token| names.contains(&token.as_str()));
            let id = id.ok_or_else(|| {
                Error::model(
                    path,
                    format!("this is not Whisper's whole vocabulary: it lacks {}", names[0]),
                )
            })?;
            Ok::<_, Error>(TokenId(id as u32))
        };
        let (end, start) = (find(&["<|endoftext|>"])?, find(&["<|startoftranscript|>"])?);
        let (translate, no_timestamps) = (find(&["<|translate|>"])?, find(&["<|notimestamps|>"])?);
        // Older files stop before the timestamps. With Whisper's 1,501 of those, such a list still
        // has to add up, or every special token would be misread.
        let complete = tokens.len() == size
            || (tokens.len() == no_timestamps.index() + 1 && tokens.len() + 1501 == size);
        let in_order = [end, start, translate, no_timestamps].is_sorted_by(|a, b| a < b);
        if !(complete && in_order && no_timestamps.index() + 1 < size) {
            return Err(list.misfit(size));
        }

        let language = |id: u32| {
            let code = tokens[id as usize].strip_prefix("<|")?.strip_suffix("|>")?;
            (end != ENGLISH_ONLY_END).then(|| (code.to_owned(), TokenId(id)))
        };
        let bytes = ByteAlphabet::new();
        Ok(Self {
            text: tokens[..end.index()].iter().map(|token| bytes.decode(token)).collect(),
            special: tokens[end.index()..].to_vec(),
            size,
            languages: (start.0 + 1..translate.0).filter_map(language).collect(),
            end,
            start,
            translate,
            transcribe: find(&["<|transcribe|>"])?,
            start_of_lm: find(&["<|startoflm|>"])?,
            start_of_previous: find(&["<|startofprev|>"])?,
            no_speech: find(&["<|nospeech|>", "<|nocaptions|>"])?,
            no_timestamps,
        })
    }

    /// The token for time zero. Every later id is a timestamp too.
    pub(crate) fn first_timestamp(&self) -> TokenId {
        self.no_timestamps.plus(1)
    }

    /// Each text token, with its bytes.
    pub(crate) fn text_tokens(&self) -> impl Iterator<Item = (TokenId, &[u8])> {
        (0..).map(TokenId).zip(self.text.iter().map(|bytes| &**bytes))
    }

    /// The bytes of `token`. Special tokens and timestamps have none.
    pub(crate) fn bytes(&self, token: TokenId) -> &[u8] {
        self.text.get(token.index()).map_or(&[], |bytes| bytes)
    }

    /// Every token, as vocabulary files write it.
    pub(crate) fn spellings(&self) -> Vec<String> {
        let alphabet = ByteAlphabet::new();
        let text = self.text.iter().map(|bytes| alphabet.encode(bytes));
        let timestamps = (0..).map(|step| format!("<|{}.{:02}|>", step / 50, step % 50 * 2));
        text.chain(self.special.iter().cloned()).chain(timestamps).take(self.size).collect()
    }

    /// Those of `tokens` that are text.
    pub(crate) fn text_only(&self, tokens: &[TokenId]) -> Vec<TokenId> {
        tokens.iter().copied().filter(|&token| token < self.end).collect()
    }

    /// The text of `tokens`, in which special tokens and timestamps have none.
    pub(crate) fn decode(&self, tokens: &[TokenId]) -> String {
        let bytes: Vec<u8> = tokens.iter().flat_map(|&token| self.bytes(token)).copied().collect();
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

/// GPT-2's way of writing bytes as visible characters: those that are visible in Latin-1 stand for
/// themselves, and the others take the code points from 256 on, in order.
struct ByteAlphabet {
    invisible: Vec<u8>,
}

impl ByteAlphabet {
    fn new() -> Self {
        Self {
            invisible: (0..=u8::MAX)
                .filter(|byte| matches!(byte, 0..=0x20 | 0x7F..=0xA0 | 0xAD))
                .collect(),
        }
    }

    fn encode(&self, bytes: &[u8]) -> String {
        let character = |byte: &u8| match self.invisible.binary_search(byte) {
            Ok(index) => char::from_u32(256 + index as u32).expect("it is below the surrogates"),
            Err(_) => char::from(*byte),
        };
        bytes.iter().map(character).collect()
    }

    /// A token with characters from outside the alphabet was added as plain text.
    fn decode(&self, token: &str) -> Box<[u8]> {
        let byte = |character: char| {
            u8::try_from(character)
                .ok()
                .or_else(|| self.invisible.get(character as usize - 256).copied())
        };
        token.chars().map(byte).collect::<Option<_>>().unwrap_or_else(|| token.as_bytes().into())
    }
}
