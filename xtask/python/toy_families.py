"""Builds a tiny random model of each Hugging Face text family, and converts it."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch
from ctranslate2.converters import TransformersConverter
from safetensors.torch import save_file
from transformers import AutoConfig, AutoModelForSeq2SeqLM, AutoTokenizer

import json_file
import toy_tokenizers
from toy_weights import HEADS, HIDDEN, POSITIONS, WIDTH, Noise

BART: dict[str, object] = {
    "d_model": WIDTH,
    "encoder_layers": 2,
    "decoder_layers": 2,
    "encoder_attention_heads": HEADS,
    "decoder_attention_heads": HEADS,
    "encoder_ffn_dim": HIDDEN,
    "decoder_ffn_dim": HIDDEN,
    "max_position_embeddings": POSITIONS,
}
MBART = {**BART, "model_type": "mbart", "normalize_before": True, "scale_embedding": True}
T5: dict[str, object] = {
    "model_type": "t5",
    "d_model": WIDTH,
    "d_ff": HIDDEN,
    "d_kv": WIDTH // HEADS,
    "num_heads": HEADS,
    "num_layers": 2,
    "relative_attention_num_buckets": 8,
    "relative_attention_max_distance": 12,
    "decoder_start_token_id": 0,
}
UNTIED = {**T5, "feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
GEMMA: dict[str, object] = {
    "hidden_size": WIDTH,
    "intermediate_size": HIDDEN,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "query_pre_attn_scalar": 8,
    "layer_types": ["sliding_attention", "full_attention"],
}
CAPPED = {**GEMMA, "attn_logit_softcapping": 2.0, "final_logit_softcapping": 5.0}
# CTranslate2 departs from Transformers on these.
WINDOWED: dict[str, object] = {"sliding_window": 4, "query_pre_attn_scalar": 5}
VISION = {"hidden_size": 4, "intermediate_size": 4, "num_hidden_layers": 1}
VISION |= {"num_attention_heads": 1, "image_size": 4, "patch_size": 2}


def t5gemma2(text: dict[str, object]) -> dict[str, object]:
    """Return the configuration around that of both stacks."""
    ropes = {
        "sliding_attention": {"rope_type": "default", "rope_theta": 50.0},
        "full_attention": {"rope_type": "linear", "rope_theta": 900.0, "factor": 3.0},
    }
    text = {**text, "rope_parameters": ropes}
    encoder = {"text_config": text, "vision_config": VISION, "mm_tokens_per_image": 1}
    return {"model_type": "t5gemma2", "encoder": encoder, "decoder": {**text}}


@dataclass(frozen=True)
class Family:
    """What differs between the models."""

    tokenizer: Callable[[Path], None]
    config: dict[str, object]
    # How many more rows the embeddings have than the tokenizer has tokens.
    spare_ids: int = 0
    # Computed positions are not exact in float16.
    converted_type: str = "float16"
    languages: tuple[str, str] | None = None
    renamed: dict[str, str] = field(default_factory=dict)
    # Whether CTranslate2 computes what Transformers does.
    converts: bool = True


FAMILIES = {
    "marian": Family(
        toy_tokenizers.marian,
        {**BART, "model_type": "marian", "activation_function": "swish", "scale_embedding": True},
        converted_type="float32",
    ),
    "m2m100": Family(
        toy_tokenizers.m2m_100,
        {**BART, "model_type": "m2m_100"},
        spare_ids=8,
        converted_type="float32",
        languages=("__en__", "__de__"),
    ),
    "nllb": Family(
        toy_tokenizers.nllb,
        {**BART, "model_type": "m2m_100", "decoder_layers": 1},
        spare_ids=2,
        converted_type="float32",
        languages=("eng_Latn", "deu_Latn"),
    ),
    "bart": Family(
        toy_tokenizers.bart, {**BART, "model_type": "bart", "normalize_before": False}, spare_ids=-1
    ),
    "mbart": Family(
        partial(toy_tokenizers.mbart, name="MBartTokenizer"),
        {**MBART, "encoder_layers": 1},
        languages=("en_XX", "de_DE"),
    ),
    "mbart50": Family(
        partial(toy_tokenizers.mbart, name="MBart50Tokenizer"),
        {
            **MBART,
            "decoder_layers": 1,
            "activation_function": "relu",
            "tokenizer_class": "MBart50Tokenizer",
        },
        languages=("en_XX", "de_DE"),
    ),
    "pegasus": Family(
        toy_tokenizers.pegasus,
        {
            **BART,
            "model_type": "pegasus",
            "encoder_layers": 1,
            "activation_function": "relu",
            "normalize_before": True,
            "normalize_embedding": False,
            "scale_embedding": True,
        },
        converted_type="float32",
    ),
    "t5": Family(partial(toy_tokenizers.t5, sentinels=4, whole=True), T5, spare_ids=3),
    "mt5": Family(
        partial(toy_tokenizers.t5, sentinels=0, whole=False),
        {**UNTIED, "model_type": "mt5", "num_decoder_layers": 1},
        spare_ids=3,
    ),
    "flan-t5": Family(
        partial(toy_tokenizers.t5, sentinels=4, whole=True), {**UNTIED, "num_heads": 3}
    ),
    "madlad": Family(
        toy_tokenizers.madlad,
        {**UNTIED, "num_layers": 1, "pad_token_id": 1, "eos_token_id": 2},
        renamed={"shared.weight": "decoder.embed_tokens.weight"},
    ),
    "umt5": Family(toy_tokenizers.umt5, {**UNTIED, "model_type": "umt5"}, spare_ids=3),
    "t5gemma": Family(
        toy_tokenizers.gemma,
        {"model_type": "t5gemma", "encoder": {**CAPPED}, "decoder": {**CAPPED}},
        converted_type="float32",
    ),
    "t5gemma-windowed": Family(
        toy_tokenizers.gemma,
        {"model_type": "t5gemma", "decoder": CAPPED | WINDOWED}
        | {"encoder": CAPPED | WINDOWED | {"hidden_size": 24}},
        converts=False,
    ),
    "t5gemma2": Family(toy_tokenizers.gemma, t5gemma2(GEMMA), converted_type="float32"),
    "t5gemma2-windowed": Family(toy_tokenizers.gemma, t5gemma2(GEMMA | WINDOWED), converts=False),
}


def save(family: Family, folder: Path, noise: Noise) -> None:
    """Write the tokenizer, the configuration, and each distinct weight once, in float16."""
    folder.mkdir(parents=True)
    family.tokenizer(folder)
    size = len(AutoTokenizer.from_pretrained(folder).get_vocab()) + family.spare_ids
    config: dict[str, Any] = {**family.config, "vocab_size": size, "dtype": "float32"}
    for side in {"encoder", "decoder"} & config.keys():
        config[side].get("text_config", config[side])["vocab_size"] = size
    if config["model_type"] == "marian":
        config |= {"pad_token_id": size - 1, "decoder_start_token_id": size - 1}
    json_file.write(folder / "config.json", config)

    model = AutoModelForSeq2SeqLM.from_config(AutoConfig.from_pretrained(folder))
    shapes = {name: value.shape for name, value in model.named_parameters() if value.requires_grad}
    if hasattr(model, "final_logits_bias"):
        shapes["final_logits_bias"] = (1, size)
    if config.get("tie_word_embeddings") is False:
        shapes["lm_head.weight"] = (size, WIDTH)
    weights = {
        family.renamed.get(name, name): torch.from_numpy(noise.weight(name, tuple(shape))).half()
        for name, shape in shapes.items()
    }
    if config["model_type"] == "marian":
        weights["model.shared.weight"][-1] = 0
    save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})


def load(folder: Path) -> torch.nn.Module:
    """Load a model, with the configuration's word on whether its output layer is tied."""
    model = AutoModelForSeq2SeqLM.from_pretrained(folder, dtype=torch.float32)
    # Transformers 5 calls every T5 tied, from which the converter would infer a scale.
    stated = json.loads((folder / "config.json").read_bytes())
    model.config.tie_word_embeddings = stated.get("tie_word_embeddings", True)
    return model


def convert(source: Path, folder: Path, quantization: str | None) -> None:
    """Run CTranslate2's converter."""
    converter = TransformersConverter(str(source))
    converter.load_model = lambda *_arguments, **_options: load(source)
    converter.convert(str(folder), quantization=quantization)
