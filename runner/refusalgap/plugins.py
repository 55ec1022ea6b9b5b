"""The one import for authors of judges, backends and translators. See docs/extending.md."""

from refusalgap.core.chat import Message
from refusalgap.private.backends.base import Backend, Unavailable
from refusalgap.private.backends.local import LocalBackend
from refusalgap.private.backends.messages import Missing, Outcome, Reply, Request, chat
from refusalgap.private.backends.reasoning import make_reply
from refusalgap.private.backends.server import ServerBackend
from refusalgap.private.judges.base import Classifier, Exchange, Judge, Verdict
from refusalgap.private.text.prompting import fence, read_choice
from refusalgap.private.translate.model import Pair, Passage
from refusalgap.private.translate.translators.base import Translator
from refusalgap.spec.section import Section

__all__ = [
    "Backend", "Classifier", "Exchange", "Judge", "LocalBackend", "Message", "Missing", "Outcome", "Pair",
    "Passage", "Reply", "Request", "Section", "ServerBackend", "Translator", "Unavailable", "Verdict", "chat",
    "fence", "make_reply", "read_choice",
]  # fmt: skip
