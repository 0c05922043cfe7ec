"""Yes-or-no questions about each text, answered by a language model (Appendix E). Off unless a model is set."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.util import find_spec
from itertools import chain, zip_longest
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

import numpy as np
from pydantic import Field, field_validator, model_validator

from dsdiff_ops.errors import DsdiffError, InputError, missing_extra
from dsdiff_ops.model import SIDES, Schema, Side
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.content.base import Rows, drawn_rows
from dsdiff_ops.products.models import UsesModel
from dsdiff_ops.products.text import prompts
from dsdiff_ops.products.text.local import LocalModel
from dsdiff_ops.products.text.reading import texts_of
from dsdiff_ops.store.bundles import Bundle
from dsdiff_ops.store.folder import Folder, digest_of
from dsdiff_ops.store.home import product_folder


class Judge(UsesModel):
    """Its answers live in a cache of their own, by text, question and model. So those of a failed run count too."""

    name = "judge"
    modalities = ("text", "table")

    url: str | None = None
    api_key_env: str = "DSDIFF_JUDGE_KEY"  # the name of the variable; the key itself is never a setting
    questions: list[str] = Field(default=prompts.PAPER_QUESTIONS, max_length=30)
    budget: int = Field(2_000, ge=1)  # answers per audit: texts times questions
    batch: int = Field(8, ge=1, le=256)
    requests_per_minute: float | None = Field(None, gt=0)
    retries: int = Field(5, ge=0)
    timeout: float = Field(60, gt=0)
    max_characters: int = Field(4_000, ge=100)

    @field_validator("url")
    @classmethod
    def _plain_address(cls, url: str | None) -> str | None:
        parts = urlsplit(url or "")
        if url is not None and (parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0):
            raise ValueError("give the endpoint's base address, such as http://127.0.0.1:8000/v1.")
        if "@" in parts.netloc or parts.query:
            raise ValueError("it may hold no login and no query. Put the key in the variable that `api_key_env` names.")
        return url

    @field_validator("api_key_env")
    @classmethod
    def _a_name_and_not_a_key(cls, name: str) -> str:
        if not (name.isidentifier() and name.isupper()):
            raise ValueError("give the name of an environment variable, in capitals, and not the key itself.")
        return name

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.url and not self.model:
            raise ValueError("`url` needs `model`, the name that the endpoint knows it by.")
        if self.budget < 2 * len(self.questions):
            raise ValueError("`budget` counts answers, so it must allow every question on a text of each side.")
        return self

    @classmethod
    def of(cls, context: Context) -> Judge:
        judge = context.steps[cls.name]
        assert isinstance(judge, Judge)
        return judge

    def with_files_read(self, folder: Path) -> Self:
        return self if self.url else super().with_files_read(folder)

    def loaded_model(self, schema: Schema) -> str | None:
        return None if self.url else self.model

    @property
    def is_on(self) -> bool:
        return bool(self.model and self.questions)

    def language_model(self) -> prompts.LanguageModel:
        assert self.model is not None
        if self.url is None:
            return LocalModel(self.model, self.revision, self.batch)
        if not (find_spec("httpx") and find_spec("tenacity")):
            raise InputError(missing_extra("An endpoint", "text"))
        from dsdiff_ops.products.text.endpoint import Endpoint

        limits = self.batch, self.requests_per_minute, self.retries, self.timeout
        return Endpoint(self.url, self.model, self.api_key_env, *limits)

    def idle(self, schema: Schema) -> str | None:
        return "no judge is configured" if not self.is_on else None if schema.contents else "no column holds free text"

    def build(self, context: Context) -> Bundle:
        for column in context.schema.contents:
            sides = [texts_of(context, side, column, self.rows(context, side), None) for side in SIDES]
            # In turn, so that a judge that goes down has answered for both sides.
            self.ask(context.home, texts := [text for text in chain(*zip_longest(*sides)) if text])
            for question, answers in self.answers(context.home, texts).items():
                if (unread := np.isnan(answers).sum()) > len(texts) / 2:
                    raise DsdiffError(
                        f"{unread} of the judge's {len(texts)} replies to “{question}” were no yes or no. "
                        "Try another model."
                    )
        return Bundle()

    def rows(self, context: Context, side: Side) -> np.ndarray:
        """The rows that the budget pays for. What happens to be cached never changes them."""
        each = self.budget // (2 * max(len(self.questions), 1) * len(context.schema.contents))
        return drawn_rows(context, side, each if self.is_on else 0)

    def ask(self, home: Folder, texts: Sequence[str]) -> None:
        """Put to the model the questions that the cache cannot answer."""
        known = {text: self._cached(home, text) for text in map(self._cut, texts)}
        jobs = [(text, [one for one in self.questions if one not in answers]) for text, answers in known.items()]
        jobs = [job for job in jobs if job[1]]
        for place, answers in self.language_model().judge(jobs) if jobs else ():
            text, questions = jobs[place]
            read = {one: answer for one, answer in zip(questions, answers, strict=True) if answer is not None}
            if read:
                self.cache(home, "answers").write_record(f"{digest_of(text)}.json", {"answers": known[text] | read})

    def answers(self, home: Folder, texts: Sequence[str | None]) -> dict[str, np.ndarray]:
        """Per question, from the cache: 1 for yes, 0 for no and NaN for unknown."""
        known = [self._cached(home, self._cut(text)) if text else {} for text in texts]
        asked = self.questions if self.is_on else []
        return {question: np.array([one.get(question, np.nan) for one in known], dtype=float) for question in asked}

    def known_answers(self, context: Context, column: str, rows: Rows) -> dict[str, np.ndarray]:
        """`answers` for these rows, the reference's first. A row beyond the budget is unknown."""
        texts: list[str | None] = []
        for side in SIDES if self.is_on else ():
            judged = self.rows(context, side)
            texts += map(dict(zip(judged, texts_of(context, side, column, judged, None), strict=True)).get, rows[side])
        return self.answers(context.home, texts)

    def cache(self, home: Folder, *what: str) -> Folder:
        weights = filter(None, [self.revision, self.stamp])
        return product_folder(home, "judge_replies", digest_of(prompts.VERSION, self.model, self.url, what, *weights))

    def _cut(self, text: str) -> str:
        from dsdiff_ops.stats.text.tokens import cut

        return cut(text, self.max_characters)

    def _cached(self, home: Folder, text: str) -> dict[str, bool]:
        record = self.cache(home, "answers").read_record(f"{digest_of(text)}.json")
        return dict(record["answers"]) if record else {}
