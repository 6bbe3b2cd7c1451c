"""Times a step of Llama 3 8B's shape with random weights on an NVIDIA card, in each compute type.

It needs torch, safetensors and tokenizers, and the card to itself. docs/gpu-performance.md has the
method.
"""

import argparse
import json
import re
import subprocess
from pathlib import Path

import tokenizers
import torch
from safetensors.torch import save_file

WIDTH, HIDDEN, KEYS, LAYERS, VOCABULARY = 4096, 14_336, 1024, 32, 128_256
CONFIG = {
    "model_type": "llama",
    "architectures": ["LlamaForCausalLM"],
    "hidden_size": WIDTH,
    "intermediate_size": HIDDEN,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "num_hidden_layers": LAYERS,
    "vocab_size": VOCABULARY,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500_000,
    "max_position_embeddings": 8192,
    "tie_word_embeddings": False,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
MATRICES = {
    "self_attn.q_proj": (WIDTH, WIDTH),
    "self_attn.k_proj": (KEYS, WIDTH),
    "self_attn.v_proj": (KEYS, WIDTH),
    "self_attn.o_proj": (WIDTH, WIDTH),
    "mlp.gate_proj": (HIDDEN, WIDTH),
    "mlp.up_proj": (HIDDEN, WIDTH),
    "mlp.down_proj": (WIDTH, HIDDEN),
}


def save(folder: Path) -> None:
    """Write the model in bfloat16, with a tokenizer of whole words."""
    shapes = {"model.embed_tokens": (VOCABULARY, WIDTH), "lm_head": (VOCABULARY, WIDTH)}
    norms = ["model.norm"]
    for layer in (f"model.layers.{index}" for index in range(LAYERS)):
        shapes |= {f"{layer}.{name}": shape for name, shape in MATRICES.items()}
        norms += [f"{layer}.input_layernorm", f"{layer}.post_attention_layernorm"]
    tensors = {name: torch.ones(WIDTH).bfloat16() for name in norms}
    for name, shape in shapes.items():
        tensors[name] = (0.02 * torch.randn(shape, device="cuda")).bfloat16().cpu()
    folder.mkdir(parents=True, exist_ok=True)
    save_file({f"{name}.weight": it for name, it in tensors.items()}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(CONFIG))
    words = {f"t{index}": index for index in range(VOCABULARY)}
    tokenizers.Tokenizer(tokenizers.models.WordLevel(words, "t0")).save(
        str(folder / "tokenizer.json")
    )


def step_ms(command: list[str], sequences: int, tokens: int) -> float:
    """Return the mean time of a step. No bigram repeats, so no tokens are drafted."""
    flags = f"--min-length {tokens} --max-length {tokens} --batch-size {sequences} --profile"
    prompts = "".join(f"t{10 + index}\n" for index in range(sequences))
    run = subprocess.run(
        [*command, *flags.split(), "--no-repeat-ngram-size", "2"],
        input=prompts,
        capture_output=True,
        text=True,
        check=True,
    )
    found = re.search(r"^decoder +\S+ +(\S+) +(\d+)", run.stderr, re.M)
    assert found, run.stderr
    return float(found[1]) / int(found[2])


def main() -> None:
    """Print each figure."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("latimer", help="the command")
    parser.add_argument("work", type=Path, help="a folder for the model, which takes 16 GB")
    options = parser.parse_args()
    folder = options.work / "llama-8b"
    if not folder.exists():
        save(folder)
    for compute_type in ["bfloat16", "int8_bfloat16", "int4_bfloat16"]:
        command = [options.latimer, "generate", "--model", str(folder), "--device", "cuda"]
        command += ["--compute-type", compute_type]
        one, many = step_ms(command, 1, 600), step_ms(command, 32, 300)
        print(f"{compute_type}: {one:.2f} ms for one sequence, {many:.2f} for 32", flush=True)


if __name__ == "__main__":
    main()
