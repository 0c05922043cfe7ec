"""What a rewriting did, and whether it helped."""

from typing import Any

from dsdiff_ops.model import Data

_NOTICEABLE = 0.03  # about the standard error of an accuracy on 300 texts


class Rewriting(Data):
    out: str
    model: str
    instruction: str
    texts: int  # the current texts that are not empty
    rewritten: int
    unreadable: int  # the model gave nothing usable, so the original stays
    over_budget: int
    too_long: int
    accuracy_before: float
    accuracy_after: float  # of the same classifier
    accuracy_refitted: float | None  # of a new one, which also sees what the rewriting brought in
    words_kept: float | None  # the mean share of a rewritten text's distinct words that its new version has

    @property
    def summary(self) -> str:
        reasons = {
            "the model gave no usable reply": self.unreadable,
            "they are over `judge.budget`": self.over_budget,
            "they are longer than `judge.max_characters`": self.too_long,
        }
        sentences = [f"{self.rewritten:,} of {self.texts:,} texts were rewritten by {self.model}, into {self.out}."]
        sentences += [f"{count:,} stay as they were, as {reason}." for reason, count in reasons.items() if count]
        sentences.append(
            f"The classifier told the current texts from the reference with an accuracy of {self.accuracy_before:.0%} "
            f"before and {self.accuracy_after:.0%} after; guessing gives 50%."
        )
        if self.accuracy_refitted is not None:
            is_worse = self.accuracy_refitted > max(self.accuracy_after, 0.5) + _NOTICEABLE
            sentences.append(
                f"One fitted afresh on the new texts reaches {self.accuracy_refitted:.0%}"
                + (", so they still differ in other ways." if is_worse else ".")
            )
        if self.words_kept is not None:
            sentences.append(
                f"The new texts keep {self.words_kept:.0%} of their originals' words. Their meaning was not checked."
            )
        return " ".join(sentences)

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": 1, "summary": self.summary} | self.model_dump(mode="json")
