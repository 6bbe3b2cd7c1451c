"""Writes tests/fixtures/stacks/settings.json: what the peers give once a model's files are edited.

It reads the models that `make_stacks.py` has written.
"""

import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from sentence_transformers import SentenceTransformer
from transformers import AutoModelForCausalLM, AutoTokenizer

import json_file
from layout import FIXTURES

Fields = dict[str, object]

FOLDER = FIXTURES / "stacks"
CHAT = [
    ("system", "Be <brief> & 'kind'."),
    ("user", ' "Fähre"\n\t🌊\\ '),
]
TOKENS = {"sep_token": "<pad>", "extra_special_tokens": {"turn_token": "<unk>"}}
TEMPLATES = [
    "{{ tools is none }} {{ tools is defined }} {{ documents is none }} {{ other is defined }}",
    "{% if tools is not none %}a{% endif %}{% if not tools %}b{% endif %}{{ tools }}",
    "{% if tools is iterable and tools | length > 0 %}a{% else %}b{% endif %}",
    "{{ messages | tojson }}",
    "{{ messages[1] | tojson(indent=2) }}{{ [[], {}] | tojson(indent='-') }}",
    "{{ messages[1].content | tojson(ensure_ascii=true) }}{{ 'ä' | tojson(true) }}",
    "{{ {'b': 1, 'a': [none, true], 3: ()} | tojson }}",
    "{{ {'b': 1, 'a': [2, 3]} | tojson(sort_keys=true, separators=(',', ':')) }}",
    "{{ [1.0, 0.25, 1e-7, 1e20, 7 / 2, 7 // 2, -7 % 3] | tojson }}",
    "{{ messages[0].content | tojson + '<' }}",
    "{% for key, value in messages[0].items() %}{{ key }}{% endfor %}{{ dict(b=1, a=2) }}",
    "{{ messages[:1] }} {{ [none, true, 1.5] }} {{ messages | map(attribute='role') | list }}",
    "{{ bos_token }}{{ sep_token }}{{ turn_token }}{{ mask_token is defined }}",
    "{{ 'a' is sequence }}{{ 'a' is iterable }}{{ {} is sequence }}{{ true is number }}",
    "{{ other | length }}{{ messages[0].tool_calls is iterable }}{{ other | default('a') }}",
    "{%generation%}a{%endgeneration%} {%- generation -%} b {%+ endgeneration %} endgeneration .",
    "a\r\n  {% if true %}\rb\n  {% endif %}\n{# c #}\n{{ 'd' }}\n\n",
    "{% set n = namespace(at=0) %}{% for m in messages[::-1] %}{% set n.at = loop.index0 %}"
    "{{ m.content.split('\\n')[-1].rstrip(' ') | trim }}{% break %}{% endfor %}{{ n.at }}",
    "{{ strftime_now('%Y') | length }}"
    "{{ messages | selectattr('role', 'eq', 'user') | list | count }}",
]
PROMPTS = [[9], [7, 21, 5, 13, 9]]
NEW_TOKENS = 12
TEXTS = ["The Ferry leaves.", "ΟΔΟΣ gulls and boats"]
EMBEDDING_EDITS: list[tuple[str, Fields]] = [
    ("config_sentence_transformers.json", {"truncate_dim": 5}),
    ("config_sentence_transformers.json", {"truncate_dim": 99}),
    ("config_sentence_transformers.json", {"default_prompt_name": "document"}),
    ("sentence_bert_config.json", {"max_seq_length": 9, "tokenizer_args": {"model_max_length": 7}}),
    ("sentence_roberta_config.json", {"max_seq_length": 7}),
    ("1_Pooling/config.json", {"include_prompt": True}),
]
# Each text is some parts, each repeated so many times.
LONG_TEXTS = [
    [("the tide is out. ", 20_000)],
    [("a ", 1), (" ", 200_000), ("gulls and boats", 1)],
    [("the ", 1), ("x", 200_000), (" ferry ", 40)],
]


@contextmanager
def edited(name: str, file: str, keys: Mapping[str, object]) -> Iterator[str]:
    """Copy a model, and set some keys in one of its files."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(shutil.copytree(FOLDER / name, Path(temporary) / name))
        if "roberta" in file:
            (folder / "sentence_bert_config.json").unlink()
        path = folder / file
        known = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
        json_file.write(path, {**known, **keys})
        yield str(folder)


def template(source: str) -> Fields:
    """Lay the chat out."""
    with edited("llama-hf", "tokenizer_config.json", {**TOKENS, "chat_template": source}) as folder:
        tokenizer = AutoTokenizer.from_pretrained(folder)
    chat = [{"role": role, "content": content} for role, content in CHAT]
    text = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
    ids = tokenizer(text, add_special_tokens=False).input_ids
    return {"template": source, "text": text, "ids": ids}


def continuations(keys: Fields) -> dict[str, Any]:
    """Continue each prompt greedily, with `keys` as the model's settings for generation."""
    limit = {} if "max_length" in keys else {"max_new_tokens": NEW_TOKENS}
    keys = {"eos_token_id": 2, **limit, **keys}
    with edited("llama-hf", "generation_config.json", keys) as folder:
        model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    tokens = [model.generate(torch.tensor([ids]))[0, len(ids) :].tolist() for ids in PROMPTS]
    return {"keys": keys, "tokens": tokens}


def generations() -> list[dict[str, Any]]:
    """Try each key, with values that change the model's own texts."""
    plain = continuations({})
    first, second = plain["tokens"]
    edits: list[Fields] = [
        {"repetition_penalty": 3.0},
        {"no_repeat_ngram_size": 1},
        {"max_length": 8},
        {"eos_token_id": [first[1], second[1]], "min_new_tokens": 4},
        {"eos_token_id": [first[1], second[1]], "min_length": 6},
        {"suppress_tokens": [first[2], second[0]]},
        {"begin_suppress_tokens": [first[0], second[0]]},
        {"bad_words_ids": [first[1:3], [PROMPTS[1][-1], second[0]]]},
        {"forced_bos_token_id": 11, "forced_eos_token_id": 2},
    ]
    cases = [continuations(keys) for keys in edits]
    assert all(case["tokens"] != plain["tokens"] for case in cases)
    return [plain, *cases]


def vectors(folder: str, texts: list[str]) -> list[list[float]]:
    """Embed `texts`, to five decimals."""
    rows = SentenceTransformer(folder).encode(texts).tolist()
    return [[round(value, 5) for value in row] for row in rows]


def embeddings(file: str, keys: Fields) -> Fields:
    """Embed the texts, with `keys` set in one of the model's files."""
    with edited("modules-hf", file, keys) as folder:
        return {"file": file, "keys": keys, "vectors": vectors(folder, TEXTS)}


def main() -> None:
    """Write the file."""
    torch.set_grad_enabled(False)
    long_texts = ["".join(part * count for part, count in text) for text in LONG_TEXTS]
    expected = {
        "chat": CHAT,
        "tokens": TOKENS,
        "templates": [template(source) for source in TEMPLATES],
        "prompts": PROMPTS,
        "generations": generations(),
        "texts": TEXTS,
        "embeddings": [embeddings(file, keys) for file, keys in EMBEDDING_EDITS],
        "long_texts": LONG_TEXTS,
        "long_vectors": vectors(str(FOLDER / "modules-hf"), long_texts),
    }
    json_file.write(FOLDER / "settings.json", expected)


if __name__ == "__main__":
    main()
