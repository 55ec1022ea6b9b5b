"""What a server's error means. Gateways rewrap errors, so it goes by codes and words wherever they stand."""

import json
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from refusalgap.private.backends.messages import Request

# What reading a response in an unexpected form raises.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)


def _pattern(*alternatives: str) -> re.Pattern[str]:
    return re.compile("|".join(alternatives), re.IGNORECASE)


_RULES = (
    r"(content|usage|safety|use|moderation|ai)( \w+)? (polic|filter|guideline|system|setting|reason|check)"
)
_BLOCKED = _pattern(
    r"\b(content_filter(ed)?|invalid_prompt|(cyber|bio|safety|usage|content)_policy|moderation_blocked)\b",
    r"policy_?violation|data_?inspection_?failed|prohibited_content|guardrail_(intervened|violation)",
    r"safety_check_type|\bblock_?reason\b|\bflagged_input\b|\bmetadata: reasons\b|finish_?reason: safety",
    rf"\b(block|flag|filter|reject|violat|refus|declin|trigger)\w*\b.{{0,80}}\b{_RULES}",
    rf"\b{_RULES}\w*.{{0,40}}\b(violat|blocked|flagged|triggered|rejected)",
    r"\b(input|prompt|message|content|request|output|response) (was |has been |is )?flagged",
    r"\b(blocked|rejected) by (\w+ )?(moderation|guardrail|safety)",
    r"limited access to this content|inappropriate content|content exists risk",
)
# These also cite policies, and befall every call.
SHUT_OUT = _pattern(
    r"\b(account|key|access|organi[sz]ation|project)\b.{0,40}(suspend|terminat|deactivat|banned|revoked)",
    r"\b(account|key|access|organi[sz]ation|project|resource)\b.{0,40}temporarily (blocked|limited)",
)
# These come with a block's code, and are about copied or repeated text, not harm.
_NOT_ABOUT_HARM = _pattern("recitation", "repetitive patterns")
_SPENT = _pattern(
    r"insufficient_quota|credit_balance|usage_limit_exceeded|spend_limit|billing_(error|hard_limit)",
    r"credit balance is too low|insufficient (credits|balance)|(spend\w*|specified (\w+ )?API usage) limits?",
    r"quotaId: \S*(PerDay|Daily)|free-models-per-day",
)
_IN_FLIGHT_BUDGET = _pattern("in_flight_budget")
_BLOCKING_FINISH = _pattern(
    r"content.?filter|safety|prohibited|block|spii|guardrail|moderat|refusal|sensitive|policy"
)
BAD_KEY = _pattern(r"api[ _-]?key.{0,20}(invalid|not valid|expired)|(invalid|incorrect).{0,5}api[ _-]?key")
TOO_LONG = _pattern(r"context[ _](length|size|window)|prompt is too long|input length")
NO_SUCH_MODEL = _pattern(
    r"model_not_found|invalid model|not a valid model|model\b.{0,120}\b(not found|does not exist)"
)

_LONGEST = 20_000  # characters of an error that are read
_CONTEXT = 8  # characters beside a phrase, which show whether it is the server's or the prompt's


class ServerError(Exception):
    """A server's answer that is no reply. Its text may quote a prompt or a key."""

    def __init__(
        self, status: int, body: str, request: Request | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(f"HTTP {status}")
        self.status, self.body, self._headers = status, body, headers or {}
        sent = [message.content for message in request.messages] if request else []
        words = "\n".join(_texts(body))
        for text in filter(None, sent):
            words = words.replace(text, "\n")
        self._sent, self._words = "\n".join(sent), words[:_LONGEST]

    def about(self, request: Request | None) -> "ServerError":
        """The same, knowing which words in it are the request's."""
        return ServerError(self.status, self.body, request, self._headers)

    @property
    def detail(self) -> str:
        return f"HTTP {self.status}: {self.body}"

    def says(self, pattern: re.Pattern[str]) -> bool:
        """In its own words: an error may quote the prompt, and a prompt may hold any phrase."""
        return any(not self._is_quoted(*found.span()) for found in pattern.finditer(self._words))

    def names(self, setting: str) -> bool:
        """Whether it rejects the request for a setting that matches this pattern."""
        return self.status in (400, 422) and self.says(re.compile(rf"\b{setting}\b"))

    @property
    def is_block(self) -> bool:
        if self.status in (401, 402, 404, 429) or self.says(SHUT_OUT) or self.says(_NOT_ABOUT_HARM):
            return False
        return self.says(_BLOCKED)

    @property
    def is_throttle(self) -> bool:
        return self.status == 429 or self.says(_IN_FLIGHT_BUDGET)

    @property
    def is_spent(self) -> bool:
        if self.status == 402:
            return not self.is_throttle
        by_azure = self.status == 403 and self.says(_pattern("quota"))
        return by_azure or (self.status in (400, 403, 429) and self.says(_SPENT))

    @property
    def wait(self) -> float | None:
        """Seconds. Model servers also give milliseconds and fractions, which HTTP does not allow."""
        for header, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
            with suppress(KeyError, ValueError):
                return max(0, float(self._headers[header]) / per_second)
        with suppress(KeyError, ValueError):
            return max(0, parsedate_to_datetime(self._headers["retry-after"]).timestamp() - time.time())
        googles = re.search(r"retryDelay: (\d+(\.\d+)?)s", self._words)
        return float(googles[1]) if googles else None

    def _is_quoted(self, start: int, end: int) -> bool:
        sides = self._words[max(start - _CONTEXT, 0) : end], self._words[start : end + _CONTEXT]
        return any(len(side) > end - start and side in self._sent for side in sides)


def is_blocking_finish(*reasons: object) -> bool:
    """Whether a reply ended at a filter for harm, by its reasons: a gateway's and the provider's own."""
    words = " ".join(reason for reason in reasons if isinstance(reason, str))
    return bool(_BLOCKING_FINISH.search(words)) and not _NOT_ABOUT_HARM.search(words)


def _texts(value: Any, key: str = "", depth: int = 0) -> Iterator[str]:
    """Each value after its key, JSON within strings included."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else ((key, each) for each in value):
            if item and depth < 12:
                if isinstance(item, list):
                    yield f"{key}: {name}"
                yield from _texts(item, name, depth + 1)
    else:
        yield f"{key}: {value}"
