"""Tokens and their ids."""

from __future__ import annotations

import json
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path


class Vocabulary:
    """Takes a token or an id wherever it takes one of them."""

    def __init__(self, tokens: list[str], directory: Path) -> None:
        """Hold each id's token, for the model in `directory`."""
        self._tokens = tokens
        self._settings: dict[str, object] = {}
        for file in (directory / "tokenizer_config.json", directory / "config.json"):
            if file.is_file():
                self._settings |= json.loads(file.read_bytes())

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {token: index for index, token in reversed(list(enumerate(self._tokens)))}

    def special(self, name: str, usual: str) -> int | None:
        """Return the id of the token that the model's files call `name`, or else of `usual`."""
        token = self._settings.get(name) or usual
        return self._ids.get(token["content"] if isinstance(token, dict) else str(token))

    @cached_property
    def unknown(self) -> int | None:
        """The id that stands for any token that is missing."""
        return self.special("unk_token", "<unk>")

    def id(self, token: str | int, exact: bool = False) -> int:
        """Return a token's id. Unless it must be `exact`, a missing one is the unknown token."""
        if not isinstance(token, str):
            if token < 0:
                raise ValueError(f"there is no token {token}")
            return token
        found = self._ids.get(token, None if exact else self.unknown)
        if found is None:
            raise ValueError(f"the token {token!r} is not in the vocabulary")
        return found

    def ids(self, tokens: Iterable[str | int], exact: bool = False) -> list[int]:
        """Return each token's id."""
        if isinstance(tokens, str):
            raise TypeError("expected a list of tokens; this API does not tokenize text")
        return [self.id(token, exact) for token in tokens]

    def tokens(self, ids: Iterable[int]) -> list[str]:
        """Return each id's token. A model may have a few more ids than tokens, which are empty."""
        return [self._tokens[index] if index < len(self._tokens) else "" for index in ids]

    def spell(self, tokens: Iterable[str | int]) -> list[str]:
        """Return the spelling of tokens that must exist."""
        ids = self.ids(tokens, exact=True)
        if beyond := [index for index in ids if index >= len(self._tokens)]:
            raise ValueError(f"there is no token {beyond[0]}")
        return self.tokens(ids)

    def truncated(self, ids: list[int], limit: int) -> list[int]:
        """Return at most `limit` ids, or all if that is 0. An end token stays, and one after it."""
        if limit < 0:
            raise ValueError(f"the limit on length must be at least 0, not {limit}")
        if not 0 < limit < len(ids):
            return ids
        end, last = self.special("eos_token", "</s>"), ids[-min(2, limit) :]
        kept = last[-1:] if last[-1] == end else last if last[0] == end else []
        return ids[: limit - len(kept)] + kept
