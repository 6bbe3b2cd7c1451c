//! CTranslate2's `model.bin`.

#![no_main]

use latimer_engine_core::formats::read_model_bin;
use latimer_fuzz::{folder_with, read_tensors};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(model) = read_model_bin(&folder_with("model.bin", bytes).join("model.bin")) {
        read_tensors(&model.variables);
    }
});
