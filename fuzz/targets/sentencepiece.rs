//! A SentencePiece model, and text that is cut with it and put together again.

#![no_main]

use latimer_fuzz::folder_with;
use latimer_models_transformer::text::Seq2SeqTokenizer;

const TEXT: &str = "  The ﬁrst cafe\u{301}, Ｎo. ½ --- 日本語\t👍 </s>▁<0x41>\0 ";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let tokenizer = Seq2SeqTokenizer::read(folder_with("sentencepiece.model", bytes));
    let Ok(direction) = tokenizer.and_then(|tokenizer| tokenizer.direction(None, None)) else {
        return;
    };
    // The file starts with its pieces, so this text holds some of them.
    let own = String::from_utf8_lossy(&bytes[..bytes.len().min(120)]);
    for text in [TEXT, &own] {
        if let Ok(tokens) = direction.encode(text) {
            direction.decode(&tokens);
        }
    }
});
