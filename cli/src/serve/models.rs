//! The flags that say which models a server loads, and from where.

use std::path::{Path, PathBuf};

use clap::builder::BoolishValueParser;
use latimer::{Device, LoadOptions, TranscribeOptions, Transcriber};
use latimer_server::{Named, Recognition};

use crate::model::LoadArguments;

#[derive(clap::Args)]
pub(super) struct ModelFlags {
    /// A directory, a hub id, or a name such as base, turbo, parakeet or tiny-int8; the default, auto, is base, or tiny on Arm
    #[arg(long)]
    pub model: Option<String>,

    /// More speech models, which a request chooses by name. The flags for decoding apply to all
    #[arg(long, value_name = "MODEL,...", value_delimiter = ',')]
    pub other_models: Vec<String>,

    /// The CAM++ that tells speakers apart [default: funasr/campplus, fetched when a client first asks for speakers]
    #[arg(long, value_name = "MODEL")]
    speaker_model: Option<PathBuf>,

    /// Where to look for downloaded models [default: the Hugging Face cache]
    #[arg(long, value_name = "DIR")]
    data_dir: Vec<PathBuf>,

    /// Where to download models to [default: the first --data-dir]
    #[arg(long, value_name = "DIR")]
    download_dir: Option<PathBuf>,

    /// Never download a model
    #[arg(long, value_parser = BoolishValueParser::new())]
    local_files_only: bool,

    #[command(flatten)]
    load: LoadArguments,
}

type Load<M> = fn(String, &LoadOptions) -> latimer::Result<M>;

impl ModelFlags {
    /// Each once, with the default first. `library` is wyoming-faster-whisper's `--stt-library`.
    pub(super) fn speech(
        &self,
        library: Option<&str>,
        options: &TranscribeOptions,
    ) -> Vec<Recognition> {
        let usual = match library {
            Some("sherpa") => "parakeet",
            _ if cfg!(target_arch = "aarch64") => "tiny",
            _ => "base",
        };
        let mut all = vec![self.model.as_deref().filter(|&name| name != "auto").unwrap_or(usual)];
        for name in &self.other_models {
            if !all.iter().any(|&own| own == name) {
                all.push(name);
            }
        }
        let recognition = |&given: &&str| {
            let mut model = self.named(given, Transcriber::load_with);
            model.name = public_name(given, &all);
            Recognition { model, given: given.into(), options: options.clone() }
        };
        all.iter().map(recognition).collect()
    }

    pub(super) fn named<M: 'static>(&self, name: &str, load: Load<M>) -> Named<M> {
        let mut options = self.load.options().faster_whisper_models(true);
        let mut folders = self.download_dir.iter().chain(&self.data_dir);
        if let Some(first) = folders.next() {
            options = options.cache_dir(first).search_dirs(folders);
        }
        // CTranslate2's builds for ROCm call an AMD GPU `cuda`.
        if self.load.device() == Device::Cuda {
            options = options.device(Device::Gpu);
        }
        if let Some(model) = &self.speaker_model {
            options = options.speaker_model(model);
        }
        // Loading again, after an idle time or a failure, makes no request.
        let (model, mut has_loaded) = (name.to_owned(), false);
        let options = options.local_files_only(self.local_files_only);
        let load = move || {
            load(model.clone(), &options.clone().reload(std::mem::replace(&mut has_loaded, true)))
        };
        Named { name: public_name(name, &[]), load: Box::new(load) }
    }
}

/// Clients know a local model by the name of its directory, after as few of its parents' as tell it from the `others`.
fn public_name(name: &str, others: &[&str]) -> String {
    let Some(own) = directory_names(name) else { return name.into() };
    let shared = |other: &&str| {
        let other =
            directory_names(other).unwrap_or_else(|| other.split('/').map(Into::into).collect());
        let ends = own.iter().rev().zip(other.iter().rev());
        if other == own { 0 } else { ends.take_while(|(own, other)| own == other).count() }
    };
    let shown = 1 + others.iter().map(shared).max().unwrap_or(0);
    own[own.len().saturating_sub(shown)..].join("/")
}

/// The components of the path of a local model's directory.
fn directory_names(name: &str) -> Option<Vec<String>> {
    let path = Path::new(name);
    let directory = if path.is_file() { path.with_file_name(".") } else { path.into() };
    Some(directory.canonicalize().ok()?.iter().map(|part| part.to_string_lossy().into()).collect())
}
