//! Environment variables mean what `huggingface_hub` documents.

use std::fs;
use std::path::Path;

use crate::ErrorKind;
use crate::settings::Settings;

fn settings(variables: &[(&str, &str)]) -> Settings {
    let lookup = |wanted: &str| {
        let found = variables.iter().find(|(name, _)| *name == wanted);
        found.map(|(_, value)| value.into())
    };
    Settings::from_variables(lookup, Some(Path::new("/nobody"))).unwrap()
}

#[test]
fn the_most_specific_variable_places_the_cache() {
    let variables =
        [("HF_HUB_CACHE", "~/a"), ("HF_HOME", "/b"), ("XDG_CACHE_HOME", "/c"), ("HF_HOME", "")];
    let expected = ["/nobody/a", "/b/hub", "/c/huggingface/hub", "/nobody/.cache/huggingface/hub"];
    for (first, expected) in expected.into_iter().enumerate() {
        assert_eq!(settings(&variables[first..]).cache, Path::new(expected));
    }
    assert!(matches!(Settings::from_variables(|_| None, None), Err(ErrorKind::NoCache)));
}

#[test]
fn the_stored_token_serves_unless_one_is_set() {
    let home = tempfile::tempdir().unwrap();
    fs::write(home.path().join("token"), "stored\r\n").unwrap();
    let home = ("HF_HOME", home.path().to_str().unwrap());
    assert_eq!(settings(&[home]).token.unwrap(), "stored");
    assert_eq!(settings(&[home, ("HF_TOKEN", "set")]).token.unwrap(), "set");
}

#[test]
fn a_flag_is_on_for_1_on_yes_and_true_in_any_case() {
    for (value, expected) in
        [("1", true), ("ON", true), ("yes", true), ("True", true), ("0", false)]
    {
        assert_eq!(settings(&[("HF_HUB_OFFLINE", value)]).offline, expected);
    }
}

#[test]
fn an_endpoint_may_end_in_a_slash() {
    assert_eq!(settings(&[]).endpoint, "https://huggingface.co");
    let mirror = settings(&[("HF_ENDPOINT", "https://mirror.example/hub/")]);
    assert_eq!(mirror.endpoint, "https://mirror.example/hub");
}

#[test]
fn the_older_names_count_unless_the_newer_are_set() {
    let (offline, token) = (("TRANSFORMERS_OFFLINE", "1"), ("HUGGING_FACE_HUB_TOKEN", "old"));
    assert!(settings(&[offline]).offline && !settings(&[offline, ("HF_HUB_OFFLINE", "0")]).offline);
    assert_eq!(settings(&[token]).token.unwrap(), "old");
    assert_eq!(settings(&[token, ("HF_TOKEN", "new")]).token.unwrap(), "new");
}

#[test]
fn disabling_the_implicit_token_leaves_none() {
    let home = tempfile::tempdir().unwrap();
    fs::write(home.path().join("token"), "stored").unwrap();
    let home = ("HF_HOME", home.path().to_str().unwrap());
    let disabled = ("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1");
    assert_eq!(settings(&[home, disabled]).token, None);
    assert_eq!(settings(&[("HF_TOKEN", "set"), disabled]).token, None);
}

#[test]
fn a_path_may_name_other_variables() {
    let variables = [("HF_HUB_CACHE", "$SCRATCH/${USER}/$UNSET"), ("SCRATCH", "/s"), ("USER", "u")];
    assert_eq!(settings(&variables).cache, Path::new("/s/u/$UNSET"));
}

#[test]
fn each_timeout_has_its_variable() {
    let set = settings(&[("HF_HUB_DOWNLOAD_TIMEOUT", "3"), ("HF_HUB_ETAG_TIMEOUT", "4")]);
    assert_eq!([set.patience.as_secs(), set.hurried_patience.as_secs()], [3, 4]);
}
