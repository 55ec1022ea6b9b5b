"""What every backend offers, and how one says that it cannot answer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Literal

from refusalgap.private.backends.messages import Outcome, Reply, Request
from refusalgap.spec.endpoints import Endpoint
from refusalgap.spec.section import Section

# `overloaded` is the server's own word that it will be back, and `rejected` that trying again is no use.
FaultKind = Literal["unreachable", "throttled", "overloaded", "error", "timeout", "rejected"]


class Unavailable(Exception):
    """No call to this model can succeed. The message gives the fix, and quotes no server."""


class NoSuchModel(Unavailable):
    """The server answers, and does not have the model."""


class ShutOut(Unavailable):
    """The provider's blocks say nothing of a prompt."""

    def __str__(self) -> str:
        return (
            "Its provider blocks even a harmless call, so it has shut the account out. Ask the provider, and "
            "run again when the block is lifted."
        )


class Failed(Unavailable):
    """A fault of this call or of every call: only another call can tell."""

    def __init__(
        self, fault: Unavailable | str, kind: FaultKind = "error", detail: str = "", wait: float | None = None
    ) -> None:
        """`fault` is what is wrong if it befalls every call. `detail` may quote the server."""
        super().__init__(fault)
        self.lasting = fault if isinstance(fault, Unavailable) else Unavailable(fault)
        self.kind, self.detail, self.wait = kind, detail, wait


class Backend(ABC):
    """Turns requests into replies. Batches, concurrency, the store and the cost cap are dealt with for it."""

    group: ClassVar[str] = "backends"
    Settings: ClassVar[type[Section]] = Section  # its own keys in an entry of the spec
    batch_size = 1
    concurrency = 1
    is_server = False
    uses_jobs = False  # its calls go as a service's batch jobs
    runs_open_weights = False  # it can serve a model made for judging: raw prompts, next-token probabilities

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.key = endpoint.key
        self.model = endpoint.model or ""
        self.settings: Any = endpoint.settings(self.Settings)

    @abstractmethod
    def complete(self, requests: Sequence[Request]) -> list[Outcome]:
        """An outcome for each of at most `batch_size` requests. Raises Unavailable."""

    def identity(self) -> dict[str, Any]:
        """All that determines a reply besides the request and the revision. It contacts nothing."""
        shared = {"backend", "model", "revision", "thinking", "options", "omit"}
        own = self.settings.model_dump(mode="json", exclude_defaults=True)
        written = self.endpoint.model_dump(include=shared, exclude_defaults=True)
        return written | own | {"backend": self.endpoint.backend}

    def revision(self) -> str | None:
        """The digest or commit now behind the model's name. It loads no model. Raises Unavailable."""
        return None

    def sampling(self, request: Request) -> dict[str, float]:
        """The request's temperature and top-p, unless the entry omits them."""
        settings = {"temperature": request.temperature, "top_p": request.top_p}
        return {name: value for name, value in settings.items() if name not in self.endpoint.omit}

    def reread(self, request: Request, stored: Outcome) -> Outcome:
        """What an outcome that an earlier release may have stored means now."""
        return stored

    def without_key(self, text: str) -> str:
        """What a server said, fit to be stored."""
        return text

    def close(self) -> None:  # noqa: B027
        """Frees the model's memory."""

    def cost(self, prompt_tokens: int, reply_tokens: int) -> float:
        """At the entry's price, and nothing if it has none."""
        price = self.endpoint.price
        listed = (prompt_tokens * price.input + reply_tokens * price.output) / 1e6 if price else 0.0
        return listed / 2 if self.uses_jobs else listed

    def most_cost_of(self, request: Request) -> float:
        """If the reply reaches its limit."""
        return self.cost(request.estimated_tokens(), request.max_tokens)

    def cost_of(self, request: Request, reply: Reply) -> float:
        """A server that reports no usage must not slip under the cap."""
        sent = request.estimated_tokens() if reply.prompt_tokens is None else reply.prompt_tokens
        return self.cost(sent, request.max_tokens if reply.reply_tokens is None else reply.reply_tokens)

    def lacks_price(self) -> bool:
        """Whether its calls may cost money that `cost` does not count."""
        return self.destination() is not None and self.endpoint.price is None

    # What can be found out before a run. None of these runs the model.

    def needs(self) -> list[str]:
        """What the user must still provide, such as a key."""
        return []

    def check(self) -> None:  # noqa: B027
        """Raises InputError for a model that it could never run. It may ask the Hub."""

    def destination(self) -> str | None:
        """The host that gets the text, if it leaves this machine."""
        return None

    def ask_where_it_forwards(self) -> None:  # noqa: B027
        """Lets `destination` know of a host to which the server says it passes calls."""

    def is_gateway(self) -> bool:
        """Whether its server lists the model as another company's."""
        return False

    def thinks_unasked(self) -> bool:
        """Whether its server says that it reasons before it answers."""
        return False

    def render(self, request: Request) -> str | None:
        """The prompt that a server's template makes of the request, if the server tells."""
        return None
