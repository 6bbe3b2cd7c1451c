//! A generation under way.

use std::collections::VecDeque;
use std::fmt;

use async_channel::Receiver;
use latimer_engine_core::decode::Hypothesis;
use latimer_engine_core::select::Candidate;
use latimer_engine_core::{Error, Result};

use super::partial::{PartialCompletion, score};
use super::plan::{Plan, Running};
use super::{Completion, GenerateOptions, Step};

/// Yields the best hypothesis's steps, and ends after an error. Dropping it cancels the work.
pub struct Generation {
    plan: Plan,
    running: Option<Running>,
    best: PartialCompletion,
    /// The steps that are known, and have not been yielded.
    ready: VecDeque<Step>,
    alternatives: Vec<Completion>,
    failure: Option<Error>,
}

impl Generation {
    pub(super) fn start(plan: Plan) -> Result<Self> {
        Ok(Self {
            best: PartialCompletion::new(&plan)?,
            running: (plan.room() > 0).then(|| plan.run(&[])),
            plan,
            ready: VecDeque::new(),
            alternatives: Vec::new(),
            failure: None,
        })
    }

    /// Starts another generation from the same prompt, whose tokens it shares.
    pub fn fork(&self, options: &GenerateOptions) -> Result<Self> {
        self.plan.fork(options)
    }

    /// The next step, or nothing at the end. A call that is dropped loses nothing.
    pub async fn next(&mut self) -> Result<Option<Step>> {
        while self.ready.is_empty() && self.running.is_some() {
            if let Err(error) = self.advance().await {
                self.running = None;
                return Err(self.failure.insert(error).clone());
            }
        }
        Ok(self.ready.pop_front())
    }

    /// Waits until it has ended. The result includes the steps that have been yielded.
    pub async fn finish(mut self) -> Result<Completion> {
        while self.next().await?.is_some() {}
        let best = Completion { alternatives: self.alternatives, ..self.best.complete(&self.plan) };
        self.failure.map_or(Ok(best), Err)
    }

    /// The same, but it blocks.
    pub fn wait(self) -> Result<Completion> {
        futures_lite::future::block_on(self.finish())
    }

    /// Waits for the next token, or for the end of the search.
    async fn advance(&mut self) -> Result<()> {
        let Some(running) = &mut self.running else { return Ok(()) };
        self.plan.options.search.group.cancellation().check()?;
        if let Ok(Candidate { token, log_prob }) = running.tokens.recv().await {
            let step = self.best.add(&self.plan, token, Some(log_prob), None)?;
            self.ready.push_back(with_top_tokens(step, &running.top_tokens));
            self.running.take_if(|_| self.best.finish.is_some());
            return Ok(());
        }
        let (mut found, is_partial) = ((&mut running.result).await?.hypotheses, running.is_partial);
        let top_tokens = running.top_tokens.clone();
        self.running = None;
        let plan = &self.plan;
        let rank = |each: &Hypothesis| {
            score(plan, each.log_prob, each.tokens.len() + each.end.iter().len())
        };
        found.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
        found.truncate(plan.options.search.hypotheses);
        let mut found = found.into_iter();
        if let Some(best) = found.next() {
            let goes_on = is_partial && best.end.is_none();
            let steps = self.best.catch_up(plan, &best, goes_on)?;
            self.ready.extend(steps.into_iter().map(|step| with_top_tokens(step, &top_tokens)));
            if self.best.finish.is_none() && goes_on {
                self.best.earlier = self.best.log_prob;
                self.running = Some(plan.run(&self.best.tokens));
            }
        }
        for other in found {
            let mut partial = PartialCompletion::new(plan)?;
            partial.catch_up(plan, &other, false)?;
            self.alternatives.push(partial.complete(plan));
        }
        Ok(())
    }
}

/// The engine sends a step's top tokens before its token.
fn with_top_tokens(step: Step, sent: &Receiver<Vec<Candidate>>) -> Step {
    let top = sent.try_recv().into_iter().flatten();
    Step { top_tokens: top.map(|it| (it.token.0, it.log_prob)).collect(), ..step }
}

impl fmt::Debug for Generation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Generation")
            .field("tokens", &self.best.tokens.len())
            .finish_non_exhaustive()
    }
}
