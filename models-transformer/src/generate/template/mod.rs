//! A model's chat template, in a Jinja environment like the one that Transformers gives it.

mod json;

use std::fmt::Write;
use std::path::Path;

use latimer_engine_core::{Error, Result};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::ValueKind;
use minijinja::{Environment, ErrorKind, Value, context};
use serde::Deserialize;

use crate::import::Config;

const NAME: &str = "chat";
/// The instructions that a template may run, which is thousands for each message of a long chat.
const FUEL: u64 = 30_000_000;
/// A noncharacter, which Unicode keeps for a program's own use. A prompt is tokenized in the
/// parts that it separates.
pub(super) const BREAK: char = '\u{fdd0}';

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

impl Template {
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
        Self::compile(&source, settings).map_err(|error| {
            Error::model(directory, format!("its chat template cannot be used: {error}"))
        })
    }

    /// The text of `turns` of a role and its content. With `add_generation_prompt`, the assistant's answer follows it.
    pub(super) fn render(
        &self,
        turns: impl Iterator<Item = (String, String)>,
        add_generation_prompt: bool,
    ) -> Result<String> {
        let turns = turns.map(|(role, content)| context! { role, content });
        let variables = context! {
            messages => Value::from(Vec::from_iter(turns)),
            tools => Value::from(()),
            documents => Value::from(()),
            add_generation_prompt,
        };
        let text = self.0.get_template(NAME).and_then(|template| template.render(variables));
        text.map_err(|error| Error::Request(format!("the model's chat template fails: {error}")))
    }

    fn compile(source: &str, settings: &Config) -> Result<Self, minijinja::Error> {
        let mut jinja = Environment::new();
        jinja.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        jinja.set_fuel(Some(FUEL));
        add_transformers_functions(&mut jinja);
        follow_python(&mut jinja);

        // Jinja reads every kind of line ending alike.
        let source =
            source.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        jinja.add_template_owned(NAME, without_generation_tags(&source))?;
        let variables = jinja.get_template(NAME)?.undeclared_variables(false);
        for name in variables {
            let usual = name.ends_with("_token").then(|| settings.token(&name)).flatten();
            if let Some(token) = usual.or(settings.token(&format!("extra_special_tokens.{name}"))) {
                jinja.add_global(name, token);
            }
        }
        Ok(Self(jinja))
    }
}

fn add_transformers_functions(jinja: &mut Environment<'_>) {
    jinja.add_filter("tojson", json::tojson);
    jinja.add_function("raise_exception", |message: String| Err::<Value, _>(refusal(message)));
    jinja.add_function("strftime_now", |format: String| {
        let mut now = String::new();
        write!(now, "{}", chrono::Local::now().format(&format))
            .map(|()| now)
            .map_err(|_| refusal(format))
    });
}

/// Replaces the tests and filters that answer otherwise than Jinja's own.
fn follow_python(jinja: &mut Environment<'_>) {
    use ValueKind::{Bool, Iterable, Map, Number, Seq, String, Undefined};
    let kinds = |kinds: &'static [ValueKind]| move |value: &Value| kinds.contains(&value.kind());
    jinja.add_test("iterable", kinds(&[Undefined, String, Seq, Map, Iterable]));
    jinja.add_test("sequence", kinds(&[Undefined, String, Seq, Map]));
    jinja.add_test("number", kinds(&[Bool, Number]));
    for name in ["length", "count"] {
        jinja.add_filter(name, |value: &Value| match value.is_undefined() {
            true => Ok(0),
            false => minijinja::filters::length(value),
        });
    }
}

/// `source` with a plain block in place of each that marks the assistant's text for training.
fn without_generation_tags(source: &str) -> String {
    let tags = source.split("{%").enumerate().map(|(index, rest)| {
        let inside = rest.split_once("%}").filter(|_| index > 0).map_or("", |(inside, _)| inside);
        match inside.trim_matches(['-', '+']).trim() {
            "generation" => rest.replacen("generation", "with", 1),
            "endgeneration" => rest.replacen("endgeneration", "endwith", 1),
            _ => rest.to_owned(),
        }
    });
    Vec::from_iter(tags).join("{%")
}

fn refusal(message: impl Into<String>) -> minijinja::Error {
    minijinja::Error::new(ErrorKind::InvalidOperation, message.into())
}
