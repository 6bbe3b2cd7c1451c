//! `pytorch_model.bin`, as a ZIP archive and in the older format.

#![no_main]

use latimer_engine_core::formats::read_weights;
use latimer_fuzz::{folder_with, read_tensors};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(checkpoint) = read_weights(folder_with("pytorch_model.bin", bytes)) {
        read_tensors(&checkpoint);
    }
});
