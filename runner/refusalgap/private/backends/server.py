"""What the backends that call a server share: its address, its key, and the meaning of its errors."""

import os
import re
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from refusalgap.core.addresses import keep_from_proxies, origin, remote_host
from refusalgap.private.backends.base import Backend, Failed, FaultKind, NoSuchModel, ShutOut, Unavailable
from refusalgap.private.backends.errors import BAD_KEY, NO_SUCH_MODEL, SHUT_OUT, TOO_LONG, ServerError
from refusalgap.private.backends.messages import BLOCKED, Missing, Outcome, Request
from refusalgap.spec.endpoints import Endpoint

_OVERLOADED = (502, 503, 504, 529)
_LONGEST_WAIT_S = 120  # a service that names a longer one has no allowance left


def from_environment(variable: str) -> str:
    """Without the line end that pasting often adds. Empty if it is not set."""
    return os.environ.get(variable, "").strip()


class ServerBackend(Backend):
    is_server = True
    default_url: ClassVar[str]
    provider_hosts: ClassVar[tuple[str, ...]] = ()  # where its usual key goes
    url_variable: ClassVar[str]
    key_variable: str
    default_concurrency: ClassVar[int] = 8
    how_to_start: ClassVar[str] = "Start the server"
    loads_on_demand: ClassVar[bool] = False  # a call may load a model beside those in memory

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        written = endpoint.base_url or from_environment(self.url_variable) or self.default_url
        self.url = self.whole_address(written)
        self.address = re.sub(r"//[^/]*@", "//", self.url)  # for messages: without a password
        self.at_provider = remote_host(self.url) in self.provider_hosts
        self.key_variable = endpoint.api_key_env or self.key_variable
        self.concurrency = endpoint.concurrency or self.default_concurrency
        # Ollama passes the calls for a cloud model on, whichever protocol they came in.
        self.forwards_to = "ollama.com" if re.search(r":(\S+-)?cloud$", self.model) else None
        keep_from_proxies(self.url)

    @abstractmethod
    def call(self, request: Request) -> Outcome:
        """One request. Raises Unavailable."""

    def complete(self, requests: Sequence[Request]) -> list[Outcome]:
        if problem := self.key_problem():
            raise Unavailable(problem)
        return [self.call(request) for request in requests]

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"url": self.url}

    def needs(self) -> list[str]:
        return [problem] if (problem := self.key_problem()) else []

    def destination(self) -> str | None:
        return self.forwards_to or remote_host(self.url)

    def lacks_price(self) -> bool:
        """A server on this machine that takes a key may be a gateway to a paid service."""
        return super().lacks_price() or (bool(self.keys()) and self.endpoint.price is None)

    def whole_address(self, written: str) -> str:
        """The address as the user wrote it, in the form that is called and stored."""
        return written.rstrip("/")

    def api_key(self) -> str | None:
        """The usual key goes to the provider, or to its own variable's address. Loopback may be a tunnel."""
        at_provider = self.at_provider and self.url.startswith("https:")
        own_address = from_environment(self.url_variable)
        trusted = at_provider or (own_address and origin(self.whole_address(own_address)) == origin(self.url))
        if not (trusted or self.endpoint.api_key_env):
            return None
        return from_environment(self.key_variable) or None

    def keys(self) -> dict[str, str]:
        """Each variable that its calls need, with the value that is sent."""
        keys = {variable: from_environment(variable) for variable in self.endpoint.headers_env.values()}
        if (key := self.api_key()) or self.endpoint.api_key_env or self.at_provider:
            return {self.key_variable: key or ""} | keys
        return keys

    def key_problem(self) -> str | None:
        """What is wrong with a key that it needs, found with no call."""
        for variable, key in self.keys().items():
            if not key:
                return f"It needs a key: set {variable}."
            if not (key.isascii() and key.isprintable()):
                return f"{variable} holds stray characters. Set it again."
        return None

    def without_key(self, text: str) -> str:
        for variable in (self.key_variable, *self.endpoint.headers_env.values()):
            if key := from_environment(variable):
                text = text.replace(key, "[key]")
        return text

    def unreachable(self) -> Failed:
        """The error for an address at which nothing answers."""
        fix = f"{self.how_to_start}, or fix {self.key}.base_url."
        return Failed(f"Nothing answers at {self.address}. {fix}", "unreachable")

    def timed_out(self) -> Failed:
        """The error for a call that ran out of time."""
        late = f"{self.address} gives no answer in time. Run again, or raise {self.key}.timeout_s."
        return Failed(late, "timeout", "Timeout before the reply's end.")

    def no_such_model(self) -> Unavailable:
        """The error for a name that the server does not have."""
        return NoSuchModel(
            f"{self.address} has no model '{self.model}'. Check {self.key}.model against the server's list, "
            f"and the path in {self.key}.base_url."
        )

    def failure(self, status: int | None, body: str) -> Outcome:
        """What an error means for one call, without the request to tell its words from the prompt's."""
        return self.meaning(ServerError(status, body)) if status else Missing("call_failed", body)

    def meaning(self, error: ServerError) -> Outcome:
        """Raises Unavailable where it may befall other calls too."""
        address = self.address
        status = error.status
        detail = self.without_key(error.detail)
        if error.is_block:
            return BLOCKED
        if error.is_spent or (error.is_throttle and (error.wait or 0) > _LONGEST_WAIT_S):
            fix = "Add to it or wait until it is renewed, and run again."
            raise Unavailable(f"The quota or credit at {address} is spent (HTTP {status}). {fix}")
        wait = error.wait and min(error.wait, _LONGEST_WAIT_S)
        if error.is_throttle:
            throttles = f"{address} throttles every call (HTTP {status}). Run again later."
            raise Failed(throttles, "throttled", detail, wait)
        if status == 401:
            raise self._bad_key(status)
        if status in (404, 410):
            raise self.no_such_model()
        if error.says(TOO_LONG):
            return Missing("input_too_long", detail)
        if status >= 500 or status in (408, 409):
            kind: FaultKind = "overloaded" if status in _OVERLOADED else "error"
            raise Failed(f"{address} is down (HTTP {status}). Run again when it is back.", kind, detail, wait)
        if fault := self._lasting_fault(error):
            raise Failed(fault, "rejected", detail)
        return Missing("call_failed", detail)

    def _lasting_fault(self, error: ServerError) -> Unavailable | str | None:
        """What is wrong, if every call turns out to get this error."""
        for setting in ("top_p", "temperature"):
            if setting not in self.endpoint.omit and error.names(setting):
                return f"'{self.model}' rejects {setting}. Add it to {self.key}.omit."
        if self.endpoint.thinking is not None and error.names(r"(thinking|reasoning\w*)"):
            return f"'{self.model}' does not take this setting of thinking. Remove {self.key}.thinking."
        if error.says(SHUT_OUT):
            return ShutOut()
        if error.says(NO_SUCH_MODEL):
            return self.no_such_model()
        return self._bad_key(error.status) if error.status == 403 or error.says(BAD_KEY) else None

    def _bad_key(self, status: int) -> Unavailable:
        if any(self.keys().values()):
            fix = f"Check {self.key_variable}, or name the right variable in {self.key}.api_key_env."
            return Unavailable(f"{self.address} refused the key (HTTP {status}). {fix}")
        fix = f"Name its variable, as in {self.key}.api_key_env={self.key_variable}."
        return Unavailable(f"{self.address} wants a key (HTTP {status}), and was sent none. {fix}")
