"""Writes tests/fixtures/parakeet: a tiny random model with each head, and Transformers' results."""

import itertools
import shutil
import string
from typing import Any

import soundfile
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import json_file
from layout import FIXTURES, SAMPLE
from toy_weights import Noise

FOLDER = FIXTURES / "parakeet"
PIECES = ["<unk>", *(f"▁{it}" for it in "abcdefg"), *string.ascii_lowercase[:13], ".", "<blank>"]
BLANK = len(PIECES) - 1
# The parts of the sample that are transcribed. Their frames are odd and even at every stride.
CLIPS = [(6_000, 49_300), (20_000, 32_900), (30_000, 31_400)]
# By how much each choice must lead, so that float16 cannot change it.
MARGIN = 0.08
MAX_SYMBOLS = 4
ENCODER = {
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 24,
    "subsampling_conv_channels": 6,
}
TRANSDUCER = {"blank_token_id": BLANK, "pad_token_id": 0, "max_symbols_per_step": MAX_SYMBOLS}
UNBIASED = {"attention_bias": False, "convolution_bias": False, "scale_input": False}
HEADS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "CTC": ({"pad_token_id": BLANK}, {"num_mel_bins": 80}),
    "RNNT": (
        {**TRANSDUCER, "decoder_hidden_size": 12, "num_decoder_layers": 1},
        {"num_mel_bins": 80, "conv_kernel_size": 5, "num_attention_heads": 4},
    ),
    "TDT": ({**TRANSDUCER, "decoder_hidden_size": 16}, {"num_mel_bins": 128, **UNBIASED}),
}


def randomise(model: Any, seed: str, inputs: Any) -> None:  # noqa: ANN401
    """Draw every weight and statistic, and make the blank about as likely as the rest.

    Some layers are then centred on `inputs`. Otherwise every frame would give the same token.
    """
    noise = Noise(seed)
    for name, tensor in model.state_dict().items():
        if not tensor.is_floating_point():
            continue
        flat = (len(tensor), tensor[0].numel()) if tensor.dim() > 1 else tuple(tensor.shape)
        kind = "bias" if "bias" in name else name.replace("relative", "")
        values = torch.from_numpy(noise.weight(kind, flat)).reshape(tensor.shape)
        if name.endswith("running_var"):
            values = values.abs()
        tensor.copy_(values)

    is_ctc = isinstance(model, transformers.ParakeetForCTC)
    tokens = {} if is_ctc else {"decoder_input_ids": torch.arange(len(PIECES))[None]}
    head = model.ctc_head if is_ctc else model.joint.head
    projectors = [] if is_ctc else [model.encoder_projector, model.decoder.decoder_projector]
    for layer in [model.encoder.subsampling.linear, *projectors, head]:
        outputs: list[Any] = []
        with layer.register_forward_hook(lambda _, __, output, kept=outputs: kept.append(output)):
            model(**inputs, **tokens)
        rows = outputs[0].flatten(0, -2)
        factor = 3 / rows.std(0).mean()
        layer.weight.copy_((factor * layer.weight).half())
        layer.bias.copy_((factor * (layer.bias - rows.mean(0))).half())
    head.bias[BLANK] = (head.bias[BLANK] + 5).half()


def steps(model: Any, inputs: Any) -> list[tuple[Any, int]]:  # noqa: ANN401
    """Return each step of Transformers' greedy search: its logits, and the frames that it moves."""
    if isinstance(model, transformers.ParakeetForCTC):
        frames = int(model._get_subsampling_output_length(inputs.attention_mask.sum(-1)))
        return [(row, 1) for row in model(**inputs).logits[0, :frames]]
    rows: list[Any] = []
    with model.joint.head.register_forward_hook(lambda _, __, row: rows.append(row.flatten())):
        result = model.generate(**inputs, max_new_tokens=1000)
    assert result.sequences[0, 1:].tolist() == [int(row[: BLANK + 1].argmax()) for row in rows]
    return list(zip(rows, result.durations[0, 1:].tolist(), strict=True))


def emissions(model: Any, inputs: Any) -> list[list[float]] | None:  # noqa: ANN401
    """Return each token with its frame and log-probability, unless some choice is nearly a tie."""
    is_ctc, frame, last = isinstance(model, transformers.ParakeetForCTC), 0, BLANK
    found: list[list[float]] = []
    for row, moved in steps(model, inputs):
        of_tokens, of_durations = row[: BLANK + 1], row[BLANK + 1 :]
        leads = [-part.topk(2).values.diff() for part in (of_tokens, of_durations) if len(part)]
        if min(leads) < MARGIN:
            return None
        token = int(of_tokens.argmax())
        if token != BLANK and not (is_ctc and token == last):
            found.append([token, frame, round(float(of_tokens.log_softmax(0)[token]), 5)])
        frame, last = frame + moved, token
    return found


def is_telling(head: str, found: list[list[float]]) -> bool:
    """Say whether tokens vary, and whether a frame is full just where Transformers limits that."""
    most = max((len([*run]) for _, run in itertools.groupby(it[1] for it in found)), default=0)
    is_right = {"CTC": most == 1, "RNNT": most == MAX_SYMBOLS, "TDT": 1 < most < MAX_SYMBOLS}[head]
    return is_right and len({it[0] for it in found}) >= 5 and len(found) <= 60


def write(head: str) -> dict[str, object]:
    """Try seeds until a model tells enough, and save it."""
    own, encoder = HEADS[head]
    encoder = {**ENCODER, **encoder}
    encoder["num_key_value_heads"] = encoder["num_attention_heads"]
    config = getattr(transformers, f"Parakeet{head}Config")
    model = getattr(transformers, f"ParakeetFor{head}")
    model = model(config(vocab_size=len(PIECES), encoder_config=encoder, **own)).eval()
    if head != "CTC":
        model.generation_config.decoder_start_token_id = BLANK
    if head == "TDT":
        model.generation_config.suppress_tokens = [*range(len(PIECES), len(PIECES) + 5)]
    extractor = transformers.ParakeetFeatureExtractor(feature_size=encoder["num_mel_bins"])
    samples = soundfile.read(SAMPLE, dtype="float32")[0]
    inputs = [extractor(samples[a:b], sampling_rate=16_000, return_tensors="pt") for a, b in CLIPS]
    for seed in itertools.count():
        randomise(model, f"{head} {seed}", inputs[0])
        first = emissions(model, inputs[0])
        if first is not None and is_telling(head, first):
            found = [first, *(emissions(model, each) for each in inputs[1:])]
            if None not in found:
                break

    folder = FOLDER / head.lower()
    model.half().save_pretrained(folder)
    extractor.save_pretrained(folder)
    tokenizer = Tokenizer(models.BPE({piece: at for at, piece in enumerate(PIECES)}, []))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    tokenizer.add_special_tokens([PIECES[0], PIECES[BLANK]])
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    cases = [
        {
            "samples": clip,
            "emissions": own,
            "features": [round(it, 4) for it in each.input_features[0, 3].tolist()],
        }
        for clip, own, each in zip(CLIPS, found, inputs, strict=True)
    ]
    return {"model": folder.name, "cases": cases}


def main() -> None:
    """Write all the models."""
    shutil.rmtree(FOLDER, ignore_errors=True)
    transformers.logging.set_verbosity_error()
    with torch.no_grad():
        json_file.write(FOLDER / "expected.json", [write(head) for head in HEADS])


if __name__ == "__main__":
    main()
