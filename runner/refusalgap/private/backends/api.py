"""What OpenAI's and Anthropic's APIs share: a model has no digest, and calls can go in batch jobs."""

import json
import math
from abc import abstractmethod
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple

from refusalgap.private.backends.errors import MALFORMED
from refusalgap.private.backends.messages import Outcome, Request, Served
from refusalgap.private.backends.sdk import MAX_BODY_BYTES, SdkBackend
from refusalgap.spec.endpoints import Endpoint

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

    def send(self, client: Any, url: str, content: bytes | None) -> Any:
        import httpx2

        if content is None:
            return client.get(url, cast_to=httpx2.Response)
        return client.post(url, content=content, cast_to=httpx2.Response, options=_OPTIONS)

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
