//! Batching, memory, cancellation and failure.

use std::sync::Arc;

use latimer_engine_core::TokenId;
use latimer_engine_core::decode::{Search, Strategy};
use latimer_engine_core::engine::{Cancellation, Decode, Decoded, Group, Probe, Source};
use latimer_engine_core::select::Rules;

use crate::toy::{self, POSITIONS};
use crate::{START, beam, encode, endless, ids, request};

fn best(decoded: Decoded) -> (Vec<TokenId>, f32) {
    (decoded.hypotheses[0].tokens.clone(), decoded.hypotheses[0].log_prob)
}

#[test]
fn requests_share_steps_take_vacated_places_and_keep_their_own_results() {
    let (engine, log) = toy::start();
    let requests: Vec<Decode> = (0..12)
        .map(|n| {
            let search = endless(beam(2), if n == 0 { 60 } else { 3 + n as usize % 3 });
            Decode {
                prompt: vec![START; 1 + 7 * (n as usize % 4)],
                ..request(&encode(&engine, &[n % 5, 2]), search)
            }
        })
        .collect();
    let alone: Vec<_> = requests
        .iter()
        .map(|request| best(engine.decode(request.clone()).wait().unwrap()))
        .collect();

    let mut stall = log.lock().unwrap();
    stall.batches.clear();
    let pending: Vec<_> = requests.into_iter().map(|request| engine.decode(request)).collect();
    drop(stall);
    assert_eq!(
        pending.into_iter().map(|pending| best(pending.wait().unwrap())).collect::<Vec<_>>(),
        alone
    );

    // All the short requests came and went during the long one's sixty steps, eight sequences at most.
    let batches = &log.lock().unwrap().batches;
    assert_eq!((batches.len(), batches.iter().max()), (60, Some(&8)));
}

#[test]
fn shares_limit_how_many_requests_run_together() {
    let (engine, log) = toy::start();
    let template = Decode {
        share: 1.0 / 3.0,
        ..request(&encode(&engine, &[2]), endless(Strategy::Greedy, 9))
    };
    let expected = best(engine.decode(template.clone()).wait().unwrap());

    let stall = log.lock().unwrap();
    let submit = |_| {
        engine.encode_and_decode(
            Source::Tokens(ids(&[2])),
            Decode { encoding: None, ..template.clone() },
        )
    };
    let pending: Vec<_> =
        (0..3).map(submit).chain((0..6).map(|_| engine.decode(template.clone()))).collect();
    drop(stall);
    assert!(pending.into_iter().all(|pending| best(pending.wait().unwrap()) == expected));
    assert_eq!(log.lock().unwrap().batches.iter().max(), Some(&3));
}

#[test]
fn a_source_waits_while_an_urgent_result_is_held_but_gives_way_only_eight_times() {
    let (engine, log) = toy::start();
    let source = || Source::Tokens(ids(&[2]));
    let urgently = || engine.encode(source(), &Group::default().urgent()).wait().unwrap();
    let encoded = || log.lock().unwrap().batches.iter().sum::<usize>();

    let first = urgently();
    let ordinary = engine.encode(source(), &Group::default());
    let mut held = Vec::from_iter((0..7).map(|_| urgently()));
    assert_eq!(encoded(), 8);
    held.push(urgently());
    ordinary.wait().unwrap();

    let ordinary = engine.encode(source(), &Group::default());
    drop((first, held));
    ordinary.wait().unwrap();
    assert_eq!(encoded(), 11);
}

#[test]
fn the_pool_grows_only_for_what_is_alive() {
    let (engine, log) = toy::start();
    let encoding = encode(&engine, &[2]);
    for _ in 0..5 {
        engine.decode(request(&encoding, endless(beam(8), 100))).wait().unwrap();
    }
    assert_eq!(log.lock().unwrap().pool_slots, 0, "beams share their past, and slots are reused");
    engine.decode(request(&encoding, endless(Strategy::Greedy, 600))).wait().unwrap();
    assert_eq!(log.lock().unwrap().pool_slots, 1024);
}

#[test]
fn a_memory_is_released_after_its_last_holder() {
    let (engine, log) = toy::start();
    let kept = encode(&engine, &[3, 4]);
    let before = engine.read(&kept).wait().unwrap();
    for _ in 0..20 {
        engine
            .decode(request(&encode(&engine, &[2]), endless(Strategy::Greedy, 2)))
            .wait()
            .unwrap();
    }
    assert!(
        log.lock().unwrap().states <= 4,
        "the pool, the kept memory, and at most two on their way out"
    );
    assert_eq!(engine.read(&kept).wait().unwrap(), before);
}

#[test]
fn dropping_a_pending_result_cancels_its_work() {
    let (engine, log) = toy::start();
    let encoding = encode(&engine, &[2]);
    let stall = log.lock().unwrap();
    drop(engine.decode(request(&encoding, endless(Strategy::Greedy, 600))));
    drop(stall);
    drop(engine);
    assert!(log.lock().unwrap().batches.len() <= 2);
}

#[test]
fn a_cancellation_ends_waiting_and_running_requests_in_an_error_even_if_it_panics() {
    for panics in [false, true] {
        let (engine, log) = toy::start();
        let (encoding, seen) = (encode(&engine, &[2]), Arc::clone(&log));
        let group = Group::default().cancelled_by(Cancellation::when(move || {
            let is_late = seen.lock().unwrap().batches.len() > 5;
            assert!(!(panics && is_late));
            is_late
        }));
        let template = request(&encoding, endless(beam(2), 600));
        let submit = |_| engine.decode(Decode { group: group.clone(), ..template.clone() });
        for pending in Vec::from_iter((0..20).map(submit)) {
            assert_eq!(pending.wait().unwrap_err().to_string(), "the request was cancelled");
        }
        assert!(log.lock().unwrap().batches.len() <= 7);
        engine.decode(request(&encoding, endless(beam(2), 3))).wait().unwrap();
    }
}

#[test]
fn a_bad_request_is_refused_without_harm_to_its_neighbours() {
    let ((engine, log), (other, _)) = (toy::start(), toy::start());
    let good = request(&encode(&engine, &[2]), endless(beam(2), 9));
    let probing = |position, token| Decode {
        probes: vec![Probe::new(position, ids(&[token]))],
        ..good.clone()
    };
    let banned = [TokenId(0)..TokenId(5)].into_iter().collect();
    let nothing = Arc::new(Rules { banned, ..Rules::default() });
    let searching = |search| Decode { search: Some(search), ..good.clone() };
    let mistakes = [
        (Decode { prompt: Vec::new(), ..good.clone() }, "too short"),
        (Decode { prompt: ids(&[5]), ..good.clone() }, "outside the vocabulary"),
        (Decode { prompt: vec![START; POSITIONS + 1], ..good.clone() }, "positions"),
        (Decode { encoding: None, ..good.clone() }, "needs an encoder result"),
        (Decode { encoding: Some(encode(&other, &[2])), ..good.clone() }, "another model"),
        (probing(1, 0), "within the prompt"),
        (probing(0, 5), "outside the vocabulary"),
        (searching(endless(beam(0), 9)), "hypotheses"),
        (searching(Search { constraint: nothing, ..endless(beam(2), 9) }), "no token is possible"),
    ];

    let stall = log.lock().unwrap();
    let neighbour = engine.decode(good);
    let refusals = mistakes.map(|(request, cause)| (engine.decode(request), cause));
    let features = engine.encode(Source::Features(vec![0.0; 8]), &Group::default());
    drop(stall);
    for (refusal, cause) in refusals {
        let message = refusal.wait().unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert!(features.wait().unwrap_err().to_string().contains("takes tokens"));
    assert_eq!(neighbour.wait().unwrap().hypotheses[0].tokens.len(), 9);
}

#[test]
fn a_failed_run_reaches_the_caller_and_the_engine_carries_on() {
    let (engine, log) = toy::start();
    let request = request(&encode(&engine, &[2]), endless(beam(2), 5));
    log.lock().unwrap().fail = true;
    assert_eq!(
        engine.decode(request.clone()).wait().unwrap_err().to_string(),
        "the device fell off the bus"
    );
    assert_eq!(
        engine.encode(Source::Tokens(ids(&[2])), &Group::default()).wait().unwrap_err().to_string(),
        "the device fell off the bus"
    );
    log.lock().unwrap().fail = false;
    assert_eq!(best(engine.decode(request).wait().unwrap()).0.len(), 5);
}

#[test]
fn a_panic_in_the_backend_reaches_every_caller_with_its_cause() {
    let (engine, log) = toy::start();
    log.lock().unwrap().panic = true;
    for _ in 0..2 {
        let error = engine.encode(Source::Tokens(ids(&[2])), &Group::default()).wait().unwrap_err();
        assert_eq!(error.to_string(), "the engine has stopped: the device caught fire");
    }
}
