//! The families that no [`Layout`](super::single::Layout) describes, by their `model_type`.

use latimer_engine_core::Result;

use super::Config;
use super::bart::{Table, Variant};
use super::pieces::{self, Fallback};
use super::t5;
use crate::NormPlacement::{After, Before};

/// What sets a family apart.
pub(super) struct Entry {
    model_type: &'static str,
    pub architecture: Architecture,
    /// Lists the tokens if there is no `tokenizer.json`.
    pub fallback: Fallback,
    pub start: Start,
    /// What surrounds the number in the names of the ids that only pad the embeddings.
    pub filler: (&'static str, &'static str),
}

/// How the layers are named and described.
pub(super) enum Architecture {
    Whisper,
    Bart(Variant),
    T5(t5::Variant),
    /// The second generation `merges` self-attention and cross-attention.
    T5Gemma {
        merges: bool,
    },
    Wav2Vec2Bert,
}

/// The decoder's first token.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Start {
    /// The end token, unless the configuration names another.
    End,
    /// The padding token, unless the configuration names another. It is the beginning token too.
    Padding,
    /// The beginning token.
    Beginning,
    /// mBART-25 leaves it to the user to name a language, and mBART-50 has the end token.
    Language,
}

const BART: Entry = Entry {
    model_type: "bart",
    architecture: Architecture::Bart(Variant::BART),
    fallback: pieces::listed,
    start: Start::End,
    filler: ("madeupword", ""),
};

const T5: Entry = Entry {
    model_type: "t5",
    architecture: Architecture::T5(t5::Variant::T5),
    fallback: pieces::t5,
    start: Start::Padding,
    filler: ("<extra_id_", ">"),
};

const T5_GEMMA: Entry = Entry {
    model_type: "t5gemma",
    architecture: Architecture::T5Gemma { merges: false },
    start: Start::Beginning,
    ..T5
};

/// NLLB is an `m2m_100`, and Flan-T5 and MADLAD are each a `t5`.
static FAMILIES: [Entry; 12] = [
    BART,
    Entry {
        model_type: "m2m_100",
        architecture: Architecture::Bart(Variant {
            norm_placement: Before,
            embedding_norm: false,
            table: Table::Fairseq,
            activation: "relu",
            scale_embedding: true,
            ..Variant::BART
        }),
        fallback: pieces::m2m_100,
        ..BART
    },
    Entry {
        model_type: "marian",
        architecture: Architecture::Bart(Variant {
            norm_placement: After,
            embedding_norm: false,
            table: Table::Marian,
            pads_for_start: true,
            ..Variant::BART
        }),
        ..BART
    },
    Entry {
        model_type: "mbart",
        architecture: Architecture::Bart(Variant { norm_placement: Before, ..Variant::BART }),
        fallback: pieces::mbart,
        start: Start::Language,
        ..BART
    },
    Entry { model_type: "mt5", architecture: Architecture::T5(t5::Variant::Mt5), ..T5 },
    Entry {
        model_type: "pegasus",
        architecture: Architecture::Bart(Variant {
            norm_placement: Before,
            embedding_norm: false,
            table: Table::Marian,
            ..Variant::BART
        }),
        fallback: pieces::pegasus,
        start: Start::Padding,
        ..BART
    },
    T5,
    T5_GEMMA,
    Entry {
        model_type: "t5gemma2",
        architecture: Architecture::T5Gemma { merges: true },
        ..T5_GEMMA
    },
    Entry {
        model_type: "umt5",
        architecture: Architecture::T5(t5::Variant::Umt5),
        filler: ("<unused_", ">"),
        ..T5
    },
    Entry { model_type: "wav2vec2-bert", architecture: Architecture::Wav2Vec2Bert, ..BART },
    Entry { model_type: "whisper", architecture: Architecture::Whisper, ..BART },
];

impl Entry {
    pub(super) fn find(config: &Config) -> Result<&'static Self> {
        let model_type: String = config.get("model_type")?;
        FAMILIES.iter().find(|entry| entry.model_type == model_type).ok_or_else(|| {
            let two_stacks = FAMILIES.iter().map(|entry| entry.model_type);
            let mut known: Vec<&str> = two_stacks.chain(super::single::model_types()).collect();
            known.sort_unstable();
            config.error(format!(
                "Latimer does not run models of type {model_type:?}, only {}",
                known.join(", ")
            ))
        })
    }
}
