"""The configuration of a tiny model of each family with a single stack.

Most state as little as they can, in the keys of Transformers 4, so the defaults are tested too.
"""

from dataclasses import dataclass

from toy_weights import HIDDEN, POSITIONS, WIDTH

Config = dict[str, object]

GPT: Config = {"n_embd": WIDTH, "n_layer": 2, "n_head": 2, "n_inner": HIDDEN}
GPT |= {"n_positions": POSITIONS}
PLAIN: Config = {"hidden_size": WIDTH, "num_hidden_layers": 2, "num_attention_heads": 2}
PLAIN |= {"intermediate_size": HIDDEN, "max_position_embeddings": POSITIONS}
GROUPED: Config = {**PLAIN, "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 8}
LLAMA: Config = {**PLAIN, "num_attention_heads": 4, "num_key_value_heads": 2, "hidden_size": 32}
GEMMA: Config = {**GROUPED, "query_pre_attn_scalar": 6, "sliding_window": 4}
GEMMA_3: Config = {**GEMMA, "sliding_window_pattern": 2, "rope_local_base_freq": 50.0}
GEMMA_3 |= {"rope_theta": 900.0, "rope_scaling": {"rope_type": "linear", "factor": 3.0}}
GEMMA_4: Config = {**GROUPED, "model_type": "gemma4_text", "sliding_window": 4}
GEMMA_4 |= {"global_head_dim": 16, "final_logit_softcapping": 5.0}
GEMMA_4 |= {
    "rope_parameters": {
        "sliding_attention": {"rope_type": "default", "rope_theta": 50.0},
        "full_attention": {"rope_type": "proportional", "rope_theta": 90.0}
        | {"partial_rotary_factor": 0.25},
    }
}
ALTERNATING = ["sliding_attention", "full_attention"]
QWEN_3_5: Config = {**GROUPED, "model_type": "qwen3_5_text", "num_hidden_layers": 4}
QWEN_3_5 |= {"full_attention_interval": 2, "partial_rotary_factor": 0.5}
QWEN_3_5 |= {"linear_num_key_heads": 2, "linear_key_head_dim": 8}
QWEN_3_5 |= {"linear_num_value_heads": 4, "linear_value_head_dim": 6}
AWQ: Config = {**LLAMA, "model_type": "llama", "hidden_size": 64, "intermediate_size": 128}
W2V_BERT: Config = {**PLAIN, "model_type": "wav2vec2-bert", "conv_depthwise_kernel_size": 5}
W2V_BERT |= {"left_max_position_embeddings": 4, "right_max_position_embeddings": 2}
STRETCH: Config = {"factor": 4.0, "original_max_position_embeddings": 16}
WAV2VEC2: Config = {**PLAIN, "model_type": "wav2vec2", "conv_dim": [8] * 7}


@dataclass(frozen=True)
class Stack:
    """One model."""

    config: Config
    # Whether Transformers 5 writes the configuration out again, in its own keys.
    is_modern: bool = False
    # Whether CTranslate2's converter takes it.
    converts: bool = True
    # Of `toy_words`. The others have theirs only while they are converted.
    tokenizer: str | None = None
    # AWQ's version and group size, if its matrices are packed.
    awq: tuple[str, int] | None = None


DECODERS = {
    "gpt2": Stack({**GPT, "model_type": "gpt2"}),
    "gpt2-scales": Stack(
        {**GPT, "model_type": "gpt2", "scale_attn_by_inverse_layer_idx": True}, converts=False
    ),
    "gptj": Stack({**GPT, "model_type": "gptj", "rotary_dim": 4}),
    "codegen": Stack({**GPT, "model_type": "codegen", "n_embd": 32, "n_head": 4, "rotary_dim": 4}),
    "bigcode": Stack({**GPT, "model_type": "gpt_bigcode"}),
    "bigcode-heads": Stack(
        {**GPT, "model_type": "gpt_bigcode", "multi_query": False}, converts=False
    ),
    "neox": Stack({**PLAIN, "model_type": "gpt_neox", "rotary_pct": 0.5}),
    "neox-serial": Stack(
        {**PLAIN, "model_type": "gpt_neox", "use_parallel_residual": False}, is_modern=True
    ),
    "opt": Stack({**PLAIN, "model_type": "opt", "ffn_dim": HIDDEN}, tokenizer="merges"),
    "opt-projected": Stack(
        {**PLAIN, "model_type": "opt", "ffn_dim": HIDDEN}
        | {"do_layer_norm_before": False, "word_embed_proj_dim": 8}
    ),
    "bloom": Stack({"model_type": "bloom", "hidden_size": 24, "n_layer": 2, "n_head": 3}),
    "mpt": Stack({"model_type": "mpt", "d_model": 24, "n_layers": 2, "n_heads": 3}),
    "falcon": Stack({**PLAIN, "model_type": "falcon"}),
    "falcon-grouped": Stack(
        {**PLAIN, "model_type": "falcon", "num_attention_heads": 4, "num_kv_heads": 2}
        | {"new_decoder_architecture": True, "multi_query": False}
    ),
    "falcon-alibi": Stack(
        {**PLAIN, "model_type": "falcon", "alibi": True, "bias": True}
        | {"multi_query": False, "parallel_attn": False}
    ),
    "phi": Stack({**PLAIN, "model_type": "phi"}),
    "phi-normed": Stack({**PLAIN, "model_type": "phi", "qk_layernorm": True}, converts=False),
    "phi3": Stack({**LLAMA, "model_type": "phi3", "sliding_window": 64}),
    "phi3-long": Stack(
        {**PLAIN, "model_type": "phi3", "partial_rotary_factor": 0.75}
        | {"original_max_position_embeddings": 8}
        | {
            "rope_scaling": {
                "type": "longrope",
                "short_factor": [1, 1.5, 2],
                "long_factor": [2, 4, 9],
            }
        }
    ),
    "llama": Stack({**LLAMA, "model_type": "llama"}, tokenizer="pieces"),
    "llama3": Stack(
        {**LLAMA, "model_type": "llama", "rope_theta": 40.0, "tie_word_embeddings": True}
        | {
            "rope_scaling": {"rope_type": "llama3", "low_freq_factor": 0.8, "high_freq_factor": 2.0}
            | STRETCH
        },
        is_modern=True,
    ),
    "mistral": Stack({**GROUPED, "model_type": "mistral", "sliding_window": 4}),
    "qwen2": Stack({**LLAMA, "model_type": "qwen2", "sliding_window": 4}),
    "qwen2-yarn": Stack(
        {**LLAMA, "model_type": "qwen2", "rope_theta": 20.0}
        | {"use_sliding_window": True, "sliding_window": 4, "max_window_layers": 1}
        | {"rope_scaling": {"type": "yarn"} | STRETCH},
        converts=False,
    ),
    "qwen3": Stack({**GROUPED, "model_type": "qwen3"}, is_modern=True),
    "gemma": Stack({**GROUPED, "model_type": "gemma", "num_key_value_heads": 1}),
    "gemma2": Stack(
        {
            **GEMMA,
            "model_type": "gemma2",
            "attn_logit_softcapping": 2.0,
            "final_logit_softcapping": 5.0,
        }
    ),
    "gemma3": Stack({**GEMMA_3, "model_type": "gemma3_text"}),
    "gemma3-modern": Stack(
        {**GEMMA_3, "model_type": "gemma3_text"}, is_modern=True, converts=False
    ),
    "gemma4": Stack(
        {**GEMMA_4, "layer_types": ALTERNATING, "hidden_size_per_layer_input": 0}
        | {"attention_k_eq_v": True, "num_global_key_value_heads": 1}
    ),
    "gemma4-unified": Stack(
        {**GEMMA_4, "model_type": "gemma4_unified_text", "layer_types": ALTERNATING},
        is_modern=True,
    ),
    "gemma4-small": Stack(
        {**GEMMA_4, "num_hidden_layers": 4, "layer_types": ALTERNATING * 2}
        | {"num_kv_shared_layers": 2, "use_double_wide_mlp": True}
        | {"hidden_size_per_layer_input": 6, "vocab_size_per_layer_input": 30},
        is_modern=True,
        converts=False,
    ),
    "qwen3.5": Stack(QWEN_3_5, is_modern=True),
    "awq-gemm": Stack(AWQ, awq=("gemm", 32)),
    "awq-gemv": Stack({**AWQ, "num_hidden_layers": 1}, awq=("gemv", 64)),
    # Its gates, in_proj_a and in_proj_b, stay in floats. With the usual epsilon, its norms magnify
    # float16's rounding past the tests' tolerance, in Transformers too.
    "awq-qwen3.5": Stack(
        {**QWEN_3_5, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
        | {"linear_value_head_dim": 8, "rms_norm_eps": 0.01},
        converts=False,
        awq=("gemm", 32),
    ),
}

ENCODERS = {
    "bert": Stack({**PLAIN, "model_type": "bert"}, tokenizer="word_pieces"),
    "distilbert": Stack(
        {"model_type": "distilbert", "dim": WIDTH, "n_layers": 2, "n_heads": 2}
        | {"hidden_dim": HIDDEN, "max_position_embeddings": POSITIONS}
    ),
    "roberta": Stack({**PLAIN, "model_type": "roberta", "layer_norm_eps": 1e-5}),
    "xlm-roberta": Stack({**PLAIN, "model_type": "xlm-roberta"}),
    "camembert": Stack({**PLAIN, "model_type": "camembert"}, is_modern=True),
}

SPEECH = {
    "wav2vec2-group": Stack(
        {**WAV2VEC2, "num_conv_pos_embeddings": 6, "num_conv_pos_embedding_groups": 2},
        converts=False,
        tokenizer="letters",
    ),
    "wav2vec2-layer": Stack(
        {**WAV2VEC2, "feat_extract_norm": "layer", "conv_bias": True, "do_stable_layer_norm": True},
        tokenizer="letters",
    ),
    "wav2vec2-bert": Stack({**W2V_BERT, "add_adapter": True}, tokenizer="letters"),
    "wav2vec2-bert-plain": Stack(W2V_BERT, converts=False, tokenizer="letters"),
}
