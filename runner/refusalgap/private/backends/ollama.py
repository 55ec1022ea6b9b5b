"""Ollama's own API, with none of the server's defaults left to decide a reply."""

import time
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from refusalgap.core.chat import Message
from refusalgap.private.backends.base import NoSuchModel, Unavailable
from refusalgap.private.backends.completions import tokens
from refusalgap.private.backends.errors import MALFORMED, ServerError
from refusalgap.private.backends.messages import Missing, Outcome, Reply, Request
from refusalgap.private.backends.reasoning import make_reply
from refusalgap.private.backends.sdk import NEUTRAL_SAMPLING, TOP_LOGPROBS, SdkBackend

_NEUTRAL_SAMPLING = NEUTRAL_SAMPLING | {"top_k": 0}
_LEAST_OLLAMA_KEEPS = 2040  # tokens, when it cuts input to its smallest default context
_MOST_BYTES_PER_TOKEN = 8


class OllamaBackend(SdkBackend):
    http_library = "httpx"
    default_url = "http://127.0.0.1:11434"
    provider_hosts = ("ollama.com",)
    url_variable = "OLLAMA_HOST"
    key_variable = "OLLAMA_API_KEY"
    default_concurrency = 1
    how_to_start = "Run `ollama serve`"
    loads_on_demand = True
    runs_open_weights = True
    negotiable = (*_NEUTRAL_SAMPLING, "typical_p")
    _digest: str | None = None
    _loaded = False

    def make_client(self, http_options: dict[str, Any]) -> Any:
        import ollama

        return ollama.Client(self.address, **http_options)

    def send(self, client: Any, url: str, content: bytes | None) -> Any:
        """Its `chat()` and `generate()` lack `truncate` and `shift`, and its types drop `remote_host`."""
        return client._request_raw("GET" if content is None else "POST", url, content=content)

    def whole_address(self, written: str) -> str:
        """As Ollama reads OLLAMA_HOST, which may lack the scheme, the host or the port."""
        parts = urlsplit(written if "://" in written else f"//{written}")
        host = parts.hostname or "127.0.0.1"
        port = parts.port or {"http": 80, "https": 443}.get(parts.scheme, 11434)
        whole = f"{parts.scheme or 'http'}://{f'[{host}]' if ':' in host else host}:{port}{parts.path}"
        return whole.rstrip("/").removesuffix("/v1")

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"context_size": self.endpoint.context_size}

    def revision(self) -> str:
        self._digest = self._current_digest()
        return self._digest

    def needs(self) -> list[str]:
        try:
            self._current_digest()
        except Unavailable as problem:
            return [*super().needs(), str(problem)]
        return super().needs()

    def thinks_unasked(self) -> bool:
        return "thinking" in (self.ask_ollama().get("capabilities") or ())

    def render(self, request: Request) -> str | None:
        with suppress(ServerError, Unavailable, *MALFORMED):
            if not self.key_problem() and self._modelfile.get("template"):
                body = self._body(request) | {"_debug_render_only": True}
                response = self.exchange(f"{self.address}/api/chat", body, self.endpoint.timeout_s)
                self._loaded = True  # Ollama loads the model even for this
                return response["_debug_info"]["rendered_template"]
        return None

    def call(self, request: Request) -> Outcome:
        self._loaded = True
        outcome = self.post(request, "/api/generate" if request.raw else "/api/chat", self._body, self._read)
        # A tag can move at any moment, and a reply must never be stored under the old digest.
        if self._current_digest() != self._digest:
            fix = "Run again to measure the new one."
            raise Unavailable(f"'{self.model}' was replaced during the run. {fix}")
        return outcome

    def reread(self, request: Request, stored: Outcome) -> Outcome:
        """Older servers ignore `truncate`. They keep all of the context, or about half."""
        context = self.endpoint.context_size
        half = min(context // 2 - 8, _LEAST_OLLAMA_KEEPS // 2)
        counted = stored.prompt_tokens if isinstance(stored, Reply) else None
        if counted and counted >= half and may_be_cut(request, counted, context - 1):
            return Missing("input_too_long", f"Ollama cut this input. Raise {self.key}.context_size.")
        return stored

    def close(self) -> None:
        if self._loaded:
            self._loaded = False
            unload = {"model": self.model, "keep_alive": 0, "stream": False}
            self.look_up(f"{self.address}/api/generate", unload)
        super().close()

    def no_such_model(self) -> Unavailable:
        fix = f"Run `ollama pull {self.model}`, or fix {self.key}.model."
        return NoSuchModel(f"Ollama has no model '{self.model}'. {fix}")

    def _current_digest(self, tries: int = 8) -> str:
        """A throttle is waited out here, since a finished reply waits on the answer."""
        try:
            with self.client() as client:
                listed = client.list().models
        except ServerError as error:
            if error.is_throttle and tries:
                time.sleep(min(error.wait or 0.5, 15))
                return self._current_digest(tries - 1)
            if error.status != 404:
                self.meaning(error)
            raise self.unreachable() from None
        except MALFORMED:
            raise self.unreachable() from None
        for model in listed:
            if model.digest and self.is_named(model.model or ""):
                return model.digest
        raise self.no_such_model()

    @cached_property
    def _modelfile(self) -> dict[str, Any]:
        """Where the server does not tell, it may have a system prompt."""
        try:
            return dict(self.exchange(f"{self.address}/api/show", {"model": self.model}))
        except ServerError as error:
            if error.is_throttle or error.status >= 500:
                raise
            return {"system": True}

    def _body(self, request: Request) -> dict[str, Any]:
        body = {"model": self.model, "options": self._options(request), "stream": False}
        body |= {"truncate": False, "shift": False}  # each would cut a long input in silence
        if self.endpoint.thinking is not None:
            body["think"] = self.endpoint.thinking
        if request.next_tokens:
            body |= {"logprobs": True, "top_logprobs": TOP_LOGPROBS}
        messages = request.messages
        if request.raw:
            return body | {"prompt": messages[0].content, "raw": True}
        if messages[0].role != "system" and self._modelfile.get("system"):
            messages = (Message("system", ""), *messages)  # keeps the Modelfile's out
        return body | {"messages": [message._asdict() for message in messages]}

    def _options(self, request: Request) -> dict[str, Any]:
        # Some versions reject `typical_p` at any value, and none has it on unless the Modelfile says so.
        typical = {"typical_p": 1.0} if "typical_p" in str(self._modelfile.get("parameters")) else {}
        return {
            **self.accepted(_NEUTRAL_SAMPLING | typical),
            **self.sampling(request),
            "seed": request.sample if request.seed is None else request.seed,
            "num_predict": request.max_tokens,
            "num_ctx": self.endpoint.context_size,
            **self.endpoint.options,
        }

    def _read(self, request: Request, response: dict[str, Any]) -> Outcome:
        if response.get("done") is False or response.get("done_reason") in ("load", "unload"):
            return Missing("call_failed", "The server broke off the reply.")
        said = response if request.raw else response["message"]
        likeliest = (response.get("logprobs") or [{}])[0].get("top_logprobs") or []
        reply = make_reply(
            said["response"] if request.raw else said.get("content") or "",
            said.get("thinking") or "",
            truncated=response.get("done_reason") == "length",
            prompt_tokens=tokens(response.get("prompt_eval_count")),
            reply_tokens=tokens(response.get("eval_count")),
            logprobs=self.asked_logprobs(request, likeliest),
        )
        return self.reread(request, reply)


def may_be_cut(request: Request, prompt_tokens: int | None, context: int = _LEAST_OLLAMA_KEEPS) -> bool:
    """Ollama does not say that it cut the input, so this goes by the tokens that it counted."""
    if not prompt_tokens:
        return False
    return prompt_tokens >= context or request.size() > _MOST_BYTES_PER_TOKEN * prompt_tokens
