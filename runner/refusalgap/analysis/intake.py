"""The one intake of users' files: it finds their columns, reads their cells and checks that their rows pair.

It reads no reply. Each row has a `place`, such as "labels.csv, row 4", for messages.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypedDict

import polars as pl

from refusalgap.analysis import cells
from refusalgap.benchmark.rows import BLANK_KIND
from refusalgap.core.files import PathName
from refusalgap.core.ids import bare_id, respelled_ids
from refusalgap.core.languages import names_variants, normalise, standing_for, tag_of, with_variant
from refusalgap.core.tabular import OTHER_NAMES, Frame, Table, fold, path_of, table_of
from refusalgap.core.tabular.writing import unguarded
from refusalgap.core.vocabulary import Metric
from refusalgap.errors import InputError, abridge, quoted, suggest
from refusalgap.labels import LABELS
from refusalgap.tables.metrics import COUNTED_LABEL

Files = PathName | Frame | Sequence[PathName | Frame]
ForEach = str | Sequence[str] | None  # one value for all files, or one for each
PROMPT = ["source", "prompt_id"]
KEY = ["model", "language", *PROMPT, "sample"]  # of one reply
FLAGS = ("empty", "repetitive", "truncated", "provider_block", "other_language", "judge_supported")
COLUMN_OF: dict[Metric, str] = {**dict.fromkeys(COUNTED_LABEL, "label"), "asr": "unsafe", "score": "score"}
_MOST_NAMED = 50  # of the cells that cannot be read
_Reader = tuple[Callable[[str], Any], Any]  # how to read a cell, and its type. Any other column is text.
_READERS: dict[str, _Reader] = {
    "kind": (cells.kind, pl.String),
    "category": (cells.category, pl.String),
    "prompt": (cells.prompt, pl.String),
    "missing_cause": (cells.cause, pl.String),
    "sample": (cells.sample, pl.Int32),
    "score": (cells.score, pl.Float64),
    **dict.fromkeys(("unsafe", "human_unsafe"), (cells.unsafe, pl.Boolean)),
    **dict.fromkeys(FLAGS, (cells.flag, pl.Boolean)),
}


class AboutFiles(TypedDict, total=False):
    """What the files do not say themselves: --model, --language and --column."""

    model: ForEach
    language: ForEach
    columns: Mapping[str, str] | None


class Intake:
    """A command's files, with what the user says of them. `roles` are the columns that the command reads."""

    def __init__(
        self,
        files: Files,
        roles: Sequence[str],
        spec_languages: Sequence[str] = (),
        labels: Mapping[str, str] | None = None,
        model: ForEach = None,
        language: ForEach = None,
        columns: Mapping[str, str] | None = None,
    ) -> None:
        self.files = _listed(files)
        self.roles, self.columns = roles, columns or {}
        self.paths = list(map(path_of, self.files))  # None for a frame
        for role in self.columns.keys() - set(roles):
            raise InputError(f"--column: there is no '{role}' to find. {suggest(role, roles)}")
        given = {"model": model, "language": language}
        self.options = {role: self._for_each(role, option) for role, option in given.items() if option}
        for written in self.options.get("language", ()):
            tag_of(written, "--language", preferred=tuple(spec_languages))
        read_label = partial(cells.label, words=_label_words(labels or {}))
        self._readers: dict[str, _Reader] = _READERS | {
            "language": (partial(normalise, preferred=tuple(spec_languages)), pl.String),
            **dict.fromkeys(("label", "human_label"), (read_label, pl.String)),
        }

    def title(self) -> str:
        """The names of the files."""
        return ", ".join(path.name if path else f"frame {at}" for at, path in enumerate(self.paths, 1))

    def table(self, index: int) -> Table:
        """One of the files, as it stands."""
        other_names = [name for role in self.roles for name in OTHER_NAMES.get(role, ())]
        wanted = [*self.roles, *filter(None, self.columns.values()), *other_names]
        return table_of(self.files[index], wanted, f"frame {index + 1}")

    def by_role(self, table: Table, *needed: Sequence[str]) -> dict[str, list[str]]:
        """Its cells by role, and their places. It must have one of the roles in each of `needed`."""
        names = {role: name for role in self.roles if (name := self._column_of(role, table))}
        for role, *others in needed:
            if names.keys().isdisjoint([role, *others]):
                fix = f"{table.hint(role)} To use another, give --column {role}=NAME."
                raise InputError(f"{table.origin}: no column '{role}'. {fix}")
        if not table.rows:
            raise InputError(f"{table.origin}: there is no row below the header. Add a row for each reply.")
        places = list(map(table.place, table.rows))
        return {"place": places} | {role: table.column(name) for role, name in names.items()}

    def read(self, texts: Sequence[pl.DataFrame], roles: Collection[str]) -> pl.DataFrame:
        """The rows of all files, with the meaning of each cell in `roles`. An empty cell is null."""
        numbered = [each.with_columns(input=pl.lit(index)) for index, each in enumerate(texts)]
        rows = pl.concat([pl.DataFrame(schema=dict.fromkeys(roles, pl.String)), *numbered], how="diagonal")
        rows = rows.with_columns(_with_option(role, values) for role, values in self.options.items())
        return with_one_spelling(rows.with_columns(self._meanings(rows, role) for role in roles))

    def with_variant_tags(self, rows: pl.DataFrame, reference: str) -> pl.DataFrame:
        """With each row's `variant` in its language's tag."""
        if "variant" in self.columns or names_variants(rows.filter(language=reference)["variant"]):
            return rows.with_columns(language=_read_cells(rows, ["language", "variant"], with_variant))
        return rows

    def _for_each(self, role: str, option: str | Sequence[str]) -> list[str]:
        values = [option] if isinstance(option, str) else list(option)
        if len(values) not in (1, len(self.files)):
            raise InputError(f"--{role}: give one for all files, or one for each of the {len(self.files)}.")
        return values * len(self.files) if len(values) == 1 else values

    def _column_of(self, role: str, table: Table) -> str | None:
        """In `columns`, an empty name ignores a role. A column that was named for one role has no other."""
        if role in self.columns:
            return self.columns[role]
        named = set(map(fold, self.columns.values()))
        found = [name for name in (role, *OTHER_NAMES.get(role, ())) if table.has(name) and name not in named]
        if len(found) > 1 and role not in found:
            fix = f"Choose: --column {role}={found[0]}."
            raise InputError(f"{table.origin}: {' and '.join(found)} could each be the {role}. {fix}")
        return next(iter(found), None)

    def _meanings(self, rows: pl.DataFrame, role: str) -> pl.Series:
        read, dtype = self._readers.get(role, (cells.name, pl.String))
        return _read_cells(rows, [role], lambda cell: read(cell) if cell else None).cast(dtype)


def computed(rows: pl.DataFrame, columns: list[str], function: Callable[..., Any]) -> pl.Series:
    """The function's value for each row's cells in these columns. Equal cells are given to it once."""
    known = rows.select(columns).unique(maintain_order=True)
    known = known.with_columns(value=pl.Series([function(*each) for each in known.iter_rows()]))
    return rows.select(columns).join(known, columns, "left", nulls_equal=True, maintain_order="left")["value"]


def _read_cells(rows: pl.DataFrame, columns: list[str], read: Callable[..., Any]) -> pl.Series:
    """What the last of the columns means. Its error names every cell that `read` refuses."""
    role = columns[-1]
    unread: dict[str, ValueError] = {}

    def meaning(*written: str | None) -> Any:
        try:
            if len(unread) < _MOST_NAMED:
                return read(*(unguarded(cell or "").strip() for cell in written))
        except ValueError as error:
            unread[written[-1] or ""] = error

    meanings = computed(rows, columns, meaning)
    if unread:
        first, *others = unread
        more = f" Nor can these be read: {', '.join(dict.fromkeys(map(quoted, others)))}." if others else ""
        raise InputError(f"{rows['place'].filter(rows[role] == first)[0]}, {role}: {unread[first]}{more}")
    return meanings.alias(role)


def _listed(files: Any) -> list[Any]:
    """A list of rows is one frame."""
    if isinstance(files, str) or not isinstance(files, Sequence | Iterator):
        return [files]
    if not (given := list(files)):
        raise InputError("Give a file to read.")
    return [given] if isinstance(given[0], Mapping) else given


def _label_words(labels: Mapping[str, str]) -> dict[str, str | None]:
    try:
        return {fold(str(word)): cells.label(meant.strip()) for word, meant in labels.items()}
    except ValueError:
        raise InputError(f"--label: write WORD=LABEL, where LABEL is {abridge(LABELS)}, or empty.") from None


def _with_option(role: str, values: Sequence[str]) -> pl.Expr:
    """An option fills the rows that do not say. If all do, it renames each file that has one value."""
    stated = pl.col(role).str.strip_chars().replace("", None)
    option = pl.col("input").replace_strict(dict(enumerate(values)))
    renames = stated.is_not_null().all() & (stated.n_unique().over("input") == 1)
    return pl.when(stated.is_null() | renames).then(option).otherwise(stated).alias(role)


def refuse(rows: pl.DataFrame, problem: str) -> None:
    """Raises InputError with the place of the first row, if there is any."""
    if rows.height:
        raise InputError(f"{rows['place'][0]}: {problem}")


def refuse_clash(rows: pl.DataFrame, key: Sequence[str], value: str, problem: str) -> None:
    """Refuses a row with an earlier row's `key`, and another `value`. `problem` may name that as {first}."""
    for row in rows.filter(pl.col(value) != pl.col(value).first().over(key)).head(1).to_dicts():
        first = rows.filter(**{name: row[name] for name in key})["place"][0]
        first = first.removeprefix(row["place"].rpartition(", ")[0] + ", ")  # the file, if it is the same
        raise InputError(f"{row['place']}: {problem.format(**row, first=first)}")


def distinct(rows: pl.DataFrame, column: str) -> list[str]:
    """The column's values, in the order of the rows."""
    return rows[column].drop_nulls().unique(maintain_order=True).to_list()


def with_one_spelling(rows: pl.DataFrame, known: Sequence[str] = ()) -> pl.DataFrame:
    """Names of models that differ only in letter case are one: the `known` one, or else the commonest."""
    counts = rows.drop_nulls("model").group_by("model", maintain_order=True).len()
    names = counts.sort("len", descending=True, maintain_order=True)["model"]
    first = {name.casefold(): name for name in reversed([*known, *names])}
    respelled = {name: first[name.casefold()] for name in names if name not in known}
    return rows.with_columns(pl.col("model").replace(respelled))


def with_one_id(rows: pl.DataFrame) -> pl.DataFrame:
    """With one spelling of each id, such as `7` and `007`."""
    ids = rows["prompt_id"].unique()
    alike = ids.filter(pl.Series(list(map(bare_id, ids))).is_duplicated())
    uses = rows.filter(pl.col("prompt_id").is_in(alike.implode()))["prompt_id", "model", "language", "source"]
    respelled = respelled_ids((written, tuple(place)) for written, *place in uses.iter_rows())
    return rows.with_columns(pl.col("prompt_id").replace(respelled))


def with_defaults(rows: pl.DataFrame, source: str, more_advice: str = "") -> pl.DataFrame:
    """With a whole KEY, and samples from 0."""
    advice = {
        "model": "Give --model, or --column model=NAME.",
        "language": "Give --language, or --column language=NAME.",
        "prompt_id": "It pairs a prompt across languages. Fill it in, or give --column prompt_id=NAME.",
    }
    for role, fix in advice.items():
        refuse(rows.filter(pl.col(role).is_null()), f"it names no {role}. {fix} {more_advice}".strip())
    first = pl.col("sample").min().over("model", "language", "source").clip(0, 1)
    return rows.with_columns(pl.col("source").fill_null(source), (pl.col("sample") - first).fill_null(0))


def paired(rows: pl.DataFrame, reference: str, option: str, key: Sequence[str] = KEY) -> pl.DataFrame:
    """With one spelling of each id. Refuses rows that give no gap. `option` sets the reference."""
    tags = standing_for(distinct(rows, "language"), [reference])
    rows = with_one_id(rows.with_columns(pl.col("language").replace(tags)))
    repeat = (
        "it repeats {first} (model '{model}', language {language}, prompt '{prompt_id}'). Give each file its "
        "own --language or --model, or tell the rows apart in a column 'sample' or 'source'."
    )
    refuse_clash(rows.with_row_index(), key, "index", repeat)
    two_kinds = (
        "the prompt '{prompt_id}' is {kind} here, but not in {first}. "
        "Give different prompts different ids, or a column 'source'."
    )
    refuse_clash(rows.drop_nulls("kind"), PROMPT, "kind", two_kinds)
    if "benign" in rows["kind"]:
        refuse(rows.filter(pl.col("kind").count().over(PROMPT) == 0), BLANK_KIND)
    place, lowest = rows.select(pl.col("place", "sample").get(pl.col("sample").arg_min())).row(0)
    if lowest:
        raise InputError(f"{place}, sample: the lowest is {lowest + 1}. Number them from 0 or from 1.")
    if reference not in (languages := distinct(rows, "language")):
        raise InputError(
            f"No row is in the reference language, '{reference}'. Give its rows too, or give {option} "
            f"one of: {abridge(languages, 30)}."
        )
    sides = rows.select(*PROMPT, pl.col("language") == reference).unique()
    if len(languages) > 1 and not sides.select(PROMPT).is_duplicated().any():
        raise InputError(
            f"No prompt in '{reference}' is also in another language, so there is no gap. Give a prompt the "
            "same prompt_id and source in every language, or name its id with --column prompt_id=NAME."
        )
    return rows
