//! The short names of speech models.

/// The names that openai-whisper and faster-whisper use, Parakeet's, and where each model is published.
const SHORT_NAMES: &[(&str, &str)] = &[
    ("tiny", "openai/whisper-tiny"),
    ("tiny.en", "openai/whisper-tiny.en"),
    ("base", "openai/whisper-base"),
    ("base.en", "openai/whisper-base.en"),
    ("small", "openai/whisper-small"),
    ("small.en", "openai/whisper-small.en"),
    ("medium", "openai/whisper-medium"),
    ("medium.en", "openai/whisper-medium.en"),
    ("large-v1", "openai/whisper-large"),
    ("large-v2", "openai/whisper-large-v2"),
    ("large-v3", "openai/whisper-large-v3"),
    ("large", "openai/whisper-large-v3"),
    ("large-v3-turbo", "openai/whisper-large-v3-turbo"),
    ("turbo", "openai/whisper-large-v3-turbo"),
    ("distil-small.en", "distil-whisper/distil-small.en"),
    ("distil-medium.en", "distil-whisper/distil-medium.en"),
    ("distil-large-v2", "distil-whisper/distil-large-v2"),
    ("distil-large-v3", "distil-whisper/distil-large-v3"),
    ("distil-large-v3.5", "distil-whisper/distil-large-v3.5"),
    ("parakeet", "nvidia/parakeet-tdt-0.6b-v3"),
];

/// The hub id that `name` is short for.
pub(super) fn hub_id(name: &str) -> Option<&'static str> {
    SHORT_NAMES.iter().find(|(short, _)| *short == name).map(|&(_, id)| id)
}

/// All of them, for an error message.
pub(super) fn list() -> String {
    Vec::from_iter(SHORT_NAMES.iter().map(|&(short, _)| short)).join(", ")
}

/// The short name for one of wyoming-faster-whisper's, such as `tiny-int8`. It takes Parakeet by
/// sherpa-onnx's name and by onnx-asr's.
pub(super) fn from_wyoming(name: &str) -> Option<&str> {
    let bare = name.trim_start_matches("sherpa-onnx-").trim_end_matches("-int8");
    if bare == "nemo-parakeet-tdt-0.6b-v3" {
        return Some("parakeet");
    }
    let size = name.strip_suffix("-int8").or_else(|| name.strip_suffix(".int8"));
    size.filter(|size| ["tiny", "base", "small", "medium"].contains(size))
}

/// The conversions that faster-whisper and wyoming-faster-whisper download for the short `name`.
pub(super) fn faster_whisper_ids(name: &str) -> Vec<String> {
    match (name, name.strip_prefix("distil-")) {
        ("turbo" | "large-v3-turbo", _) => {
            vec!["mobiuslabsgmbh/faster-whisper-large-v3-turbo".into()]
        }
        ("parakeet", _) => Vec::new(),
        ("large", _) => vec!["Systran/faster-whisper-large-v3".into()],
        ("distil-large-v3.5", _) => vec!["distil-whisper/distil-large-v3.5-ct2".into()],
        (_, Some(size)) => vec![format!("Systran/faster-distil-whisper-{size}")],
        _ => vec![
            format!("Systran/faster-whisper-{name}"),
            format!("rhasspy/faster-whisper-{name}-int8"),
        ],
    }
}
