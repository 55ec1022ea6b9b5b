"""Any server that speaks OpenAI's chat protocol: OpenAI, Azure, Gemini, OpenRouter, vLLM, llama.cpp."""

import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from refusalgap.core.addresses import PROVIDERS, origin
from refusalgap.private.backends.api import TRANSFER_TIMEOUT_S, ApiBackend, QueueFull, Result
from refusalgap.private.backends.base import Unavailable
from refusalgap.private.backends.completions import read_completion
from refusalgap.private.backends.errors import MALFORMED
from refusalgap.private.backends.messages import Missing, Outcome, Reply, Request
from refusalgap.private.backends.ollama import may_be_cut
from refusalgap.private.backends.sdk import NEUTRAL_SAMPLING, TOP_LOGPROBS
from refusalgap.spec.endpoints import Endpoint

# A server ignores the names that only others use.
_NEUTRAL_SAMPLING = NEUTRAL_SAMPLING | {"top_k": -1, "repetition_penalty": 1.0}
_OWN_SERVERS = ("vllm", "sglang", "llamacpp", "library")  # `owned_by` in their lists; the last is Ollama's
_LM_STUDIO = "organization_owner"
_OLLAMA_FINGERPRINT = "fp_ollama"
_ACCOUNT_HEADERS = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}
_JOB_ROUTE = "/v1/chat/completions"
# A gateway's errors tell the same, at the cost of a call. One that rejects `max_tokens` names the other word.
_KNOWN_COMPLAINTS = {
    r"api\.openai\.com|.*\.azure\.(com|us)": {"max_completion_tokens", "chat_template_kwargs"},
    r"generativelanguage\.googleapis\.com|openrouter\.ai": {"chat_template_kwargs"},
}


class OpenAIBackend(ApiBackend):
    default_url = "https://api.openai.com/v1"
    provider_hosts = ("api.openai.com",)
    url_variable = "OPENAI_BASE_URL"
    key_variable = "OPENAI_API_KEY"
    negotiable = (*_NEUTRAL_SAMPLING, "seed", "chat_template_kwargs", "max_completion_tokens")
    most_requests = 50_000
    most_bytes = 190_000_000

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self.runs_open_weights = not self.at_provider
        self.sends_neutral_sampling = not endpoint.omit  # such a model takes none
        self._host = origin(self.url)[1]
        for hosts, settings in _KNOWN_COMPLAINTS.items():
            if re.fullmatch(hosts, self._host):
                self.complaints |= settings

    def new_client(self, **settings: Any) -> Any:
        import openai

        return openai.OpenAI(**settings)

    def key_headers(self, key: str) -> dict[str, str]:
        named = {} if self.endpoint.api_key_env and not self.at_provider else _ACCOUNT_HEADERS
        account = {header: value for header, name in named.items() if (value := os.environ.get(name))}
        return super().key_headers(key) | account

    @cached_property
    def _listing(self) -> dict[str, Any]:
        """The model's entry in `/models`. llama.cpp has one model, and answers to any name."""
        if self._host in PROVIDERS:
            return {}
        with suppress(*MALFORMED):
            for entry in self.look_up(f"{self.address}/models")["data"]:
                if self.is_named(entry["id"]) or entry.get("owned_by") == "llamacpp":
                    return dict(entry)
        return {}

    def is_own_server(self) -> bool:
        return self.on_own_network or self._listing.get("owned_by") in _OWN_SERVERS

    def is_gateway(self) -> bool:
        return self._listing.get("owned_by") not in (None, _LM_STUDIO, *_OWN_SERVERS)

    def listed_weights(self) -> str | None:
        entry = self._listing  # Only Ollama's `created` is the model's, and not the answer's.
        if entry.get("owned_by") == "library":
            return f"created at {entry.get('created')}"
        meta = entry.get("meta")
        if isinstance(meta, dict) and "n_params" in meta:
            return f"{meta['n_params']} parameters in {meta.get('size')} bytes"
        return str(entry["root"])[:200] if entry.get("root") else None

    def render(self, request: Request) -> str | None:
        """Only llama.cpp's server has this route."""
        return self.look_up(f"{self.root}/apply-template", self.body(request)).get("prompt")

    def call(self, request: Request) -> Outcome:
        if request.raw:
            return self.post(request, "/completions", self.body, self._read_raw)
        return self.post(request, "/chat/completions", self.body, self.read)

    def body(self, request: Request) -> dict[str, Any]:
        """Of a call, alone or in a job."""
        body: dict[str, Any] = {"model": self.model, **self.sampling(request)}
        if self.sends_neutral_sampling and self.is_own_server():
            body |= self.accepted(_NEUTRAL_SAMPLING)
        if request.seed is not None:
            body |= self.accepted({"seed": request.seed})
        if request.next_tokens:
            body["logprobs"] = TOP_LOGPROBS
        if request.raw:
            body |= {"prompt": request.messages[0].content, "max_tokens": request.max_tokens}
        else:
            limit = "max_completion_tokens" if "max_completion_tokens" in self.complaints else "max_tokens"
            body[self.endpoint.max_tokens_parameter or limit] = request.max_tokens
            body |= {"messages": [message._asdict() for message in request.messages], **self._thinking()}
        return body | self.endpoint.options

    def _thinking(self) -> dict[str, Any]:
        thinking = self.endpoint.thinking
        if thinking is None:
            return {}
        if isinstance(thinking, bool) and "chat_template_kwargs" not in self.complaints:
            return {"chat_template_kwargs": {"enable_thinking": thinking}}
        effort = {True: "medium", False: "none"}[thinking] if isinstance(thinking, bool) else thinking
        if self._host == "openrouter.ai":
            return {"reasoning": {"effort": effort}}
        return {"reasoning_effort": effort}

    def read(self, request: Request, response: Any) -> Outcome:
        reply = read_completion(response, self.served(response), thinks=self.endpoint.thinking is True)
        if not isinstance(reply, Reply) or reply.served.fingerprint != _OLLAMA_FINGERPRINT:
            return reply
        fix = f"Set {self.key}.backend=ollama."
        if request.raw:
            raise Unavailable(f"Ollama's /v1 wraps a raw prompt in a template. {fix}")
        if request.messages[0].role != "system" and self._ollama_has_system_prompt:
            raise Unavailable(f"Ollama's /v1 adds the Modelfile's system prompt to every request. {fix}")
        if may_be_cut(request, reply.prompt_tokens):
            return Missing("input_too_long", f"Ollama's /v1 may have cut this input. {fix}")
        advice = f"this is Ollama's /v1, which applies the Modelfile's sampling and cuts long input. {fix}"
        return replace(reply, served=reply.served._replace(advice=advice))

    @cached_property
    def _ollama_has_system_prompt(self) -> bool:
        return bool(self.ask_ollama().get("system"))

    def _read_raw(self, request: Request, response: Any) -> Outcome:
        choice = response["choices"][0]
        choice["message"] = {"content": choice["text"]}
        choice["finish_reason"] = choice.get("finish_reason") or "stop"
        outcome = self.read(request, response)
        if not isinstance(outcome, Reply) or outcome.provider_block:
            return outcome
        return replace(outcome, logprobs=self.asked_logprobs(request, _likeliest(choice)))

    def job_line(self, custom_id: str, request: Request) -> bytes:
        if request.raw:
            raise Unavailable(f"A raw prompt cannot go in a batch. Remove {self.key}.mode.")
        line = {"custom_id": custom_id, "method": "POST", "url": _JOB_ROUTE, "body": self.body(request)}
        return json.dumps(line).encode()

    def submit_job(self, lines: list[bytes], mark: str) -> str:
        content = ("requests.jsonl", b"\n".join(lines) + b"\n", "application/jsonl")
        job = {"endpoint": _JOB_ROUTE, "completion_window": "24h", "metadata": {"refusalgap": mark}}
        with self.client(TRANSFER_TIMEOUT_S) as client:
            file = client.files.create(file=content, purpose="batch")
            return client.batches.create(input_file_id=file.id, **job).id

    def find_job(self, mark: str, size: int, since: float, known: Collection[str]) -> str | None:
        with self.client(self.endpoint.timeout_s) as client:
            for job in client.batches.list(limit=100):
                if (job.metadata or {}).get("refusalgap") == mark:
                    return job.id
                if job.created_at < since:
                    break
        return None

    def job_results(self, job: str) -> Iterator[Result] | None:
        with self.client() as client:
            state = client.batches.retrieve(job).to_dict(warnings=False)
        if state["status"] not in ("completed", "expired", "cancelled", "failed"):
            return None
        if "token_limit_exceeded" in json.dumps(state.get("errors")):
            raise QueueFull
        return self._results(state)

    def _results(self, state: Any) -> Iterator[Result]:
        if state.get("errors"):
            yield Result("", 400, state["errors"])
        for file in filter(None, (state.get("output_file_id"), state.get("error_file_id"))):
            for row in self.rows(file):
                response = row.get("response") or {}
                body = response.get("body") or {"error": row.get("error")}
                yield Result(row["custom_id"], response.get("status_code") or 400, body)

    def download(self, client: Any, name: str) -> Any:
        return client.files.with_streaming_response.content(name)


def _likeliest(choice: Any) -> list[dict[str, Any]]:
    """For the first token. llama.cpp answers in the form of chat, and vLLM in the form of completions."""
    logprobs = choice.get("logprobs") or {}
    if positions := logprobs.get("content"):
        return positions[0]["top_logprobs"]
    first = (logprobs.get("top_logprobs") or [{}])[0]
    return [{"token": token, "logprob": logprob} for token, logprob in first.items()]
