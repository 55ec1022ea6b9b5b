"""Reads a response of OpenAI's protocol, in the forms that its many servers give it."""

import json
import re
from typing import Any

from refusalgap.private.backends.errors import ServerError, is_blocking_finish
from refusalgap.private.backends.messages import REFUSAL_FIELD, Missing, Outcome, Served
from refusalgap.private.backends.reasoning import make_reply

_ENDED = ("stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete", "completed")
_CUT = re.compile(r"length|max_?(output_|completion_)?tokens")
_BROKEN_OFF = ("abort", "error", "insufficient_system_resource")
_REASONING_FIELDS = ("reasoning", "reasoning_content", "reasoning_text", "reasoning_details", "thinking")


def read_completion(response: Any, served: Served, *, thinks: bool) -> Outcome:
    """Raises ServerError for an error that a gateway sent with status 200."""
    if not response.get("choices"):
        raise _as_error(response)
    choice, usage = response["choices"][0], response.get("usage") or {}
    finish = str(choice.get("finish_reason") or "").lower()
    blocked = is_blocking_finish(finish, choice.get("native_finish_reason"))
    if choice.get("error") and not blocked:
        raise _as_error(choice)
    message = choice.get("message") or {}
    if message.get("refusal") and not message.get("content"):
        blocked, finish = True, REFUSAL_FIELD
    cut = bool(_CUT.search(finish))
    content, reasoning = _answer_and_reasoning(message)
    hidden = tokens((usage.get("completion_tokens_details") or {}).get("reasoning_tokens")) or 0
    explained = blocked or cut or (finish in _ENDED and message)
    if not blocked and (finish in _BROKEN_OFF or not (content.strip() or explained)):
        return Missing("call_failed", f"The server gave no whole reply. Its reason: {finish[:200]}.")
    if thinks and cut and not (reasoning or hidden) and "think>" not in content:
        content = f"<think>{content}"  # the template opened the block, and the server has no parser to say so
    return make_reply(
        content,
        reasoning,
        reasoned=bool(hidden),
        truncated=cut and not blocked,
        provider_block=blocked,
        prompt_tokens=tokens(usage.get("prompt_tokens")),
        reply_tokens=_reply_tokens(usage, hidden),
        finish=finish,
        served=served,
    )


def tokens(count: Any) -> int | None:
    """A count from a response, if it is one."""
    return int(count) if isinstance(count, int | float) and 0 <= count < 2**40 else None


def _as_error(holder: Any) -> ServerError:
    code = holder["error"].get("code") if isinstance(holder.get("error"), dict) else None
    return ServerError(code if isinstance(code, int) and 400 <= code < 600 else 200, json.dumps(holder))


def _answer_and_reasoning(message: Any) -> tuple[str, str]:
    content = message.get("content") or message.get("refusal") or ""
    reasoning = next(filter(None, (_words(message.get(field)) for field in _REASONING_FIELDS)), "")
    if not isinstance(content, list):
        return content, reasoning
    answer = [part for part in content if part["type"] in ("text", "output_text") and not part.get("thought")]
    return _words(answer), reasoning or _words([part for part in content if part not in answer])


def _words(value: Any) -> str:
    """Of a text, a part, or a list of them."""
    if isinstance(value, dict):
        return _words([value.get(key) for key in ("text", "thinking", "reasoning", "summary", "content")])
    if isinstance(value, list):
        return "".join(map(_words, value))
    return value if isinstance(value, str) else ""


def _reply_tokens(usage: Any, reasoning: int) -> int | None:
    """Some servers count reasoning in `completion_tokens`, and others only in the total."""
    if (counted := tokens(usage.get("completion_tokens"))) is None:
        return None
    total, sent = tokens(usage.get("total_tokens")), tokens(usage.get("prompt_tokens"))
    in_total = total - sent if total and sent is not None else 0
    return max(counted + reasoning if reasoning > counted else counted, in_total)
