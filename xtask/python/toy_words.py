"""Tiny tokenizers for the models with a single stack, in each kind of file."""

import json
from pathlib import Path

from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors
from tokenizers.trainers import BpeTrainer

import json_file
from toy_text import CORPUS

SPECIAL = ["<s>", "<pad>", "</s>", "<unk>"]
NAMES = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
LETTERS = "abcdefghijklmnopqrstuvwxyz"
# It leans on what Transformers adds to Jinja, and on Python's methods.
TEMPLATE = """\
{{ bos_token }}
{% for message in messages %}
    {% if message.role not in ['system', 'user', 'assistant'] %}
        {{ raise_exception('there is no role ' + message.role) }}
    {% elif message['content'].startswith('#') %}
        {% continue %}
    {% endif %}
[{{ message.role | upper }}] {% generation %}{{ message.content.strip() }}{% endgeneration %}
{{ eos_token }}
{% endfor %}
{% if add_generation_prompt %}[ASSISTANT]{% endif %}
"""


def plain(folder: Path) -> None:
    """Write a token for each letter."""
    ids = {token: index for index, token in enumerate([*SPECIAL, *LETTERS])}
    _save(Tokenizer(models.BPE(ids, [], unk_token="<unk>")), folder, {})


def pieces(folder: Path) -> None:
    """Write Llama 2's kind, with SentencePiece's spaces and a token for each byte."""
    trained = _train(pre_tokenizers.Metaspace(), [], 110)
    spelt = [*SPECIAL, *(f"<0x{byte:02X}>" for byte in range(256)), *list(trained["vocab"])[4:]]
    merges = [tuple(pair) for pair in trained["merges"]]
    ids = {token: index for index, token in enumerate(spelt)}
    tokenizer = Tokenizer(models.BPE(ids, merges, unk_token="<unk>", byte_fallback=True))
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    )
    stages = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence([*stages, decoders.Strip(" ", 1, 0)])
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    _save(tokenizer, folder, {"chat_template": TEMPLATE})


def merges(folder: Path) -> None:
    """Write OPT's kind, which has no tokenizer.json."""
    level = pre_tokenizers.ByteLevel(add_prefix_space=False)
    trained = _train(level, level.alphabet(), 288)
    (folder / "vocab.json").write_text(json.dumps(trained["vocab"], ensure_ascii=False), "utf-8")
    lines = ["#version: 0.2", *(" ".join(pair) for pair in trained["merges"])]
    (folder / "merges.txt").write_text("\n".join(lines) + "\n", "utf-8")
    settings = {**NAMES, "bos_token": "</s>", "add_bos_token": True}
    json_file.write(
        folder / "tokenizer_config.json", {**settings, "tokenizer_class": "GPT2Tokenizer"}
    )


def word_pieces(folder: Path) -> None:
    """Write BERT's kind, which has only a list."""
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    tokens = [*special, *LETTERS, *(f"##{letter}" for letter in LETTERS), "the", "boat", ".", "港"]
    (folder / "vocab.txt").write_text("\n".join(tokens) + "\n", "utf-8")
    json_file.write(folder / "tokenizer_config.json", {"tokenizer_class": "BertTokenizer"})


def letters(folder: Path) -> None:
    """Write a wav2vec2's few letters, and its settings for samples."""
    tokens = ["<pad>", "<s>", "</s>", "<unk>", "|", *"ETAON"]
    json_file.write(folder / "vocab.json", {token: index for index, token in enumerate(tokens)})
    json_file.write(folder / "tokenizer_config.json", {"tokenizer_class": "Wav2Vec2CTCTokenizer"})
    settings = {"feature_extractor_type": "Wav2Vec2FeatureExtractor", "sampling_rate": 16_000}
    json_file.write(folder / "preprocessor_config.json", settings)


def _train(words: object, alphabet: list[str], size: int) -> dict[str, list[list[str]]]:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = words
    trainer = BpeTrainer(
        vocab_size=size, special_tokens=SPECIAL, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(CORPUS[:5], trainer)
    model: dict[str, list[list[str]]] = json.loads(tokenizer.to_str())["model"]
    return model


def _save(tokenizer: Tokenizer, folder: Path, settings: dict[str, str]) -> None:
    tokenizer.add_special_tokens(SPECIAL)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    own = {"tokenizer_class": "PreTrainedTokenizerFast"}
    json_file.write(folder / "tokenizer_config.json", NAMES | own | settings)
