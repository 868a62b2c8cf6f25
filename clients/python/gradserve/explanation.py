"""The reply of :explain, and how a notebook shows it."""

import base64
import html
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .request import arrays_of
from .tensors import Array, Json, is_torch

FOR, AGAINST = "230,97,1", "33,113,181"  # orange and blue, which the colour-blind can tell apart
STRONGEST_OPACITY = 0.7  # text stays legible on a light or a dark page


class Explanation:
    """`target`, `label`, `score`, `gap`, `heatmaps` and `tokens` have an entry for each example.

    `of`, `before`, `layer` and `embeddings` say which of the model's tensors the server chose.
    They are empty for a key that only predicts.
    """

    def __init__(self, reply: Json, inputs: Mapping[str, Any], tokens: Sequence[Any] | None,
                 tokenizer: Any) -> None:
        self.attributions: dict[str, Array] = arrays_of(reply["attributions"])
        self.method: str = reply["method"]
        self.target: list[int] = reply["target"]
        self.label: list[str | None] = reply.get("label") or [None] * len(self.target)
        self.score: list[float] = list(map(float, reply["score"]))
        self.gap: list[float] | None = list(map(float, reply["gap"])) if "gap" in reply else None
        self.steps: int | None = reply.get("steps")
        self.of: str = reply.get("of", "")
        self.before: str | None = reply.get("before")
        self.layer: str | None = reply.get("layer")
        self.embeddings: dict[str, str] = reply.get("embeddings", {})
        self.heatmaps = [base64.b64decode(png) for png in reply.get("heatmap", [])]

        # The text is the first input of tokens. Any others, such as BERT's types, are not words.
        self._text = next((name for name in self.attributions if name in self.embeddings),
                          next(iter(self.attributions)))
        self._shown = rows_of(inputs.get("attention_mask"))
        if tokens is None and (self._text in self.embeddings or tokenizer is not None):
            tokens = rows_of(inputs.get(self._text))
            if tokens is not None and tokenizer is not None:
                tokens = [tokenizer.convert_ids_to_tokens(ids) for ids in tokens]
        self.tokens = None if tokens is None else self._checked(tokens)

    def _checked(self, tokens: Sequence[Any]) -> list[list[str]]:
        """A row may leave out its padding, and one example's row may stand alone."""
        rows = [tokens] if len(tokens) and isinstance(tokens[0], str) else tokens
        shape = self.attributions[self._text].shape
        if len(shape) < 2 or len(rows) != shape[0] or any(len(row) > shape[1] for row in rows):
            raise ValueError(f"rows of {[len(row) for row in rows]} tokens do not fit the "
                             f"attributions of {self._text}, whose shape is {shape}")
        return [list(map(str, row)) for row in rows]

    @property
    def attribution(self) -> Array:
        """That of the first explained input, or for grad_cam the layer's map."""
        return next(iter(self.attributions.values()))

    def __repr__(self) -> str:
        shapes = ", ".join(f"{name}{list(x.shape)}" for name, x in self.attributions.items())
        classes = [self._class_of(example) for example in range(len(self.target))]
        return f"<gradserve.Explanation by {self.method} of {classes}: {shapes}>"

    def save(self, path: str | os.PathLike[str], example: int = 0) -> None:
        """Write one example's heat map to a .png file, or all coloured tokens to an .html file."""
        file = Path(path)
        if file.suffix.lower() == ".png":
            if not self.heatmaps:
                raise ValueError("there is no heat map: no picture was explained, or heatmap=False")
            file.write_bytes(self.heatmaps[example])
        elif file.suffix.lower() in (".html", ".htm"):
            if (page := self._repr_html_()) is None:
                raise ValueError("there are no tokens: pass tokens or tokenizer to explain()")
            file.write_text(f'<!doctype html>\n<meta charset="utf-8">\n{page}\n', "utf-8")
        else:
            raise ValueError(f"an explanation is saved as .png or .html, not as {file.name}")

    def _repr_png_(self) -> bytes | None:
        return self.heatmaps[0] if self.heatmaps else None

    def _repr_html_(self) -> str | None:
        if self.tokens is None:
            return None
        # The class stops Jupyter from reading the text between two dollar signs as mathematics.
        return "\n".join(
            f'<p class="tex2jax_ignore mathjax_ignore" style="line-height:2">'
            f"<b>{html.escape(self._class_of(example))}</b> ({self.score[example]:.3g}): "
            f"{' '.join(self._spans(example, tokens))}</p>"
            for example, tokens in enumerate(self.tokens))

    def _class_of(self, example: int) -> str:
        return self.label[example] or f"class {self.target[example]}"

    def _spans(self, example: int, tokens: Sequence[str]) -> list[str]:
        values = self.attributions[self._text][example]
        values = values.sum(tuple(range(1, values.ndim)))  # an input may be the tokens' vectors
        shown = self._shown[example] if self._shown else [True] * len(tokens)
        pairs = [(token, value) for token, value, kept in zip(tokens, values, shown) if kept]
        strongest = max((abs(value) for _, value in pairs if np.isfinite(value)), default=0) or 1
        return [f'<span title="{value:.3g}" style="padding:2px;border-radius:3px;background:'
                f"rgba({FOR if value > 0 else AGAINST},"
                f'{STRONGEST_OPACITY * abs(value) / strongest:.2f})">{html.escape(token)}</span>'
                for token, value in pairs]


def rows_of(value: Any) -> list[list[int]] | None:
    """The rows of a matrix of integers, in whatever form it was given."""
    matrix = np.asarray(value.tolist() if is_torch(value) else value)
    return matrix.astype(np.int64).tolist() if matrix.ndim == 2 else None
