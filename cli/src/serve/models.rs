//! The flags that say which models a server loads, and from where.

use std::path::{Path, PathBuf};

use clap::builder::BoolishValueParser;
use latimer::{Device, LoadOptions, Transcriber};
use latimer_server::Named;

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
    /// `library` is wyoming-faster-whisper's `--stt-library`.
    pub(super) fn speech(&self, library: Option<&str>) -> Named<Transcriber> {
        let usual = match library {
            Some("sherpa") => "parakeet",
            _ if cfg!(target_arch = "aarch64") => "tiny",
            _ => "base",
        };
        let name = self.model.as_deref().filter(|&name| name != "auto").unwrap_or(usual);
        self.named(name, Transcriber::load_with)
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
        Named { name: public_name(name), load: Box::new(load) }
    }
}

/// Clients know a local model by the name of its directory alone.
fn public_name(name: &str) -> String {
    let path = Path::new(name);
    let directory = if path.is_file() { path.with_file_name(".") } else { path.into() };
    let directory = directory.canonicalize().ok();
    let last = directory.as_deref().and_then(Path::file_name);
    last.map_or(name.into(), |last| last.to_string_lossy().into())
}
