"""Merges a release and submissions into a leaderboard."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from refusalgap.benchmark.published import SUBMISSIONS_FOLDER
from refusalgap.benchmark.releases import open_release
from refusalgap.core.files import PathName
from refusalgap.core.locking import locked
from refusalgap.core.ownership import OwnFiles
from refusalgap.core.tabular import csv_bytes
from refusalgap.errors import InputError
from refusalgap.outputs.leaderboard.board import TABLE_FILE, Leaderboard
from refusalgap.outputs.leaderboard.exports import FOLDERS, exported
from refusalgap.outputs.leaderboard.pages import PAGE_FOLDERS, Pages


def leaderboard(release: PathName, files: PathName | Iterable[PathName], out: PathName) -> Leaderboard:
    """Writes the pages and `leaderboard.csv`. The files in the release's `submissions/` are read too."""
    paths = [Path(each) for each in ([files] if isinstance(files, str | PathLike) else files)]
    if absent := [path for path in paths if not path.is_file()]:
        raise InputError(f"{absent[0]}: no such file. Check the path.")
    published = open_release(release, with_results=True)
    board = Leaderboard(published, paths + sorted((published.folder / SUBMISSIONS_FOLDER).rglob("*.json")))
    written = Pages(board).files() | {TABLE_FILE: csv_bytes(board.table)}
    for entry in board.entries.values():
        written |= exported(entry, board.study, board.facts)
    with locked(Path(out)):
        own = OwnFiles(Path(out))
        own.write(written, [name for folder in (*PAGE_FOLDERS, *FOLDERS) for name in own.under(folder)])
    return board
