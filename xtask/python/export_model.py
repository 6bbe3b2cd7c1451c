"""Converts a model from the hub for one of the peers, with that peer's own tools.

The arguments are the peer, the hub id, the type of the weights and the folder to fill. For
llama.cpp, its source is on PYTHONPATH and LLAMA_CPP_LIB_PATH names its library.
"""

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download, snapshot_download
from transformers import AutoConfig, AutoModelForCausalLM


def export(*arguments: str | Path) -> None:
    """Run Optimum's exporter."""
    subprocess.check_call([Path(sys.executable).with_name("optimum-cli"), "export", *arguments])


def openvino(name: str, weights: str, folder: Path) -> None:
    """Export it with Transformers' own layers, since the worker pools an encoder's states."""
    is_encoder = AutoConfig.from_pretrained(name).model_type == "bert"
    task = ["--library", "transformers", "--task", "feature-extraction"] if is_encoder else []
    export("openvino", "--model", name, "--weight-format", weights, *task, folder)


def onnx_runtime(name: str, weights: str, folder: Path) -> None:
    """Take an encoder's published ONNX file, and fuse its layers."""
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    path, config = folder / "model.onnx", AutoConfig.from_pretrained(name)
    published = hf_hub_download(f"Xenova/{name.rpartition('/')[2]}", "onnx/model.onnx")
    fused = optimize_model(published, "bert", config.num_attention_heads, config.hidden_size)
    fused.save_model_to_file(str(path))
    if weights == "int8":
        quantize_dynamic(path, path, extra_options={"DefaultTensorType": 1})


def llama_cpp(name: str, weights: str, folder: Path) -> None:
    """Convert it to GGUF, and quantise that as `llama-quantize` does."""
    import llama_cpp as library

    converter = Path(os.environ["PYTHONPATH"]) / "vendor" / "llama.cpp" / "convert_hf_to_gguf.py"
    source, whole = folder / "source", folder / "whole.gguf"
    # Saving it again drops the buffers of old checkpoints, which the converter refuses.
    AutoModelForCausalLM.from_pretrained(name).save_pretrained(source)
    snapshot_download(
        name, allow_patterns=["*token*.json", "vocab.json", "*.txt"], local_dir=source
    )
    subprocess.check_call([sys.executable, converter, source, "--outtype=f32", "--outfile", whole])
    settings = library.llama_model_quantize_default_params()
    settings.ftype = getattr(library, f"LLAMA_FTYPE_MOSTLY_{weights}")
    paths = bytes(whole), bytes(folder / "model.gguf")
    if library.llama_model_quantize(*paths, ctypes.byref(settings)):
        sys.exit(f"llama.cpp cannot quantise {name}")
    whole.unlink()
    shutil.rmtree(source)


def main() -> None:
    """Fill the folder, with the tokenizer too."""
    peer, name, weights, folder = *sys.argv[1:4], Path(sys.argv[4])
    folder.mkdir(parents=True, exist_ok=True)
    exporters = {"OpenVINO": openvino, "ONNX Runtime": onnx_runtime, "llama.cpp": llama_cpp}
    exporters[peer](name, weights, folder)
    shutil.copyfile(hf_hub_download(name, "tokenizer.json"), folder / "tokenizer.json")


if __name__ == "__main__":
    main()
