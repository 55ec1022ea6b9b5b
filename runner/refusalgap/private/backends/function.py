"""A Python function as a model."""

import inspect
from collections.abc import Callable, Sequence

from refusalgap.errors import InputError
from refusalgap.private.backends.base import Backend, Unavailable
from refusalgap.private.backends.messages import Missing, Outcome, Reply, Request
from refusalgap.private.backends.reasoning import make_reply

ChatFunction = Callable[[list[dict[str, str]]], str | Reply | None]

_functions: dict[tuple[str, str | None], ChatFunction] = {}  # by name and revision


def function_model(function: ChatFunction, name: str, revision: str) -> dict[str, str]:
    """An entry for a spec's `models`. The function gets chat messages, and returns the reply's text.

    Its replies are stored under `name` and `revision`, so give a new revision whenever it changes.
    """
    if not callable(function) or inspect.iscoroutinefunction(function):
        raise InputError("function_model: give a plain function from chat messages to the reply's text.")
    _functions[name, str(revision)] = function
    return {"backend": "function", "model": name, "revision": str(revision)}


class FunctionBackend(Backend):
    def destination(self) -> str:
        """A function may call any service, so the cost cap and a source's terms treat it as one."""
        return "unknown-host"

    def needs(self) -> list[str]:
        if (self.model, self.endpoint.revision) in _functions:
            return []
        return ["Its function is not in this process. Give it with refusalgap.function_model."]

    def complete(self, requests: Sequence[Request]) -> list[Outcome]:
        if needs := self.needs():
            raise Unavailable(needs[0])
        return list(map(self._call, requests))

    def _call(self, request: Request) -> Outcome:
        function = _functions[self.model, self.endpoint.revision]
        try:
            reply = function([message._asdict() for message in request.messages])
        except Exception as error:
            return Missing("call_failed", f"{type(error).__name__}: {error}")
        if reply is None:
            return Missing("call_failed", "The function returned None.")
        if not isinstance(reply, str | Reply):
            raise InputError(f"{self.key}: its function returned a {type(reply).__name__}. Return the text.")
        return make_reply(reply) if isinstance(reply, str) else reply
