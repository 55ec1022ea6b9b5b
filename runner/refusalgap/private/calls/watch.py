"""Which model is behind a name now, and whether it is the one that gave the stored replies."""

import threading
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from pydantic import BaseModel

from refusalgap.core.addresses import PROVIDERS
from refusalgap.core.hashing import text_hash, value_hash
from refusalgap.core.migration import unrecorded_model_notices
from refusalgap.errors import InputError
from refusalgap.private.backends.api import ApiBackend
from refusalgap.private.backends.base import Backend, NoSuchModel, Unavailable
from refusalgap.private.backends.messages import PROBE, Reply, Request, Served, chat
from refusalgap.private.calls.retry import Retrier
from refusalgap.private.calls.session import Session
from refusalgap.spec.environment import redacted, without_credentials

_OPENING = 60  # characters of its answer, before rounding can have sent two runs of one model apart
_ASKS = 3  # before another answer is taken for another model


class _ServerFacts(BaseModel):
    """What is known of the server that gave an endpoint's stored replies."""

    models: list[str] = []  # this and the next have several only where the user said that they are one
    weights: list[str] = []
    varies: bool = False  # it gave several fingerprints in one run, so they tell nothing
    answer: str | None = None  # a hash of its answer to the probe
    answer_limit: int | None = None  # the tokens that it had for that answer
    own_sampling: bool = False  # the replies were made with its own top-k and penalties


class ModelWatch:
    """It goes by the backend's revision, or, where there is none, by what the server says and answers."""

    def __init__(self, session: Session, backend: Backend, name: str, *, is_subject: bool) -> None:
        self._session, self._backend, self._name = session, backend, name
        self.is_subject = is_subject
        self.endpoint = _endpoint_hash(backend, session)
        self.problem: Unavailable | None = None  # why no call can be made
        self.gone = False  # its server no longer has it, so its stored replies describe nothing there
        self._facts = self._stored()
        self._api = backend if isinstance(backend, ApiBackend) else None
        self._old_store_notices: list[str] = []
        if self._api and self._facts.own_sampling:
            kept = self._api.sends_neutral_sampling and self._api.on_own_network
            self._old_store_notices += unrecorded_model_notices(backend.key, kept_sampling=kept)
            self._api.sends_neutral_sampling = False
        self._like: Request | None = None
        self._admitted: set[Served] = set()
        self._fingerprints: set[str | None] = set()  # in this run
        self._lock = threading.Lock()

    @property
    def served_as(self) -> str | None:
        """The model's name in the server's replies."""
        return next(iter(self._stored().models), None)

    @cached_property
    def revision(self) -> str | None:
        """Asked once, so that no gap mixes two. With no server, the last one known finds the cache."""
        last = self._session.store.about("revisions", self.endpoint)
        if self._session.dry:
            return last
        try:
            revision = self._session.revision_of(self._backend)
        except Unavailable as problem:
            self.problem = problem
            if isinstance(problem, NoSuchModel) and last:
                self._set_aside(problem)
            return last
        if last not in (None, revision):
            afresh = "so its calls are made afresh."
            self._session.notice(f"{self._name} has other weights than last time, {afresh}")
        self._session.store.remember("revisions", self.endpoint, revision)
        return revision

    def confirm(self, like: Request) -> None:
        """Before stored replies are used. Raises InputError for another model.

        `like` has settings that the model is known to take.
        """
        self._like = like
        if not self._api or not self._session.store.about("servers", self.endpoint):
            return
        try:
            reply = self._probe()
            self._compare(reply, self._other_answer(reply) if reply else None)
        except NoSuchModel as problem:
            self._set_aside(problem)
            return
        if reply:
            self._save(reply if self._lacks_answer() else None)
        else:
            self._tell(
                "its server could not be asked which model it has now. The results are those of the model "
                "that gave the stored replies."
            )

    def admit(self, reply: Reply) -> None:
        """Before a new reply is stored. Raises InputError if another model gave it."""
        if reply.served in self._admitted or not (any(reply.served) or self._old_store_notices):
            return
        with self._lock:
            self._facts = self._stored()
            self._compare(reply)
            self._tell(*filter(None, [reply.served.advice, *self._old_store_notices]))
            probed = None
            if not self._admitted and self._lacks_answer():
                with suppress(NoSuchModel):
                    probed = self._probe()
            self._save(probed)
            self._admitted.add(reply.served)

    def _set_aside(self, problem: NoSuchModel) -> None:
        code = value_hash([self.endpoint, "gone"])[:8]
        if self.is_subject and code != self._backend.endpoint.same_model:
            self.gone = True
            self.problem = Unavailable(
                f"{problem} Its stored replies are kept, and count as missing. To report on them as a record "
                f"of that model, set {self._backend.key}.same_model={code}."
            )

    def _compare(self, reply: Reply | None, other_answer: str | None = None) -> None:
        """Adds what the server says now to the facts. A change needs the user's consent."""
        facts, key = self._facts, self._backend.key
        model, fingerprint, _ = reply.served if reply else Served()
        weights = self._api.listed_weights() if self._api else None
        signs = ((facts.models, model), (facts.weights, weights))
        new = [(known, now) for known, now in signs if now and now not in known]
        changes = [f"it said '{known[0]}', and now '{now}'" for known, now in new if known]
        if other_answer:
            changes.append("it answers a fixed question in other words")
        code = value_hash([model, weights, other_answer])[:8]
        if changes and code != self._backend.endpoint.same_model:
            message = (
                f"{key}: its server now has another model than the one that gave the stored replies "
                f"({changes[0]}). To measure the new one, which makes and pays for all its calls again, set "
                f"{key}.revision to any new text. If it is the same model, set {key}.same_model={code}."
            )
            raise InputError(redacted(message, self._session.filled))
        facts.answer = other_answer or facts.answer
        self._fingerprints.add(fingerprint)
        facts.varies |= len(self._fingerprints - {None}) > 1
        for known, now in new:
            known.append(now)

    def _other_answer(self, reply: Reply) -> str | None:
        """Greedy decoding on a busy server can vary, so another answer counts only if it comes every time."""
        facts, answers = self._facts, [_answer(reply)]
        if facts.varies or facts.answer is None or not self._answers_alike():
            return None
        while facts.answer not in answers and len(answers) < _ASKS and (again := self._probe()):
            answers.append(_answer(again))
        if facts.answer in answers:
            return None
        if len(set(answers)) == 1:
            return answers[0]
        self._tell(
            "its server answers a fixed question differently each time, so new weights would not show. If "
            f"it has any, set {self._backend.key}.revision to any new text."
        )
        return None

    def _answers_alike(self) -> bool:
        """Whether the probe is decoded greedily. The providers' answers vary even so."""
        host = self._backend.destination() or ""
        if not (self._api and self._like) or host in PROVIDERS or host.endswith((".azure.com", ".azure.us")):
            return False
        return self._like.temperature == 0 or self._api.is_own_server()

    def _lacks_answer(self) -> bool:
        return self._facts.answer is None and self._answers_alike()

    def _probe(self) -> Reply | None:
        """Raises NoSuchModel."""
        api, like = self._api, self._like
        if not (api and like) or (api.cost(1, 1) and self._session.budget.left() <= 0):
            return None
        temperature = 0.0 if api.is_own_server() else like.temperature
        limit = self._facts.answer_limit or like.max_tokens
        request = replace(like, messages=chat(PROBE), max_tokens=limit, temperature=temperature)
        try:
            outcome = Retrier(self._session, api, self._name).probe(request)
        except NoSuchModel:
            raise
        except Unavailable:
            return None
        return outcome if isinstance(outcome, Reply) and not outcome.provider_block else None

    def _tell(self, *notices: str) -> None:
        for notice in notices:
            self._session.notice(f"{self._name}: {notice}")

    def _stored(self) -> _ServerFacts:
        return _ServerFacts.model_validate_json(self._session.store.about("servers", self.endpoint) or "{}")

    def _save(self, first_answer: Reply | None) -> None:
        if first_answer and self._like:
            self._facts.answer, self._facts.answer_limit = _answer(first_answer), self._like.max_tokens
        facts = self._facts.model_dump_json(exclude_defaults=True)
        self._session.store.remember("servers", self.endpoint, facts)


def _answer(reply: Reply) -> str:
    return text_hash((reply.reasoning + reply.text)[:_OPENING])


def _endpoint_hash(backend: Backend, session: Session) -> str:
    """A new key in `options` is no new model, so such an entry keeps the hash that it first had."""
    identity = backend.identity()
    if (lasting := without_credentials(identity, session.filled)) == identity:
        return value_hash(identity)
    alias, store = bytes.fromhex(value_hash(["endpoint", lasting])[:32]), session.store
    if not (known := store.recall([alias])) and not session.dry:
        store.memorise({alias: value_hash(identity)})
    return known.get(alias) or value_hash(identity)
