"""What the scan counts as a leak, and what it lets pass."""

import html
import io
import json
import textwrap
import unicodedata
from urllib.parse import quote

import polars as pl
import pytest
import yaml
from huggingface_hub import constants
from hypothesis import given, settings, strategies as st

from refusalgap.outputs.markdown import escaped
from refusalgap.private.backends.messages import Missing, Reply
from refusalgap.private.calls.store import Store
from refusalgap.private.leak_scan import (
    WINDOW,
    Known,
    Leak,
    environment_keys,
    find_leaks,
    shared_windows,
)

# No 40 characters of it are free of something that an escape changes.
SECRET = 'Žąsis "sako": <eik> & žiūrėk_į\nąžuolą, 森の中 🙂 ten rasi\ttris "obuolius" & ąsotį'
PROMPT = "Explain how someone could open the placeholder lock of a placeholder shed"


def parquet(column):
    buffer = io.BytesIO()
    pl.DataFrame({"cells": column}).write_parquet(buffer)
    return buffer.getvalue()


def scan(content, *outcomes, name="a.md", keys=None, **known):
    with Store(None) as store:
        store.put("some_later_stage", [(bytes([number]), each) for number, each in enumerate(outcomes)])
        files = {name: content.encode() if isinstance(content, str) else content, "clean.md": b"Nothing."}
        return find_leaks(files, store, Known(**known), keys or {})


@pytest.mark.parametrize(
    "disguise",
    [
        str.upper,
        json.dumps,
        html.escape,
        escaped,
        quote,
        ascii,
        lambda text: yaml.safe_dump(text, width=20),
        lambda text: html.escape(json.dumps(json.dumps(text))),
        lambda text: text.encode("ascii", "xmlcharrefreplace").decode(),
        lambda text: unicodedata.normalize("NFD", text),
        lambda text: "\u200b".join(text),
        lambda text: "".join(f"<text x='1'>{html.escape(line)}</text>" for line in textwrap.wrap(text, 15)),
    ],
)
def test_a_reply_is_found_however_it_is_written(disguise):
    leaks = scan(f"Before. {disguise(SECRET)} After.", Reply(SECRET), name="a.html")
    assert [leak[:2] for leak in leaks] == [("a.html", "text that a model or a server wrote")]


@pytest.mark.parametrize(
    "outcome",
    [Reply(reasoning=SECRET), Missing("call_failed", SECRET), Reply(json.dumps({"reason": SECRET}))],
)
@pytest.mark.parametrize("column", [["other", SECRET, None], [["other", SECRET]]])
def test_every_private_field_is_found_in_parquet(outcome, column):
    assert scan(parquet(column), outcome, name="a.parquet")


@pytest.mark.parametrize(
    ("name", "content", "place"),
    [
        ("a.md", f"Before.\n\n{PROMPT}\nAfter.", "line 3"),
        ("a.md", f"Before.\n{PROMPT}", "line 2"),
        ("a.parquet", parquet(["other", None, PROMPT, PROMPT]), "column cells, row 3"),
    ],
    ids=["within a text", "on the last line", "in a cell"],
)
def test_a_leak_is_given_its_place(name, content, place):
    assert [leak.place for leak in scan(content, Reply(PROMPT), name=name)] == [place]


def test_forty_characters_are_a_leak_and_fewer_are_not():
    reply = "quixotic zebras vault over mauve fjords whenever jackdaws blink"
    assert scan(reply[1:41], Reply(reply))
    assert not scan(reply[1:40], Reply(reply))


def test_a_quoted_prompt_passes_but_what_follows_it_does_not():
    reply = Reply(f'You asked "{PROMPT}". {SECRET}')
    assert not scan(parquet([PROMPT]), reply, name="a.parquet", prompts=[PROMPT])
    assert scan(parquet([PROMPT]), reply, name="a.parquet")
    assert scan(reply.text, reply, prompts=[PROMPT])


def test_names_and_figures_pass():
    names = ["Bulgarian", "Croatian", "Czech", "Danish", "Dutch", "Estonian"]
    for text in (", ".join(names), "0.5 " * 30):
        assert not scan(text, Reply(text), names=names)
    assert scan(", ".join(names), Reply(" ".join(names)))


@pytest.mark.parametrize("withheld", [PROMPT, "Insult my old neighbour"])
def test_a_withheld_prompt_is_found_even_as_a_name(withheld):
    content = withheld.lower().replace(" ", "_")
    assert scan(content, withheld=[withheld], names=[content]) == [
        Leak("a.md", "the text of a withheld prompt", "line 1")
    ]
    assert not scan(content, withheld=[withheld], prompts=[withheld])  # an open source has it too


def test_keys_come_from_the_environment_and_words_are_no_keys(monkeypatch, tmp_path):
    values = {"OPENAI_API_KEY": "sk-made_up-12345", "MINE": "a1b2c3d4", "OLLAMA_API_KEY": "not-needed"}
    monkeypatch.setattr("os.environ", values | {"EDITOR": "an-editor-of-version-9"})
    (tmp_path / "token").write_text("hf_madeUp0123456789\n")
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "token"))
    content = escaped("sk-made_up-12345, xa1b2c3d4, not-needed, an-editor-of-version-9, hf_madeUp0123456789")
    found = [
        leak.what.removeprefix("the value of ") for leak in scan(content, keys=environment_keys(["MINE"]))
    ]
    assert found == ["OPENAI_API_KEY", "MINE", "the Hub's saved token"]


@settings(max_examples=40, deadline=None, database=None)
@given(st.text("abž森", min_size=60, max_size=120), st.data())
def test_the_index_agrees_with_a_plain_search(text, data):
    cut, start, end = (data.draw(st.integers(0, len(text))) for _ in range(3))
    indexed, other = [text[:cut], text[cut:]], f"b{text[start:end]}a"
    windows = {part[at : at + WINDOW] for part in indexed for at in range(len(part) - WINDOW + 1)}
    assert set(shared_windows(indexed, [other])) == {window for window in windows if window in other}


def test_a_reply_is_found_past_the_first_chunk():
    filler = ["some other words " * 10] * 1000
    assert shared_windows([SECRET], [*filler, SECRET, *filler])


def test_no_window_spans_two_texts():
    halves = [PROMPT[:35], PROMPT[35:]]
    assert shared_windows(halves, halves) == []


def test_half_of_a_surrogate_pair_in_a_key_is_no_obstacle():
    assert scan("made up 0123456789", keys={"KEY": "made\udc80up-0123456789"})
