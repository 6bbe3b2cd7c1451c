//! A fixed amount of work, for timing: its length does not depend on what the model says.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::encoder::Recipient;
use super::pending::Reply;
use super::scheduler::Message;
use super::{Decode, Encoding, Engine, Group, Pending, Source};
use crate::decode::{Beam, Constraint, Search, Strategy};
use crate::{Result, TokenId, ensure_request};

/// A request that is typical of a model.
#[derive(Clone, Debug)]
pub struct Workload {
    /// What is encoded: no tokens, for a model without an encoder.
    pub source: Source,
    /// What the decoder starts from.
    pub prompt: Vec<TokenId>,
    /// The rules that it usually follows.
    pub constraint: Arc<dyn Constraint>,
}

/// How much of a [`Workload`] to run.
#[derive(Clone, Copy, Debug)]
pub struct Benchmark {
    /// The copies that run together.
    pub batch_size: usize,
    /// The hypotheses of each.
    pub beam_size: usize,
    /// The steps that each takes. No token ends it sooner.
    pub tokens: usize,
}

impl Benchmark {
    /// How long `engine` takes to pass the copies of `source` through its first forward graph.
    pub fn time_forward(self, engine: &Engine, source: &Source) -> Result<Duration> {
        let (sources, start) = (vec![source.clone(); self.batch_size], Instant::now());
        together(engine, sources, |source, reply| {
            Message::Encode(source, Recipient::Values(0, reply))
        })?;
        Ok(start.elapsed())
    }

    /// How long `engine` takes to encode the copies, and then to decode them.
    pub fn time(self, engine: &Engine, workload: &Workload) -> Result<(Duration, Duration)> {
        let encodes = !matches!(&workload.source, Source::Tokens(tokens) if tokens.is_empty());
        let sources = vec![workload.source.clone(); if encodes { self.batch_size } else { 0 }];
        let start = Instant::now();
        let encodings: Vec<Encoding> = together(engine, sources, |source, reply| {
            Message::Encode(source, Recipient::Caller(reply))
        })?;
        let encoded = start.elapsed();

        let strategy = match self.beam_size {
            1 => Strategy::Greedy,
            size => Strategy::Beam(Beam::new(size)),
        };
        let search = Search {
            constraint: Arc::clone(&workload.constraint),
            ..Search::new(strategy, Vec::new(), self.tokens)
        };
        let encodings = (0..self.batch_size).map(|index| encodings.get(index).cloned()).collect();
        let results = together(engine, encodings, |encoding, reply| {
            let request = Decode {
                encoding,
                prompt: workload.prompt.clone(),
                search: Some(search.clone()),
                ..Decode::default()
            };
            Message::Decode(Box::new(request), reply)
        })?;
        let decoded = start.elapsed() - encoded;

        let lengths = results.iter().flat_map(|result| &result.hypotheses).map(|h| h.tokens.len());
        let reached = lengths.min().unwrap_or(0);
        ensure_request!(
            reached == self.tokens,
            "the model has room for only {reached} tokens, not {}",
            self.tokens
        );
        Ok((encoded, decoded))
    }
}

/// Makes a request of each of `inputs`, such that the scheduler sees them all at once.
fn together<I, T: Send + 'static>(
    engine: &Engine,
    inputs: Vec<I>,
    request: impl Fn(I, Reply<T>) -> Message,
) -> Result<Vec<T>> {
    let prepare = |input| {
        let (reply, pending) = engine.worker.prepare(Group::default());
        (request(input, reply), pending)
    };
    let (requests, results): (Vec<_>, Vec<_>) = inputs.into_iter().map(prepare).unzip();
    engine.worker.send(Message::Together(requests));
    results.into_iter().map(Pending::wait).collect()
}
