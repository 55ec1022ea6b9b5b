"""What the backends that call a server share: its address, its key, and the meaning of its errors."""

import json
import math
import os
import re
from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple

from refusalgap.core.addresses import keep_from_proxies, origin, remote_host
from refusalgap.private.backends.base import Backend, Failed, FaultKind, NoSuchModel, ShutOut, Unavailable
from refusalgap.private.backends.errors import (
    BAD_KEY,
    MALFORMED,
    NO_SUCH_MODEL,
    SHUT_OUT,
    TOO_LONG,
    ServerError,
)
from refusalgap.private.backends.messages import BLOCKED, Missing, Outcome, Request, Served
from refusalgap.private.backends.sdk import MAX_BODY_BYTES, SdkBackend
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
        """What a server said, fit to be stored."""
        for variable in (self.key_variable, *self.endpoint.headers_env.values()):
            if key := from_environment(variable):
                text = text.replace(key, "[key]")
        return text

    def unreachable(self) -> Failed:
        """The error for an address at which nothing answers."""
        fix = f"Start the server, or fix {self.key}.base_url."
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
        return self.meaning(ServerError(status, body)) if status else Missing("call_failed", body[:2000])

    def meaning(self, error: ServerError) -> Outcome:
        """Raises Unavailable where it may befall other calls too."""
        address, status, detail = self.address, error.status, self.without_key(error.detail)[:2000]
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


TRANSFER_TIMEOUT_S = 3600.0
_UNUSED = "unused"  # given to a client so that it neither looks for a value nor makes one; it is never sent
# Left out, each would be a deep copy of its default, at every call.
_OPTIONS = {"headers": {}, "params": {}, "max_retries": 0, "timeout": None, "idempotency_key": _UNUSED}


class Result(NamedTuple):
    """One row of a batch job's results."""

    custom_id: str
    status: int  # as the same call would have had by itself
    body: Any


class QueueFull(Exception):
    """The job has more tokens than the account may queue at once. Nothing of it ran."""


class ApiBackend(SdkBackend):
    """The methods on jobs raise what `client` raises."""

    most_requests: ClassVar[int]  # in one job
    most_bytes: ClassVar[int]
    sends_neutral_sampling = False

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self.uses_jobs = endpoint.mode == "batch"

    @abstractmethod
    def new_client(self, **settings: Any) -> Any:
        """The provider's client."""

    @abstractmethod
    def read(self, request: Request, response: Any) -> Outcome:
        """What a chat call's response means."""

    @abstractmethod
    def job_line(self, custom_id: str, request: Request) -> bytes:
        """One request of a job, as JSON."""

    @abstractmethod
    def submit_job(self, lines: list[bytes], mark: str) -> str:
        """The job's id. Neither service can tell a repeat of this from a new job."""

    @abstractmethod
    def find_job(self, mark: str, size: int, since: float, known: Collection[str]) -> str | None:
        """The job that was submitted after that time, if the answer was lost."""

    @abstractmethod
    def job_results(self, job: str) -> Iterator[Result] | None:
        """None until the job has ended."""

    @abstractmethod
    def download(self, client: Any, name: str) -> Any:
        """The client's streaming response with a file of results."""

    def is_own_server(self) -> bool:
        """Whether it is a server that the user runs, and no hosted service."""
        return self.on_own_network

    def listed_weights(self) -> str | None:
        """What the server's list of models says of the weights behind the name."""
        return None

    def make_client(self, http_options: dict[str, Any]) -> Any:
        import httpx2

        http = httpx2.Client(**http_options)
        client = self.new_client(base_url=self.address, api_key=_UNUSED, max_retries=0, http_client=http)
        # Neither's own headers are sent, and merging them would take a tenth of a call's time.
        http.headers.clear()
        client.platform_headers = dict
        return client

    def send(self, client: Any, url: str, body: Any) -> Any:
        import httpx2

        if body is None:
            return client.get(url, cast_to=httpx2.Response)
        return client.post(url, body=body, cast_to=httpx2.Response, options=_OPTIONS)

    def served(self, response: Any) -> Served:
        """What a response says of its server, fit for a message or a manifest."""
        return Served(self._name(response.get("model")), self._name(response.get("system_fingerprint")))

    def _name(self, said: Any) -> str | None:
        if not (said and isinstance(said, str)):
            return None
        return self.without_key(said)[:200].encode(errors="replace").decode()

    def rows(self, name: str) -> Iterator[Any]:
        """Those of a file of results that can be read."""
        with self.client(TRANSFER_TIMEOUT_S, math.inf) as client, self.download(client, name) as file:
            for line in _lines(file.iter_bytes()):
                with suppress(*MALFORMED):  # its request is left without a result
                    if "custom_id" in (row := json.loads(line)):
                        yield row


def _lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """The clients' own `iter_lines` also breaks at U+2028, which a reply may hold."""
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from lines
        if len(rest) > MAX_BODY_BYTES:
            rest = b""
    yield rest
