//! Writing a model in CTranslate2's format.

use std::path::Path;
use std::{fs, io};

use crate::{Download, Error, ErrorKind, LoadOptions, Quantization, Result, find_model};

/// How to convert a model.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ConvertOptions {
    quantization: Option<Quantization>,
    load: LoadOptions,
}

impl ConvertOptions {
    /// The type to store the weights in. By default they keep theirs.
    #[must_use]
    pub fn quantization(self, quantization: Quantization) -> Self {
        Self { quantization: Some(quantization), ..self }
    }

    /// Calls `listener` while files are being downloaded.
    #[must_use]
    pub fn on_download(self, listener: impl Fn(Download<'_>) + Send + Sync + 'static) -> Self {
        Self { load: self.load.on_download(listener), ..self }
    }
}

/// Writes any supported model, with its tokenizer, as a directory that CTranslate2 can load too.
///
/// `model` is a directory, a hub id or the short name of a Whisper model. `output` must be absent
/// or empty, and stays so until the whole model has been written.
pub fn convert(
    model: impl AsRef<Path>,
    output: impl AsRef<Path>,
    options: &ConvertOptions,
) -> Result<()> {
    check_vacant(output.as_ref())?;
    let source = find_model(&model, &options.load)?;
    latimer_models_transformer::convert(&source, output.as_ref(), options.quantization)
        .map_err(Error::engine)
}

/// The converter checks this too, but only once the model has been downloaded.
fn check_vacant(output: &Path) -> Result<()> {
    let reason = match fs::read_dir(output).map(|mut entries| entries.next()) {
        Ok(Some(_)) => "this directory is not empty; name a new one, or empty it".into(),
        Err(error) if error.kind() != io::ErrorKind::NotFound => error.to_string(),
        _ => return Ok(()),
    };
    Err(Error::new(ErrorKind::Model, format!("{}: {reason}", output.display())))
}
