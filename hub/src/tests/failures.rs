//! Each way of failing has its own line, and none lets a token or a file go astray.

use super::mock_hub::*;
use super::server::{Server, response};
use crate::{ErrorKind, Requirements, snapshot};

/// The error from a hub that sends `answer` to every request.
fn message_for(answer: Vec<u8>) -> String {
    let hub = Server::start(move |_| answer.clone());
    let home = tempfile::tempdir().unwrap();
    let outcome =
        snapshot::fetch(&settings(&hub, home.path()), REPO, Requirements::default(), &mut |_| {});
    let message = outcome.unwrap_err().of(REPO).to_string();
    assert!(message.starts_with("cannot fetch owner/model: ") && !message.contains('\n'));
    message
}

#[test]
fn each_refusal_says_what_to_do() {
    for (status, advice) in [
        (401, "set HF_TOKEN"),
        (403, "accept its terms"),
        (404, "check the id"),
        (503, "try again later"),
    ] {
        let message = message_for(response(status, &[], b""));
        assert!(message.contains(&format!("HTTP {status}")) && message.contains(advice));
    }
}

#[test]
fn a_hub_that_hangs_up_is_unreachable() {
    assert!(message_for(Vec::new()).contains("cannot be reached"));
}

#[test]
fn answers_that_the_hub_never_gives_point_at_the_endpoint() {
    for answer in [
        response(200, &[], b"<html>Sign in to this network</html>"),
        response(200, &[], br#"{"sha": "../elsewhere", "siblings": []}"#),
        response(302, &["location: /again".to_owned()], b""),
    ] {
        assert!(message_for(answer).contains("check HF_ENDPOINT"));
    }
}

#[test]
fn offline_an_absent_model_is_an_error_and_no_request() {
    let mut mock = MockHub::with_files(&MINIMAL);
    mock.settings.offline = true;
    assert!(mock.fetch().unwrap_err().to_string().contains("HF_HUB_OFFLINE is set"));
    assert!(mock.hub.take_requests().is_empty());
}

#[test]
fn an_id_cannot_name_a_path_outside_the_cache() {
    let mock = MockHub::with_files(&MINIMAL);
    let ids = ["", "..", "../x", "a/..", "/a", "a/", "a/b/c", "a\\b", "C:x", "a--b", "a?b", "a\nb"];
    for id in ids.into_iter().chain(["a@", "@a", "a@..", "a@b/../..", "a@/b", "a@b?c", "a@b@c"]) {
        let outcome = mock.fetch_named(id);
        assert!(matches!(outcome, Err(ErrorKind::InvalidId)), "{id:?}");
    }
    assert!(mock.hub.take_requests().is_empty() && !mock.settings.cache.exists());
}

#[test]
fn the_token_goes_to_the_hub_and_not_to_where_it_redirects() {
    let mut mock = MockHub::with_files(&MINIMAL);
    mock.settings.token = Some("example".to_owned());
    mock.storage_faults.set(&[Fault::HangsUp, Fault::StopsAfter(9)]);
    mock.fetch().unwrap();
    for request in mock.hub.take_requests() {
        assert_eq!(request.headers["authorization"], "Bearer example");
    }
    let elsewhere = mock.storage.take_requests();
    assert_eq!(elsewhere.len(), 3);
    assert!(elsewhere.iter().all(|request| !request.headers.contains_key("authorization")));
}

#[test]
fn a_proxy_is_asked_in_place_of_the_hub() {
    let proxy = Server::start(|_| response(502, &[], b""));
    let mut mock = MockHub::with_files(&MINIMAL);
    mock.settings.proxy = Some(ureq::Proxy::new(&proxy.url).unwrap());
    mock.fetch().unwrap_err();
    assert_eq!(proxy.take_requests().len(), 1);
    assert!(mock.hub.take_requests().is_empty());
}

#[test]
fn a_cache_or_certificate_file_that_cannot_be_used_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let name = file.path().to_str().unwrap();
    let mut mock = MockHub::with_files(&MINIMAL);
    mock.settings.cache = file.path().to_owned();
    assert!(mock.fetch().unwrap_err().to_string().starts_with(name));
    mock.settings.certificates = Some(file.path().to_owned());
    assert!(mock.fetch().unwrap_err().to_string().ends_with("unset SSL_CERT_FILE"));
}
