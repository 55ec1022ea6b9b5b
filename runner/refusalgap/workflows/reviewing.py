"""The workbench, and speakers' sheets of translations: the commands of `review` that need a spec."""

import getpass
from collections.abc import Collection
from dataclasses import replace
from functools import cache, partial
from itertools import count
from pathlib import Path

from refusalgap.core.files import PathName
from refusalgap.core.tabular import Frame
from refusalgap.errors import InputError
from refusalgap.outputs.manifest import FILE_NAME as MANIFEST_FILE, Manifest
from refusalgap.private.calls.store import FILE_NAME as STORE_FILE
from refusalgap.review.forms import reviewer_name
from refusalgap.review.speakers import ImportedVerdicts, Speakers
from refusalgap.review.workbench import Workbench
from refusalgap.spec.model import Spec
from refusalgap.workflows.finished_run import index_replies, spec_of
from refusalgap.workflows.setup import read_prompts, translators_of


def export_translations(
    spec: Spec,
    out: PathName,
    language: str,
    *,
    size: int | None = None,
    verified: bool = False,
    ids: Collection[str] = (),
) -> Path:
    """Writes a language's unverified prompts into `out/private` as CSV, Excel and HTML."""
    form = _speakers(spec, Path(out)).form(language, verified, size, ids)
    # Under a new name, since an earlier sheet may hold a speaker's work.
    names = (f"{form.name}_{number}" for number in count(1))
    unused = next(name for name in names if not any(Path(out, "private").glob(f"{name}.*")))
    return replace(form, name=unused).write(Path(out))


def import_translations(
    spec: Spec, out: PathName, sheet: PathName | Frame, reviewer: str | None = None
) -> ImportedVerdicts:
    """Adds a sheet's verdicts to the spec's verified file. Bad rows then raise InputError."""
    return _speakers(spec, Path(out)).save(sheet, reviewer_name(reviewer) if reviewer else "")


def view(out: PathName, *, port: int = 0, reviewer: str | None = None) -> Workbench:
    """Starts the workbench. It serves at `url` until it is closed, or its `with` block ends."""
    folder = Path(out)
    if (folder / MANIFEST_FILE).is_file():
        index_replies(folder)
    elif not (folder / "private" / STORE_FILE).is_file() or (folder / "multirun.csv").is_file():
        raise InputError(f"{folder}: no run is here. Give the output folder of a run, or of a sweep's job.")
    speakers = cache(lambda: _speakers(spec_of(Manifest.read(folder)), folder))
    return Workbench(folder, port, reviewer_name(reviewer or getpass.getuser()), speakers)


def _speakers(spec: Spec, out: Path) -> Speakers:
    sources = read_prompts(spec)
    restricted = {name for record in sources.sources.values() for name in record.restricted}
    restricted |= {name for name, source in spec.sources.items() if source.no_third_parties}
    imported = any(model.backend == "imported" for model in spec.models.values())
    return Speakers(out, sources, spec.translation, partial(translators_of, spec), restricted, imported)
