//! `latimer rerank`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use latimer::Reranker;
use serde_json::json;

use crate::linewise::{self, Files};
use crate::model::LoadArguments;
use crate::terminal;

/// The lines that are read ahead for each device: enough to keep batches full.
const WINDOW: usize = 512;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A cross-encoder: a Hugging Face directory, or a hub id
    #[arg(long)]
    model: PathBuf,

    /// What each line of the input is judged against
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    query: String,

    /// Write only the best N lines
    #[arg(long, value_name = "N")]
    top: Option<usize>,

    #[command(flatten)]
    files: Files,

    #[command(flatten)]
    load: LoadArguments,
}

pub(crate) fn run(arguments: &Arguments) -> Result<ExitCode> {
    let lines = arguments.files.lines()?;
    let reranker = Reranker::load_with(&arguments.model, &arguments.load.options())?;
    let score = reranker.submitter(&arguments.query)?;
    let mut out = arguments.files.output(reranker.device_name(), reranker.compute_type())?;

    let (mut documents, mut scores) = (Vec::new(), Vec::new());
    let submit = move |text: &str, number| {
        (!text.trim().is_empty()).then(|| Ok((score(text)?, number, text.to_owned()))).transpose()
    };
    linewise::answer(lines, WINDOW * arguments.load.devices(), submit, |request, place| {
        let Some((pending, number, text)) = request else { return Ok(()) };
        let relevance = pending.wait().with_context(|| place.to_owned())?;
        ensure!(relevance.score.is_finite(), "{place}: the model's output is not a number");
        if relevance.truncated {
            terminal::warn(format_args!(
                "{place}: the pair was truncated to {} tokens",
                relevance.tokens
            ));
        }
        documents.push((number, text));
        scores.push(relevance);
        Ok(())
    })?;
    for (index, relevance) in
        Reranker::order(scores).into_iter().take(arguments.top.unwrap_or(usize::MAX))
    {
        let ((line, text), score) = (&documents[index], relevance.score);
        out.write(&format!("{{\"line\":{line},\"score\":{score},\"text\":{}}}\n", json!(text)))?;
    }
    out.finish().map(|()| ExitCode::SUCCESS)
}
