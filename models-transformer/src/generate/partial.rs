//! Builds a completion, one step at a time.

use latimer_engine_core::decode::Hypothesis;
use latimer_engine_core::{Result, TokenId};

use super::detokenizer::Detokenizer;
use super::plan::Plan;
use super::{Completion, Finish, Step};

/// A hypothesis, as far as it has been detokenized.
pub(super) struct PartialCompletion {
    detokenizer: Detokenizer,
    pub tokens: Vec<TokenId>,
    text: String,
    pub log_prob: f32,
    /// The part of that from before the current search.
    pub earlier: f32,
    pub finish: Option<Finish>,
}

impl PartialCompletion {
    pub(super) fn new(plan: &Plan) -> Result<Self> {
        let before = if plan.continues && plan.options.text { &plan.prompt[..] } else { &[] };
        let detokenizer = Detokenizer::after(&plan.model.tokenizer, before)?;
        Ok(Self {
            detokenizer,
            tokens: Vec::new(),
            text: String::new(),
            log_prob: 0.0,
            earlier: 0.0,
            finish: None,
        })
    }

    pub(super) fn add(
        &mut self,
        plan: &Plan,
        token: TokenId,
        log_prob: Option<f32>,
        finish: Option<Finish>,
    ) -> Result<Step> {
        let (mut text, mut stopped) = (String::new(), false);
        if plan.options.text {
            let shown = Some(token).filter(|_| finish != Some(Finish::End));
            (text, stopped) = self.detokenizer.add(
                &plan.model.tokenizer,
                shown,
                finish.is_some(),
                &plan.options.stops,
            )?;
        }
        self.tokens.push(token);
        self.text += &text;
        self.log_prob += log_prob.unwrap_or(0.0);
        self.finish = stopped.then_some(Finish::Stop).or(finish);
        Ok(Step { token: token.0, text, log_prob, top_tokens: Vec::new(), finish: self.finish })
    }

    /// Adds what it lacks of `found`, which is only the last token if there was no other hypothesis.
    pub(super) fn catch_up(
        &mut self,
        plan: &Plan,
        found: &Hypothesis,
        goes_on: bool,
    ) -> Result<Vec<Step>> {
        let rest = found.tokens.iter().skip(plan.counted() + self.tokens.len()).chain(&found.end);
        let (mut rest, mut steps) = (rest.peekable(), Vec::new());
        let total = self.earlier + found.log_prob;
        while let Some(&token) = rest.next().filter(|_| self.finish.is_none()) {
            let finish = if found.end.is_some() { Finish::End } else { Finish::Length };
            let finish = (rest.peek().is_none() && !goes_on).then_some(finish);
            steps.push(self.add(
                plan,
                token,
                plan.options.is_single().then_some(total - self.log_prob),
                finish,
            )?);
        }
        self.log_prob = total;
        Ok(steps)
    }

    pub(super) fn complete(self, plan: &Plan) -> Completion {
        let finish = self.finish.unwrap_or(Finish::Length);
        Completion {
            warnings: Vec::from_iter(plan.cut_warning().filter(|_| finish == Finish::Length)),
            score: score(plan, self.log_prob, plan.counted() + self.tokens.len()),
            tokens: self.tokens.iter().map(|token| token.0).collect(),
            text: self.text,
            finish,
            prompt_tokens: plan.prompt.len(),
            alternatives: Vec::new(),
        }
    }
}

pub(super) fn score(plan: &Plan, log_prob: f32, tokens: usize) -> f32 {
    log_prob / (tokens.max(1) as f32).powf(plan.options.search.length_penalty)
}
