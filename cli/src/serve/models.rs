//! Finds a server's models, also where wyoming-faster-whisper has left them.

use std::path::{Path, PathBuf};

use clap::builder::BoolishValueParser;
use latimer::{Device, ErrorKind, LoadOptions, Whisper};
use latimer_server::{Loader, Named};

use crate::model::LoadArguments;

#[derive(clap::Args)]
pub(super) struct ModelFlags {
    /// A directory, a hub id, or a name such as base, turbo or tiny-int8; auto is base, or tiny on Arm
    #[arg(long, default_value = "auto")]
    model: String,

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
    pub(super) fn whisper(&self) -> Named<Whisper> {
        let usual = if cfg!(target_arch = "aarch64") { "tiny" } else { "base" };
        let name = if self.model == "auto" { usual } else { &self.model };
        let quantised = name.strip_suffix("-int8").or_else(|| name.strip_suffix(".int8"));
        let size = quantised.filter(|size| ["tiny", "base", "small", "medium"].contains(size));
        let short = size.unwrap_or(name);
        Named {
            name: public_name(name),
            load: self.loader(short, former_ids(short), Whisper::load_with),
        }
    }

    pub(super) fn named<M: 'static>(&self, name: &str, load: Load<M>) -> Named<M> {
        Named { name: public_name(name), load: self.loader(name, Vec::new(), load) }
    }

    /// Takes `name`, or else one of its `equivalents`, from any folder that has it, and downloads
    /// it only if none does.
    fn loader<M: 'static>(&self, name: &str, equivalents: Vec<String>, load: Load<M>) -> Loader<M> {
        let (options, wants_cuda) = (self.load.options(), self.load.device() == Device::Cuda);
        let folders = self.download_dir.iter().chain(&self.data_dir);
        let mut places = Vec::from_iter(folders.map(|folder| options.clone().cache_dir(folder)));
        if places.is_empty() {
            places.push(options);
        }
        // CTranslate2's builds for ROCm call an AMD card `cuda`.
        let load = move |name: &String, options: LoadOptions| match load(name.clone(), &options) {
            Err(error) if wants_cuda && error.kind() == ErrorKind::Device => {
                load(name.clone(), &options.device(Device::Hip)).map_err(|_| error)
            }
            other => other,
        };
        let (name, mut offline) = (name.to_owned(), self.local_files_only);
        Box::new(move || {
            let offline = std::mem::replace(&mut offline, true);
            let candidates = [&name].into_iter().chain(&equivalents);
            let copies = candidates.flat_map(|name| places.iter().map(move |place| (name, place)));
            let mut sources =
                Vec::from_iter(copies.filter(|(name, place)| latimer::is_local(name, place)));
            if !latimer::is_local(&name, &places[0]) {
                sources.push((&name, &places[0]));
            }
            let from = |(name, place): (&String, &LoadOptions)| {
                load(name, place.clone().local_files_only(offline))
            };
            // A copy that is partial and cannot be completed gives way to the next.
            let mut outcome = from(sources.remove(0));
            for source in sources {
                if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Download) {
                    outcome = from(source);
                }
            }
            outcome
        })
    }
}

/// A directory is known to clients by its last part alone.
fn public_name(name: &str) -> String {
    let directory = Path::new(name).canonicalize().ok();
    let last = directory.as_deref().and_then(Path::file_name);
    last.map_or(name.into(), |last| last.to_string_lossy().into())
}

/// The conversions that faster-whisper and wyoming-faster-whisper download for a short name.
fn former_ids(name: &str) -> Vec<String> {
    match (name, name.strip_prefix("distil-")) {
        _ if name.contains(['/', '\\', '@']) || Path::new(name).exists() => Vec::new(),
        ("turbo" | "large-v3-turbo", _) => {
            vec!["mobiuslabsgmbh/faster-whisper-large-v3-turbo".into()]
        }
        ("large", _) => vec!["Systran/faster-whisper-large-v3".into()],
        ("distil-large-v3.5", _) => vec!["distil-whisper/distil-large-v3.5-ct2".into()],
        (_, Some(size)) => vec![format!("Systran/faster-distil-whisper-{size}")],
        _ => vec![
            format!("Systran/faster-whisper-{name}"),
            format!("rhasspy/faster-whisper-{name}-int8"),
        ],
    }
}
