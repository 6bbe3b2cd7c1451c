//! Divides a text into what the model is given, and what is copied around its answers.

use std::ops::Range;
use std::sync::Arc;

use latimer_engine_core::Result;

use super::TranslateOptions;
use crate::text::{Direction, Seq2SeqTokenizer, Task, TaskKind, blanked, clauses, sentences};

/// Each range is of the text's bytes.
pub(super) enum Part {
    LineBreak,
    /// Markup and symbols between sentences, with the spaces around them.
    Copied(Range<usize>),
    Input(Range<usize>, Arc<Task>),
}

pub(super) struct Divider<'a> {
    pub tokenizer: &'a Seq2SeqTokenizer,
    pub direction: &'a Direction,
    /// The caller's own, without the model's defaults.
    pub options: &'a TranslateOptions,
    /// Its lines end in LF.
    pub text: &'a str,
}

impl Divider<'_> {
    /// Unless the options gave a `task`, the text may state its own.
    pub(super) fn parts(&self, task: Option<Task>) -> Result<Vec<Part>> {
        let is_given = task.is_some();
        let (mut parts, mut current) = (Vec::new(), task.map(Arc::new));
        let states_task = |line: &str| {
            let stated = Task::stated_in(line).filter(|_| !is_given);
            stated.is_some_and(|(task, _)| task.kind != TaskKind::Other)
        };
        let mut lines = self.text.split('\n').map(str::trim).enumerate().peekable();
        while let Some((index, mut line)) = lines.next() {
            parts.extend((index > 0).then_some(Part::LineBreak));
            if line.is_empty() {
                continue;
            }
            match Task::stated_in(line).filter(|_| !is_given) {
                // It holds for the sentences and the lines that follow.
                Some((mut task, rest)) if task.kind != TaskKind::Other => {
                    // An original T5 knows its tasks only as they were spelled in training.
                    if self.tokenizer.usual_task().is_err() {
                        let verb = task.prefix.find([' ', ':']).unwrap_or_default();
                        task.prefix[..verb].make_ascii_lowercase();
                        task.prefix = task.prefix.replacen("summarise", "summarize", 1);
                    }
                    (current, line) = (Some(Arc::new(task)), rest);
                }
                // Its fields, such as a question and its context, belong together.
                Some((task, _)) if current.is_none() => {
                    let task = Task { prefix: String::new(), ..task };
                    parts.push(Part::Input(within(self.text, line), Arc::new(task)));
                    continue;
                }
                _ => {}
            }
            let task =
                current.clone().map_or_else(|| self.tokenizer.usual_task().map(Arc::new), Ok)?;
            let mut range = within(self.text, line);
            if task.kind == TaskKind::Summary && !self.options.chosen.split_sentences {
                while let Some((_, next)) = lines.next_if(|(_, next)| !states_task(next)) {
                    range.end = within(self.text, next).end;
                }
                let article = Some(self.text[range].trim()).filter(|article| !article.is_empty());
                parts.extend(article.map(|article| Part::Input(within(self.text, article), task)));
            } else {
                self.divide(range, &task, &mut parts);
            }
        }
        Ok(parts)
    }

    fn divide(&self, line: Range<usize>, task: &Arc<Task>, parts: &mut Vec<Part>) {
        let (options, text) = (self.options, &self.text[line.clone()]);
        let carries = options.carries_over(task);
        let blanked = carries.then(|| blanked(text, self.direction));
        let readable = blanked.as_deref().unwrap_or(text);
        let splits =
            options.split_sentences && options.hypotheses == 1 && options.target_prefix.is_empty();
        // Without a prefix, a long input to T5 may be one instruction.
        let may_instruct = task.prefix.is_empty() && self.tokenizer.is_prompted();
        let whole = readable.split('\n').flat_map(sentences);
        let inputs: Vec<&str> = match (splits, may_instruct) {
            (false, _) => vec![readable.trim()],
            (true, true) => whole.collect(),
            (true, false) => whole.flat_map(clauses).collect(),
        };

        let copy = |range: Range<usize>| {
            (!self.text[range.clone()].trim().is_empty()).then_some(Part::Copied(range))
        };
        let is_wanted = |input: &&str| {
            if carries { input.contains(char::is_alphanumeric) } else { !input.is_empty() }
        };
        let mut done = line.start;
        for input in inputs.into_iter().filter(is_wanted) {
            let start = line.start + within(readable, input).start;
            parts.extend(copy(done..start));
            done = start + input.len();
            parts.push(Part::Input(start..done, Arc::clone(task)));
        }
        parts.extend(copy(done..line.end));
    }
}

impl TranslateOptions {
    /// Whether what the model cannot spell is kept from it, and put into its answer.
    pub(super) fn carries_over(&self, task: &Task) -> bool {
        task.kind == TaskKind::Translation
            && !self.replace_unknowns
            && self.target_prefix.is_empty()
    }
}

/// Where `part`, a slice of `text`, lies in it.
fn within(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}
