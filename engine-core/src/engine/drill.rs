//! A fixed amount of work, for timing: its length does not depend on what the model says.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::encoder::Recipient;
use super::reply::Reply;
use super::scheduler::Request;
use super::{Decode, Encoding, Engine, Pending, Source};
use crate::decode::{Beam, Constraint, Search, Strategy};
use crate::{Result, TokenId, ensure_request};

/// A request that is typical of a model.
#[derive(Clone, Debug)]
pub struct Specimen {
    /// What is encoded: no tokens, for a model without an encoder.
    pub source: Source,
    /// What the decoder starts from.
    pub prompt: Vec<TokenId>,
    /// The rules that it usually follows.
    pub constraint: Arc<dyn Constraint>,
}

/// How much of a [`Specimen`] to run.
#[derive(Clone, Copy, Debug)]
pub struct Drill {
    /// The copies that run together.
    pub batch_size: usize,
    /// The hypotheses of each.
    pub beam_size: usize,
    /// The steps that each takes. No token ends it sooner.
    pub tokens: usize,
}

impl Drill {
    /// How long `engine` takes to encode the copies, and then to decode them.
    pub fn time(self, engine: &Engine, specimen: &Specimen) -> Result<(Duration, Duration)> {
        let encodes = !matches!(&specimen.source, Source::Tokens(tokens) if tokens.is_empty());
        let sources = vec![specimen.source.clone(); if encodes { self.batch_size } else { 0 }];
        let start = Instant::now();
        let encodings: Vec<Encoding> = together(engine, sources, |source, reply| {
            Request::Encode(source, Recipient::Caller(reply))
        })?;
        let encoded = start.elapsed();

        let strategy = match self.beam_size {
            1 => Strategy::Greedy,
            size => Strategy::Beam(Beam::new(size)),
        };
        let search = Search {
            constraint: Arc::clone(&specimen.constraint),
            ..Search::new(strategy, Vec::new(), self.tokens)
        };
        let encodings = (0..self.batch_size).map(|index| encodings.get(index).cloned()).collect();
        let results = together(engine, encodings, |encoding, reply| {
            let request = Decode {
                encoding,
                prompt: specimen.prompt.clone(),
                search: Some(search.clone()),
                ..Decode::default()
            };
            Request::Decode(Box::new(request), reply)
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
fn together<I, T>(
    engine: &Engine,
    inputs: Vec<I>,
    request: impl Fn(I, Reply<T>) -> Request,
) -> Result<Vec<T>> {
    let prepare = |input| engine.worker.prepare(|reply| request(input, reply));
    let (requests, results): (Vec<_>, Vec<_>) = inputs.into_iter().map(prepare).unzip();
    engine.worker.send(Request::Together(requests));
    results.into_iter().map(Pending::wait).collect()
}
