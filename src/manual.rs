//! Runs the manual's Rust examples as doctests.

#![doc = include_str!("../README.md")]
#![doc = include_str!("../docs/embed.md")]
#![doc = include_str!("../docs/generate.md")]
#![doc = include_str!("../docs/live.md")]
#![doc = include_str!("../docs/rerank.md")]
#![doc = include_str!("../docs/speakers.md")]
#![doc = include_str!("../docs/transcribe.md")]
#![doc = include_str!("../docs/translate.md")]
