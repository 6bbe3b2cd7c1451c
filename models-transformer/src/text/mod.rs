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
mod pipeline;
mod reserved;
mod rules;
mod segmenter;
pub(crate) mod sentencepiece;
mod sentences;
mod settings;
mod target;
mod tokenizer;
mod unigram;
mod words;

pub use direction::Direction;
pub use sentences::{join, sentences};
pub use tokenizer::{Repertoire, Tokenizer};
pub use words::{Wordlist, Words};
