//! From text to Whisper's tokens.
//!
//! A token's id is also the rank of the merge that makes it, so the vocabulary alone is enough, and
//! a CTranslate2 directory needs no `tokenizer.json`.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use fancy_regex::Regex;
use latimer_engine_core::TokenId;

use crate::vocabulary::Vocabulary;

/// GPT-2's words, across which nothing merges.
static WORDS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"'(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+")
        .expect("the pattern is a constant")
});
/// Merging takes quadratic time, so a longer run without a break is cut.
const MAX_WORD_BYTES: usize = 256;

/// The tokens of `text` as it would follow other text. A special token's name is only text.
pub(crate) fn encode(vocabulary: &Vocabulary, text: &str) -> Vec<TokenId> {
    if text.trim().is_empty() {
        return Vec::new();
    }
    let ids: HashMap<&[u8], TokenId> =
        vocabulary.text_tokens().map(|(id, bytes)| (bytes, id)).collect();
    let text = format!(" {}", text.trim());
    let words = WORDS.find_iter(&text).map_while(Result::ok);
    let words = words.flat_map(|word| word.as_str().as_bytes().chunks(MAX_WORD_BYTES));
    words.flat_map(|word| merge(word, &ids)).collect()
}

fn merge(word: &[u8], ids: &HashMap<&[u8], TokenId>) -> Vec<TokenId> {
    let id = |part: Range<usize>| ids.get(&word[part]).copied();
    let mut cuts: Vec<usize> = (0..=word.len()).collect();
    let earliest = |cuts: &[usize]| {
        let merges = cuts.windows(3).zip(1..);
        merges.filter_map(|(around, cut)| Some((id(around[0]..around[2])?, cut))).min()
    };
    while let Some((_, cut)) = earliest(&cuts) {
        cuts.remove(cut);
    }
    cuts.windows(2).filter_map(|part| id(part[0]..part[1])).collect()
}
