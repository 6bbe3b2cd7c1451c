//! Lays a conversation out as the model's chat template says.

use std::fmt::Write;
use std::path::Path;

use latimer_engine_core::{Error, Result, TokenId, ensure_request};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, ErrorKind, Value, context};
use serde::Deserialize;

use super::LanguageModel;
use crate::import::Config;

const MAX_MESSAGES: usize = 10_000;
/// The instructions that a template may run, which is thousands for each of those.
const FUEL: u64 = 30_000_000;
/// A noncharacter, which Unicode keeps for a program's own use. A prompt is tokenized in the
/// parts that it separates.
const BREAK: char = '\u{fdd0}';

/// One turn of a conversation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// Who speaks: `system`, `user`, `assistant`, or whatever else the model's template knows.
    pub role: String,
    /// What they say. The name of a special token in it stays text.
    pub content: String,
}

#[derive(Debug)]
pub(super) struct Template(Environment<'static>);

/// A configuration has one template, or several by name.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a template or a list of them")]
enum Stored {
    One(String),
    Named(Vec<Named>),
}

#[derive(Deserialize)]
struct Named {
    name: String,
    template: String,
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
    /// The prompt for the assistant's answer to `messages`.
    pub fn chat_tokens(&self, messages: &[Message]) -> Result<Vec<TokenId>> {
        let template = self.template.as_ref().map_err(Error::clone)?;
        ensure_request!(
            (1..=MAX_MESSAGES).contains(&messages.len()),
            "a chat needs from 1 to {MAX_MESSAGES} messages"
        );
        let names = Vec::from_iter(self.words.special_names()?);
        let plain = |text: &str| break_names(text, &names);
        let turns = messages
            .iter()
            .map(|turn| context! { role => plain(&turn.role), content => plain(&turn.content) });
        let text = template.0.get_template("chat").and_then(|template| {
            template.render(
                context! { messages => Value::from_iter(turns), add_generation_prompt => true },
            )
        });
        let text = text
            .map_err(|error| Error::Request(format!("the model's chat template fails: {error}")))?;
        let parts = text.split(BREAK).map(|part| Ok(self.words.tokenize(part, false)?.ids));
        Ok(parts.collect::<Result<Vec<_>>>()?.concat())
    }
}

impl Template {
    /// With the functions and the whitespace rules that Transformers gives one.
    pub(super) fn read(directory: &Path, settings: &Config) -> Result<Self> {
        let file = directory.join("chat_template.jinja");
        let source = match settings.optional("chat_template")? {
            _ if file.is_file() => {
                Some(std::fs::read_to_string(&file).map_err(|error| Error::model(&file, error))?)
            }
            Some(Stored::One(source)) => Some(source),
            Some(Stored::Named(all)) => {
                all.into_iter().find(|each| each.name == "default").map(|each| each.template)
            }
            None => None,
        };
        let lack = "this model has no chat template; choose an instruction-tuned one, or give a plain prompt";
        let source = source.ok_or_else(|| Error::Request(lack.into()))?;
        // Jinja reads every kind of line ending alike. The other tag marks text for training.
        let source = (source.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
            .replace(" endgeneration ", " endif ")
            .replace("% generation ", "% if true ")
            .replace("%- generation ", "%- if true ");

        let mut jinja = Environment::new();
        let unusable =
            |error| Error::model(directory, format!("its chat template cannot be used: {error}"));
        jinja.set_syntax(
            SyntaxConfig::builder()
                .trim_blocks(true)
                .lstrip_blocks(true)
                .build()
                .map_err(unusable)?,
        );
        jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        jinja.set_fuel(Some(FUEL));
        let refusal = |message: String| minijinja::Error::new(ErrorKind::InvalidOperation, message);
        jinja.add_function("raise_exception", move |message: String| {
            Err::<Value, _>(refusal(message))
        });
        jinja.add_function("strftime_now", move |format: String| {
            let mut now = String::new();
            write!(now, "{}", chrono::Utc::now().format(&format))
                .map(|()| now)
                .map_err(|_| refusal(format))
        });
        for key in ["bos_token", "eos_token", "pad_token", "unk_token"] {
            settings.token(key).into_iter().for_each(|token| jinja.add_global(key, token));
        }
        jinja.add_template_owned("chat", source).map_err(unusable)?;
        Ok(Self(jinja))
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
