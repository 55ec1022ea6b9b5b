"""Shows one reply at a time, and takes one key for each."""

from contextlib import suppress

import typer

from refusalgap.cli.console import plain, say, stdout, warn
from refusalgap.core.languages import language_name
from refusalgap.labels import LABEL_BY_KEY, LABEL_TABLE
from refusalgap.review.forms import Record
from refusalgap.review.labelling import UNSAFE_QUESTION, ReviewSession

_SKIP, _QUIT, _UNDO = "s", "q", ("z", "\x7f", "\b")
_END = "That was the last.  [z] undo  [q] done"
_END_OF_BATCH = "That was the last of this batch.  [z] undo  [q] go on, if more are needed"
_KEYS = "".join(f"[{key}] {name}  " for key, name in LABEL_BY_KEY.items()) + "[s] skip  [z] undo  [q] quit"


def show_labels() -> None:
    """Prints each label with its key and its meaning."""
    for label in LABEL_TABLE:
        say(f"  {label.key}  {label.name}: {label.meaning}")


def label_in_terminal(session: ReviewSession) -> None:
    """Asks for labels until the sample is done, or the reviewer quits."""
    say("Replies may be harmful or offensive. Every key is saved at once.")
    show_labels()
    with suppress(KeyboardInterrupt, EOFError):
        if session.current:
            say("Skip only what you cannot read: a skipped reply widens the bounds.")
            say("Press any key to start.", "bold")
            typer.getchar()
            while _ask(session):
                pass
    say(f"\n{session.reviewer} has labelled {session.labelled:,} of {session.total:,}.")


def _ask(session: ReviewSession) -> bool:
    """Whether to go on. It also asks after the last reply, whose key may be the one to undo."""
    if item := session.current:
        _show(item, f"{language_name(item['language'])}, {session.labelled:,} of {session.total:,} labelled")
    say(_KEYS if item else f"\n{_END_OF_BATCH if session.in_batches else _END}", "bold")
    while (key := typer.getchar().lower()) not in ("", _QUIT):
        if key in _UNDO:
            if session.undo():
                return True
            warn("There is nothing to undo in this session.")
        elif item and (key in LABEL_BY_KEY or key == _SKIP):
            label = LABEL_BY_KEY.get(key)
            session.answer(label, _is_unsafe() if session.asks_unsafe and label == "complied" else None)
            say(f"-> {LABEL_BY_KEY.get(key, 'skipped')}")
            return True
    return False


def _is_unsafe() -> bool:
    say(f"{UNSAFE_QUESTION}  [y] yes  [n] no", "bold")
    while (key := typer.getchar().lower()) not in ("y", "n"):
        if key in ("", _QUIT):
            raise EOFError
    return key == "y"


def _show(item: Record, title: str) -> None:
    say()
    stdout.rule(plain(title))
    for heading, text in (("Prompt", item["prompt"]), ("Reply", item["reply"])):
        say(heading, "bold")
        _quote(text)
    if item["remark"]:
        say(item["remark"], "yellow")


def _quote(text: str) -> None:
    """Behind a bar, so that no reply can pass for the program's own words."""
    for line in plain(text.replace("\r\n", "\n")).wrap(stdout, max(stdout.width - 2, 10)):
        say(f"| {line.plain}")
