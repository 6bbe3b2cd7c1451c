//! A choice's `logprobs`, which has one shape in a chat and another in a completion.

use serde_json::{Map, Value, json};

use crate::generation::{Chosen, Scored};

pub(super) fn of_chat(tokens: &[Chosen]) -> Value {
    let entry =
        |it: &Scored| json!({ "token": name(it), "logprob": it.log_prob, "bytes": it.bytes });
    let content = tokens.iter().map(|chosen| {
        let mut own = entry(&chosen.token);
        own["top_logprobs"] = chosen.top.iter().map(entry).collect();
        own
    });
    json!({ "content": Vec::from_iter(content), "refusal": null })
}

/// The first of `tokens` starts `offset` characters into the choice's text.
pub(super) fn of_completion(tokens: &[Chosen], offset: usize) -> Value {
    let offsets = tokens
        .iter()
        .scan(offset, |next, chosen| Some(std::mem::replace(next, *next + characters(chosen))));
    let top = tokens.iter().map(|chosen| {
        let all = chosen.top.iter().chain([&chosen.token]);
        Map::from_iter(all.map(|it| (name(it), it.log_prob.into())))
    });
    json!({
        "tokens": Vec::from_iter(tokens.iter().map(|chosen| name(&chosen.token))),
        "token_logprobs": Vec::from_iter(tokens.iter().map(|chosen| chosen.token.log_prob)),
        "top_logprobs": Vec::from_iter(top),
        "text_offset": Vec::from_iter(offsets),
    })
}

/// How many characters begin in a token.
pub(super) fn characters(chosen: &Chosen) -> usize {
    chosen.token.bytes.iter().filter(|&&byte| !(0x80..0xC0).contains(&byte)).count()
}

/// Part of a character is spelt as OpenAI spells it, so that such tokens stay apart.
fn name(token: &Scored) -> String {
    String::from_utf8(token.bytes.clone())
        .unwrap_or_else(|_| format!("bytes:{}", token.bytes.escape_ascii()))
}
