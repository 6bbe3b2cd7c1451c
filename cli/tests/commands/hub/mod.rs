//! Every command finds a named model the same way, whoever filled the cache.

mod early;
mod fixture_hub;
#[path = "../../../../hub/src/tests/server.rs"]
mod server;

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use self::fixture_hub::{Hub, finish};
use crate::{LATIMER, Run};

const ID: &str = "owner/model";
const SAMPLE: &str = "../samples/speech.flac";
const ENCODER: &str = "../tests/fixtures/stacks/modules-hf";
const WHISPER: &str = "../tests/fixtures/whisper/hf-80";
/// What `AutoModel` and `AutoTokenizer` fetch of the encoder.
const WITHOUT_MODULES: [&str; 4] =
    ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"];

/// A text, and its vector as sentence-transformers gives it.
fn example() -> (String, Vec<f64>) {
    let all: Value =
        serde_json::from_str(include_str!("../../../../tests/fixtures/stacks/texts.json")).unwrap();
    serde_json::from_value(json!([all["texts"][0], all["vectors"][0]])).unwrap()
}

#[track_caller]
fn assert_is_the_example(vector: &str) {
    let (actual, expected) = (serde_json::from_str::<Vec<f64>>(vector).unwrap(), example().1);
    assert_eq!(actual.len(), expected.len());
    assert!(actual.iter().zip(expected).all(|(a, e)| (a - e).abs() < 1e-4), "{vector}");
}

fn embed(hub: &Hub, model: &str, variables: &[(&str, &str)]) -> Run {
    let text = hub.home.path().join("text");
    fs::write(&text, example().0).unwrap();
    let flags = ["embed", "--model", model, "--compute-type", "float32", "--src"];
    finish(hub.command(LATIMER, &flags).arg(text).envs(variables.iter().copied()))
}

#[test]
fn embed_completes_a_partial_snapshot_and_then_makes_no_request() {
    let hub = Hub::of(ENCODER);
    hub.fill(ID, &WITHOUT_MODULES);
    for is_first in [true, false] {
        assert_is_the_example(&embed(&hub, ID, &[]).out);
        assert_eq!(!hub.take_requests().is_empty(), is_first);
    }
}

#[test]
fn models_are_pulled_listed_and_removed_and_their_neighbours_stay() {
    let hub = Hub::of(ENCODER);
    let models = |flags: &[&str]| finish(&mut hub.command(LATIMER, &[&["models"], flags].concat()));
    hub.fill("owner/model-2", &["config.json"]);
    let pulled = models(&["pull", ID]);
    let weights = std::path::Path::new(pulled.out.trim()).join("model.safetensors");
    let size = fs::metadata(&weights).unwrap().len() as f64 / 1e3;
    let announced = [format!("Fetching {ID} into "), format!("model.safetensors ({size:.2} kB)")];
    assert!(announced.iter().all(|line| pulled.err.contains(line)), "{}", pulled.err);
    let listed = models(&["list"]).out;
    let row = |id: &str| listed.lines().find(|line| line.contains(&format!("{id} "))).unwrap();
    assert!(row(ID).ends_with(" kB") && row("owner/model-2").contains("Incomplete"), "{listed}");

    for (name, cause) in
        [("owner", "not in"), ("..", "not a hub id"), ("owner/model@main", "revision")]
    {
        models(&["remove", name]).assert_refused(1, cause);
    }
    assert!(weights.exists() && models(&["remove", ID]).status == 0 && !weights.exists());
    let listed = models(&[]).out;
    assert!(listed.contains("owner/model-2 ") && !listed.contains("owner/model "), "{listed}");
}

#[test]
fn convert_completes_a_partial_snapshot() {
    let hub = Hub::of(ENCODER);
    hub.fill(ID, &WITHOUT_MODULES);
    let output = hub.home.path().join("converted").display().to_string();
    assert_eq!(hub.run(&["convert", "--model", ID, "--output-dir", &output]).status, 0);
    assert_is_the_example(&embed(&hub, &output, &[]).out);
}

#[test]
fn serve_completes_a_partial_snapshot_in_the_folder_that_has_it() {
    let hub = Hub::of(ENCODER);
    hub.fill(ID, &WITHOUT_MODULES);
    let [empty, filled] = ["empty", "hub"].map(|name| hub.home.path().join(name));
    let flags = ["serve", "--http", "127.0.0.1:0", "--compute-type", "float32", "--model", WHISPER];
    let mut command = hub.command(LATIMER, &flags);
    command.args(["--embedding-model", ID]).arg("--data-dir").arg(&empty);
    let mut server = command.arg("--data-dir").arg(filled).spawn().unwrap();

    let mut log = BufReader::new(server.stderr.take().unwrap()).lines().map(Result::unwrap);
    let line = log.find(|line| line.contains("HTTP is listening")).unwrap();
    let port: u16 = line.rsplit_once(':').unwrap().1.parse().unwrap();
    let body = json!({ "model": ID, "input": example().0 }).to_string();
    let mut answer = String::new();
    let outcome = TcpStream::connect(("127.0.0.1", port)).and_then(|mut stream| {
        let head =
            "POST /v1/embeddings HTTP/1.0\r\nhost: localhost\r\ncontent-type: application/json";
        write!(stream, "{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len())?;
        stream.read_to_string(&mut answer)
    });
    server.kill().unwrap();
    server.wait().unwrap();
    outcome.unwrap();

    let answer: Value = serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap();
    assert_is_the_example(&answer["data"][0]["embedding"].to_string());
    assert!(!empty.exists());
}

#[test]
fn serve_takes_the_conversion_that_faster_whisper_cached_and_makes_no_request() {
    let hub = Hub::of("../tests/fixtures/whisper/ct2-int8");
    hub.fill("rhasspy/faster-whisper-tiny-int8", &["config.json", "model.bin", "vocabulary.json"]);
    for name in ["tiny", "tiny-int8"] {
        let Run { status, err, .. } = hub.run(&["serve", "--uri", "stdio://", "--model", name]);
        assert_eq!((status, hub.take_requests().len()), (0, 0), "{err}");
    }
}

#[test]
fn whisper_gets_the_generation_configuration_that_its_snapshot_lacks() {
    let hub = Hub::of(WHISPER);
    let snapshot = hub.fill(ID, &["config.json", "model.safetensors", "tokenizer.json"]);
    let flags = ["transcribe", SAMPLE, "--temperature", "0", "--max-new-tokens", "9", "--model"];
    let [named, whole] = [ID, WHISPER].map(|model| hub.run(&[&flags[..], &[model]].concat()));
    assert_eq!((named.status, named.out), (0, whole.out), "{}", named.err);
    assert!(snapshot.join("generation_config.json").is_file());
}

#[test]
fn offline_a_snapshot_is_refused_if_it_must_be_partial_and_warned_of_if_it_may_be() {
    let (hub, offline) = (Hub::of(ENCODER), [("TRANSFORMERS_OFFLINE", "1")]);
    let certain = "sentence-transformers/model";
    hub.fill(ID, &WITHOUT_MODULES);
    hub.fill(certain, &WITHOUT_MODULES);
    embed(&hub, certain, &offline).assert_refused(1, "lacks modules.json");
    let Run { status, err, .. } = embed(&hub, ID, &offline);
    assert_eq!((status, err.matches("has no modules.json").count()), (0, 1), "{err}");
    assert!(hub.take_requests().is_empty());
}

#[test]
fn a_file_that_another_program_left_cut_short_is_fetched_again() {
    for (fixture, weights, others) in [
        ("../tests/fixtures/stacks/bert-ct2", "model.bin", ["config.json", "vocabulary.json"]),
        (WHISPER, "model.safetensors", ["config.json", "tokenizer.json"]),
    ] {
        for name in [weights, others[0]] {
            let hub = Hub::of(fixture);
            let path = hub.fill(ID, &[weights, others[0], others[1]]).join(name);
            let whole = fs::read(&path).unwrap();
            fs::write(&path, &whole[..whole.len() / 2]).unwrap();
            let output = hub.home.path().join("converted").display().to_string();
            let run = hub.run(&["convert", "--model", ID, "--output-dir", &output]);
            assert!(run.status == 0 && fs::read(path).unwrap() == whole, "{name}: {}", run.err);
        }
    }
}

#[test]
fn a_model_may_have_no_owner_or_a_revision_and_the_token_can_be_withheld() {
    let hub = Hub::of(ENCODER);
    assert_is_the_example(&embed(&hub, "model@v2", &[("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")]).out);
    let requests = hub.take_requests();
    assert_eq!(requests[0].path, "/api/models/model/revision/v2");
    assert!(requests.iter().all(|request| !request.headers.contains_key("authorization")));

    let output = hub.home.path().join("converted").display().to_string();
    hub.run(&["convert", "--model", "tiny@v3", "--output-dir", &output]);
    let first = &hub.take_requests()[0];
    assert_eq!(first.path, "/api/models/openai/whisper-tiny/revision/v3");
    assert_eq!(first.headers["authorization"], "Bearer example");
}

#[test]
fn the_speaker_model_is_fetched_from_its_publisher_once() {
    let hub = Hub::of("../tests/fixtures/speakers/model");
    let flags = ["transcribe", SAMPLE, "--model", "../tests/fixtures/parakeet/ctc", "-f", "rttm"];
    for is_first in [true, false] {
        let done = hub.run(&flags);
        assert!(done.out.starts_with("SPEAKER speech 1 "), "{}", done.err);
        let paths = Vec::from_iter(hub.take_requests().into_iter().map(|request| request.path));
        assert!(paths.iter().all(|path| path.contains("/funasr/campplus")), "{paths:?}");
        assert_eq!(paths.iter().any(|path| path.ends_with("/campplus_cn_common.bin")), is_first);
    }
}
