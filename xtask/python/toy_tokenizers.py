"""Writes a tiny tokenizer for each family of text models, in the files that the family uses."""

import io
import json
from pathlib import Path
from typing import Any

import sentencepiece
from tokenizers import ByteLevelBPETokenizer, Tokenizer, decoders, models, normalizers, processors
from transformers import AutoTokenizer
from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES

SOURCE_TEXT = [
    "The ferry leaves at seven, and the next one at nine.",
    "We walked along the quiet harbour before breakfast.",
    "A lazy fox jumps over the gate every morning.",
]
TARGET_TEXT = [
    "Die Fähre geht um sieben, und die nächste um neun.",
    "Wir gingen vor dem Frühstück am stillen Hafen entlang.",
]
PIECES = 48
T5_IDS = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
FAIRSEQ_SPECIALS = ["<s>", "<pad>", "</s>", "<unk>"]


def train(path: Path, text: list[str], **options: object) -> list[str]:
    """Write a SentencePiece model, and return its ordinary pieces."""
    model = io.BytesIO()
    settings: dict[str, Any] = {
        "vocab_size": PIECES,
        "hard_vocab_limit": False,
        "character_coverage": 1.0,
        # The usual normalisation rules alone take a quarter of a megabyte.
        "normalization_rule_name": "identity",
        "num_threads": 1,
        "minloglevel": 2,
        **options,
    }
    trainer = sentencepiece.SentencePieceTrainer
    trainer.train(sentence_iterator=iter(text), model_writer=model, **settings)
    path.write_bytes(model.getvalue())
    pieces = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return [pieces.id_to_piece(index) for index in range(3, len(pieces))]


def write_ids(path: Path, tokens: list[str]) -> None:
    """Write a map from each distinct token to its place among them."""
    ids = {token: index for index, token in enumerate(dict.fromkeys(tokens))}
    path.write_text(json.dumps(ids, ensure_ascii=False), encoding="utf-8")


def configure(folder: Path, name: str, whole: bool, **settings: object) -> None:
    """Name the tokenizer's class and, if `whole`, have Transformers add a tokenizer.json."""
    content = json.dumps({"tokenizer_class": name, **settings})
    (folder / "tokenizer_config.json").write_text(content, encoding="utf-8")
    if whole:
        backend = AutoTokenizer.from_pretrained(folder).backend_tokenizer
        backend.save(str(folder / "tokenizer.json"), pretty=False)


def marian(folder: Path) -> None:
    """Write a model for each language, and one list for both."""
    source = train(folder / "source.spm", SOURCE_TEXT)
    target = train(folder / "target.spm", TARGET_TEXT)
    write_ids(folder / "vocab.json", ["</s>", "<unk>", *source, *target, "<pad>"])
    configure(folder, "MarianTokenizer", whole=False, source_lang="en", target_lang="de")


def m2m_100(folder: Path) -> None:
    """Write a list that is in another order than the pieces, and has no languages."""
    pieces = train(folder / "sentencepiece.bpe.model", SOURCE_TEXT, model_type="bpe")
    write_ids(folder / "vocab.json", [*FAIRSEQ_SPECIALS, *sorted(pieces)])
    languages = [f"__{code}__" for code in FAIRSEQ_LANGUAGE_CODES["m2m100"]]
    configure(folder, "M2M100Tokenizer", whole=False, additional_special_tokens=languages)


def nllb(folder: Path) -> None:
    """Write byte pairs with three languages."""
    train(folder / "sentencepiece.bpe.model", SOURCE_TEXT, model_type="bpe")
    # The published models have the mask last, and Transformers would put it first.
    last = ["deu_Latn", "eng_Latn", "fra_Latn", "<mask>"]
    configure(folder, "NllbTokenizer", whole=True, additional_special_tokens=last, mask_token=None)


def bart(folder: Path) -> None:
    """Write byte-level pairs, with the mask as the last token."""
    trained = ByteLevelBPETokenizer()
    trained.train_from_iterator(SOURCE_TEXT, 272, 2, False, FAIRSEQ_SPECIALS)
    trained.save_model(str(folder))
    ids: dict[str, int] = trained.get_vocab()
    write_ids(folder / "vocab.json", [*sorted(ids, key=ids.__getitem__), "<mask>"])
    configure(folder, "BartTokenizer", whole=True)


def mbart(folder: Path, name: str) -> None:
    """Write a unigram model, to which the class called `name` adds its languages."""
    train(folder / "sentencepiece.bpe.model", SOURCE_TEXT)
    configure(folder, name, whole=True, bos_token="<s>")


def pegasus(folder: Path) -> None:
    """Write a unigram model, in front of which Pegasus reserves its ids."""
    train(folder / "spiece.model", SOURCE_TEXT, **T5_IDS)
    configure(folder, "PegasusTokenizer", whole=True)


def t5(folder: Path, sentinels: int, whole: bool) -> None:
    """Write a unigram model that has no beginning token."""
    train(folder / "spiece.model", SOURCE_TEXT, **T5_IDS)
    configure(folder, "T5Tokenizer", whole=whole, extra_ids=sentinels)


def madlad(folder: Path) -> None:
    """Write a unigram model that has languages among its pieces, and pads with `<s>`."""
    train(folder / "spiece.model", SOURCE_TEXT, user_defined_symbols=["<2de>", "<2en>"])
    configure(folder, "T5Tokenizer", whole=True, extra_ids=0, pad_token="<s>")


def gemma(folder: Path) -> None:
    """Write Gemma's kind, with a token for each letter, which puts `<bos>` before a text."""
    special = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>"]
    letters = sorted(set("".join(SOURCE_TEXT).replace(" ", "▁")))
    ids = {token: index for index, token in enumerate([*special, *letters])}
    tokenizer = Tokenizer(models.BPE(ids, [], unk_token="<unk>"))
    tokenizer.add_special_tokens(special)
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    tokenizer.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.Fuse()])
    start = [("<bos>", ids["<bos>"])]
    tokenizer.post_processor = processors.TemplateProcessing("<bos> $A", special_tokens=start)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    names = {f"{name}_token": f"<{name}>" for name in ("pad", "eos", "bos", "unk")}
    configure(folder, "GemmaTokenizer", False, **names)


def umt5(folder: Path) -> None:
    """Write T5's kind. For UMT5, Transformers knows the special tokens only if they are named."""
    t5(folder, sentinels=4, whole=True)
    configure(folder, "T5Tokenizer", False, pad_token="<pad>", eos_token="</s>", unk_token="<unk>")
