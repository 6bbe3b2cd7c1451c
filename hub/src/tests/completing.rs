//! A cached snapshot that is partial or damaged is told from a whole one, and mended.

use std::fs;
use std::path::Path;
use std::time::Duration;

use super::mock_hub::*;
use crate::{Requirements, snapshot, truncation};

const MODULES: &str = "modules.json";
const GENERATION: &str = "generation_config.json";

fn hub_with(more: &[&str]) -> MockHub {
    MockHub::with_files(&[&MINIMAL, more].concat())
}

fn cut(path: &Path, len: u64) {
    fs::File::options().write(true).open(path).unwrap().set_len(len).unwrap();
}

#[test]
fn a_required_file_that_transformers_left_out_is_fetched_with_all_that_goes_with_it() {
    let more = [
        MODULES,
        GENERATION,
        "config_sentence_transformers.json",
        "1_Pooling/config.json",
        "2_Dense/model.safetensors",
        "3_Normalize/config.json",
        "sentence_roberta_config.json",
    ];
    let mock = hub_with(&more);
    let snapshot = mock.fill(COMMIT, &MINIMAL);
    assert!(mock.fetch_requiring(&[MODULES]).unwrap().has_changed);
    more.into_iter().for_each(|name| assert_eq!(read(snapshot.join(name)), content(name)));
    assert_eq!(mock.storage.take_requests().len(), 1, "the weights were there already");

    assert!(mock.was_asked());
    assert!(!mock.fetch_requiring(&more).unwrap().has_changed && !mock.was_asked());
}

#[test]
fn the_hub_is_asked_only_once_about_a_file_that_the_model_lacks() {
    let mock = hub_with(&[]);
    mock.fill(COMMIT, &MINIMAL);
    let asks = || mock.fetch_requiring(&[MODULES]).unwrap().warning.is_none() && mock.was_asked();
    assert_eq!([asks(), asks()], [true, false]);
    assert_eq!(read(mock.cached(".no_exist").join(COMMIT).join(MODULES)), "");
}

#[test]
fn pythons_records_of_what_a_commit_has_are_believed() {
    let mut mock = hub_with(&[GENERATION]);
    mock.fill(COMMIT, &MINIMAL);
    write(mock.cached(".no_exist").join(COMMIT).join(MODULES), "");
    assert!(mock.fetch_requiring(&[MODULES]).unwrap().warning.is_none() && !mock.was_asked());

    let tree = r#"{"format_version": 1, "files": {"generation_config.json": {"size": 9, "blob_id": "a"}}}"#;
    write(mock.cached(&format!("trees/{COMMIT}.json")), tree);
    mock.settings.offline = true;
    let message = mock.fetch_requiring(&[GENERATION]).unwrap_err().to_string();
    assert!(message.starts_with("the cached copy lacks generation_config.json"), "{message}");
}

#[test]
fn completing_keeps_the_cached_commit_and_the_cached_format_of_weights() {
    let mock = hub_with(&[GENERATION, "pytorch_model.bin"]);
    let snapshot = mock.fill(OLDER, &["config.json", "pytorch_model.bin", "tokenizer.json"]);
    assert_eq!(mock.fetch_requiring(&[GENERATION]).unwrap().directory, snapshot);
    assert_eq!(list(&snapshot), ["config.json", GENERATION, "pytorch_model.bin", "tokenizer.json"]);
    assert_eq!(read(mock.cached("refs/main")), OLDER);
}

#[test]
fn a_commit_that_the_hub_no_longer_has_gives_way_to_the_latest() {
    let mock = hub_with(&[GENERATION]);
    mock.fill(&"f".repeat(40), &MINIMAL);
    assert!(mock.fetch_requiring(&[GENERATION]).unwrap().directory.ends_with(COMMIT));
    assert_eq!(read(mock.cached("refs/main")), COMMIT);
}

#[test]
fn without_the_hub_a_copy_that_may_be_whole_serves_with_a_warning() {
    let mut mock = hub_with(&[]);
    let snapshot = mock.fill(COMMIT, &MINIMAL);
    let pauses = |mock: &MockHub| {
        let found = mock.fetch_requiring(&[MODULES]).unwrap();
        assert!(found.directory == snapshot && found.warning.unwrap().contains(MODULES));
        mock.take_pauses().len()
    };
    for (fault, retries) in [
        (Fault::Refuses(503, "retry-after: 2"), 5),
        (Fault::HangsUp, 5),
        (Fault::Refuses(429, "retry-after: 200"), 0),
        (Fault::Refuses(401, "server: mock"), 0),
    ] {
        mock.hub_faults.set(&[fault; 6]);
        assert_eq!(pauses(&mock), retries);
    }
    mock.hub_faults.set(&[Fault::StallsAfter(0)]);
    mock.settings.hurried_patience = Duration::from_millis(100);
    assert_eq!(pauses(&mock), 0);
    mock.settings.offline = true;
    assert_eq!(pauses(&mock), 0);
}

#[test]
fn without_the_hub_a_copy_that_is_known_to_be_partial_is_refused() {
    let mut mock = hub_with(&[MODULES]);
    mock.fill(COMMIT, &MINIMAL);
    mock.hub_faults.set(&[Fault::None, Fault::Refuses(403, "server: mock")]);
    let is_refused = |mock: &MockHub| {
        let message = mock.fetch_requiring(&[MODULES]).unwrap_err().to_string();
        message.starts_with("the cached copy lacks modules.json")
    };
    assert!(is_refused(&mock));
    mock.settings.offline = true;
    assert!(is_refused(&mock) && mock.fetch().is_ok());

    let mut mock = hub_with(&[]);
    mock.settings.offline = true;
    mock.fill(COMMIT, &[&MINIMAL[..], &["1_Pooling/config.json"]].concat());
    assert!(is_refused(&mock));
}

#[test]
fn a_file_that_is_cut_short_or_deleted_is_fetched_again() {
    for symlinks in [true, false] {
        let mut mock = hub_with(&[GENERATION]);
        mock.settings.symlinks = symlinks;
        let snapshot = mock.fetch().unwrap();
        for name in [&MINIMAL[..], &[GENERATION]].concat() {
            for len in [Some(0), Some(100), None] {
                let path = snapshot.join(name);
                match len {
                    Some(len) => cut(&path, len),
                    None => fs::remove_file(path.canonicalize().unwrap()).unwrap(),
                }
                mock.fetch().unwrap();
                assert_eq!(read(path), content(name));
            }
        }
        cut(&snapshot.join(WEIGHTS), 100);
        mock.settings.offline = true;
        let message = mock.fetch().unwrap_err().to_string();
        assert!(message.starts_with("the cached model.safetensors is cut short"), "{message}");
    }
}

#[test]
fn a_tokenizer_that_another_program_left_cut_short_is_fetched_again() {
    let mock = hub_with(&[]);
    let tokenizer = mock.fill(COMMIT, &MINIMAL).join("tokenizer.json");
    cut(&tokenizer, 100);
    mock.fetch().unwrap();
    assert_eq!(read(tokenizer), content("tokenizer.json"));
}

#[test]
fn real_tokenizers_seem_cut_short_only_when_they_are() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["t5/spiece.model", "marian/source.spm", "marian/vocab.json", "bart/merges.txt"] {
        let bytes = fs::read(Path::new("../tests/fixtures/tokenizers").join(name)).unwrap();
        let path = folder.path().join(name);
        for len in [0, bytes.len() / 2, bytes.len() - 2, bytes.len()] {
            write(&path, &bytes[..len]);
            assert_eq!(truncation::seems_cut(&path), len < bytes.len(), "{name} of {len} bytes");
        }
    }
}

#[test]
fn only_a_suspect_is_hashed_and_it_is_replaced_only_if_it_is_damaged() {
    let mock = hub_with(&[]);
    let weights = mock.fetch().unwrap().join(WEIGHTS);
    let damaged = content(WEIGHTS).replace('1', "7");
    write(&weights, &damaged);
    mock.fetch().unwrap();
    assert_eq!(read(&weights), damaged);

    let requirements = Requirements { files: &[], suspect: Some(&weights) };
    let replaces = || snapshot::fetch(&mock.settings, REPO, requirements, &mut |_| {}).unwrap();
    assert_eq!([replaces().has_changed, replaces().has_changed], [true, false]);
    assert_eq!(read(&weights), content(WEIGHTS));
}

#[test]
fn a_configuration_that_its_user_has_edited_is_kept() {
    let mock = hub_with(&[]);
    let config = mock.fetch().unwrap().join("config.json");
    write(&config, "{}");
    mock.fetch().unwrap();
    assert_eq!(read(config), "{}");
}
