//! `latimer generate`.

mod chat;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use latimer::{Finish, GenerateOptions, Generation, Generator, Message};
use serde_json::json;

use crate::linewise::{self, Files};
use crate::model::LoadArguments;
use crate::output::Output;
use crate::terminal;

/// The prompts that each device works on at a time, unless a flag says otherwise.
const WINDOW: usize = 32;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Arguments {
    /// A Hugging Face or CTranslate2 directory, or a hub id
    #[arg(long)]
    model: PathBuf,

    /// The text to continue [default: each line of the input]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, conflicts_with = "src")]
    prompt: Option<String>,

    /// Answer each prompt as a user's message, through the model's chat template. On a terminal, the conversation is remembered
    #[arg(long)]
    chat: bool,

    /// A system message to go before it
    #[arg(long, value_name = "TEXT", requires = "chat")]
    system: Option<String>,

    /// Text to put before each prompt, which is computed only once
    #[arg(long, value_name = "TEXT", conflicts_with = "chat")]
    static_prompt: Option<String>,

    #[command(flatten)]
    files: Files,

    /// Write a line of JSON for each prompt, since a text may have line breaks of its own
    #[arg(long)]
    json: bool,

    /// The most new tokens [default: the model's, or 512]
    #[arg(long, value_name = "N")]
    max_length: Option<usize>,

    /// The fewest new tokens [default: the model's, or 0]
    #[arg(long, value_name = "N")]
    min_length: Option<usize>,

    /// End at this text, and leave it out. It may be given several times
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    stop: Vec<String>,

    /// Sample at this temperature [default: 1 with another sampling flag]
    #[arg(long, alias = "sampling-temperature", value_name = "T", help_heading = "Search")]
    temperature: Option<f32>,

    /// Sample among the N best tokens, or among all if 0
    #[arg(long, alias = "sampling-topk", value_name = "N", help_heading = "Search")]
    top_k: Option<usize>,

    /// Sample among the best tokens that make up this share
    #[arg(long, alias = "sampling-topp", value_name = "P", help_heading = "Search")]
    top_p: Option<f32>,

    /// Make samples repeatable
    #[arg(long, value_name = "N", help_heading = "Search")]
    seed: Option<u64>,

    /// Hypotheses to keep. Above 1, a text comes only once it is complete
    #[arg(long, value_name = "N", default_value_t = 1, help_heading = "Search")]
    beam_size: usize,

    /// Above 1, discourages the tokens that are there already [default: the model's, or 1]
    #[arg(long, value_name = "FACTOR", help_heading = "Search")]
    repetition_penalty: Option<f32>,

    /// Subtracted from a token's logit for each time that it has been generated; from -2 to 2
    #[arg(
        long,
        value_name = "AMOUNT",
        default_value_t = 0.0,
        help_heading = "Search",
        allow_negative_numbers = true
    )]
    frequency_penalty: f32,

    /// Subtracted once from the logit of a token that has been generated; from -2 to 2
    #[arg(
        long,
        value_name = "AMOUNT",
        default_value_t = 0.0,
        help_heading = "Search",
        allow_negative_numbers = true
    )]
    presence_penalty: f32,

    /// No run of this many tokens comes twice; 0 allows any [default: the model's, or 0]
    #[arg(long, value_name = "N", help_heading = "Search")]
    no_repeat_ngram_size: Option<usize>,

    /// Take no defaults from the model's generation_config.json
    #[arg(long, help_heading = "Search")]
    no_model_defaults: bool,

    /// Prompts to continue at a time [default: 32 for each device]
    #[arg(long, value_name = "N")]
    batch_size: Option<usize>,

    /// Print the time of each op at the end
    #[arg(long)]
    profile: bool,

    #[command(flatten)]
    load: LoadArguments,
}

impl Arguments {
    fn options(&self) -> GenerateOptions {
        let samples = self.temperature.or(self.top_p).is_some();
        let mut options = GenerateOptions::default()
            .model_defaults(!self.no_model_defaults)
            .stop_sequences(&self.stop)
            .top_k(self.top_k.unwrap_or(if samples { 0 } else { 1 }))
            .top_p(self.top_p.unwrap_or(1.0))
            .temperature(self.temperature.unwrap_or(1.0))
            .beam_size(self.beam_size)
            .frequency_penalty(self.frequency_penalty)
            .presence_penalty(self.presence_penalty)
            .cache_prompt(self.chat);
        if let Some(tokens) = self.min_length {
            options = options.min_length(tokens);
        }
        if let Some(factor) = self.repetition_penalty {
            options = options.repetition_penalty(factor);
        }
        if let Some(size) = self.no_repeat_ngram_size {
            options = options.no_repeat_ngram_size(size);
        }
        if let Some(text) = &self.static_prompt {
            options = options.static_prompt(text);
        }
        if let Some(tokens) = self.max_length {
            options = options.max_length(tokens);
        }
        if let Some(size) = self.batch_size {
            options = options.batch_size(size);
        }
        if let Some(seed) = self.seed {
            options = options.seed(seed);
        }
        options
    }

    /// Writes the text as it comes, ends its line, and returns it. A blank line of input has no generation.
    /// Once `is_stopped`, it gives up the rest.
    fn write(
        &self,
        generation: Option<Generation>,
        place: &str,
        out: &mut Output,
        is_stopped: impl Fn() -> bool,
    ) -> Result<String> {
        let Some(mut generation) = generation else {
            return out.write(if self.json { "null\n" } else { "\n" }).map(|()| String::new());
        };
        if !self.json {
            let mut text = String::new();
            // An error is kept for the result.
            for step in generation.by_ref().flatten() {
                if is_stopped() {
                    return out.write("\n").map(|()| text);
                }
                out.write(&step.text)?;
                text += &step.text;
            }
            out.write("\n")?;
        }
        let completion = generation.wait().with_context(|| place.to_owned())?;
        if self.json {
            let finish = if completion.finish == Finish::Length { "length" } else { "stop" };
            let mut line = json!({ "text": completion.text, "tokens": completion.tokens, "finish_reason": finish });
            if !completion.warnings.is_empty() {
                line["warnings"] = json!(completion.warnings);
            }
            out.write(&format!("{line}\n"))?;
        }
        for warning in &completion.warnings {
            terminal::warn(format_args!("{place}: {warning}"));
        }
        Ok(completion.text)
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<ExitCode> {
    let (options, lines, chat) = (arguments.options(), arguments.files.lines()?, arguments.chat);
    latimer::check_generate_options(&options)?;
    let generator = Generator::load_with(&arguments.model, &arguments.load.options())?;
    generator.check(&options)?;
    if chat {
        generator.check_chat()?;
    }
    let system = arguments.system.as_ref().map(|text| Message::new("system", text));
    let model = generator.clone();
    let start = move |prompt: &str, number: u64| match (chat, options.nth(number)) {
        (true, options) => model.start_chat(
            &Vec::from_iter(system.clone().into_iter().chain([Message::user(prompt)])),
            &options,
        ),
        (false, options) => model.start(prompt, &options),
    };

    let only = arguments.prompt.as_ref().map(|prompt| start(prompt, 1)).transpose()?;
    let mut out = arguments.files.output(generator.device_name(), generator.compute_type())?;
    if only.is_some() {
        arguments.write(only, "the prompt", &mut out, || false)?;
    } else if chat && arguments.files.is_typed() {
        chat::converse(arguments, &generator, lines, &mut out)?;
    } else {
        let submit = move |line: &str, number| {
            (!line.trim().is_empty()).then(|| start(line, number)).transpose()
        };
        let window = arguments.batch_size.unwrap_or(WINDOW * arguments.load.devices());
        linewise::answer(lines, window, submit, |generation, place| {
            arguments.write(generation, place, &mut out, || false).map(drop)
        })?;
    }
    out.finish()?;
    if arguments.profile {
        terminal::table(generator.profile()?);
    }
    Ok(ExitCode::SUCCESS)
}
