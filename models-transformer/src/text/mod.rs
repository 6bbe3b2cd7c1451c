//! Between text and the token strings that a model reads and writes.
//!
//! A [`Tokenizer`] is a `segmenter`, which cuts text into pieces, and a `family`, which knows the
//! special and language tokens that go around them. A [`Direction`] fixes the languages.
//!
//! Models with a single stack work on ids, and have [`Words`] instead.

mod direction;
mod family;
pub(crate) mod languages;
mod lexicon;
mod markup;
mod pipeline;
pub(crate) mod purpose;
mod reserved;
mod rules;
mod segmenter;
pub(crate) mod sentencepiece;
mod sentences;
mod settings;
mod target;
mod task;
mod tokenizer;
mod unigram;
mod unspellable;
mod words;

pub use direction::Direction;
pub(crate) use sentences::append;
pub use sentences::{clauses, join, sentences};
pub(crate) use task::{Task, TaskKind};
pub use tokenizer::{Repertoire, Tokenizer};
pub(crate) use unspellable::{Masked, blanked};
pub use words::{Wordlist, Words};
