//! SentencePiece models, unigram and byte-pair.

mod byte_pairs;
mod file;
mod normaliser;
mod spelling;

use std::path::Path;

use latimer_engine_core::{Error, Result};

use self::file::{Algorithm, Kind, ModelFile};
use self::normaliser::Normaliser;
pub(super) use self::spelling::{spell, text_of};
use super::charsmap::Charsmap;
use super::piece_table::PieceTable;
use super::reserved::Reserved;
use super::segmenter::Piece;
use super::unigram::{Precision, Unigram};

/// What stands for a space in a piece.
pub(super) const SPACE: char = '▁';

/// The pieces of the model at `path`, in the order of their ids.
pub(crate) fn pieces(path: &Path) -> Result<Vec<String>> {
    Ok(ModelFile::read(path)?.pieces.into_iter().map(|piece| piece.text).collect())
}

pub(super) struct SentencePiece {
    normaliser: Normaliser,
    model: Model,
    /// The user-defined pieces.
    symbols: PieceTable,
    byte_fallback: bool,
}

enum Model {
    Unigram(Unigram),
    BytePairs(PieceTable),
}

impl SentencePiece {
    /// Also adds the model's control and language pieces to `reserved`.
    pub(super) fn read(path: &Path, reserved: &mut Reserved) -> Result<Self> {
        let ModelFile { pieces, training, normalisation } = ModelFile::read(path)?;
        let normaliser = normalisation
            .and_then(|stored| Normaliser::new(&stored, training.space_is_suffix))
            .ok_or_else(|| Error::model(path, Charsmap::DAMAGED))?;
        let of_kind = |kind| pieces.iter().filter(move |piece| piece.kind() == kind);
        reserved.notice(pieces.iter().map(|piece| &piece.text));
        reserved.add(of_kind(Kind::Control).chain(of_kind(Kind::Unknown)).map(|piece| &piece.text));

        let symbols = of_kind(Kind::UserDefined).map(|piece| (&*piece.text, 0.0)).collect();
        let lowest = of_kind(Kind::Normal).map(|piece| piece.score).fold(f32::MAX, f32::min);
        let scored = pieces.into_iter().filter_map(|piece| match piece.kind() {
            Kind::Normal => Some((piece.text, f64::from(piece.score))),
            Kind::UserDefined => Some(with_symbol_score(piece.text)),
            _ => None,
        });
        let model = match training.algorithm() {
            Algorithm::Unigram => {
                Model::Unigram(Unigram::new(scored.collect(), lowest.into(), Precision::Single))
            }
            Algorithm::BytePairs => Model::BytePairs(scored.collect()),
            Algorithm::Words | Algorithm::Characters => {
                let reason = "only unigram and BPE models are read; translate tokens instead";
                return Err(Error::model(path, reason));
            }
        };
        Ok(Self { normaliser, model, symbols, byte_fallback: training.byte_fallback })
    }

    pub(super) fn cut(&self, text: &str) -> Vec<Piece> {
        let text = self.normaliser.apply(text, &self.symbols);
        let (parts, known) = match &self.model {
            Model::Unigram(unigram) => (unigram.cut(&text), unigram.pieces()),
            Model::BytePairs(pieces) => (byte_pairs::cut(&text, pieces, &self.symbols), pieces),
        };
        spell(&parts, known, self.byte_fallback)
    }
}

/// A symbol beats every cut into ordinary pieces, whose scores are negative, or shorter symbols.
fn with_symbol_score(symbol: String) -> (String, f64) {
    let score = 0.1 * (symbol.len() as f64 - 1.0);
    (symbol, score)
}
