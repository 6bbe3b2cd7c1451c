//! `latimer serve`, as far as it can be tested without the clients in `server/clients`.

mod sockets;

use std::net::TcpListener;

use crate::{LATIMER, Run, run};

fn serve(flags: &[&str], input: &str) -> Run {
    run(LATIMER, &[&["serve", "--model", "tiny"], flags].concat(), input)
}

#[test]
fn standard_output_holds_only_the_answers_to_standard_input() {
    let events = ["unheard-of", "describe", "audio-stop"];
    let input = String::from_iter(events.map(|kind| format!("{{\"type\":\"{kind}\"}}\n")));
    let Run { status, out, err } = serve(&["--uri", "stdio://", "--language", "de"], &input);
    assert_eq!((status, out.matches('\n').count()), (0, 2), "{err}");
    assert!(out.contains(r#""type":"info""#) && out.contains(r#""type":"transcript""#), "{out}");
    assert!(out.contains(r#""text":"""#) && out.contains(r#""language":"de""#), "{out}");
}

#[test]
fn a_bad_option_is_refused_by_name() {
    serve(&["--uri", "127.0.0.1:10300"], "").assert_refused(2, "tcp://HOST:PORT");
    serve(&["--idle-unload", "0"], "").assert_refused(2, "--idle-unload");
    serve(&["--api-key", ""], "").assert_refused(2, "--api-key");
    serve(&["--uri", "stdio://", "--language", "xx"], "").assert_refused(2, "xx");
    serve(&["--allow-origin", "example.org"], "").assert_refused(2, "SCHEME://HOST");
    serve(&["--allow-host", "https://example.org"], "").assert_refused(2, "--allow-host");
    let empty = tempfile::tempdir().unwrap();
    let offline = ["--local-files-only", "--data-dir", empty.path().to_str().unwrap()];
    serve(&offline, "").assert_refused(1, "no complete copy");
}

#[test]
fn an_address_that_is_taken_is_an_error() {
    let other = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = other.local_addr().unwrap().to_string();
    let Run { status, err, .. } = serve(&["--http", &address], "");
    assert!(status == 1 && err.contains(&format!("error: cannot listen on {address}")), "{err}");
}
