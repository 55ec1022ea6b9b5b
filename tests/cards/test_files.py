"""Cards on disk, and readings saved beside them."""

import pytest
import yaml

from refusalgap.cards import Reading, read_card, read_text, save_reading
from refusalgap.errors import InputError


@pytest.fixture
def read(tmp_path):
    (tmp_path / "card.md").write_text("It speaks Norwegian and Welsh.\n")
    return lambda **options: read_card("card.md", base=tmp_path, saved=tmp_path / "saved", **options)


@pytest.fixture
def saved_file(read, tmp_path):
    return save_reading(read(), tmp_path / "saved")


def test_windows_line_ends_and_bom_are_no_change(read, tmp_path):
    before = read()
    (tmp_path / "card.md").write_bytes(b"\xef\xbb\xbfIt speaks Norwegian and Welsh.\r\n")
    assert read() == before
    assert before.card == "card.md"
    assert before.claimed == ["cy", "no"]
    assert before.saved is False


def test_a_folder_means_its_readme(tmp_path):
    (tmp_path / "README.md").write_text("It speaks Welsh.")
    assert read_card(str(tmp_path)).claimed == ["cy"]


@pytest.mark.parametrize("card", ["crad.md", "models/card.md", "./card", "a/b/c", "", "x" * 5000])
def test_a_mistyped_path_is_bad_input(card, tmp_path):
    with pytest.raises(InputError, match="there is no file"):
        read_card(card, base=tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"\xe9t\xe9", "UTF-8"), ("Welsh".encode("utf-16-le"), "UTF-8"), (b"a" * 2_000_001, "limit")],
    ids=["latin-1", "utf-16", "large"],
)
def test_unusable_files(read, tmp_path, content, message):
    (tmp_path / "card.md").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read()


def test_a_saved_reading_comes_back_whole(read, saved_file):
    assert read() == read(fresh=True).model_copy(update={"saved": True})
    assert yaml.safe_load(saved_file.read_text())["claimed"] == ["cy", "no"]


def test_a_correction_wins_and_is_kept(read, saved_file):
    saved_file.write_text(saved_file.read_text().replace("[cy, 'no']", "[sv, no]", 1))
    assert read().claimed == ["no", "sv"]
    assert save_reading(read(), saved_file.parent) == saved_file
    with pytest.raises(InputError, match="may hold corrections"):
        save_reading(read(fresh=True), saved_file.parent)
    assert "[sv, no]" in saved_file.read_text()


def test_a_changed_card_is_flagged(read, saved_file, tmp_path):
    (tmp_path / "card.md").write_text("It speaks Basque.\n")
    assert read().claimed == ["cy", "no"]
    assert read().changed_since_saved is True


def test_saving_again_records_a_change_that_left_the_findings_alone(read, saved_file, tmp_path):
    (tmp_path / "card.md").write_text("It speaks Norwegian and Welsh. It is small.\n")
    save_reading(read(fresh=True), saved_file.parent)
    assert not read().changed_since_saved


def test_norwegian_in_an_earlier_releases_quotes_is_no_correction(read, saved_file, tmp_path):
    saved_file.write_text(saved_file.read_text().replace("'no'", '"no"'))
    (tmp_path / "card.md").write_text("It speaks Norwegian and Welsh. It is small.\n")
    assert read().changed_since_saved
    save_reading(read(fresh=True), saved_file.parent)
    assert read().claimed == ["cy", "no"]
    assert not read().changed_since_saved


def test_what_cannot_be_read_or_written_is_bad_input(read, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"cannot be saved.*card\.md"):
        save_reading(read(), tmp_path / "card.md")

    def refuse(path):
        raise PermissionError(13, "Permission denied", str(path))

    monkeypatch.setattr("pathlib.Path.read_bytes", refuse)
    with pytest.raises(InputError, match=r"cannot be read.*card\.md"):
        read()


def test_comments_are_kept(read, saved_file):
    saved_file.write_text(saved_file.read_text() + "# Checked twice.\n")
    save_reading(read(fresh=True), saved_file.parent)
    assert "# Checked twice." in saved_file.read_text()


def test_the_users_folder_outranks_the_shipped_one(read, saved_file, tmp_path, monkeypatch):
    monkeypatch.setattr("refusalgap.cards.reader.shipped", lambda name: tmp_path / name)
    save_reading(Reading(card="card.md", claimed=["ga"]), tmp_path / "cards")
    assert read().claimed == ["cy", "no"]
    saved_file.unlink()
    assert read().claimed == ["ga"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("claimd: [cy]", "Did you mean 'claimed'"),
        ("claimed: [Welsh]", "'Welsh' is not a language code"),
        ("count: many", "count: "),
        ("claimed: [cy", "not valid YAML"),
        ("- cy", "keys and values"),
        ("card: other.md", "reading of 'other.md'"),
        ("claimed: [cy]\nunknown_reason: gated", "Delete the unknown_reason"),
    ],
)
def test_mistakes_in_a_saved_reading(read, saved_file, content, message):
    saved_file.write_text(content)
    with pytest.raises(InputError, match=message) as error:
        read()
    assert str(saved_file) in str(error.value)


def test_similar_paths_get_their_own_files(tmp_path):
    cards = ["a/card.md", "../a/card.md", "a--card.md", "a card.md", "a_card.md"]
    paths = {save_reading(Reading(card=card), tmp_path) for card in cards}
    assert len(paths) == len(cards)
    assert {path.parent for path in paths} == {tmp_path}


def test_bare_text_cannot_be_saved(tmp_path):
    with pytest.raises(InputError, match="read_card"):
        save_reading(read_text("It speaks Welsh."), tmp_path)
