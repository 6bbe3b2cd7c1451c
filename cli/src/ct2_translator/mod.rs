//! `ct2-translator`: CTranslate2's client, on Latimer.

mod devices;
mod flags;
mod number;

use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use latimer::{Pending, Score, TokenTranslation};

use flags::{Flags, Task};
use number::general;

use crate::lines::{Line, Lines};
use crate::output::Output;
use crate::{pipeline, terminal};

enum Request {
    Translation(Pending<TokenTranslation>),
    Score(Pending<Score>),
}

/// What is written for one source, and the target tokens in its best line.
struct Reply {
    text: String,
    tokens: usize,
    truncated: bool,
}

pub(crate) fn run(flags: Flags) -> Result<ExitCode> {
    let (task, options) = (flags.task, flags.options());
    let (src, tgt) = (flags.data.src.as_deref(), flags.data.tgt.as_deref());
    ensure!(
        task != Task::Score || (src.is_some() && tgt.is_some()),
        "--task score needs both --src and --tgt"
    );
    let (sources, targets) =
        (Lines::open(src)?, tgt.map(|tgt| Lines::open(Some(tgt))).transpose()?);

    latimer::check_translate_options(&options)?;
    Output::check(flags.data.out.as_deref())?;
    let translator = flags.devices.load(&flags.model)?;
    translator.check_tokens(&options)?;
    flags.idle().for_each(terminal::warn);
    if flags.search.use_vmap && !translator.has_vocabulary_map() {
        terminal::warn("--use_vmap has no effect, since the model has no vmap.txt");
    }
    let inputs = Vec::from_iter([src].into_iter().chain(tgt.map(Some)));
    let mut out = Output::open(flags.data.out.as_deref(), &inputs)?;

    let model = translator.clone();
    let requests = pairs(sources, targets).map(move |pair| {
        let (number, source, target) = pair?;
        let request = match task {
            Task::Translate => model
                .submit_tokens(&source, &target, &options.nth(number))
                .map(Request::Translation),
            Task::Score => model.submit_score(&source, &target, &options).map(Request::Score),
        };
        Ok((number, request.with_context(|| format!("line {number}"))?))
    });

    let (start, mut tokens) = (Instant::now(), 0);
    let window = flags.data.window().map(|window| window.saturating_mul(flags.devices.batches()));
    pipeline::run(requests, window, |(number, request)| {
        let reply = request.reply(&flags).with_context(|| format!("line {number}"))?;
        if reply.truncated {
            terminal::warn(format_args!("line {number}: the input is too long, and was truncated"));
        }
        tokens += reply.tokens;
        out.write(&reply.text)
    })?;
    let seconds = start.elapsed().as_secs_f32();

    if flags.log_profiling {
        terminal::table(translator.profile()?);
    }
    if flags.log_throughput {
        terminal::note(general(tokens as f32 / seconds));
    }
    out.finish()?;
    Ok(ExitCode::SUCCESS)
}

impl Request {
    fn reply(self, flags: &Flags) -> latimer::Result<Reply> {
        Ok(match self {
            Self::Translation(pending) => {
                let TokenTranslation { hypotheses, source_truncated, .. } = pending.wait()?;
                let lines = hypotheses.iter().map(|hypothesis| {
                    let score = if flags.search.with_score {
                        format!("{} ||| ", general(hypothesis.score))
                    } else {
                        String::new()
                    };
                    format!("{score}{}\n", hypothesis.tokens.join(" "))
                });
                let tokens = hypotheses.first().map_or(0, |best| best.tokens.len());
                Reply { text: lines.collect(), tokens, truncated: source_truncated }
            }
            Self::Score(pending) => {
                let score = pending.wait()?;
                let mut text = format!("{} ||| {}", general(score.mean()), score.tokens.join(" "));
                if flags.with_tokens_score {
                    text += " |||";
                    text.extend(
                        score.log_probs.iter().map(|&log_prob| format!(" {}", general(log_prob))),
                    );
                }
                Reply { text: text + "\n", tokens: score.tokens.len(), truncated: score.truncated }
            }
        })
    }
}

/// Each line's number, with the tokens of its source and of its target.
fn pairs(
    mut sources: Lines,
    mut targets: Option<Lines>,
) -> impl Iterator<Item = Result<(u64, Vec<String>, Vec<String>)>> {
    std::iter::from_fn(move || {
        let pair = match (sources.next(), targets.as_mut().map(Lines::next)) {
            (None, None | Some(None)) => return None,
            (Some(Err(error)), _) | (_, Some(Some(Err(error)))) => Err(error),
            (Some(Ok(source)), None) => Ok((source.number, tokenized(&source), Vec::new())),
            (Some(Ok(source)), Some(Some(Ok(target)))) => {
                Ok((source.number, tokenized(&source), tokenized(&target)))
            }
            (Some(Ok(line)), Some(None)) => {
                Err(anyhow!("the target file ends before line {} of the source", line.number))
            }
            (None, Some(Some(Ok(line)))) => {
                Err(anyhow!("the source ends before line {} of the target file", line.number))
            }
        };
        Some(pair)
    })
}

/// CTranslate2 takes any bytes, and what is not in its vocabulary is an unknown token.
fn tokenized(line: &Line) -> Vec<String> {
    if let Err(error) = line.text() {
        terminal::warn(format_args!("line {}: {error}", line.number));
    }
    tokens(&String::from_utf8_lossy(&line.bytes))
}

fn tokens(text: &str) -> Vec<String> {
    text.split(' ').filter(|token| !token.is_empty()).map(str::to_owned).collect()
}
