//! What a model is asked to do with a text, and the prefix that tells T5 so.

use latimer_engine_core::{Error, Result, ensure_request};

use super::languages::english_name;

/// In bytes.
const LONGEST_PREFIX: usize = 80;
/// The most words in a task's name, as in `cola sentence: `.
const LONGEST_NAME: usize = 3;

#[derive(Clone, Debug)]
pub(crate) struct Task {
    /// Goes before each input.
    pub prefix: String,
    pub kind: TaskKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TaskKind {
    /// The output should have all that the input has.
    Translation,
    /// The input is a whole article.
    Summary,
    /// Such as correcting grammar, or answering a question.
    Other,
}

impl Task {
    /// The task that `prefix` names, which is `otherwise` unless it translates or summarises.
    pub(super) fn named(prefix: &str, otherwise: TaskKind) -> Self {
        let verb = prefix.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty());
        let kind = match verb.map(str::to_lowercase).as_deref() {
            Some("translate") => TaskKind::Translation,
            Some("summarize" | "summarise") => TaskKind::Summary,
            _ => otherwise,
        };
        Self { prefix: prefix.to_owned(), kind }
    }

    /// The task that `line` starts with, and the rest of the line.
    pub(crate) fn stated_in(line: &str) -> Option<(Self, &str)> {
        let colon = line[..line.floor_char_boundary(LONGEST_PREFIX)].find(':')?;
        let (name, rest) = (&line[..colon], &line[colon + 1..]);
        let task = Self::named(&format!("{name}: "), TaskKind::Other);
        // T5's own tasks are in lower case, unlike `Note: ` and `He said: `.
        let is_name = name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.split(' ').count() <= LONGEST_NAME;
        let is_prefix = !rest.starts_with(char::is_numeric) && !rest.starts_with('/');
        (is_prefix && (is_name || task.kind != TaskKind::Other)).then(|| (task, rest.trim_start()))
    }

    /// T5's translation between two languages. If the model lists any `pairs`, it knows no others.
    pub(super) fn between(
        source: Option<&str>,
        target: Option<&str>,
        pairs: &[(String, String)],
    ) -> Result<Self> {
        let only_source = pairs.first().map(|(source, _)| source.as_str());
        let only_source = only_source.filter(|only| pairs.iter().all(|(source, _)| source == only));
        let name = |role: &str, code: Option<&str>| {
            let code = code.ok_or_else(|| {
                Error::Request(format!("this model needs a {role} language{}", choices(pairs)))
            })?;
            english_name(code).ok_or_else(|| {
                let reason = "is no ISO 639 code; give one, or a source prefix instead";
                Error::Request(format!("the {role} language {code:?} {reason}"))
            })
        };
        let (from, to) = (name("source", source.or(only_source))?, name("target", target)?);
        let is = |code: &str, name: &str| english_name(code).is_some_and(|own| own == name);
        ensure_request!(
            pairs.is_empty()
                || pairs.iter().any(|(source, target)| is(source, &from) && is(target, &to)),
            "this model does not translate {from} to {to}{}",
            choices(pairs)
        );
        Ok(Self { prefix: format!("translate {from} to {to}: "), kind: TaskKind::Translation })
    }

    /// The error for a text that states no task, given to a model that needs one.
    pub(super) fn missing(pairs: &[(String, String)]) -> Error {
        Error::Request(format!(
            "this model needs a source and a target language, or a task such as \"summarize: \" \
             before the text{}",
            choices(pairs)
        ))
    }
}

fn choices(pairs: &[(String, String)]) -> String {
    let pairs =
        Vec::from_iter(pairs.iter().map(|(source, target)| format!("{source} to {target}")));
    if pairs.is_empty() { String::new() } else { format!("; it translates {}", pairs.join(", ")) }
}
