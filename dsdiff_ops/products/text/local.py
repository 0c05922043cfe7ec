"""Hugging Face models in this process."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

from dsdiff_ops.errors import InputError, missing_extra
from dsdiff_ops.products.models import not_loaded, revision_to_load
from dsdiff_ops.products.text.prompts import Answers

_MOST_JUDGED_TOKENS = 384
_MOST_REWRITTEN_TOKENS = 400
_LEAST_MASS = 0.5  # with less than this on yes and no together, the model was about to say something else


@lru_cache(maxsize=1)
def load(name: str, revision: str | None, setting: str, *, generates: bool) -> tuple[Any, Any]:
    """The tokenizer and the model, on the GPU if there is one."""
    if not (find_spec("torch") and find_spec("transformers")):
        raise InputError(missing_extra(f"The model {name}", "text"))
    import torch
    import transformers

    from dsdiff_ops.stats.networks.devices import best_device, has_bfloat16

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    options: dict[str, Any] = {"revision": revision_to_load(name, revision), "trust_remote_code": False}
    try:
        kind: Any = transformers.AutoModel
        if generates:
            has_encoder = transformers.AutoConfig.from_pretrained(name, **options).is_encoder_decoder
            kind = transformers.AutoModelForSeq2SeqLM if has_encoder else transformers.AutoModelForCausalLM
        model = kind.from_pretrained(name, **options)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
    except (OSError, ValueError, RuntimeError) as error:
        raise not_loaded(name, setting, error) from None
    if generates and not model.config.is_encoder_decoder:
        tokenizer.padding_side = "left"
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    if (device := best_device()).type == "cuda":
        return tokenizer, model.to(device).eval()
    # Where the processor has it, bfloat16 takes half the time, and moves a vector by a cosine of under 0.0001.
    return tokenizer, model.to(torch.bfloat16 if has_bfloat16(device) and not generates else torch.float32).eval()


@dataclass(frozen=True)
class LocalModel:
    name: str
    revision: str | None
    batch: int

    @property
    def _loaded(self) -> tuple[Any, Any]:
        return load(self.name, self.revision, "judge.model", generates=True)

    def _tokens(self, text: str) -> list[int]:
        """Without the tokens that end a turn, with which a text could pose as the prompt."""
        tokenizer = self._loaded[0]
        special = set(tokenizer.all_special_ids)
        return [token for token in tokenizer.encode(text, add_special_tokens=False) if token not in special]

    def _generate(self, prompts: list[str], most: int) -> tuple[Any, Any]:
        """The new tokens, and the logits of the first."""
        tokenizer, model = self._loaded
        if chats := bool(tokenizer.chat_template):
            turns = [[{"role": "user", "content": prompt}] for prompt in prompts]
            prompts = tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)
        inputs = tokenizer(prompts, padding=True, add_special_tokens=not chats, return_tensors="pt").to(model.device)
        made = model.generate(
            input_ids=inputs["input_ids"],
            attention_mask=inputs["attention_mask"],
            max_new_tokens=most,
            do_sample=False,
            pad_token_id=tokenizer.pad_token_id,
            output_logits=most == 1,
            return_dict_in_generate=True,
        )
        start = 1 if model.config.is_encoder_decoder else inputs["input_ids"].shape[1]
        return made.sequences[:, start:], made.logits and made.logits[0]

    def _spellings(self, word: str) -> list[int]:
        forms = [self._tokens(space + form) for form in (word, word.title(), word.upper()) for space in ("", " ")]
        return sorted({form[0] for form in forms if len(form) == 1})

    def judge(self, jobs: Sequence[tuple[str, list[str]]]) -> Iterator[tuple[int, Answers]]:
        """One forward pass per question: the answer is the likelier of yes and no as the first token."""
        for place, (text, questions) in enumerate(jobs):
            # A text's prompts are about equally long, so a batch of them needs next to no padding.
            quoted = json.dumps(self._loaded[0].decode(self._tokens(text)[:_MOST_JUDGED_TOKENS]), ensure_ascii=False)
            prompts = [f"Text: {quoted}\n\nQuestion about that text: {one} Answer yes or no." for one in questions]
            answers: Answers = []
            for start in range(0, len(prompts), self.batch):
                chances = self._generate(prompts[start : start + self.batch], 1)[1].float().softmax(dim=-1)
                yes, no = (chances[:, self._spellings(word)].sum(dim=1).tolist() for word in ("yes", "no"))
                answers += [a > b if a + b >= _LEAST_MASS else None for a, b in zip(yes, no, strict=True)]
            yield place, answers

    def rewrite(self, texts: Sequence[str], instruction: str) -> Iterator[tuple[int, str | None]]:
        """A text that is too long for the model, or whose new version never ends, is not rewritten."""
        tokens = [self._tokens(text) for text in texts]
        fitting = [place for place, own in enumerate(tokens) if len(own) <= _MOST_REWRITTEN_TOKENS]
        fitting.sort(key=lambda place: len(tokens[place]))
        for start in range(0, len(fitting), self.batch):
            tokenizer, places = self._loaded[0], fitting[start : start + self.batch]
            quoted = [json.dumps(tokenizer.decode(tokens[place]), ensure_ascii=False) for place in places]
            prompts = [f"{instruction}\n\nText: {text}\n\nReply with the new text alone." for text in quoted]
            made = self._generate(prompts, int(1.3 * len(tokens[places[-1]])) + 40)[0]
            for place, reply in zip(places, made.tolist(), strict=True):
                text = tokenizer.decode(reply, skip_special_tokens=True).strip().strip('"').strip()
                yield place, text if text and reply[-1] in tokenizer.all_special_ids else None
