//! The flags of CTranslate2's client, with its spellings and defaults.

use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, Args, Parser, ValueEnum};
use latimer::TranslateOptions;

use super::devices::{DeviceFlags, ModelFlags};

/// Translate or score pre-tokenized lines. A drop-in for CTranslate2's client of the same name.
#[derive(Parser)]
#[command(name = "ct2-translator", version, rename_all = "snake_case", args_override_self = true, allow_negative_numbers = true, mut_args = with_optional_value)]
pub(crate) struct Flags {
    /// What to do with each line
    #[arg(long, value_enum, default_value_t = Task::Translate)]
    pub task: Task,
    /// Makes samples repeatable
    #[arg(long)]
    pub seed: Option<u32>,
    /// Print the target tokens per second at the end
    #[arg(long)]
    pub log_throughput: bool,
    /// Print where the time went at the end
    #[arg(long)]
    pub log_profiling: bool,

    #[command(flatten)]
    pub devices: DeviceFlags,
    #[command(flatten)]
    pub model: ModelFlags,
    #[command(flatten)]
    pub data: DataFlags,
    #[command(flatten)]
    pub search: SearchFlags,

    /// Also write each token's score
    #[arg(long, help_heading = "Scoring")]
    pub with_tokens_score: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Task {
    Translate,
    Score,
}

#[derive(Clone, Copy, ValueEnum)]
enum BatchType {
    Examples,
    Tokens,
}

#[derive(Args)]
#[command(rename_all = "snake_case", next_help_heading = "Data")]
pub(crate) struct DataFlags {
    /// The source file [default: standard input]
    #[arg(long)]
    pub src: Option<PathBuf>,
    /// The target file: prefixes to translate with, or targets to score
    #[arg(long)]
    pub tgt: Option<PathBuf>,
    /// The output file [default: standard output]
    #[arg(long)]
    pub out: Option<PathBuf>,
    /// How much is decoded at a time
    #[arg(long, default_value_t = 32)]
    batch_size: usize,
    /// How much is read ahead of the output; 0 for 16 batches
    #[arg(long, default_value_t = 0)]
    read_batch_size: usize,
    /// Further batches to read ahead; -1 for no limit
    #[arg(long, default_value_t = 0, value_parser = clap::value_parser!(i64).range(-1..))]
    max_queued_batches: i64,
    /// What the batch sizes count
    #[arg(long, value_enum, default_value_t = BatchType::Examples)]
    batch_type: BatchType,
    /// Truncate inputs to this many tokens; 0 for no limit
    #[arg(long, default_value_t = 1024)]
    max_input_length: usize,
}

#[derive(Parser, PartialEq)]
#[command(rename_all = "snake_case", next_help_heading = "Translation", about = None)]
pub(crate) struct SearchFlags {
    /// Allow only the target tokens that the model's vmap.txt lists for the source
    #[arg(long)]
    pub use_vmap: bool,
    /// Hypotheses to keep; 1 is greedy search
    #[arg(long, default_value_t = 2)]
    beam_size: usize,
    /// Search until beam_size times this many hypotheses have finished
    #[arg(long, default_value_t = 1.0)]
    patience: f32,
    /// Sample among this many of the best tokens; 0 for all
    #[arg(long, default_value_t = 1)]
    sampling_topk: usize,
    /// Sample only among the best tokens that make up this share
    #[arg(long, default_value_t = 1.0)]
    sampling_topp: f32,
    /// Above 1, samples vary more
    #[arg(long, default_value_t = 1.0)]
    sampling_temperature: f32,
    /// Lines to write for each source, best first
    #[arg(long, default_value_t = 1)]
    n_best: usize,
    /// Write each translation's score before it
    #[arg(long)]
    pub with_score: bool,
    /// Divide scores by the length to this power
    #[arg(long, default_value_t = 1.0)]
    length_penalty: f32,
    /// The weight of the penalty for source tokens that get little attention
    #[arg(long, default_value_t = 0.0)]
    coverage_penalty: f32,
    /// Above 1, discourages tokens that were generated before
    #[arg(long, default_value_t = 1.0)]
    repetition_penalty: f32,
    /// Let no run of this many tokens occur twice; 0 to allow any
    #[arg(long, default_value_t = 0)]
    no_repeat_ngram_size: usize,
    /// Never generate the unknown token
    #[arg(long)]
    disable_unk: bool,
    /// Runs of tokens never to generate, with commas between runs and spaces between tokens
    #[arg(long, value_delimiter = ',', allow_hyphen_values = true)]
    suppress_sequences: Vec<String>,
    /// End on this token instead of the model's own
    #[arg(long, default_value = "", hide_default_value = true, allow_hyphen_values = true)]
    end_token: String,
    /// Above 0, bias translations towards their prefix instead of forcing it
    #[arg(long, default_value_t = 0.0)]
    prefix_bias_beta: f32,
    /// The most tokens in a translation
    #[arg(long, default_value_t = 256)]
    max_decoding_length: usize,
    /// The fewest tokens in a translation
    #[arg(long, default_value_t = 1)]
    min_decoding_length: usize,
    /// Replace each unknown token by the source token that it attended to most
    #[arg(long)]
    replace_unknowns: bool,
}

/// Lets a switch be written `--with_score=false` too.
fn with_optional_value(flag: Arg) -> Arg {
    if !matches!(flag.get_action(), ArgAction::SetTrue) {
        return flag;
    }
    let flag = flag
        .action(ArgAction::Set)
        .num_args(0..=1)
        .value_name("BOOL")
        .value_parser(BoolishValueParser::new());
    flag.default_value("false")
        .default_missing_value("true")
        .hide_default_value(true)
        .hide_possible_values(true)
}

impl Flags {
    pub(crate) fn options(&self) -> TranslateOptions {
        // Where CTranslate2 runs several batches side by side, they are decoded as one.
        let size = self.data.batch_size.saturating_mul(self.devices.inter_threads());
        let options = TranslateOptions::default().max_input_length(self.data.max_input_length);
        let mut options = match self.data.batch_type {
            BatchType::Examples => options.batch_size(size),
            BatchType::Tokens => options.batch_tokens(size),
        };
        if let Some(seed) = self.seed.map(u64::from) {
            options = options.seed(seed);
        }
        if self.task == Task::Translate { self.search.apply(options) } else { options }
    }

    /// A reason for each flag that was given and will change nothing.
    pub(crate) fn idle(&self) -> impl Iterator<Item = &'static str> {
        let (search, scoring) = (&self.search, self.task == Task::Score);
        let shaped = search.sampling_topp != 1.0 || search.sampling_temperature != 1.0;
        let reasons = [
            (
                scoring && *search != SearchFlags::parse_from([""]),
                "the translation flags have no effect on --task score",
            ),
            (
                !scoring && self.with_tokens_score,
                "--with_tokens_score has no effect without --task score",
            ),
            (
                !scoring && shaped && search.sampling_topk == 1,
                "--sampling_topp and --sampling_temperature have no effect while --sampling_topk is 1",
            ),
            (
                !scoring && search.prefix_bias_beta > 0.0 && self.data.tgt.is_none(),
                "--prefix_bias_beta has no effect without --tgt",
            ),
        ];
        reasons.into_iter().filter_map(|(applies, reason)| applies.then_some(reason))
    }
}

impl DataFlags {
    /// The lines to read ahead of the output, unless there is no limit.
    pub(crate) fn window(&self) -> Option<usize> {
        /// Turns sizes in tokens into lines.
        const USUAL_TOKENS: usize = 16;
        let read = if self.read_batch_size == 0 {
            self.batch_size.saturating_mul(16)
        } else {
            self.read_batch_size
        };
        let ahead = read.saturating_add(
            self.batch_size.saturating_mul(self.max_queued_batches.try_into().ok()?),
        );
        Some(match self.batch_type {
            BatchType::Examples => ahead,
            BatchType::Tokens => ahead.div_ceil(USUAL_TOKENS),
        })
    }
}

impl SearchFlags {
    fn apply(&self, options: TranslateOptions) -> TranslateOptions {
        options
            .use_vocabulary_map(self.use_vmap)
            .beam_size(self.beam_size)
            .patience(self.patience)
            .top_k(self.sampling_topk)
            .top_p(self.sampling_topp)
            .temperature(self.sampling_temperature)
            .hypotheses(self.n_best)
            .length_penalty(self.length_penalty)
            .coverage_penalty(self.coverage_penalty)
            .repetition_penalty(self.repetition_penalty)
            .no_repeat_ngram_size(self.no_repeat_ngram_size)
            .disable_unknown(self.disable_unk)
            .suppress_sequences(
                self.suppress_sequences.iter().map(|run| super::tokens(run)).collect(),
            )
            .end_tokens(Vec::from_iter(
                Some(self.end_token.clone()).filter(|token| !token.is_empty()),
            ))
            .prefix_bias(self.prefix_bias_beta)
            .max_length(self.max_decoding_length)
            .min_length(self.min_decoding_length)
            .replace_unknowns(self.replace_unknowns)
    }
}
