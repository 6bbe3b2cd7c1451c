//! Lays a conversation out as the model's chat template says.

use latimer_engine_core::{Error, Result, TokenId, ensure_request};

use super::LanguageModel;
use super::template::BREAK;

const MAX_MESSAGES: usize = 10_000;
/// A template may leave out some of the messages, but no real one leaves out so much that more
/// bytes than these for each token of the context would fit. They are refused before it runs.
const MAX_BYTES_PER_TOKEN: usize = 64;
const ALWAYS_RENDERED_BYTES: usize = 1 << 20;

/// One turn of a conversation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// Who speaks: `system`, `user`, `assistant`, or whatever else the model's template knows.
    pub role: String,
    /// What they say. The name of a special token in it stays text.
    pub content: String,
}

impl Message {
    /// What `role` says.
    pub fn new(role: impl Into<String>, content: impl Into<String>) -> Self {
        Self { role: role.into(), content: content.into() }
    }

    /// What the user says.
    pub fn user(content: impl Into<String>) -> Self {
        Self::new("user", content)
    }
}

impl LanguageModel {
    /// The prompt for the assistant's answer to `messages`, however long it is.
    pub fn chat_tokens(&self, messages: &[Message]) -> Result<Vec<TokenId>> {
        let text = self.render(messages, true)?;
        let parts = text.split(BREAK).map(|part| Ok(self.tokenizer.tokenize(part, false)?.ids));
        Ok(parts.collect::<Result<Vec<_>>>()?.concat())
    }

    /// The same, unless it is far too long for the context. It is then not read whole.
    pub(super) fn chat_prompt(
        &self,
        messages: &[Message],
        add_generation_prompt: bool,
    ) -> Result<Vec<TokenId>> {
        let bytes: usize = messages.iter().map(|turn| turn.role.len() + turn.content.len()).sum();
        if bytes > self.context.saturating_mul(MAX_BYTES_PER_TOKEN).max(ALWAYS_RENDERED_BYTES) {
            return Err(self.overlong());
        }
        let mut tokens = Vec::new();
        for part in self.render(messages, add_generation_prompt)?.split(BREAK) {
            if tokens.len() > self.context {
                return Err(self.overlong());
            }
            tokens.extend(self.tokenize(part.chars(), false)?);
        }
        Ok(tokens)
    }

    fn render(&self, messages: &[Message], add_generation_prompt: bool) -> Result<String> {
        let template = self.template.as_ref().map_err(Error::clone)?;
        ensure_request!(
            (1..=MAX_MESSAGES).contains(&messages.len()),
            "a chat needs from 1 to {MAX_MESSAGES} messages"
        );
        let names = Vec::from_iter(self.tokenizer.special_names()?);
        let plain = |text: &str| break_names(text, &names);
        template.render(
            messages.iter().map(|turn| (plain(&turn.role), plain(&turn.content))),
            add_generation_prompt,
        )
    }
}

/// `text` with a break after the first character of each of `names`.
fn break_names(text: &str, names: &[&str]) -> String {
    let present = names.iter().filter(|name| text.contains(**name));
    present.fold(text.to_owned(), |text, name| {
        let (first, rest) = name.split_at(name.ceil_char_boundary(1));
        text.replace(name, &format!("{first}{BREAK}{rest}"))
    })
}
