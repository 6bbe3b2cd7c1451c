//! Writing a model in CTranslate2's format.

use std::path::Path;

use latimer_models_transformer as transformer;

use crate::{Download, Error, LoadOptions, Quantization, Result};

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
/// `model` is named as for [`find_model`](crate::find_model). `output` must be absent
/// or empty, and stays so until the whole model has been written.
pub fn convert(
    model: impl AsRef<Path>,
    output: impl AsRef<Path>,
    options: &ConvertOptions,
) -> Result<()> {
    // Before a download, and not only after it.
    transformer::check_output(output.as_ref())?;
    let model = options.load.locate(model.as_ref())?;
    transformer::convert(
        model.directory(),
        model.imported()?,
        output.as_ref(),
        options.quantization,
    )
    .map_err(Error::from)
}
