"""Writes a tiny model with a single stack, in Hugging Face's format and in CTranslate2's."""

import copy
import json
import shutil
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from ctranslate2.converters import TransformersConverter
from ctranslate2.converters.transformers import ModelLoader, MPTLoader, register_loader
from ctranslate2.converters.utils import fuse_linear
from ctranslate2.specs import Activation, TransformerDecoderModelSpec
from ctranslate2.specs.common_spec import LinearSpec
from safetensors.torch import save_file
from transformers import AutoConfig, AutoTokenizer, SeamlessM4TFeatureExtractor

import json_file
import toy_awq
import toy_words
from toy_stacks import Stack
from toy_weights import Noise

# What each kind of weight is called in the families whose names `Noise` does not know.
KINDS = {".ln_": "norm", "LayerNorm.weight": "norm", "wte": "embed", "wpe": "embed"}


# The converter knows MPT only by the name in the code that it first came with.
register_loader("MptConfig")(MPTLoader)


@register_loader("PhiConfig")
class PhiLoader(ModelLoader):  # type: ignore[misc]
    """Stands in for the converter's own, which knows only the code that Phi first came with."""

    architecture_name = "PhiForCausalLM"

    def get_model_spec(self, model: Any) -> Any:  # noqa: ANN401
        """Fill the spec that the converter would."""
        config = model.config
        spec = TransformerDecoderModelSpec.from_config(
            config.num_hidden_layers,
            config.num_attention_heads,
            activation=Activation.GELUTanh,
            rotary_dim=config.hidden_size // config.num_attention_heads // 2,
            rotary_interleave=False,
            parallel_residual=True,
            shared_layer_norm=True,
        )
        spec.decoder.scale_embeddings = False
        self.set_embeddings(spec.decoder.embeddings, model.model.embed_tokens)
        self.set_layer_norm(spec.decoder.layer_norm, model.model.final_layernorm)
        self.set_linear(spec.decoder.projection, model.lm_head)
        for ours, theirs in zip(spec.decoder.layer, model.model.layers, strict=True):
            parts = [LinearSpec() for _ in "qkv"]
            for part, name in zip(parts, "qkv", strict=True):
                self.set_linear(part, getattr(theirs.self_attn, f"{name}_proj"))
            fuse_linear(ours.self_attention.linear[0], parts)
            self.set_linear(ours.self_attention.linear[1], theirs.self_attn.dense)
            self.set_linear(ours.ffn.linear_0, theirs.mlp.fc1)
            self.set_linear(ours.ffn.linear_1, theirs.mlp.fc2)
            self.set_layer_norm(ours.shared_layer_norm, theirs.input_layernorm)
        return spec

    def set_vocabulary(self, spec: Any, tokens: list[str]) -> None:  # noqa: ANN401
        """Name the ids."""
        spec.register_vocabulary(tokens)


def save(name: str, stack: Stack, kind: Any, root: Path) -> tuple[Any, list[str]]:  # noqa: ANN401
    """Write a model of Transformers' class `kind`. Return it in float32, with its folders."""
    folder, converted = root / f"{name}-hf", root / f"{name}-ct2"
    folder.mkdir(parents=True)
    getattr(toy_words, stack.tokenizer or "plain")(folder)
    if stack.config["model_type"] == "wav2vec2-bert":
        SeamlessM4TFeatureExtractor().save_pretrained(folder)
    json_file.write(folder / "config.json", stack.config)
    size = len(AutoTokenizer.from_pretrained(folder).get_vocab())
    ids = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
    # OPT's converter pads its list of tokens to a round size.
    size += -size % 8 if stack.config["model_type"] == "opt" else 0
    json_file.write(folder / "config.json", {**stack.config, "vocab_size": size, **ids})
    config = AutoConfig.from_pretrained(folder)
    if stack.is_modern:
        config.save_pretrained(folder)

    noise, weights, blank = Noise(name), {}, kind.from_config(config)
    for key, value in blank.named_parameters():
        alias = next(
            (word for part, word in KINDS.items() if part in key and "bias" not in key), key
        )
        shape = (value.shape[0], value[0].numel()) if value.dim() == 3 else tuple(value.shape)
        alias = "conv" if value.dim() == 3 else alias
        weights[key] = torch.from_numpy(noise.weight(alias, shape)).reshape(value.shape).half()
        if "wav2vec2" in name and key.endswith("bias"):
            # At their usual size, these would drown the samples, and every frame would be alike.
            weights[key] /= 16
        if "wav2vec2_bert.feature_projection.projection.weight" in key:
            weights[key] /= 8
    for key, _ in blank.named_buffers():
        if key.endswith("layer_scalar"):
            weights[key] = torch.from_numpy(noise.generator.uniform(0.5, 1.5, 1)).half()
    save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})
    model = kind.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    if stack.awq:
        quantise(model, weights, noise, stack.awq)
        save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})
        settings = {"quantization_config": vars(model.config.quantization_config)}
        json_file.write(folder / "config.json", json.loads(config.to_json_string()) | settings)

    def load(*_arguments: object, **_options: object) -> Any:  # noqa: ANN401
        return copy.deepcopy(model)

    if stack.converts:
        converter = TransformersConverter(str(folder))
        converter.load_model = (lambda *_, **__: load().half()) if stack.awq else load
        # A convolution's weight is computed from two, and so is not exact in float16. AWQ's words
        # would be converted as numbers.
        keeps_types = "wav" in name or stack.awq
        converter.convert(str(converted), quantization=None if keeps_types else "float16")
    if stack.tokenizer is None:
        for file in folder.glob("tokenizer*"):
            file.unlink()
    return load(), [folder.name, *[converted.name] * stack.converts]


def quantise(
    model: Any,  # noqa: ANN401
    weights: dict[str, torch.Tensor],
    noise: Noise,
    awq: tuple[str, int],
) -> None:
    """Pack the layers' matrices in `weights`, and give `model` both forms of each."""
    version, group = awq
    model.config.quantization_config = SimpleNamespace(
        quant_method="awq", version=version, bits=4, group_size=group, zero_point=True
    )
    for name, module in model.named_modules():
        if name.endswith(("_proj", "in_proj_qkv", "in_proj_z")):
            shape = tuple(weights.pop(f"{name}.weight").shape)
            module.weight.data, stored = toy_awq.draw(noise.generator, shape, version, group)
            for part, tensor in stored.items():
                weights[f"{name}.{part}"] = tensor
                setattr(module, part, tensor)


def clear(root: Path) -> None:
    """Remove what an earlier run wrote."""
    if root.exists():
        shutil.rmtree(root)
