"""The keywords that each kind of work takes. `None` leaves a default, except where noted."""

from collections.abc import Sequence
from typing import TypedDict


class TranscribeOptions(TypedDict, total=False):
    """How to transcribe. Times are in seconds, and `docs/decoding.md` explains each option."""

    sample_rate: int
    """Of an array. The default is 16,000."""
    track: int | str
    """An audio track's number from 1, or its language. By default, one in `language` if any."""
    channel: int | str
    """`mix` (the default), a channel's number from 1, or `split` to transcribe each on its own."""
    max_duration: float
    """A longer recording is an error."""

    task: str
    """`transcribe` (the default), or `translate` into English."""
    language: str | None
    """Such as `de`, `de-AT`, `German` or `auto`. By default the model's own, or detected."""
    allowed_languages: Sequence[str]
    multilingual: bool
    """Detects the language anew in each window."""
    language_detection_windows: int
    language_detection_threshold: float

    speakers: int | str | None
    """Labels who speaks: `auto`, a number, or a range such as `2-5`. Segments come at the end."""
    speaker_names: Sequence[str]
    """In the order in which they first speak. It implies `speakers`."""

    beam_size: int
    """The default is 5, and 1 is greedy search."""
    best_of: int
    patience: float
    length_penalty: float
    repetition_penalty: float
    no_repeat_ngram_size: int
    max_new_tokens: int | None
    suppress_annotations: bool
    suppress_tokens: Sequence[int]
    suppress_blank: bool

    temperatures: Sequence[float]
    """Are tried in turn while a window's text looks wrong: by default 0 to 1 in steps of 0.2."""
    compression_ratio_threshold: float | None
    """`None` turns this threshold off, and likewise the next two."""
    log_prob_threshold: float | None
    no_speech_threshold: float | None

    initial_prompt: str | None
    hotwords: str | None
    prefix: str | None
    condition_on_previous_text: bool | None
    prompt_reset_on_temperature: float

    script: str | None
    """What is known to be said. The transcript is then this text, with its times."""
    timestamps: bool
    max_initial_timestamp: float
    word_timestamps: bool
    """Fills each segment's `words`."""
    prepend_punctuations: str
    append_punctuations: str
    hallucination_silence_threshold: float | None

    clips: Sequence[tuple[float, float]]
    """The starts and ends of the only parts to transcribe, in order."""
    chunk_length: float
    batch_size: int | None
    """The windows that are decoded at a time. By default it suits the device."""
    short_context: bool
    """Much faster on commands of a few seconds, and a little less accurate."""
    favour_short: bool
    live: bool
    vad: bool
    """Leaves out what holds no voice. On by default."""
    vad_threshold: float
    vad_neg_threshold: float | None
    vad_min_speech: float
    vad_min_silence: float | None
    vad_speech_pad: float


class SearchOptions(TypedDict, total=False):
    """What translating and generating share."""

    beam_size: int
    """1 is greedy search or sampling."""
    patience: float
    hypotheses: int
    """Above 1, a result has `alternatives`."""
    length_penalty: float
    repetition_penalty: float
    no_repeat_ngram_size: int
    top_k: int
    """Samples among this many of the best tokens, or among all if 0."""
    top_p: float
    temperature: float
    seed: int | None
    """Makes samples repeatable."""
    batch_size: int
    min_length: int
    max_length: int | None
    """In tokens."""


class TranslateOptions(SearchOptions, total=False):
    """How to translate. The defaults are the model's own, or as `docs/translate.md` says."""

    source_language: str | None
    """For a model that knows several."""
    target_language: str | None
    source_prefix: str
    """Goes before each sentence, as T5 needs `translate English to German: ` to."""
    target_prefix: str
    """What the translation must start with."""
    split_sentences: bool
    """On by default, since models that are trained on sentences drop parts of a paragraph."""
    coverage_penalty: float
    disable_unknown: bool
    replace_unknowns: bool
    max_input_length: int


class GenerateOptions(SearchOptions, total=False):
    """How to continue a prompt. By default the best token is taken, up to 512 times."""

    stop_sequences: Sequence[str]
    """Texts that end a generation, and are left out of it."""
    frequency_penalty: float
    """Subtracted from a token's logit for each time that it has been generated; from -2 to 2."""
    presence_penalty: float
    """Subtracted once from the logit of a token that has been generated; from -2 to 2."""
    static_prompt: str
    """Goes before each prompt of text. The model computes it once, and keeps it."""
    cache_prompt: bool
    """Keeps each prompt, so that a conversation's earlier turns are not computed again."""
    model_defaults: bool
    """Whether the model's `generation_config.json` gives the defaults. On by default."""


class EmbedOptions(TypedDict, total=False):
    """How to embed. The defaults are those of the model's sentence-transformers configuration."""

    prefix: str | None
    """Goes before each text, as E5 needs `query: ` to."""
    dimensions: int | None
    """Keeps only the first so many numbers of each vector."""
    normalise: bool
    """Scales vectors to unit length even if the model does not say so."""
