//! The names that other tools give a model's files. Downloading, importing and converting share them.

/// Safetensors in one file.
pub const SAFETENSORS: &str = "model.safetensors";
/// The index of sharded safetensors.
pub const SAFETENSORS_INDEX: &str = "model.safetensors.index.json";
/// A PyTorch checkpoint in one file.
pub const PYTORCH: &str = "pytorch_model.bin";
/// The index of a sharded PyTorch checkpoint.
pub const PYTORCH_INDEX: &str = "pytorch_model.bin.index.json";
/// CTranslate2's weights.
pub const CTRANSLATE2: &str = "model.bin";
/// The published checkpoints of CAM++, each of which is a whole model.
pub const CAMPPLUS: [&str; 3] =
    ["campplus_cn_en_common.pt", "campplus_cn_common.bin", "campplus_voxceleb.bin"];

/// A text model's tokenizer, in order of preference.
pub const TOKENIZERS: [&str; 16] = [
    "source.spm",
    "tokenizer.json",
    "spiece.model",
    "sentencepiece.bpe.model",
    "sentencepiece.model",
    "source.spm.model",
    "src.spm.model",
    "source.model",
    "src.model",
    "joint.spm.model",
    "spm.model",
    "sp.model",
    "sp_m.model",
    "spm.128k.model",
    "tokenizer.model",
    "merges.txt",
];

/// A source language's SentencePiece model, and the target's that goes with it.
pub const TOKENIZER_PAIRS: [(&str, &str); 5] = [
    ("source.spm", "target.spm"),
    ("source.spm.model", "target.spm.model"),
    ("src.spm.model", "tgt.spm.model"),
    ("source.model", "target.model"),
    ("src.model", "tgt.model"),
];

/// Lists the modules of a sentence-transformers model.
pub const MODULES: &str = "modules.json";
/// The settings that every such model has.
pub const MODULE_SETTINGS: [&str; 3] =
    ["1_Pooling/config.json", "sentence_bert_config.json", "config_sentence_transformers.json"];
/// What the earliest ones have in place of `sentence_bert_config.json`.
pub const OLDER_MODULE_SETTINGS: [&str; 4] = [
    "sentence_roberta_config.json",
    "sentence_distilbert_config.json",
    "sentence_camembert_config.json",
    "sentence_xlm-roberta_config.json",
];
