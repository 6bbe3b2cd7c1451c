//! A hub that refuses, hangs up, stalls or damages a file is asked again.

use std::time::{Duration, SystemTime};

use super::mock_hub::Fault::{self, *};
use super::mock_hub::{COMMIT, MINIMAL, MockHub, REPO, WEIGHTS, content, list, read};
use crate::{Requirements, snapshot};

const BUSY: Fault = Refuses(503, "server: mock");

fn assert_fetches(mock: &MockHub) {
    let snapshot = mock.fetch().unwrap();
    MINIMAL.into_iter().for_each(|name| assert_eq!(read(snapshot.join(name)), content(name)));
}

/// Where each request for the weights since the last call has asked to start.
fn ranges(mock: &MockHub) -> Vec<String> {
    let requests = mock.storage.take_requests().into_iter();
    requests.map(|request| request.headers.get("range").cloned().unwrap_or_default()).collect()
}

#[test]
fn any_one_request_may_fail_in_any_way() {
    let clean = MockHub::with_files(&MINIMAL);
    clean.fetch().unwrap();
    for place in 0..clean.hub.take_requests().len() {
        for fault in [BUSY, Refuses(429, "server: mock"), HangsUp, StopsAfter(10)] {
            let mock = MockHub::with_files(&MINIMAL);
            mock.hub_faults.set(&[vec![None; place], vec![fault]].concat());
            assert_fetches(&mock);
        }
    }
}

#[test]
fn pauses_double_and_the_sixth_failure_is_final() {
    let mock = MockHub::with_files(&MINIMAL);
    mock.hub_faults.set(&[408, 500, 502, 504, 429, 503].map(|n| Refuses(n, "server: mock")));
    assert!(mock.fetch().unwrap_err().to_string().contains("HTTP 503"));
    assert_eq!(mock.take_pauses(), [0.5, 1.0, 2.0, 4.0, 8.0]);
}

#[test]
fn the_pause_is_as_long_as_the_hub_asks() {
    let mock = MockHub::with_files(&MINIMAL);
    mock.hub_faults.set(&[
        Refuses(429, "retry-after: 7"),
        Refuses(429, r#"ratelimit: "api";r=0;t=55"#),
        Refuses(500, r#"ratelimit: "api";r=9;t=55"#),
    ]);
    mock.storage_faults.set(&[Refuses(503, "retry-after: 120")]);
    assert_fetches(&mock);
    assert_eq!(mock.take_pauses(), [7.0, 55.0, 2.0, 120.0]);

    let mock = MockHub::with_files(&MINIMAL);
    let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(300));
    mock.hub_faults.set(&[Refuses(503, format!("retry-after: {date}").leak())]);
    assert_fetches(&mock);
    assert!(matches!(mock.take_pauses()[..], [100.0..=300.0]));
}

#[test]
fn a_refusal_that_will_last_is_not_waited_for() {
    for (fault, advice) in [
        (Refuses(429, "retry-after: 3600"), "try again in 3600 s"),
        (Refuses(404, "retry-after: 1"), "check the id"),
    ] {
        let mock = MockHub::with_files(&MINIMAL);
        mock.hub_faults.set(&[fault]);
        assert!(mock.fetch().unwrap_err().to_string().contains(advice));
        assert!(mock.take_pauses().is_empty());
    }
}

#[test]
fn a_transfer_is_resumed_for_as_long_as_it_gets_further() {
    let mock = MockHub::with_files(&MINIMAL);
    mock.storage_faults.set(&[StopsAfter(100); 8]);
    assert_fetches(&mock);
    assert_eq!(ranges(&mock)[1..], Vec::from_iter((1..=8).map(|n| format!("bytes={n}00-"))));
}

#[test]
fn a_transfer_that_stalls_is_resumed() {
    let mut mock = MockHub::with_files(&MINIMAL);
    mock.settings.patience = Duration::from_millis(500);
    mock.storage_faults.set(&[StallsAfter(100)]);
    assert_fetches(&mock);
    assert_eq!(ranges(&mock).last().unwrap(), "bytes=100-");
}

#[test]
fn an_interrupted_download_is_not_visible_and_resumes_at_the_next_fetch() {
    let mock = MockHub::with_files(&MINIMAL);
    mock.storage_faults.set(&[&[StopsAfter(100)][..], &[StopsAfter(0); 5]].concat());
    let message = mock.fetch().unwrap_err().to_string();
    assert!(message.contains("model.safetensors failed"), "{message}");
    assert!(!mock.cached("snapshots").join(COMMIT).join(WEIGHTS).exists());

    let mut reports = Vec::new();
    let snapshot =
        snapshot::fetch(&mock.settings, REPO, Requirements::default(), &mut |progress| {
            reports.push((progress.file.to_owned(), progress.done, progress.total));
        });
    assert_eq!(read(snapshot.unwrap().directory.join(WEIGHTS)), content(WEIGHTS));
    let total = content(WEIGHTS).len() as u64;
    assert_eq!(reports.first(), Some(&(WEIGHTS.to_owned(), 100, total)));
    assert_eq!(reports.last(), Some(&(WEIGHTS.to_owned(), total, total)));
}

#[test]
fn a_transfer_that_goes_wrong_starts_afresh() {
    for faults in [
        &[StopsAfter(100), IgnoresRange][..],
        &[SendsTooMuch],
        &[FlipsABit],
        &[StopsAfter(100), FlipsABit],
    ] {
        let mock = MockHub::with_files(&MINIMAL);
        mock.storage_faults.set(faults);
        assert_fetches(&mock);
    }
}

#[test]
fn a_small_file_is_checked_too() {
    let mock = MockHub::with_files(&MINIMAL);
    // The listing, and for each of HEAD and GET a redirect and its target.
    mock.hub_faults.set(&[None, None, None, None, FlipsABit]);
    assert_fetches(&mock);
    let requests = mock.hub.take_requests().into_iter().filter(|request| request.method == "GET");
    assert_eq!(requests.filter(|request| request.path == "/small/config.json").count(), 2);
}

#[test]
fn a_file_that_always_arrives_damaged_never_enters_the_cache() {
    let mock = MockHub::with_files(&MINIMAL);
    mock.storage_faults.set(&[FlipsABit; 3]);
    let message = mock.fetch().unwrap_err().to_string();
    assert!(message.contains("model.safetensors differed from the hub's hash"), "{message}");
    let others = ["config.json", "tokenizer.json"];
    assert_eq!(list(&mock.cached("snapshots").join(COMMIT)), others);
    assert!(list(&mock.cached("blobs")).iter().all(|blob| blob.len() == 40));
}
