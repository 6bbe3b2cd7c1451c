//! Turns a prompt of text, of messages or of tokens into a search.

use std::sync::Arc;

use async_channel::Receiver;
use latimer_engine_core::decode::{Constraint, Repetition, Search};
use latimer_engine_core::engine::{Decode, Decoded, Pending, TopTokens};
use latimer_engine_core::select::{Candidate, Rules};
use latimer_engine_core::{Result, TokenId, ensure_request};

use super::defaults::Defaults;
use super::penalties::CountPenalties;
use super::{GenerateOptions, Generation, LanguageModel, Message, ids};
use crate::build::GeneratorGraph;
use crate::translate::{TextRules, search};

/// All that is known about a generation before its search.
pub(super) struct Plan {
    pub model: Arc<LanguageModel>,
    pub options: GenerateOptions,
    pub prompt: Arc<[TokenId]>,
    /// How many of the prompt's first tokens are static, and how many `cache_prompt` keeps.
    fixed: usize,
    cached: usize,
    /// Whether the text goes on from the prompt's, rather than answering it.
    pub continues: bool,
    ends: Vec<TokenId>,
    defaults: Arc<Defaults>,
}

/// A search that is under way.
pub(super) struct Running {
    pub tokens: Receiver<Candidate>,
    /// Those of each step, if they are wanted.
    pub top_tokens: Receiver<Vec<Candidate>>,
    pub result: Pending<Decoded>,
    /// Whether it will stop where the other decoder has to take over.
    pub is_partial: bool,
}

/// A plan's rules for each token.
#[derive(Debug)]
struct PlanRules {
    prompt: Arc<[TokenId]>,
    /// How much of that `text` sees, as if it had been generated.
    seen: usize,
    text: TextRules,
    penalties: CountPenalties,
    defaults: Arc<Defaults>,
    /// The tokens of a hypothesis that are the prompt's, and the most that may follow.
    counted: usize,
    most: usize,
}

impl LanguageModel {
    /// Starts to continue `text`.
    pub fn continue_text(
        self: &Arc<Self>,
        text: &str,
        options: &GenerateOptions,
    ) -> Result<Generation> {
        let mut prompt = self.tokenize(options.static_prompt.chars().chain(text.chars()), true)?;
        if prompt.is_empty() {
            prompt.extend(self.markers.start);
        }
        // The last token of the static text may merge with what follows it.
        let fixed = match options.static_prompt.as_str() {
            "" => 0,
            text => common_prefix_len(&self.tokenizer.encode(text)?, &prompt),
        };
        let cached = prompt.len();
        self.start(prompt.into(), (fixed, cached), true, options)
    }

    /// Starts to continue `tokens`.
    pub fn continue_tokens(
        self: &Arc<Self>,
        tokens: &[u32],
        options: &GenerateOptions,
    ) -> Result<Generation> {
        let fixed = &options.static_tokens;
        self.check_length(fixed.len() + tokens.len())?;
        let lengths = (fixed.len(), fixed.len() + tokens.len());
        self.start([fixed.clone(), ids(tokens)].concat().into(), lengths, true, options)
    }

    /// Starts to write the assistant's answer to `messages`.
    pub fn answer(
        self: &Arc<Self>,
        messages: &[Message],
        options: &GenerateOptions,
    ) -> Result<Generation> {
        ensure_request!(
            options.static_prompt.is_empty(),
            "a chat has no static prompt; give it a system message, and cache the prompt"
        );
        let prompt = self.chat_prompt(messages, true)?;
        // A template may open this answer with text, such as `<think>`, that it leaves out of later
        // prompts. A recurrent state that had read that text would be of no use to them.
        let cached = match self.is_recurrent && options.cache_prompt {
            true => common_prefix_len(&self.chat_prompt(messages, false)?, &prompt),
            false => prompt.len(),
        };
        self.start(prompt.into(), (0, cached), false, options)
    }

    fn start(
        self: &Arc<Self>,
        prompt: Arc<[TokenId]>,
        (fixed, cached): (usize, usize),
        continues: bool,
        options: &GenerateOptions,
    ) -> Result<Generation> {
        self.check(options)?;
        self.check_prompt(&prompt)?;
        let mut ends = options.end_tokens.clone();
        if ends.is_empty() {
            ends.clone_from(&self.markers.ends);
            if !continues {
                ends.extend(
                    self.tokenizer.special("eos_token")?.filter(|end| end.index() < self.logits),
                );
            }
        }
        let defaults = self.defaults(options)?;
        let plan = Plan {
            model: Arc::clone(self),
            options: defaults.fill(options, prompt.len())?,
            defaults,
            prompt,
            fixed,
            cached,
            continues,
            ends,
        };
        Generation::start(plan)
    }
}

fn common_prefix_len(a: &[TokenId], b: &[TokenId]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

impl Plan {
    /// Starts another generation from the same prompt.
    pub(super) fn fork(&self, options: &GenerateOptions) -> Result<Generation> {
        self.model.start(
            Arc::clone(&self.prompt),
            (self.fixed, self.cached),
            self.continues,
            options,
        )
    }

    /// The prompt's tokens that count as generated ones.
    pub(super) fn counted(&self) -> usize {
        if self.options.count_prompt {
            (self.prompt.len() - self.fixed).saturating_sub(1)
        } else {
            0
        }
    }

    /// The most tokens that can be generated.
    pub(super) fn room(&self) -> usize {
        // The last is never fed back, so it needs no place in the context.
        let left = self.model.context - self.prompt.len() + 1;
        self.options.most_tokens().saturating_sub(self.counted()).min(left)
    }

    /// What to say of a text that used all its room, unless the caller set that limit.
    pub(super) fn cut_warning(&self) -> Option<String> {
        let (tokens, context) = (self.room(), self.model.context);
        if tokens + self.counted() < self.options.most_tokens() {
            return Some(format!(
                "the text was cut after {tokens} tokens, at the end of the model's context of {context}"
            ));
        }
        let by_default = !self.options.chosen.max_length;
        by_default
            .then(|| format!("the text was cut after {tokens} tokens, the default maximum length"))
    }

    /// Searches on from the tokens that have been `generated`, which leave some room.
    pub(super) fn run(&self, generated: &[TokenId]) -> Running {
        let (model, options) = (&self.model, &self.options);
        let prompt = [&self.prompt[..], generated].concat();
        // One hypothesis changes decoders where Transformers does. Several have to choose at once.
        let short_room = model.long_after.saturating_sub(self.prompt.len()).saturating_add(1);
        let outgrows = self.room() > short_room;
        let long = prompt.len() > model.long_after || (outgrows && !options.is_single());
        let is_partial = outgrows && !long;
        let max_tokens = self.counted() + if is_partial { short_room } else { self.room() };

        let seen =
            if options.penalise_prompt && !options.count_prompt { self.prompt.len() } else { 0 };
        let rules = TextRules {
            mask: None,
            suppressed: options
                .suppress_sequences
                .iter()
                .filter(|run| !run.is_empty())
                .cloned()
                .collect(),
            end_tokens: self.ends.clone(),
            min_length: options.search.min_length.saturating_add(seen),
            repetition: Repetition {
                penalty: options.search.repetition_penalty,
                ngram: options.search.no_repeat_ngram_size,
            },
        };
        let search = Search {
            forced: self.counted() + generated.len(),
            constraint: Arc::new(PlanRules {
                prompt: Arc::clone(&self.prompt),
                seen,
                text: rules.clone(),
                penalties: CountPenalties {
                    frequency: options.frequency_penalty,
                    presence: options.presence_penalty,
                },
                defaults: Arc::clone(&self.defaults),
                counted: self.counted(),
                most: options.most_tokens().saturating_sub(self.counted()),
            }),
            ..search(&options.search, options.search.hypotheses, None, rules, max_tokens)
        };
        let (progress, tokens) = async_channel::unbounded();
        let (sender, top_tokens) = async_channel::unbounded();
        let request = Decode {
            variant: GeneratorGraph { long, logits: false }.variant(),
            kept: if options.cache_prompt { self.cached } else { self.fixed },
            keeps_static: !options.cache_prompt,
            speculates: options.guess_ahead,
            share: options.search.share(prompt.len()),
            group: options.search.group.clone(),
            prompt,
            search: Some(search),
            progress: Some(progress),
            top_tokens: (options.top_tokens > 0)
                .then_some(TopTokens { count: options.top_tokens, sender }),
            ..Decode::default()
        };
        Running { tokens, top_tokens, result: model.engine.decode(request), is_partial }
    }
}

impl Constraint for PlanRules {
    fn rules(&self, generated: &[TokenId]) -> Rules {
        let mut rules = self.text.rules(&[&self.prompt[..self.seen], generated].concat());
        self.penalties.apply(&mut rules, generated);
        let index = generated.len() - self.counted;
        self.defaults.constrain(&mut rules, index, self.most, self.prompt.len());
        rules
    }
}
