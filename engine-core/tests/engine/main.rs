//! Searches and scheduling. Expected values come from scoring whole sequences as prompts, which
//! involves no search, no forked slots and no neighbours.

mod alternation;
mod failures;
mod groups;
mod memory;
mod scheduling;
mod searches;
mod toy;

use latimer_engine_core::TokenId;
use latimer_engine_core::decode::{Beam, Search, Strategy};
use latimer_engine_core::engine::{Decode, Encoding, Engine, Group, Source};
use latimer_engine_core::select::Sampling;

const START: TokenId = TokenId(1);
const END: TokenId = TokenId(0);

fn ids(ids: &[u32]) -> Vec<TokenId> {
    ids.iter().copied().map(TokenId).collect()
}

fn encode(engine: &Engine, source: &[u32]) -> Encoding {
    engine.encode(Source::Tokens(ids(source)), &Group::default()).wait().unwrap()
}

fn search(strategy: Strategy, max_tokens: usize) -> Search {
    Search::new(strategy, vec![END], max_tokens)
}

/// A search that only its length ends.
fn endless(strategy: Strategy, max_tokens: usize) -> Search {
    Search { end_tokens: Vec::new(), ..search(strategy, max_tokens) }
}

fn request(encoding: &Encoding, search: Search) -> Decode {
    Decode {
        encoding: Some(encoding.clone()),
        prompt: vec![START],
        search: Some(search),
        ..Decode::default()
    }
}

/// An endless search whose tokens show any draw that was lost or repeated.
fn sampled(seed: u64, max_tokens: usize) -> Search {
    let sampling = Sampling { temperature: 5.0, top_k: None, top_p: None };
    Search { seed, ..endless(Strategy::Sample { count: 1, sampling }, max_tokens) }
}

/// A request to a model without an encoder.
fn continuation(prompt: usize, search: Search) -> Decode {
    Decode { prompt: vec![START; prompt], search: Some(search), ..Decode::default() }
}

fn beam(size: usize) -> Strategy {
    Strategy::Beam(Beam::new(size))
}
