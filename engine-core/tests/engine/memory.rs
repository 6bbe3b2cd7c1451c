//! A device that runs out of memory. Expected values come from one that has room.

use latimer_engine_core::decode::Strategy;
use latimer_engine_core::engine::{Decode, Source};
use latimer_engine_core::{Error, Result, TokenId};

use crate::toy::{self, Log};
use crate::{START, beam, continuation, endless, ids, sampled};

/// What a burst of requests gives: for each, the tokens reported on the way, and the best result.
fn burst(
    requests: &[(usize, Strategy, usize)],
    alternating: Option<usize>,
    constrain: impl FnOnce(&mut Log),
) -> Vec<Result<(Vec<TokenId>, Vec<TokenId>)>> {
    let (engine, log) = toy::start_alternating(alternating);
    let mut stall = log.lock().unwrap();
    constrain(&mut stall);
    let submit = |(n, (prompt, strategy, tokens)): (u32, &(usize, Strategy, usize))| {
        let (progress, reports) = async_channel::unbounded();
        let request = Decode {
            prompt: vec![START; *prompt],
            search: Some(endless(strategy.clone(), *tokens)),
            progress: Some(progress),
            ..Decode::default()
        };
        (engine.encode_and_decode(Source::Tokens(ids(&[n % 5, 2])), request), reports)
    };
    let pending: Vec<_> = (0..).zip(requests).map(submit).collect();
    drop(stall);
    let results = pending.into_iter().map(|(pending, reports)| {
        let best = pending.wait()?.hypotheses.swap_remove(0).tokens;
        let reports = std::iter::from_fn(|| reports.try_recv().ok());
        Ok((reports.map(|candidate| candidate.token).collect(), best))
    });
    results.collect()
}

fn assert_unchanged(requests: &[(usize, Strategy, usize)], constrain: fn(&mut Log)) {
    let unwrapped =
        |results: Vec<Result<_>>| results.into_iter().collect::<Result<Vec<_>>>().unwrap();
    let expected = unwrapped(burst(requests, None, |_| {}));
    for alternating in [None, Some(2)] {
        assert_eq!(unwrapped(burst(requests, alternating, constrain)), expected);
    }
}

#[test]
fn batches_and_prompts_are_split_until_they_fit() {
    let requests: Vec<_> = (0..9).map(|n| (1 + 5 * (n % 3), beam(1 + n % 2), 6)).collect();
    assert_unchanged(&requests, |log| log.max_rows = Some(3));
}

#[test]
fn sources_wait_for_the_memories_that_decoding_releases() {
    assert_unchanged(&vec![(1, beam(2), 5); 9], |log| log.max_states = Some(2));
}

#[test]
fn searches_that_outgrow_the_pool_together_take_turns_and_report_each_token_once() {
    assert_unchanged(&vec![(1, Strategy::Greedy, 140); 4], |log| log.max_slots = Some(512));
}

#[test]
fn a_full_kv_cache_costs_little_work_and_few_attempts_to_grow() {
    let run = |max_slots| {
        let (engine, log) = toy::start_decoder_only();
        let mut stall = log.lock().unwrap();
        stall.max_slots = max_slots;
        let pending = (0..12).map(|seed| engine.decode(continuation(10, sampled(seed, 200))));
        let pending = Vec::from_iter(pending);
        drop(stall);
        let tokens =
            pending.into_iter().map(|each| each.wait().unwrap().hypotheses.remove(0).tokens);
        let (tokens, log) = (Vec::from_iter(tokens), log.lock().unwrap());
        (tokens, log.rows, log.allocations - log.batches.len())
    };
    let ((expected, least_rows, _), (tokens, rows, other_calls)) = (run(None), run(Some(512)));
    assert_eq!(tokens, expected);
    assert!(2 * rows < 3 * least_rows && other_calls < 30, "{least_rows}, {rows}, {other_calls}");
}

#[test]
fn a_request_that_outgrows_the_kv_cache_does_not_harm_the_next() {
    let (engine, log) = toy::start_decoder_only();
    let short = || Decode { kept: 4, keeps_static: true, ..continuation(5, sampled(1, 9)) };
    let expected = engine.decode(short()).wait().unwrap().hypotheses.remove(0).tokens;
    log.lock().unwrap().max_slots = Some(550);
    let error = engine.decode(continuation(540, sampled(2, 100))).wait().unwrap_err();
    assert!(error.to_string().contains("does not fit in memory even alone"), "{error}");
    assert_eq!(engine.decode(short()).wait().unwrap().hypotheses[0].tokens, expected);
    // One that needs every slot fits, though the KV cache could not have grown to that.
    let fitting = engine.decode(continuation(540, sampled(2, 11))).wait().unwrap();
    assert_eq!(fitting.hypotheses[0].tokens.len(), 11);
}

#[test]
fn a_pool_that_cannot_double_grows_by_less() {
    assert_unchanged(&[(520, Strategy::Greedy, 2)], |log| log.max_slots = Some(700));
}

#[test]
fn only_a_request_that_does_not_fit_alone_fails() {
    let requests = [(1, beam(2), 4), (1, beam(4), 4), (1, beam(3), 4)];
    for alternating in [None, Some(2)] {
        let results = burst(&requests, alternating, |log| log.max_rows = Some(3));
        assert!(matches!(&results[..], [Ok(_), Err(Error::OutOfMemory(_)), Ok(_)]), "{results:?}");

        let results = burst(&requests, alternating, |log| log.max_states = Some(1));
        assert!(results.iter().all(|result| matches!(result, Err(Error::OutOfMemory(_)))));
    }
}
