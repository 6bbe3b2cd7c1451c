//! Imports a model from the hub's cache, once that holds all that decides its results.

use std::path::{Path, PathBuf};

use latimer_engine_core::Error as EngineError;
use latimer_hub::{Demands, Overrides, Progress};
use latimer_models_transformer::{Family, Format, Transformer};

use crate::{Download, Error, ErrorKind, LoadOptions, Result, device};

pub(super) fn is_cached(id: &str, options: &LoadOptions) -> bool {
    latimer_hub::find_cached(id, overrides(options)).is_some()
}

/// A cached copy is imported first, since that shows which files it needs, or which is damaged.
pub(super) fn import(id: &str, options: &LoadOptions) -> Result<(PathBuf, Transformer)> {
    let cached = latimer_hub::find_cached(id, overrides(options));
    let first = cached.as_deref().map(Transformer::import);
    let (required, suspect) = match cached.as_deref().zip(first.as_ref()) {
        Some((directory, Ok(model))) => (required_files(model, directory), None),
        Some((_, Err(EngineError::Model { path, .. }))) => (Vec::new(), Some(path.as_path())),
        _ => (Vec::new(), None),
    };
    if cached.is_none() && !options.local_files_only {
        check_device(options)?;
    }

    let mut report = |Progress { file, done, total, .. }: Progress<'_>| {
        if let Some(listener) = &options.on_download {
            listener(Download { file, done, total });
        }
    };
    let demands = Demands { required: &required, suspect };
    let snapshot = latimer_hub::fetch_with(id, overrides(options), demands, &mut report)
        .map_err(|error| Error::new(ErrorKind::Download, error))?;
    if let Some(warning) = &snapshot.warning {
        tracing::warn!("{warning}");
    }
    // Another process may have mended the copy, so a failure is not taken as final.
    let is_current = !snapshot.has_changed && cached.as_ref() == Some(&snapshot.directory);
    let model = match first {
        Some(Ok(model)) if is_current => model,
        _ => Transformer::import(&snapshot.directory).map_err(Error::engine)?,
    };
    Ok((snapshot.directory, model))
}

fn overrides(options: &LoadOptions) -> Overrides<'_> {
    Overrides { cache: options.cache_dir.as_deref(), offline: options.local_files_only }
}

/// The files that `model` loads without, and then gives other results. Transformers fetches only
/// those that the class in use reads.
fn required_files(model: &Transformer, directory: &Path) -> Vec<&'static str> {
    let has = |file| directory.join(file).is_file();
    let mut files = match (&model.format, &model.spec.family) {
        (Format::CTranslate2, _) => vec![],
        (_, Family::Whisper) => vec!["generation_config.json"],
        (_, Family::Wav2Vec2) if has("processor_config.json") => vec!["tokenizer_config.json"],
        (_, Family::Wav2Vec2) => vec!["preprocessor_config.json", "tokenizer_config.json"],
        (_, Family::Encoder) => vec!["tokenizer_config.json"],
        _ => vec!["generation_config.json", "tokenizer_config.json"],
    };
    if matches!(model.spec.family, Family::Encoder) {
        files.insert(0, "modules.json");
        if has("modules.json") {
            files.extend([
                "1_Pooling/config.json",
                "sentence_bert_config.json",
                "config_sentence_transformers.json",
            ]);
        }
    }
    files
}

/// A device that is absent, or lacks the compute type, is reported before a download and not after.
fn check_device(options: &LoadOptions) -> Result<()> {
    if options.may_fall_back() && !options.concerns_cpu() {
        return Ok(());
    }
    device::open(options, None, |_, _| Ok(()))
}
