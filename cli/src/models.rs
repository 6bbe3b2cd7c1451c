//! `latimer models`.

use std::process::ExitCode;

use anyhow::Result;
use latimer::LoadOptions;

use crate::model::download_bar;
use crate::output::Output;
use crate::terminal;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the downloaded models with their sizes, and the recommended ones. This is the default
    List,
    /// Download models, and print their folders
    Pull {
        /// Hub ids, or names such as base or parakeet
        #[arg(required = true, value_name = "MODEL")]
        models: Vec<String>,
    },
    /// Delete downloaded models. Other programs that share the cache lose them too
    Remove {
        /// Hub ids, or names such as base or parakeet
        #[arg(required = true, value_name = "MODEL")]
        models: Vec<String>,
    },
}

pub(crate) fn run(Arguments { action }: &Arguments) -> Result<ExitCode> {
    let options = LoadOptions::default().on_download(download_bar());
    let pull = |model: &str| {
        let folder = latimer::find_model(model, &options)?;
        Output::Stdout.write(&format!("{}\n", folder.display()))
    };
    match action {
        None | Some(Action::List) => cache::list(&options).map(|()| ExitCode::SUCCESS),
        Some(Action::Pull { models }) => Ok(each(models, pull)),
        Some(Action::Remove { models }) => Ok(each(models, |model| cache::remove(model, &options))),
    }
}

/// One that fails does not stop the rest.
fn each(models: &[String], act: impl Fn(&str) -> Result<()>) -> ExitCode {
    let failures = models.iter().filter_map(|model| act(model).err()).inspect(terminal::error);
    if failures.count() == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

#[cfg(feature = "hub")]
mod cache {
    use indicatif::DecimalBytes;
    use latimer::ModelCache;

    use super::{LoadOptions, Output, Result, terminal};

    /// Each one's name, its download and its use.
    const RECOMMENDED: [(&str, &str, &str); 9] = [
        ("tiny", "151 MB", "Speech on a slow processor"),
        ("base", "290 MB", "Speech in 99 languages; the default"),
        ("small", "967 MB", "Fewer errors than base, in more time"),
        ("parakeet", "2.5 GB", "The fewest errors on a CPU, in 25 European languages"),
        ("turbo", "1.6 GB", "Speech in any language, on a GPU"),
        ("google-t5/t5-small", "242 MB", "Translating English into German, French or Romanian"),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", "269 MB", "Trying chat on a CPU"),
        ("sentence-transformers/all-MiniLM-L6-v2", "91 MB", "Embedding English text"),
        ("cross-encoder/ms-marco-MiniLM-L6-v2", "91 MB", "Reranking English text"),
    ];

    pub(super) fn list(options: &LoadOptions) -> Result<()> {
        let cache = ModelCache::of(options)?;
        let (stored, place) = (cache.list()?, cache.directory().display());
        let names = stored.iter().map(|model| &*model.id).chain(RECOMMENDED.map(|(name, ..)| name));
        let width = names.map(str::len).max().unwrap_or(0);
        let row = |name: &str, size: &str, remark: &str| {
            format!("  {name:width$}  {size:>9}  {remark}").trim_end().to_owned() + "\n"
        };
        let total = DecimalBytes(stored.iter().map(|model| model.bytes).sum());
        let mut text = format!("Downloaded, {total} in {place}:\n");
        for model in &stored {
            let remark = if model.has_model { "" } else { "Incomplete, or another program's" };
            text += &row(&model.id, &DecimalBytes(model.bytes).to_string(), remark);
        }
        text += "\nRecommended:\n";
        for (name, size, purpose) in RECOMMENDED {
            let is_here =
                stored.iter().any(|model| model.has_model && model.id == latimer::full_name(name));
            text += &row(
                name,
                size,
                &format!("{purpose}{}", if is_here { " (downloaded)" } else { "" }),
            );
        }
        Output::Stdout.write(&text)
    }

    pub(super) fn remove(name: &str, options: &LoadOptions) -> Result<()> {
        let model = ModelCache::of(options)?.remove(name)?;
        terminal::note(format_args!(
            "Removed {}, which took {}",
            model.id,
            DecimalBytes(model.bytes)
        ));
        Ok(())
    }
}

#[cfg(not(feature = "hub"))]
mod cache {
    use super::{LoadOptions, Result};

    pub(super) fn list(_: &LoadOptions) -> Result<()> {
        anyhow::bail!("this build lacks the feature `hub`, and has no cache of models")
    }

    pub(super) fn remove(_: &str, options: &LoadOptions) -> Result<()> {
        list(options)
    }
}
