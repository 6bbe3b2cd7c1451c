//! Between text and the token strings that a model reads and writes.
//!
//! A [`Seq2SeqTokenizer`] is a `segmenter`, which cuts text into pieces, and a `family`, which knows the
//! special and language tokens that go around them. A [`Direction`] fixes the languages.
//!
//! Models with a single stack work on ids, and have [`Tokenizer`] instead.

mod charsmap;
mod direction;
mod family;
pub(crate) mod languages;
mod markup;
mod oov;
mod piece_table;
mod pipeline;
mod reserved;
mod segmenter;
pub(crate) mod sentencepiece;
mod sentences;
mod seq2seq;
mod settings;
mod target;
mod task;
pub(crate) mod task_info;
mod tokenizer;
mod unigram;

pub use direction::Direction;
pub(crate) use oov::{Masked, blanked};
pub(crate) use sentences::append;
pub use sentences::{clauses, join, sentences};
pub use seq2seq::{Seq2SeqTokenizer, SupportedLanguages};
pub(crate) use task::{Task, TaskKind};
pub use tokenizer::{TokenTable, Tokenizer};
