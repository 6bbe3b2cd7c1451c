//! Tiny models on the CPU backend within a budget, and texts far longer than any context. Expected
//! values come from the same models with room to spare.

#![cfg(feature = "cpu")]

mod budget;
mod long_texts;
