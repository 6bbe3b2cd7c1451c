//! Picks the importer for a model's files. Only this file knows the crates that import models.

use std::any::Any;

use latimer_engine_core::formats::ModelFiles;
use latimer_engine_core::{Error, Result};
use latimer_models_conformer::Conformer;
use latimer_models_speaker::CamPlusPlus;
use latimer_models_transformer::{self as transformer, Transformer};

use crate::ModelKind;
use crate::device::PrecisionHints;

/// Gives `None` for files that belong to another importer.
type Importer = fn(&ModelFiles) -> Result<Option<Imported>>;

/// Tried in order. The Transformer's refuses any unknown `model_type` by name, and leaves only
/// weights without a configuration.
const IMPORTERS: &[Importer] = &[import_conformer, import_transformer, import_speaker_model];

/// Says which type loads a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    Whisper,
    Wav2Vec2,
    Parakeet,
    CamPlusPlus,
    Seq2Seq,
    DecoderOnly,
    EncoderOnly,
}

impl Family {
    pub(super) fn kind(self) -> ModelKind {
        match self {
            Self::Whisper | Self::Wav2Vec2 | Self::Parakeet | Self::CamPlusPlus => {
                ModelKind::Transcriber
            }
            Self::Seq2Seq => ModelKind::Translator,
            Self::DecoderOnly => ModelKind::Generator,
            Self::EncoderOnly => ModelKind::Encoder,
        }
    }
}

/// A model's description and mapped weights, and what loading needs to know about them.
pub(super) struct Imported {
    pub family: Family,
    /// The files that the model loads without, but then gives other results.
    #[cfg_attr(not(feature = "hub"), expect(dead_code))]
    pub required_files: Vec<&'static str>,
    pub precision: PrecisionHints,
    /// The importer's own type, which the family's `load` takes.
    pub model: Box<dyn Any>,
}

pub(super) fn import(files: &ModelFiles) -> Result<Imported> {
    let imported = IMPORTERS.iter().find_map(|import| import(files).transpose());
    imported.unwrap_or_else(|| {
        let reason = "there is no config.json beside these weights to say what model they are";
        Err(Error::model(files.weights(), reason))
    })
}

fn import_conformer(files: &ModelFiles) -> Result<Option<Imported>> {
    if !Conformer::recognises(files) {
        return Ok(None);
    }
    let model = Conformer::from_files(files)?;
    Ok(Some(Imported {
        family: Family::Parakeet,
        required_files: Conformer::REQUIRED_FILES.into(),
        precision: PrecisionHints { stored: model.stored_element(), ..PrecisionHints::default() },
        model: Box::new(model),
    }))
}

fn import_speaker_model(files: &ModelFiles) -> Result<Option<Imported>> {
    Ok(CamPlusPlus::from_files(files)?.map(|model| Imported {
        family: Family::CamPlusPlus,
        required_files: Vec::new(),
        precision: PrecisionHints { avoids_int8: true, ..PrecisionHints::default() },
        model: Box::new(model),
    }))
}

fn import_transformer(files: &ModelFiles) -> Result<Option<Imported>> {
    if !Transformer::recognises(files) {
        return Ok(None);
    }
    let model = Transformer::from_files(files)?;
    let family = match model.spec.family {
        transformer::Family::Whisper => Family::Whisper,
        transformer::Family::Wav2Vec2 => Family::Wav2Vec2,
        transformer::Family::Text => Family::Seq2Seq,
        transformer::Family::Generator => Family::DecoderOnly,
        transformer::Family::Encoder => Family::EncoderOnly,
    };
    let precision = PrecisionHints {
        stored: model.stored_element(),
        is_in_4_bits: model.is_awq(),
        overflows_float16: model.spec.overflows_float16(),
        suits_bfloat16: family == Family::DecoderOnly,
        // Embeddings must agree with other engines', and int8 costs wav2vec2 a word in a hundred.
        avoids_int8: matches!(family, Family::EncoderOnly | Family::Wav2Vec2),
    };
    let required_files = model.required_files(files.directory());
    Ok(Some(Imported { family, required_files, precision, model: Box::new(model) }))
}
