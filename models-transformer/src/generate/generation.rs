//! A generation under way.

use std::collections::VecDeque;
use std::fmt;

use latimer_engine_core::decode::Hypothesis;
use latimer_engine_core::select::Candidate;
use latimer_engine_core::{Error, Result};

use super::draft::{Draft, score};
use super::plan::{Plan, Running};
use super::{Completion, GenerateOptions, Step};

/// Yields the best hypothesis's steps, and ends after an error. Dropping it cancels the work.
pub struct Generation {
    plan: Plan,
    running: Option<Running>,
    best: Draft,
    /// The steps that are known, and have not been yielded.
    ready: VecDeque<Step>,
    alternatives: Vec<Completion>,
    failure: Option<Error>,
}

impl Generation {
    pub(super) fn start(plan: Plan) -> Result<Self> {
        Ok(Self {
            best: Draft::new(&plan)?,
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

    /// Blocks until it has ended. The result includes the steps that have been yielded.
    pub fn wait(mut self) -> Result<Completion> {
        self.by_ref().for_each(drop);
        let best = Completion { alternatives: self.alternatives, ..self.best.complete(&self.plan) };
        self.failure.map_or(Ok(best), Err)
    }

    /// Waits for the next token, or for the end of the search.
    fn advance(&mut self, running: Running) -> Result<()> {
        let cancellation = &self.plan.options.search.cancellation;
        if let Some(Candidate { token, log_prob }) = cancellation.receive(&running.tokens) {
            self.ready.push_back(self.best.add(&self.plan, token, Some(log_prob), None)?);
            self.running = self.best.finish.is_none().then_some(running);
            return Ok(());
        }
        let mut found = cancellation.wait(running.result)?.hypotheses;
        let plan = &self.plan;
        let rank = |each: &Hypothesis| {
            score(plan, each.log_prob, each.tokens.len() + each.end.iter().len())
        };
        found.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
        found.truncate(plan.options.search.hypotheses);
        let mut found = found.into_iter();
        if let Some(best) = found.next() {
            let goes_on = running.is_partial && best.end.is_none();
            self.ready.extend(self.best.catch_up(plan, &best, goes_on)?);
            if self.best.finish.is_none() && goes_on {
                self.best.earlier = self.best.log_prob;
                self.running = Some(plan.run(&self.best.tokens));
            }
        }
        for other in found {
            let mut draft = Draft::new(plan)?;
            draft.catch_up(plan, &other, false)?;
            self.alternatives.push(draft.complete(plan));
        }
        Ok(())
    }
}

impl Iterator for Generation {
    type Item = Result<Step>;

    fn next(&mut self) -> Option<Result<Step>> {
        while self.ready.is_empty() {
            let running = self.running.take()?;
            if let Err(error) = self.advance(running) {
                return Some(Err(self.failure.insert(error).clone()));
            }
        }
        self.ready.pop_front().map(Ok)
    }
}

impl fmt::Debug for Generation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Generation")
            .field("tokens", &self.best.tokens.len())
            .finish_non_exhaustive()
    }
}
