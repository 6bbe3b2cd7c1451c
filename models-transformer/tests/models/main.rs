//! Tiny random text models, imported, damaged and converted, on the reference interpreter.

mod conversion;
mod damage;
mod fixture;
mod parity;
mod refusals;
mod vocabularies;
