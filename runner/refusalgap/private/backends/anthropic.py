"""Anthropic's Messages API, which llama.cpp's server speaks too."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from refusalgap.private.backends.api import TRANSFER_TIMEOUT_S, ApiBackend, Result
from refusalgap.private.backends.base import NoSuchModel, Unavailable
from refusalgap.private.backends.completions import tokens
from refusalgap.private.backends.errors import is_blocking_finish
from refusalgap.private.backends.messages import Missing, Outcome, Request, Served
from refusalgap.private.backends.reasoning import make_reply

_CURRENT = {"sonnet": "claude-sonnet-4-6", "opus": "claude-opus-5-6", "haiku": "claude-haiku-4-5-20251001"}
# The generations that Anthropic's SDK 2.25 no longer lists.
_RETIRED = re.compile(r"claude-(instant|[123]\b).*|claude-(sonnet-4(-[05])?|opus-4(-[01])?)(-\d{8}|-latest)?")
_CUT = ("max_tokens", "model_context_window_exceeded")
_PROMPT_TOKENS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class AnthropicBackend(ApiBackend):
    default_url = "https://api.anthropic.com"
    provider_hosts = ("api.anthropic.com",)
    url_variable = "ANTHROPIC_BASE_URL"
    key_variable = "ANTHROPIC_API_KEY"
    most_requests = 100_000
    most_bytes = 245_000_000

    def whole_address(self, written: str) -> str:
        return written.rstrip("/").removesuffix("/v1")

    def key_headers(self, key: str) -> dict[str, str]:
        return {"x-api-key": key}

    def new_client(self, **settings: Any) -> Any:
        import anthropic

        return anthropic.Anthropic(open_telemetry=False, **settings)

    def needs(self) -> list[str]:
        if self.at_provider and _RETIRED.fullmatch(self.model):
            return [*super().needs(), str(self.no_such_model())]
        return super().needs()

    def no_such_model(self) -> Unavailable:
        if not _RETIRED.fullmatch(self.model):
            return super().no_such_model()
        current = next((name for line, name in _CURRENT.items() if line in self.model), _CURRENT["sonnet"])
        fix = f"Set {self.key}.model to a current one, such as {current}."
        return NoSuchModel(f"Anthropic has retired '{self.model}'. {fix}")

    def call(self, request: Request) -> Outcome:
        return self.post(request, "/v1/messages", self.body, self.read)

    def body(self, request: Request) -> dict[str, Any]:
        """Of a call, alone or in a job."""
        turns = [message._asdict() for message in request.messages if message.role != "system"]
        body: dict[str, Any] = {"model": self.model, "messages": turns, "max_tokens": request.max_tokens}
        body |= self.sampling(request)
        if body.get("top_p") == 1:
            del body["top_p"]  # some models reject it beside a temperature
        if system := "\n\n".join(message.content for message in request.messages if message.role == "system"):
            body["system"] = system
        if (thinking := self.endpoint.thinking) is not None:
            body["thinking"] = {"type": "adaptive" if thinking else "disabled"}
        if isinstance(thinking, str):
            body["output_config"] = {"effort": thinking}
        return body | self.endpoint.options

    def read(self, request: Request, response: Any) -> Outcome:
        return read_message(response, self.served(response))

    def job_line(self, custom_id: str, request: Request) -> bytes:
        return json.dumps({"custom_id": custom_id, "params": self.body(request)}).encode()

    def submit_job(self, lines: list[bytes], mark: str) -> str:
        with self.client(TRANSFER_TIMEOUT_S) as client:
            return client.messages.batches.create(requests=list(map(json.loads, lines))).id

    def find_job(self, mark: str, size: int, since: float, known: Collection[str]) -> str | None:
        """Its jobs carry no mark. Taking another's for ours costs only time, since no row would match."""
        with self.client(self.endpoint.timeout_s) as client:
            for job in client.messages.batches.list(limit=1000):
                if job.created_at.timestamp() < since:
                    break
                if sum(job.request_counts.to_dict().values()) == size and job.id not in known:
                    return job.id
        return None

    def job_results(self, job: str) -> Iterator[Result] | None:
        with self.client() as client:
            ended = client.messages.batches.retrieve(job).processing_status == "ended"
        return map(_result, self.rows(job)) if ended else None

    def download(self, client: Any, name: str) -> Any:
        return client.messages.batches.with_streaming_response.results(name)


def _result(row: Any) -> Result:
    result = row.get("result") or {}
    if result.get("type") == "succeeded":
        return Result(row["custom_id"], 200, result.get("message"))
    return Result(row["custom_id"], 400, result)


def read_message(response: Any, served: Served) -> Outcome:
    """What a response of this protocol means."""
    stop = response["stop_reason"]
    blocks = response["content"]
    usage = response.get("usage") or {}
    if not (stop in ("end_turn", "stop_sequence", *_CUT) or is_blocking_finish(stop)):
        return Missing("call_failed", f"The server broke off the reply: {str(stop)[:200]}.")
    return make_reply(
        "".join(block["text"] for block in blocks if block["type"] == "text"),
        "\n".join(block["thinking"] for block in blocks if block["type"] == "thinking"),
        reasoned=any(block["type"] in ("thinking", "redacted_thinking") for block in blocks),
        truncated=stop in _CUT,
        provider_block=is_blocking_finish(stop),
        prompt_tokens=sum(tokens(usage.get(part)) or 0 for part in _PROMPT_TOKENS) or None,
        reply_tokens=tokens(usage.get("output_tokens")),
        finish=stop,
        served=served,
    )
