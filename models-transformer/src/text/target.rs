//! Text in the target language, as the decoder's tokens: for prefixes, and for scoring.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use latimer_engine_core::Result;
use latimer_engine_core::formats::file_names::TOKENIZER_PAIRS;

use super::reserved::Reserved;
use super::segmenter::Segmenter;

/// The segmenter of a model that cuts its target otherwise than its source. Translating does not
/// need it, so it is read at first use.
pub(super) struct TargetSegmenter {
    path: PathBuf,
    segmenter: OnceLock<Result<Segmenter>>,
}

impl TargetSegmenter {
    /// The counterpart of the source's `file`, unless that serves both sides.
    pub(super) fn beside(file: &Path) -> Option<Self> {
        let (_, target) = TOKENIZER_PAIRS.iter().find(|(source, _)| file.ends_with(source))?;
        Some(Self { path: file.with_file_name(target), segmenter: OnceLock::new() })
    }

    pub(super) fn get(&self) -> Result<&Segmenter> {
        let read = || Segmenter::read(&self.path, &mut Reserved::default());
        self.segmenter.get_or_init(read).as_ref().map_err(Clone::clone)
    }
}
