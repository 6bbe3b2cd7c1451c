"""Writes tests/fixtures/stacks: random models with a single stack, and Transformers' results."""

import random
from pathlib import Path
from typing import Any

import soundfile
import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.models import Dense, Normalize, Pooling, Transformer
from transformers import AutoModelForCausalLM, AutoModelForCTC, AutoTokenizer

import json_file
import toy_stack_files
from layout import FIXTURES, SAMPLE
from toy_stacks import DECODERS, ENCODERS, SPEECH
from toy_text import CORPUS, SAMPLES
from toy_weights import WIDTH

Fields = dict[str, object]

FOLDER = FIXTURES / "stacks"
# Windows hold 4 tokens and rotations change after 8, so these lie on either side of both.
SHORT, LONG = 3, 14
NEW_TOKENS = 10
# By how much each greedy token must lead, so that rounding cannot change it.
MARGIN = 0.05
TEXTS = [*SAMPLES, "a </s> b [SEP] c"]
CHAT = [
    {"role": "system", "content": " Be brief. "},
    {"role": "user", "content": "# This is left out."},
    {"role": "user", "content": "Is the tide coming in?"},
]
REAL_CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
REAL_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def numbers(values: Any) -> list[float]:  # noqa: ANN401
    """Flatten an array, to five decimals."""
    return [round(value, 5) for value in values.flatten().tolist()]


def decoder(name: str) -> Fields:
    """Draw tokens until a model's greedy continuation of the first few has no near-tie."""
    model, folders = toy_stack_files.save(name, DECODERS[name], AutoModelForCausalLM, FOLDER)
    rng = random.Random(name)

    def logits(ids: list[int]) -> Any:  # noqa: ANN401
        return model(torch.tensor([ids])).logits[0]

    while True:
        tokens = [rng.randrange(4, model.config.vocab_size) for _ in range(LONG)]
        greedy = tokens[:SHORT]
        while len(greedy) < SHORT + NEW_TOKENS:
            best = logits(greedy)[-1].topk(2)
            if best.values[0] - best.values[1] < MARGIN or best.indices[0] == 2:
                break
            greedy.append(int(best.indices[0]))
        else:
            break
    return {
        "models": folders,
        "tokens": tokens,
        "short": numbers(logits(tokens[:SHORT])[-1]),
        "long": numbers(logits(tokens)[-1]),
        "log_probs": numbers(logits(tokens[:-1]).log_softmax(-1)[range(LONG - 1), tokens[1:]]),
        "greedy": greedy[SHORT:],
    }


def encoder(name: str) -> Fields:
    """Compute the last states of a few tokens, with types if the family has them."""
    # The converter looks for XLM-RoBERTa inside a model for a task, which has no pooler.
    kind = transformers.AutoModelForMaskedLM if name == "xlm-roberta" else transformers.AutoModel
    model, folders = toy_stack_files.save(name, ENCODERS[name], kind, FOLDER)
    tokens, types = [7, 21, 5, 13, 9], [0, 0, 1, 1, 0]
    typed = {} if name == "distilbert" else {"token_type_ids": torch.tensor([types])}
    plain, result = (model.base_model(torch.tensor([tokens]), **each) for each in ({}, typed))
    pooled = getattr(result, "pooler_output", None)
    return {
        "models": folders,
        "tokens": tokens,
        "types": types if typed else [],
        "states": numbers(result.last_hidden_state),
        "pooled": None if pooled is None else numbers(pooled),
        "mean": numbers(plain.last_hidden_state.mean(1)),
    }


def speech(name: str) -> Fields:
    """Compute a sawtooth's logits, as samples or features, and the sample's text in chunks."""
    model, folders = toy_stack_files.save(name, SPEECH[name], AutoModelForCTC, FOLDER)
    samples = torch.tensor([[(index * index // 7 % 61 - 30) / 30 for index in range(3000)]])
    if "bert" in name:
        samples = samples[:, : 18 * 160].reshape(1, 18, 160)
    recogniser = transformers.pipeline(
        "automatic-speech-recognition", str(FOLDER / folders[0]), dtype=torch.float32
    )
    speech = soundfile.read(SAMPLE, dtype="float32")[0]
    # Wav2Vec2-BERT's is that of the first three seconds, in one piece.
    text = (
        recogniser(speech[:48_000]) if "bert" in name else recogniser(speech, chunk_length_s=1.2)
    )["text"]
    return {
        "models": folders,
        "logits": numbers(model(samples).logits),
        "text": " ".join(text.split()),
    }


def tokenizer(folder: Path) -> Fields:
    """Tokenize some texts."""
    own = AutoTokenizer.from_pretrained(folder)
    return {"model": folder.name, "ids": [own(text).input_ids for text in TEXTS]}


def modules() -> list[list[float]]:
    """Put every module of sentence-transformers around the BERT, and embed some texts."""
    torch.manual_seed(0)
    pooling = Pooling(WIDTH, Pooling.POOLING_MODES, include_prompt=False)
    stages = [
        Transformer(
            str(FOLDER / "bert-hf"), max_seq_length=24, model_kwargs={"dtype": torch.float32}
        ),
        pooling,
        Dense(6 * WIDTH, 12),
    ]
    prompts = {"prompts": {"query": "the boat "}, "default_prompt_name": "query"}
    SentenceTransformer(modules=[*stages, Normalize()], **prompts).save(
        str(FOLDER / "modules-hf"), create_model_card=False
    )
    return [numbers(row) for row in SentenceTransformer(str(FOLDER / "modules-hf")).encode(TEXTS)]


def real() -> Fields:
    """Run two published models."""
    own = AutoTokenizer.from_pretrained(REAL_CHAT)
    model = AutoModelForCausalLM.from_pretrained(REAL_CHAT, dtype=torch.float32)
    prompt = own.apply_chat_template(CHAT[-1:], add_generation_prompt=True, return_tensors="pt")
    answer = model.generate(**prompt, max_new_tokens=20, do_sample=False, repetition_penalty=1.3)
    vector = SentenceTransformer(REAL_ENCODER).encode(CORPUS[0])
    answer = own.decode(answer[0, prompt.input_ids.shape[1] :], skip_special_tokens=True)
    return {
        "question": CHAT[-1]["content"],
        "answer": answer,
        "sentence": CORPUS[0],
        "vector": numbers(vector),
    }


def main() -> None:
    """Replace the folder's content."""
    torch.set_grad_enabled(False)
    toy_stack_files.clear(FOLDER)
    expected: Fields = {
        "decoders": [decoder(name) for name in DECODERS],
        "encoders": [encoder(name) for name in ENCODERS],
        "speech": [speech(name) for name in SPEECH],
    }
    json_file.write(FOLDER / "expected.json", expected)
    chat = AutoTokenizer.from_pretrained(FOLDER / "llama-hf").apply_chat_template(
        CHAT, add_generation_prompt=True
    )
    texts = {
        "texts": TEXTS,
        "tokenizers": [tokenizer(FOLDER / f"{name}-hf") for name in ("llama", "opt", "bert")],
        "chat": [[turn["role"], turn["content"]] for turn in CHAT],
        "chat_ids": chat.input_ids,
        "vectors": modules(),
        "real": real(),
    }
    json_file.write(FOLDER / "texts.json", texts)


if __name__ == "__main__":
    main()
