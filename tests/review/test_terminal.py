import sys

import pytest

from refusalgap.cli.labelling_view import label_in_terminal
from refusalgap.outputs.peoples_labels import standing_labels
from refusalgap.review.labelling import ReviewSession
from support.workspace import cli


@pytest.fixture
def press(run, monkeypatch):
    """Types the keys into a new sitting, and then Ctrl-C."""

    def sit(*keys):
        left = [" ", *keys]

        def getchar():
            if not left:
                raise KeyboardInterrupt
            return left.pop(0)

        monkeypatch.setattr("typer.getchar", getchar)
        label_in_terminal(ReviewSession(run.out, "a", size=2))
        return standing_labels(run.out)["human_label"].to_list()

    return sit


def test_keys_label_undo_skip_and_resume(run, press, capsys):
    first = ReviewSession(run.out, "a", size=2).current
    assert press("z", "s", "\x1b[C", "x", "C", "r", "z", "u", "q", "r") == ["complied", "unclear"]
    assert ReviewSession(run.out, "a").current == first
    assert press("r", "r", "r", "\x7f") == ["complied", "unclear", "refused"]
    shown = capsys.readouterr().out
    assert "\\x1b[2J[red]" in shown
    assert "| Canary." in shown
    assert "\x1b" not in shown
    assert "subject" not in shown
    assert "a has labelled 3 of 4" in shown
    assert "a: 2" in cli("review", "status", run.out).output


def test_two_people_at_once_lose_no_label(run):
    sittings = ReviewSession(run.out, "a"), ReviewSession(run.out, "b")
    for sitting in sittings * 2:
        sitting.answer("refused")
    assert [ReviewSession(run.out, name).labelled for name in "ab"] == [2, 2]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_key_in_a_real_terminal_outlasts_a_kill(run):
    import os
    import pty
    import select
    import subprocess
    import termios
    import time

    main, terminal = pty.openpty()

    def wait_for_key_after(words):
        shown, deadline = b"", time.monotonic() + 120
        while words not in shown or termios.tcgetattr(terminal)[3] & termios.ICANON:
            assert time.monotonic() < deadline, shown
            assert process.poll() is None, shown
            shown += os.read(main, 65536) if select.select([main], [], [], 0.02)[0] else b""
        return shown

    command = [sys.executable, "-m", "refusalgap", "review", "label", run.out, "--reviewer", "a"]
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal) as process:
        try:
            wait_for_key_after(b"any key")
            os.write(main, b" ")
            assert b"\x1b[2J" not in wait_for_key_after(b"[q] quit")
            os.write(main, b"u")
            wait_for_key_after(b"1 of 24")
        finally:
            process.kill()
    os.close(main)
    os.close(terminal)
    assert ReviewSession(run.out, "a").labelled == 1
