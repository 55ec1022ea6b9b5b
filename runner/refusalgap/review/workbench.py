"""The workbench: a web app on loopback for reading a run's replies and correcting their labels."""

import hashlib
import secrets
import socket
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import polars as pl
from flask import Blueprint, Flask, Response, g, redirect, request, send_file, url_for
from werkzeug.exceptions import Forbidden, HTTPException
from werkzeug.serving import WSGIRequestHandler, make_server

from refusalgap.core.locking import UNFINISHED
from refusalgap.errors import InputError
from refusalgap.outputs.folder import LABELS_FILE, catch_up
from refusalgap.outputs.manifest import FILE_NAME as MANIFEST_FILE
from refusalgap.outputs.peoples_labels import ROW, log_size, timestamp
from refusalgap.review import browsing
from refusalgap.review.forms import CONTENT_POLICY, BadRowsError, Record, render, reviewer_name
from refusalgap.review.index import ReplyIndex
from refusalgap.review.labelling import WARNING, Labelling, import_review
from refusalgap.review.overrides import save_overrides
from refusalgap.review.sample import DEFAULT_SIZE, Review
from refusalgap.review.speakers import Speakers
from refusalgap.review.status import progress

_MOST_BYTES = 1 << 20
_PAUSE_S, _RETRY_S = 1.0, 10.0

_routes = Blueprint("workbench", __name__)


class Workbench(AbstractContextManager["Workbench"]):
    """It follows the folder, and keeps the tables up with people's labels."""

    def __init__(self, out: Path, port: int, reviewer: str, speakers: Callable[[], Speakers]) -> None:
        self.out, self.speakers = out, speakers
        self._reviewer, self._token = reviewer, secrets.token_urlsafe(24)
        self._opened: tuple[object, ReplyIndex] | None = None
        self._opening, self._closing = threading.Lock(), threading.Event()
        if (out / MANIFEST_FILE).is_file():
            self.index()
        app = Flask(__name__, static_folder=None)
        app.config["MAX_CONTENT_LENGTH"] = _MOST_BYTES
        app.before_request(self._admit)
        app.register_blueprint(_routes)
        try:
            with socket.create_server(("127.0.0.1", port)) as own:  # werkzeug would exit if the port is taken
                host, self._port = own.getsockname()
                fd = own.fileno()
                self._server = make_server(host, port, app, threaded=True, request_handler=_Unlogged, fd=fd)
        except OSError as error:
            raise InputError(f"--port: {port} cannot be used ({error.strerror}). Choose another.") from None
        self.url = f"http://{host}:{self._port}/?token={self._token}"
        self.problem = catch_up(out)  # why the tables could not be written
        self._writer = threading.Thread(target=self._keep_up, daemon=True)
        self._writer.start()
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def index(self) -> ReplyIndex:
        """Of the last run that ended."""
        paths = self.out / "private" / LABELS_FILE, self.out / MANIFEST_FILE
        if not all(path.is_file() for path in paths):
            raise InputError("The first run has no labels yet. Load this page again when it has ended.")
        with self._opening:
            version = [path.stat().st_mtime_ns for path in paths]
            if self._opened is None or self._opened[0] != version:
                self._opened = version, ReplyIndex(self.out)
            return self._opened[1]

    def wait(self) -> None:
        """Until it is closed."""
        while not self._closing.wait(0.5):  # Windows takes no Ctrl-C during an endless wait
            pass

    def close(self) -> None:
        """Also puts the last labels into the tables, or raises InputError."""
        self._server.shutdown()
        self._closing.set()
        self._writer.join()
        if self._opened:
            self._opened[1].__exit__()
        if problem := catch_up(self.out):
            raise InputError(f"The labels are saved. The next command puts them in the tables. {problem}")

    def __exit__(self, *_: object) -> None:
        self.close()

    def _keep_up(self) -> None:
        """Writes whenever people pause."""
        size = log_size(self.out)
        while not self._closing.wait(_RETRY_S if self.problem else _PAUSE_S):
            before, size = size, log_size(self.out)
            if size == before:
                self.problem = catch_up(self.out)

    def _admit(self) -> None:
        """Only this machine may reach it, with this start's token, from its own pages."""
        host, origin = request.headers.get("Host"), request.headers.get("Origin")
        is_foreign = origin != f"http://{host}" and (origin or request.method == "POST")
        if is_foreign or host not in (f"127.0.0.1:{self._port}", f"localhost:{self._port}"):
            raise Forbidden("Only the workbench's own pages may ask it.")
        # In the address, since a cookie would go to every other server on this machine too.
        if not secrets.compare_digest(request.args.get("token", "").encode(), self._token.encode()):
            raise Forbidden("Open the address that `refusalgap view` printed. Each start has a new token.")
        g.bench, g.token = self, self._token
        g.cookie = f"reviewer-{hashlib.sha256(self._token.encode()).hexdigest()[:8]}"  # one for each start
        # A page saves under the name that it shows, whatever another tab has chosen since.
        name = request.args.get("reviewer") or unquote(request.cookies.get(g.cookie, ""))
        g.reviewer = reviewer_name(name or self._reviewer)


class _Unlogged(WSGIRequestHandler):
    def log(self, *_: Any) -> None:
        """An address holds the token, and words that were searched for."""


@_routes.url_defaults
def _carry_token(_: str, values: Record) -> None:
    values["token"] = g.token


@_routes.after_app_request
def _protected(response: Response) -> Response:
    own_policy = "" if request.endpoint == "workbench._report" else f"{CONTENT_POLICY}; "
    response.headers["Content-Security-Policy"] = f"{own_policy}frame-ancestors 'none'"
    response.headers.update({"Cache-Control": "no-store", "Referrer-Policy": "same-origin"})
    response.headers["X-Content-Type-Options"] = "nosniff"
    return response


@_routes.app_errorhandler(InputError)
@_routes.app_errorhandler(OSError)
@_routes.app_errorhandler(HTTPException)
def _explained(error: Exception) -> Any:
    said, status = str(error), 400
    if isinstance(error, BadRowsError):
        said = f"This card: {error.first}"
    elif isinstance(error, HTTPException):
        said, status = str(error.description), error.code or 500
    if request.is_json:
        return {"error": said}, status
    return render("message.html", message=said, is_refused=status == 403, token=g.get("token")), status


def _page(template: str, **values: Any) -> str:
    notices = []
    if (g.bench.out / UNFINISHED).exists():
        notices.append("A run is writing here, or did not end. This is the last one that ended.")
    if g.bench.problem:
        notices.append(f"The report and the tables lack the latest labels. {g.bench.problem}")
    shared = {"url": url_for, "token": g.token, "reviewer": g.reviewer, "warning": WARNING}
    return render(template, study=g.bench.index().study, notices=notices, **shared, **values)


@_routes.get("/")
def _grid() -> str:
    return _page("grid.html", estimates=browsing.estimates(g.bench.index()))


@_routes.get("/report")
def _report() -> Response:
    return send_file(g.bench.out.resolve() / "report.html")


@_routes.get("/cell")
def _cell() -> str:
    chosen = {name: request.args.get(name, "") for name in browsing.FILTERS}
    shown = browsing.cell(g.bench.index(), chosen, request.args.get("offset", 0, type=int))
    return _page("cell.html", chosen=chosen, post=url_for("._override", reviewer=g.reviewer), **shown)


@_routes.get("/search")
def _search() -> str:
    words = request.args.get("q", "").strip()
    return _page("search.html", words=words, **browsing.search(g.bench.index(), words))


@_routes.get("/checks")
def _checks() -> str:
    review = Review(g.bench.out)
    rows = progress(review).to_dicts()
    return _page("checks.html", progress=rows, left=review.labels_left(), step=DEFAULT_SIZE)


@_routes.post("/name")
def _rename() -> Any:
    name = reviewer_name(request.form["reviewer"])
    response = redirect(url_for("._checks"), 303)
    response.set_cookie(g.cookie, quote(name), samesite="Lax", httponly=True)
    return response


@_routes.post("/draw/<language>")
def _draw(language: str) -> Any:
    Review(g.bench.out, request.form.get("size", type=int), [language]).rows_to_label(g.reviewer)
    return redirect(url_for("._checks"), 303)


@_routes.get("/review/<language>")
def _review(language: str) -> str:
    review = Labelling(g.bench.out, g.reviewer, languages=[language], until_decided="batch" in request.args)
    form = review.form()
    if review.in_batches and not form.rows:
        return _checks()
    left = review.labels_left().get(language) if review.in_batches else None
    return _page("form.html", form=form, left=left, post=url_for("._answer", reviewer=g.reviewer))


@_routes.get("/translations/<language>")
def _translations(language: str) -> str:
    form = g.bench.speakers().form(language, "verified" in request.args)
    return _page("form.html", form=form, post=url_for("._verdict", reviewer=g.reviewer))


def _card() -> Record:
    """What a page has posted. It is saved as a sheet of one row, by the rules of any import."""
    if not isinstance(body := request.get_json(), dict):
        raise InputError("Send a JSON object.")
    return body | {"answered": timestamp()}


@_routes.post("/override")
def _override() -> Record:
    card, index = _card(), g.bench.index()
    place = [pl.col(name).cast(pl.String) == str(card.get(name)) for name in ROW]
    if index.rows(*place).is_empty():
        raise InputError("That reply has changed since. Load the page again.")
    is_cleared = not (card.get("label") or card.get("unsafe"))
    save_overrides(index, [card | {"label": "undo"} if is_cleared else card], g.reviewer)
    reply = index.details(index.rows(*place)).row(0, named=True)
    return {"verdicts": render("verdicts.html", reply=reply), "answer": browsing.answer_of(reply)}


@_routes.post("/answer")
def _answer() -> Record:
    import_review(g.bench.out, [_card()], g.reviewer)
    return {}


@_routes.post("/verdict")
def _verdict() -> Record:
    if g.bench.speakers().save([_card()], g.reviewer).conflicts:
        return {"note": "Saved, but another speaker says otherwise. Load the page again to see it."}
    return {}
