"""Calls through a provider's own client, held to our rules on addresses, keys, time and size."""

import os
import ssl
import threading
import time
from abc import abstractmethod
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from importlib import import_module
from typing import Any, ClassVar
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import certifi
from pydantic_core import to_json

import refusalgap
from refusalgap.core.addresses import is_private_host, origin, remote_host
from refusalgap.private.backends.base import Failed, Unavailable
from refusalgap.private.backends.errors import MALFORMED, ServerError
from refusalgap.private.backends.messages import Missing, Outcome, Request
from refusalgap.private.backends.server import ServerBackend, from_environment
from refusalgap.spec.endpoints import Endpoint

MAX_BODY_BYTES = 8 << 20
# Each at the value that switches it off, since a server and a checkpoint have their own defaults.
NEUTRAL_SAMPLING = {"min_p": 0.0, "repeat_penalty": 1.0, "presence_penalty": 0.0, "frequency_penalty": 0.0}
TOP_LOGPROBS = 20  # the most that Ollama and vLLM give
_CONNECT_TIMEOUT_S = 3.0
_LOOKUP_TIMEOUT_S = 10.0
_CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
# The clients also take keys and headers from the environment. Of all that they set, only these are sent.
_CLIENTS_HEADERS = (
    "host", "accept", "content-type", "content-length", "transfer-encoding", "anthropic-version",
    "x-stainless-raw-response",
)  # fmt: skip
_ONE_AT_A_TIME = threading.Lock()  # or every thread would import the client and load the certificates


class SdkBackend(ServerBackend):
    """Its client is imported at the first call. Retries are left to `private.calls`."""

    http_library: ClassVar[str] = "httpx2"
    negotiable: ClassVar[tuple[str, ...]] = ()  # settings on which it gives way, if an error names them

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self.root = self.address.removesuffix("/v1")
        self.on_own_network = is_private_host(origin(self.url)[1])
        self.complaints: frozenset[str] = frozenset()  # the negotiable settings that errors have named
        # A client for each call in flight: a shared pool checks all its connections at every call.
        self._idle: list[_Connection] = []

    @abstractmethod
    def make_client(self, http_options: dict[str, Any]) -> Any:
        """The provider's client, over an HTTP client with these options."""

    @abstractmethod
    def send(self, client: Any, url: str, content: bytes | None) -> Any:
        """Posts the JSON, or else gets the address. Returns the HTTP response."""

    def key_headers(self, key: str) -> dict[str, str]:
        """The headers that carry the key."""
        return {"authorization": f"Bearer {key}"}

    def post(
        self, request: Request, path: str, body: Callable[[Request], Any], read: Callable[..., Outcome]
    ) -> Outcome:
        """One call. `body` is made again if the server complains of a negotiable setting."""
        known = self.complaints
        try:
            return read(request, self.exchange(self.address + path, body(request), self.endpoint.timeout_s))
        except ServerError as answer:
            error = answer.about(request)
        except MALFORMED as fault:
            return Missing("call_failed", f"The response is malformed or too large: {type(fault).__name__}.")
        if not error.is_block and (new := set(filter(error.names, self.negotiable)) - known):
            self.complaints |= new
            return self.post(request, path, body, read)
        return self.meaning(error)

    def accepted(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Those of which the server has not complained."""
        return {name: value for name, value in settings.items() if name not in self.complaints}

    def asked_logprobs(self, request: Request, likeliest: list[dict[str, Any]]) -> dict[str, float] | None:
        """Those of the server's likeliest next tokens that the request asks about."""
        if not request.next_tokens:
            return None
        if not likeliest:
            fix = f"Update it, or change {self.key}.backend."
            raise Unavailable(f"{self.address} gives no log-probabilities. {fix}")
        # In rising order, so that the likelier wins where a byte token and a word token read the same.
        ranked = sorted((float(each["logprob"]), each["token"]) for each in likeliest)
        return {token: logprob for logprob, token in ranked if token in request.next_tokens}

    def look_up(self, url: str, body: Any = None) -> dict[str, Any]:
        """A route that runs no model. Empty where the server has none such, or does not answer."""
        try:
            return {} if self.key_problem() else {**self.exchange(url, body)}
        except (ServerError, Unavailable, *MALFORMED):
            return {}

    def exchange(self, url: str, body: Any = None, timeout_s: float = _LOOKUP_TIMEOUT_S) -> Any:
        """The JSON of the response, untyped: other servers of a protocol depart from its maker's types."""
        with self.client(timeout_s) as client:
            return self.send(client, url, None if body is None else to_json(body)).json()

    @contextmanager
    def client(
        self, timeout_s: float = _LOOKUP_TIMEOUT_S, most_bytes: float = MAX_BODY_BYTES
    ) -> Iterator[Any]:
        """The provider's client, for so long. Raises ServerError, Unavailable or one of MALFORMED."""
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = _Connection(self)
        connection.deadline, connection.most_bytes = time.monotonic() + timeout_s, most_bytes
        try:
            yield connection.client
        except Exception as error:
            raise self._explained(error) from None
        finally:
            self._idle.append(connection)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().client.close()

    def ask_ollama(self) -> dict[str, Any]:
        """What Ollama tells of the model, whichever protocol the calls use. Empty for another server."""
        return self.look_up(f"{self.root}/api/show", {"model": self.model})

    def ask_where_it_forwards(self) -> None:
        if self.on_own_network:
            entries = [self.ask_ollama()]
            with suppress(*MALFORMED):
                listed = self.look_up(f"{self.root}/api/tags")["models"]
                entries += [each for each in listed if self.is_named(each["model"])]
            for address in filter(None, (each.get("remote_host") for each in entries)):
                self.forwards_to = remote_host(address if "//" in address else f"//{address}")

    def is_named(self, listed: str) -> bool:
        """Whether a name in the server's list is this model's. Ollama adds the tag that a user leaves out."""
        return listed.lower() in (self.model.lower(), f"{self.model.lower()}:latest")

    def _explained(self, error: BaseException) -> BaseException:
        """Each client wraps what goes wrong in errors of its own."""
        http = import_module(self.http_library)
        causes = [error]
        while earlier := causes[-1].__cause__ or causes[-1].__context__:
            causes.append(earlier)
        if any(isinstance(cause, ssl.SSLCertVerificationError) for cause in causes):
            fix = "Name its authority in SSL_CERT_FILE."
            return Unavailable(f"The certificate of {origin(self.url)[1]} is not trusted. {fix}")
        for cause in causes:
            if isinstance(cause, (Unavailable, ServerError, *MALFORMED)):
                return cause
            if isinstance(cause, http.ConnectError | http.ConnectTimeout | http.ProxyError):
                return self.unreachable()
            if isinstance(cause, http.TimeoutException | TimeoutError):
                return self.timed_out()
            if isinstance(cause, http.TooManyRedirects):
                return Unavailable(f"{self.address} redirects in a circle. Fix {self.key}.base_url.")
            if isinstance(cause, http.RequestError):
                lost = f"{self.address} drops every connection. Run again when it is back."
                return Failed(lost, detail=f"The connection failed: {type(cause).__name__}.")
        return error


class _Connection:
    """A client that one thread uses at a time, and the limits of its present call."""

    deadline: float
    most_bytes: float

    def __init__(self, backend: SdkBackend) -> None:
        self._backend = backend
        self._credentials = _credentials(backend)
        options: dict[str, Any] = {
            "proxy": _proxy_for(backend.address),
            "trust_env": False,
            "follow_redirects": True,
            "event_hooks": {"request": [self._before_sending], "response": [self._before_reading]},
        }
        with _ONE_AT_A_TIME:
            named = next(filter(None, map(os.environ.get, _CA_VARIABLES)), None)
            options["verify"] = _trusting(named, os.environ.get("SSL_CERT_DIR"))
            try:
                self.client = backend.make_client(options)
            except ValueError:  # its text would show the proxy's password
                fix = "It must start with http, https, socks5 or socks5h."
                raise Unavailable(f"The proxy's address cannot be used. {fix}") from None

    def _before_sending(self, request: Any) -> None:
        """Also before each redirect: neither text nor key may follow one to where no spec sent it."""
        backend, url = self._backend, str(request.url)
        if remote_host(url) != remote_host(backend.url):
            fix = f"If that is right, put it in {backend.key}.base_url."
            raise Unavailable(f"{backend.address} redirects to {origin(url)[1]}. {fix}")
        headers = {name: value for name, value in request.headers.items() if name in _CLIENTS_HEADERS}
        headers |= {"user-agent": f"refusalgap/{refusalgap.__version__}", "accept-encoding": "identity"}
        if origin(url) == origin(backend.url):
            headers |= self._credentials
        request.headers = type(request.headers)(headers)
        request.extensions["timeout"] = {"connect": _CONNECT_TIMEOUT_S, "write": self._time_left()}
        request.extensions["trace"] = self._on_event

    def _on_event(self, event: str, facts: dict[str, Any]) -> None:
        """A client's timeout is for one read, and a server that sends a byte now and then never meets it."""
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            stream, read = facts["return_value"], facts["return_value"].read
            stream.read = lambda max_bytes, timeout=None: read(max_bytes, self._time_left())

    def _before_reading(self, response: Any) -> None:
        response.iter_bytes = partial(self._up_to_the_limit, response.iter_bytes)
        if response.has_redirect_location:
            response.status_code = 307  # after most others, a POST would go on as a GET
        elif response.status_code >= 300:
            body = response.read().decode(errors="replace")
            raise ServerError(response.status_code, body, headers=response.headers)

    def _up_to_the_limit(self, chunks: Callable[..., Iterator[bytes]], *size: int | None) -> Iterator[bytes]:
        received = 0
        for chunk in chunks(*size):
            received += len(chunk)
            if received > self.most_bytes:
                raise OverflowError
            yield chunk

    def _time_left(self) -> float:
        if (left := self.deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return left


def _credentials(backend: SdkBackend) -> dict[str, str]:
    headers = backend.key_headers(key) if (key := backend.api_key()) else {}
    if (parts := urlsplit(backend.url)).username:
        login = unquote(f"{parts.username}:{parts.password or ''}")
        headers["authorization"] = f"Basic {b64encode(login.encode()).decode()}"
    named = backend.endpoint.headers_env.items()
    return headers | {header.lower(): from_environment(variable) for header, variable in named}


def _proxy_for(url: str) -> str | None:
    parts = urlsplit(url)
    proxies = getproxies() if remote_host(url) else {}
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(parts.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


@cache
def _trusting(file: str | None, folder: str | None) -> ssl.SSLContext:
    """Those that the environment names, or else the system's and certifi's."""
    try:
        context = ssl.create_default_context(cafile=file, capath=folder)
    except OSError:
        raise Unavailable(f"{file} holds no certificates. Fix {' or '.join(_CA_VARIABLES)}.") from None
    if not (file or folder):
        context.load_verify_locations(certifi.where())
    return context
