"""We replace and delete only what we wrote: a record in each output folder lists those files by hash."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from refusalgap.core.files import draft_of, naming, write_bytes, write_files
from refusalgap.core.hashing import file_hash, hashes_of
from refusalgap.core.migration import recognised_files
from refusalgap.errors import InputError, abridge

RECORD_FILE = ".refusalgap-files"
COPIES = ".refusalgap-copies"
IGNORE_ALL = b"*\n"  # as a .gitignore
_EDITABLE = (".csv", ".md", ".tex", ".bib", ".ltx")


class OwnFiles:
    """Names are relative to `root`, with forward slashes. A file that was edited is no longer ours."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._is_recorded = (root / RECORD_FILE).is_file()
        if self._is_recorded:
            lines = (root / RECORD_FILE).read_text(encoding="utf-8", errors="replace").splitlines()
            self._entries = {(line[66:], line[:64]) for line in lines if line[66:]}
        else:
            self._entries = {(name, file_hash(root / name)) for name in recognised_files(root)}

    def has(self, name: str) -> bool:
        """Whether the file is there as we wrote it."""
        path = self.root / name
        return path.is_file() and not path.is_symlink() and (name, file_hash(path)) in self._entries

    def under(self, folder: str) -> list[str]:
        """The names that we have ever written there."""
        return sorted({name for name, _ in self._entries if name.startswith(f"{folder}/")})

    def require(self, names: Iterable[str]) -> None:
        """Raises InputError unless each name is free, or ours."""
        if taken := dict.fromkeys(filter(None, map(self._blocker, names))):
            raise InputError(
                f"{abridge(self.root / name for name in taken)}: refusalgap did not write this, or it was "
                "changed since. It is left alone: move or delete it, or write elsewhere."
            )

    def require_folder(self, folder: str) -> None:
        """For a folder that is ours as a whole: one of that name is someone else's until we wrote in it."""
        path = self.root / folder
        if not any((self.root / name).exists() for name in self.under(folder)):
            inside = sorted(each.name for each in path.iterdir()) if path.is_dir() else []
            self.require(f"{folder}/{name}" for name in inside if not name.endswith(".draft"))
        self.require([f"{folder}/.gitignore"])

    def write(self, files: Mapping[str, bytes], outdated: Iterable[str] = ()) -> None:
        """Also deletes those of `outdated` that are ours and not among `files`."""
        self.require(files)
        # Recorded first, so that a crash leaves no file of ours unlisted.
        self._record(set(hashes_of(files).items()))
        write_files({self.root / name: content for name, content in files.items()})
        for name in set(outdated) - files.keys():
            if self._is_draft(draft := draft_of(Path(name))):
                (self.root / draft).unlink(missing_ok=True)
            if self.has(name):
                (self.root / name).unlink()
                with suppress(OSError):  # at the first folder that still holds something
                    for folder in Path(name).parents[:-1]:
                        (self.root / folder).rmdir()

    def _blocker(self, name: str) -> str | None:
        path = self.root / name
        for folder in Path(name).parents[:-1]:
            if (self.root / folder).is_file():
                return folder.as_posix()
        if path.is_symlink() or path.is_dir():
            return name
        is_free = not (path.exists() and path.stat().st_size)
        return None if is_free or self.has(name) or self._is_draft(Path(name)) else name

    def _is_draft(self, path: Path) -> bool:
        """Whether a killed command left it."""
        exists = path.suffix == ".draft" and (self.root / path).is_file()
        return exists and any(draft_of(Path(name)) == path for name, _ in self._entries)

    def _record(self, entries: set[tuple[str, str]]) -> None:
        """It only grows, so that two commands can write into one folder at a time."""
        adopted = set() if self._is_recorded else self._entries
        self._keep_copies(name for name, _ in adopted if name.endswith(_EDITABLE))
        if new := (entries - self._entries) | adopted:
            self.root.mkdir(parents=True, exist_ok=True)
            with naming(path := self.root / RECORD_FILE), path.open("a", encoding="utf-8") as record:
                record.write("".join(f"\n{digest}  {name}" for name, digest in sorted(new)))
        self._entries |= entries
        self._is_recorded = True

    def _keep_copies(self, names: Iterable[str]) -> None:
        """Without a record, a file that someone edited looks like ours."""
        for name in names:
            (self.root / COPIES).mkdir(mode=0o700, exist_ok=True)
            write_bytes(self.root / COPIES / ".gitignore", IGNORE_ALL)
            if not (self.root / COPIES / name).exists():
                write_bytes(self.root / COPIES / name, (self.root / name).read_bytes())


def private_dir(out: Path) -> Path:
    """`out/private`, created readable by its owner alone and ignored by git."""
    folder, own = out / "private", OwnFiles(out)
    if not (folder / "store.sqlite").is_file():
        own.require_folder("private")
    own.write({} if own.has("private/.gitignore") else {"private/.gitignore": IGNORE_ALL})
    folder.chmod(0o700)
    return folder
