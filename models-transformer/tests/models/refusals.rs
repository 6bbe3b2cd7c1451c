//! What cannot be run as its authors meant is refused, with the file and the cause.

use latimer_engine_core::backend::ComputeType;
use latimer_engine_core::reference::Reference;
use latimer_models_transformer::Transformer;

use crate::fixture::{Scratch, path};

const PICKLE: &str = "pytorch_model.bin";

#[test]
fn an_attribute_that_is_not_implemented_or_out_of_range_is_named() {
    let edits = [
        ("pre-norm-ct2", "decoder/alibi", 1),
        ("pre-norm-ct2", "encoder/activation", 7),
        ("pre-norm-ct2", "alignment_layer", 2),
        ("pre-norm-ct2", "alignment_heads", 3),
        ("factors-added-ct2", "encoder/embeddings_merge", 2),
        ("grouped-projected-ct2", "decoder/layer_0/attention/num_heads_kv", 4),
    ];
    for (name, attribute, value) in edits {
        Scratch::of(name).set_attribute(attribute, value).assert_refused(attribute);
    }
}

#[test]
fn a_configuration_that_does_not_fit_the_weights_is_refused() {
    let edits = [
        ("bart-hf", "decoder_start_token_id", 272, "decoder_start_token_id"),
        ("marian-hf", "d_model", 4_000_000_000_u64, "has shape"),
        ("marian-hf", "encoder_layers", 1, "has no place"),
        ("marian-hf", "max_position_embeddings", 0, "positions"),
        ("t5-hf", "d_kv", 4, "d_kv"),
        ("t5-hf", "num_layers", 3, "is missing"),
        ("t5-hf", "relative_attention_max_distance", 4_000_000_000, "max_distance"),
    ];
    for (name, key, value, cause) in edits {
        Scratch::of(name).set("config.json", key, value).assert_refused(cause);
    }
    Scratch::of("t5-hf").set("config.json", "tie_word_embeddings", false).assert_refused("lm_head");
    Scratch::of("t5-hf").set("config.json", "model_type", "longt5").assert_refused("\"longt5\"");
}

#[test]
fn a_missing_file_is_named() {
    let files = [
        ("factors-added-ct2", "source_2_vocabulary", ".json"),
        ("marian-hf", "vocab", ".json"),
        ("mt5-hf", "spiece", ".model"),
        ("nllb-pickle-sharded", "pytorch_model-00002-of-00002", ".bin"),
        ("pre-norm-ct2", "config", ".json"),
        ("version-1-ct2", "target_vocabulary", ".txt"),
    ];
    for (name, stem, extension) in files {
        Scratch::of(name).remove(&format!("{stem}{extension}")).assert_refused(stem);
    }
}

#[test]
fn a_vocabulary_of_another_model_is_refused() {
    for side in ["source", "target"] {
        let file = format!("{side}_vocabulary.txt");
        Scratch::of("version-1-ct2").replace(&file, "<s>\n", "").assert_refused("do not fit");
    }
    Scratch::of("marian-hf").set("vocab.json", "far", 50_000).assert_refused("another model");
}

#[test]
fn whisper_is_no_text_model() {
    let whisper = Transformer::import(&path("../whisper/hf-80")).unwrap();
    let error = whisper.build_text(&mut Reference::new(ComputeType::Float32)).unwrap_err();
    assert!(error.to_string().contains("Whisper"), "{error}");
}

#[test]
fn a_pickle_that_names_anything_but_tensors_is_refused_by_that_name() {
    let model = || Scratch::of("t5-pickle-legacy");
    model()
        .replace(PICKLE, "collections\nOrderedDict", "builtins\nprint")
        .assert_refused("builtins.print");
    model().replace(PICKLE, "HalfStorage", "DoubleStorage").assert_refused("torch.DoubleStorage");
}

#[test]
fn a_pickle_has_limits_on_nesting_and_on_its_memo() {
    let floods = [(b"(".repeat(100), "nested"), (b"N\x94".repeat(1 << 19), "larger")];
    for (flood, cause) in floods {
        let start = b"ccollections";
        Scratch::of("t5-pickle-legacy")
            .replace(PICKLE, start, [&flood[..], start].concat())
            .assert_refused(cause);
    }
}

#[test]
fn strides_may_neither_leave_their_storage_nor_inflate_it() {
    let model = || Scratch::of("t5-pickle-legacy");
    // The first tensor is the embeddings: from offset 0, 55 rows of 16, with strides 16 and 1.
    model().replace(PICKLE, b"QK\0K7K\x10", b"QK\x01K7K\x10").assert_refused("outside its storage");
    model()
        .replace(PICKLE, b"QK\0K7K\x10", b"QK\0J\0\0\0\x7fK\x10")
        .replace(PICKLE, b"K\x10K\x01\x86", b"K\0K\x01\x86")
        .assert_refused("strides repeat");
}

#[test]
fn a_pickle_that_was_not_downloaded_whole_is_called_what_it_is() {
    for name in ["marian-pickle-zip", "t5-pickle-legacy"] {
        let model = Scratch::of(name);
        let whole = model.read(PICKLE);
        for len in [30, 2000, whole.len() / 2, whole.len() - 1] {
            model.write(PICKLE, &whole[..len]).assert_refused("truncated");
        }
        model.write(PICKLE, "version https://git-lfs.github.com/spec/v1").assert_refused("git lfs");
    }
}
