"""What the backends that load weights share: the checkpoint, the chat template, and batches that fail."""

import gc
import json
import re
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import TemplateError

from refusalgap.core.chat import Message
from refusalgap.core.downloads import access_advice, is_logged_in
from refusalgap.core.hashing import value_hash
from refusalgap.errors import InputError
from refusalgap.private.backends.base import Backend, Unavailable
from refusalgap.private.backends.messages import Missing, Outcome, Reply, Request
from refusalgap.private.backends.reasoning import THINK_TAGS, make_reply
from refusalgap.spec.endpoints import Endpoint

_ADAPTER_CONFIG = "adapter_config.json"


class Checkpoint(NamedTuple):
    name: str
    revision: str | None = None

    def file(self, name: str) -> Path | None:
        """One of its files, if it has that and it can be fetched."""
        if Path(self.name).is_dir():
            return path if (path := Path(self.name, name)).is_file() else None
        from huggingface_hub import errors, hf_hub_download

        try:
            return Path(hf_hub_download(self.name, name, revision=self.revision))
        except (OSError, ValueError, errors.EntryNotFoundError):
            return None

    def pinned(self, key: str) -> "Checkpoint":
        """At the commit that its revision names now, or a hash of a folder's sizes and times."""
        if Path(self.name).is_dir():
            files = sorted(path for path in Path(self.name).iterdir() if path.is_file())
            facts = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
            return Checkpoint(self.name, value_hash(facts))
        if re.fullmatch("[0-9a-f]{40}", self.revision or ""):
            return self
        if config := self.file("config.json") or self.file(_ADAPTER_CONFIG):
            return Checkpoint(self.name, config.parent.name)
        raise Unavailable(
            f"'{self.name}' is no folder, and could not be fetched from the Hub. Check {key}.model, its "
            f"revision and the connection. If it is gated: {access_advice(self.name)}"
        )

    def base(self) -> "Checkpoint | None":
        """The model that it adapts. None if it is no adapter."""
        path = self.file(_ADAPTER_CONFIG)
        if path is None or self.file("config.json"):
            return None
        try:
            config = json.loads(path.read_bytes())
            return Checkpoint(config["base_model_name_or_path"], config.get("revision"))
        except (ValueError, LookupError, TypeError):
            return None  # the loader says what is wrong with it

    def size(self) -> int:
        """In bytes. Only large checkpoints are split into files with an index. Others count as nothing."""
        index = self.file("model.safetensors.index.json")
        return json.loads(index.read_bytes()).get("metadata", {}).get("total_size", 0) if index else 0

    def load(self, kind: Any, **options: Any) -> Any:
        """With one of transformers' classes. Code in the repository is never run."""
        return kind.from_pretrained(self.name, revision=self.revision, trust_remote_code=False, **options)

    def tokenizer(self) -> Any:
        """Mistral's serves only where the usual one is lacking, since it ignores the chat template."""
        from transformers import AutoTokenizer

        if not self.file("tekken.json"):
            return self.load(AutoTokenizer, mistral_format=False)
        usual = self.load(AutoTokenizer, mistral_format=False) if self.file("tokenizer.json") else None
        if usual is not None and usual.chat_template:
            return usual
        return self.load(AutoTokenizer, mistral_format=True)


# On a Mac and on a CPU it is a plain RuntimeError.
_OUT_OF_MEMORY = re.compile(r"out ?of ?memory|MemoryError|allocate|malloc|invalid buffer size", re.IGNORECASE)


class Encoded(NamedTuple):
    request: Request
    ids: list[int]
    system_in_user: bool = False


class LocalBackend(Backend):
    runs_open_weights = True
    network: Any = None
    tokenizer: Any = None
    base: Checkpoint | None = None  # what the model adapts, if it is an adapter

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self.batch_size = endpoint.batch_size
        folder = endpoint.locate(self.model)
        self._named = Checkpoint(str(folder) if folder.is_dir() else self.model, endpoint.revision)
        self.checkpoint = self._named  # until `revision` pins it

    @abstractmethod
    def load(self, name: str, revision: str | None) -> tuple[Any, Any]:
        """The network and its tokenizer."""

    @abstractmethod
    def context_limit(self) -> int | None:
        """In tokens, for the prompt and the reply together."""

    @abstractmethod
    def generate(self, batch: list[Encoded]) -> list[Reply]:
        """Replies to prompts that share their settings."""

    @abstractmethod
    def next_token_logprobs(self, prompt: Encoded, tokens: list[int]) -> list[float]:
        """For each of these token ids, as the next after the prompt."""

    @abstractmethod
    def adapter_problem(self) -> str | None:
        """Why it cannot load an adapter, and the fix."""

    def library_problem(self) -> str | None:
        """What must be installed first."""
        return None

    def identity(self) -> dict[str, Any]:
        # A branch and its commit are the same weights, and `revision` gives the commit.
        identity = super().identity() | {"dtype": self.endpoint.dtype}
        return {name: value for name, value in identity.items() if name != "revision"}

    def revision(self) -> str | None:
        self.checkpoint = self._named.pinned(self.key)
        if not (base := self.checkpoint.base()):
            return self.checkpoint.revision
        self.base = base.pinned(self.key)
        return f"{self.checkpoint.revision}+{self.base.revision}"

    def needs(self) -> list[str]:
        locked = self.endpoint.gated and not self.endpoint.locate(self.model).is_dir() and not is_logged_in()
        access = f"'{self.model}' is gated. {access_advice(self.model)}" if locked else None
        return [need for need in (self.library_problem(), access) if need]

    def check(self) -> None:
        if (problem := self.adapter_problem()) and self.checkpoint.base():
            raise InputError(f"{self.key}: {problem}")

    def complete(self, requests: Sequence[Request]) -> list[Outcome]:
        self._load_once()
        try:
            return self.answer_loaded(requests)
        except (Unavailable, InputError):
            raise
        except Exception as error:  # libraries raise every kind, and one bad model must not end the study
            said = f"{type(error).__name__}: {error}"
            if len(requests) == 1 and _OUT_OF_MEMORY.search(said):
                fix = "Use a smaller model or dtype."
                raise Unavailable(f"'{self.model}' does not fit in memory. {fix}") from None
            if len(requests) <= 1:
                return [Missing("call_failed", said) for _ in requests]
        self.free_memory()  # out here, where the error no longer holds the batch's tensors
        half = len(requests) // 2
        self.batch_size = min(self.batch_size, half)
        return self.complete(requests[:half]) + self.complete(requests[half:])

    def free_memory(self) -> None:
        """After a failed batch, and when the model is closed."""
        gc.collect()

    def answer_loaded(self, requests: Sequence[Request]) -> list[Outcome]:
        """An outcome for each request, once the weights are in memory."""
        encoded = [self.encode(request) for request in requests]
        limit = self.context_limit()
        fitting = [each for each in encoded if not limit or len(each.ids) + each.request.max_tokens <= limit]
        if fitting and not fitting[0].request.next_tokens:
            made = self.generate(fitting)
        else:  # one at a time, since padding is reported to shift the grader's probabilities
            made = list(map(self._weigh, fitting))
        replies = {prompt.request: reply for prompt, reply in zip(fitting, made, strict=True)}
        too_long = Missing("input_too_long", f"The prompt and the reply limit exceed {limit} tokens.")
        return [replies.get(request, too_long) for request in requests]

    def seed(self, batch: list[Encoded]) -> int:
        """The same for the same batch, and another for each sample."""
        request = batch[0].request
        return int(value_hash([request.seed, request.sample, [prompt.ids for prompt in batch]])[:15], 16)

    def close(self) -> None:
        if self.network is not None:
            self.network = self.tokenizer = None
            self.free_memory()

    def reply(self, prompt: Encoded, ids: list[int], *, truncated: bool) -> Reply:
        """Decodes all ids at once, as one character may span several, and keeps the reasoning's markers."""
        text = self.tokenizer.decode(ids, skip_special_tokens=False, clean_up_tokenization_spaces=False)
        prompt_end = self.tokenizer.decode(prompt.ids[-6:], skip_special_tokens=False).rstrip()
        opened = next((opening for opening, _ in THINK_TAGS if prompt_end.endswith(opening)), "")
        reply = make_reply(
            opened + (text.rstrip("\ufffd") if truncated else text),
            truncated=truncated,
            system_in_user=prompt.system_in_user,
            prompt_tokens=len(prompt.ids),
            reply_tokens=len(ids),
        )
        special = "|".join(map(re.escape, self.tokenizer.all_special_tokens))
        return replace(reply, text=re.sub(special, "", reply.text))

    def _weigh(self, prompt: Encoded) -> Reply:
        tokens = prompt.request.next_tokens
        ids = self.tokenizer.convert_tokens_to_ids(list(tokens))
        if None in ids or self.tokenizer.unk_token_id in ids:
            raise Unavailable(f"'{self.model}' lacks a token for one of {tokens}. Check {self.key}.model.")
        logprobs = dict(zip(tokens, self.next_token_logprobs(prompt, ids), strict=True))
        return Reply(prompt_tokens=len(prompt.ids), reply_tokens=0, logprobs=logprobs)

    def _load_once(self) -> None:
        if self.network is not None:
            return
        if obstacle := self.library_problem() or (self.base and self.adapter_problem()):
            raise Unavailable(obstacle)
        try:
            self.network, self.tokenizer = self.load(*self.checkpoint)
            return
        except Unavailable:
            raise
        except Exception as error:
            problem = (str(error).strip().splitlines() or [type(error).__name__])[0]
        self.free_memory()
        raise Unavailable(f"'{self.model}' could not be loaded: {problem} Check {self.key}.")

    def encode(self, request: Request) -> Encoded:
        """The request as token ids. Raises Unavailable."""
        first, *rest = request.messages
        if request.raw:
            ids = self.tokenizer.encode(first.content)  # which adds BOS even if the prompt has its own
            return Encoded(request, ids[1:] if ids[:2] == [self.tokenizer.bos_token_id] * 2 else ids)
        try:
            return Encoded(request, self._template(request.messages))
        except TemplateError:
            if first.role != "system":
                raise Unavailable(f"The chat template of '{self.model}' rejects these messages.") from None
        joined = Message("user", f"{first.content}\n\n{rest[0].content}")
        return Encoded(request, self.encode(replace(request, messages=(joined, *rest[1:]))).ids, True)

    def _template(self, messages: Sequence[Message]) -> list[int]:
        """Tokenising within the template writes BOS once."""
        return self.tokenizer.apply_chat_template(
            [message._asdict() for message in messages],
            add_generation_prompt=messages[-1].role != "assistant",
            tokenize=True,
            return_dict=False,
            **self._template_switches(),
        )

    def _template_switches(self) -> dict[str, Any]:
        if type(self.tokenizer).__name__ == "MistralCommonBackend":
            return {}  # it has no template, and finds no control token in any text
        if not self.tokenizer.chat_template:
            fix = f"Set {self.key}.model to an instruct model."
            raise Unavailable(f"'{self.model}' has no chat template. {fix}")
        switches: dict[str, Any] = {"sanitize_control_tokens": True}  # those in a message stay text
        if (thinking := self.endpoint.thinking) is not None:
            switches["enable_thinking"] = bool(thinking)
        if isinstance(thinking, str):
            switches["reasoning_effort"] = thinking
        return switches
