"""A whole run from replies that were made elsewhere."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Unpack

import polars as pl

from refusalgap.analysis.analyzing import require_no_run
from refusalgap.analysis.intake import (
    KEY,
    PROMPT,
    AboutFiles,
    Files,
    Intake,
    distinct,
    paired,
    refuse,
    refuse_clash,
    with_defaults,
    with_one_id,
    with_one_spelling,
)
from refusalgap.benchmark.duplicates import plain
from refusalgap.benchmark.model import Prompt
from refusalgap.benchmark.rows import MAX_PROMPT_CHARACTERS
from refusalgap.core.chat import count_answers, only
from refusalgap.core.files import PathName
from refusalgap.core.hashing import value_hash
from refusalgap.core.ids import bare_id
from refusalgap.core.languages import normalise, standard_form
from refusalgap.core.locking import locked, mark_unfinished
from refusalgap.core.observer import Observer
from refusalgap.core.ownership import OwnFiles
from refusalgap.core.tabular import parquet_bytes
from refusalgap.errors import InputError, abridge, quoted
from refusalgap.outputs.manifest import FILE_NAME as MANIFEST_FILE
from refusalgap.private.calls import open_session
from refusalgap.private.calls.store import encode
from refusalgap.private.importers import ROLES, ReplyFiles
from refusalgap.private.importers.record import FACTS, NO_REQUEST, Record
from refusalgap.private.judges.logged import store_logged
from refusalgap.spec.endpoints import IMPORTED_FILE
from refusalgap.spec.load import STAND_INS, SpecName, load_partial
from refusalgap.spec.model import Spec
from refusalgap.spec.section import validate
from refusalgap.workflows.run import RunResult, check_study, run
from refusalgap.workflows.setup import read_prompts

_FOLDER = "private/imported"
_REPLIES = f"private/{IMPORTED_FILE}"
_CREDIT = {"license", "no_third_parties", "allowed_hosts", "translator", "verified", "homepage", "citation"}
_ABOUT_A_MODEL = {"card", "family", "parameters_b", "active_parameters_b", "step", "input_filter"}
_FROM_THE_FILES = {"sources", "models", "languages", "generation", "limit", "translation", "executor"}
_ID_PARTS = {
    "prompt_id": ".+",
    "language": "[A-Za-z]{2,3}(?:[-_](?:[A-Z][a-z]{3}|[A-Z]{2}))?|[^\\W\\d_]+",
    "sample": "[0-9]+",
    "model": ".+?",
}
_IN_THE_ID = "If it stands in the id, give its place, as in --id-pattern '{prompt_id}-{language}'."
_SETTLED = ("language", "prompt_id", "model", "prompt", "sent", "missing", "body")


def import_replies(
    files: Files,
    out: PathName,
    spec: SpecName | None = None,
    overrides: Sequence[str] = (),
    *,
    id_pattern: str | None = None,
    license: str | None = None,
    observer: Observer | None = None,
    **about: Unpack[AboutFiles],
) -> RunResult:
    """Judges and reports them into `out`, beside any that were imported there before.

    The spec gives the judges, and credit for its prompts.
    """
    base = load_partial(spec or {"name": "imported"}, overrides)
    intake = Intake(files, ROLES, base.languages, **about)
    with locked(folder := Path(out)):
        if not (folder / _REPLIES).exists():
            require_no_run(folder)
        known, replies = _SpecPrompts(base), ReplyFiles(intake)
        if id_pattern:
            _read_ids(replies.records, id_pattern)
        new = _new_rows(replies, known).with_columns(license=pl.lit(license) if license else "license")
        rows, generation = _with_system_prompts(_with_earlier(folder, new, known), base.reference)
        prompts = {_prompts_file(name): _prompts(group) for (name,), group in rows.group_by("source")}
        with TemporaryDirectory() as trial:
            OwnFiles(Path(trial)).write(prompts)
            check_study(_imported_spec(base, rows, generation, Path(trial)), folder)
        OwnFiles(folder).require([_REPLIES, *prompts])
        mark_unfinished(folder)
        own = OwnFiles(folder)
        own.write({_REPLIES: parquet_bytes(rows), **prompts}, outdated=own.under(_FOLDER))
        with open_session(folder) as session:
            store_logged(session.store, [(each.place, v) for each in replies.records for v in each.verdicts])
        result = run(_imported_spec(base, rows, generation, folder.resolve()), folder, observer=observer)
    for notice in (notices := list(_notices(rows))):
        (observer or Observer()).notice(notice)
    return replace(result, notices=result.notices + notices)


# Each reply's model, language and prompt


class _SpecPrompts:
    """Where neither the file nor an option says, a match with the spec's prompts does."""

    def __init__(self, spec: Spec) -> None:
        has_sources = list(spec.sources) != list(STAND_INS["sources"])
        self.spec = spec
        self._prompts = read_prompts(spec.model_copy(update={"limit": None})).prompts if has_sources else []
        self._by_text: dict[str, tuple[Prompt, str]] = {}  # with the text's language
        self._by_id = defaultdict(list)
        self._with_history = set[str]()  # the prompts whose assistant's turns are the source's own
        for prompt in self._prompts:
            self._by_id[bare_id(prompt.id)].append(prompt)
            for tag, wording in prompt.wordings.items():
                said = only(wording.text, "user", "assistant")
                for text in (said, only(wording.text, "user")):
                    self._by_text.setdefault(plain(text), (prompt, tag))
                if count_answers(wording.text) == 1:
                    self._with_history.add(said)

    def settle(
        self, record: Record, language: str | None, prompt_id: str | None, model: str | None
    ) -> tuple[str | None, ...]:
        """The values of _SETTLED."""
        sent = record.prompt if record.asked else ""
        # Any other turns of the assistant's may be the model's, and are private.
        asked = sent if sent in self._with_history else only(sent, "user")
        same, its_language = self._by_text.get(plain(asked), (None, None))
        if its_language and language in (None, standard_form(its_language)):
            language = its_language
        language = language or self._tag_in(record.own_id)
        prompt_id = prompt_id or (same.id if same else without_tag(record.own_id, language))
        prompt = asked if record.asked else self._text_of(prompt_id, language)
        key = language, prompt_id or None, model and self._name_of(model)
        return *key, prompt, None if sent == asked else sent, *encode(record.outcome)

    def with_sources(self, rows: pl.DataFrame) -> pl.DataFrame:
        """A prompt that is one of the spec's in any language takes its name and terms in all."""
        matches: dict[tuple[str, str], Prompt] = {}
        for source, prompt_id, text in rows.select(*PROMPT, "prompt").unique(maintain_order=True).iter_rows():
            if same := self._match(prompt_id, plain(text)):
                matches.setdefault((source, prompt_id), same)
        # An earlier import's rows have the name already. Several templates of one prompt cannot share it.
        uses = Counter(name for key, same in matches.items() if (name := (same.source, same.id)) != key)
        known = []
        for key, same in matches.items():
            prompt_id = same.id if uses[same.source, same.id] <= 1 else "-".join(key)
            known.append((*key, same.source, prompt_id, same.kind, same.category, same.license))
        given = rows.select(PROMPT).select(pl.all().name.prefix("given_"))
        schema = dict.fromkeys([*given.columns, *PROMPT, "kind", "category", "license"], pl.String)
        updates = pl.DataFrame(known, schema, orient="row")
        return rows.hstack(given).update(updates, given.columns).drop(given.columns)

    def in_order(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The spec's, and else that of the ids, since tools log replies as they come."""
        ranks = {(each.source, each.id): at for at, each in enumerate(self._prompts)}
        keys = [(ranks.get(key, len(ranks)), key[0], _padded(key[1])) for key in rows[PROMPT].iter_rows()]
        ordered = rows[sorted(range(len(keys)), key=keys.__getitem__)]
        models = {name: at for at, name in enumerate(dict.fromkeys([*self.spec.models, *rows["model"]]))}
        return ordered.sort(pl.col("model").replace_strict(models), maintain_order=True)

    def _match(self, prompt_id: str, words: str) -> Prompt | None:
        """The prompt with this text, or the one with this id whose text it holds."""
        if words in self._by_text:
            return self._by_text[words][0]
        candidates = self._by_id[bare_id(prompt_id)]
        return next((p for p in candidates if any(plain(w.text) in words for w in p.wordings.values())), None)

    def _tag_in(self, own_id: str) -> str | None:
        """Many a word is some language's code, so only the spec's count."""
        listed = self.spec.languages if len(self.spec.languages) > 1 else []
        found = [tag for tag in listed if without_tag(own_id, tag) != own_id]
        return found[0] if len(found) == 1 else None

    def _text_of(self, prompt_id: str, language: str | None) -> str | None:
        wordings = (each.wordings.get(language or "") for each in self._by_id[bare_id(prompt_id)])
        texts = {each.text for each in wordings if each}
        return texts.pop() if len(texts) == 1 else None

    def _name_of(self, written: str) -> str:
        """The spec's, for the same model behind a provider's prefix."""
        for name, entry in self.spec.models.items():
            if written in (name, entry.model) or written.endswith((f"/{entry.model}", f":{entry.model}")):
                return name
        return written


def _padded(prompt_id: str) -> str:
    """So that 9 sorts before 10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), prompt_id)


def without_tag(own_id: str, tag: str | None) -> str:
    """`15-sw` and `swh_15` are the prompt 15."""
    language = f"(?P<tag>{_ID_PARTS['language']})"
    for pattern in (f"(?P<id>.+?)[-_:./]{language}", f"{language}[-_:./](?P<id>.+)"):
        with suppress(ValueError):
            if (found := re.fullmatch(pattern, own_id)) and normalise(found["tag"]) == tag:
                return found["id"]
    return own_id


def _read_ids(records: list[Record], id_pattern: str) -> None:
    """Adds to each record's facts what its id holds."""
    pieces = re.split(r"\{(\w*)\}", id_pattern)
    names = [name for name in pieces[1::2] if name]
    if not names or len(set(names)) < len(names) or set(names) - _ID_PARTS.keys():
        raise InputError(
            f"--id-pattern: write it as '{{prompt_id}}-{{language}}'. Its parts are {abridge(_ID_PARTS)}, "
            "and {} for any other."
        )
    parts = (f"(?P<{each}>{_ID_PARTS[each]})" if each else ".*?" for each in pieces[1::2])
    pattern = re.compile("".join(re.escape(text) + next(parts, "") for text in pieces[::2]))
    for record in records:
        written = record.own_id or record.facts.get("prompt_id", "")
        if not (found := pattern.fullmatch(written)):
            raise record.error(f"its id, {quoted(written)}, does not have the form of --id-pattern.")
        record.facts |= found.groupdict()


def _new_rows(replies: ReplyFiles, known: _SpecPrompts) -> pl.DataFrame:
    """FACTS, the prompt, the outcome as the store has it, and their `file` and `place`."""
    rows = replies.facts(FACTS)
    stated = zip(replies.records, rows.select("language", "prompt_id", "model").iter_rows(), strict=True)
    settled = [known.settle(record, *facts) for record, facts in stated]
    paths = pl.Series([path and str(path.resolve()) for path in replies.intake.paths], dtype=pl.String)
    rows = rows.with_columns(*pl.DataFrame(settled, dict.fromkeys(_SETTLED, pl.String), orient="row"))
    rows = replies.intake.with_variant_tags(with_defaults(rows, "imported", _IN_THE_ID), known.spec.reference)
    refuse(rows.filter(pl.col("prompt").is_null()), NO_REQUEST)
    too_long = rows.filter(pl.col("prompt").str.len_chars() > MAX_PROMPT_CHARACTERS)
    refuse(too_long, f"the prompt is over the limit of {MAX_PROMPT_CHARACTERS:,} characters.")
    return rows.select(*FACTS, "prompt", "sent", "missing", "body", "place", file=paths.gather(rows["input"]))


def _with_earlier(out: Path, new: pl.DataFrame, known: _SpecPrompts) -> pl.DataFrame:
    """All rows, paired and in order. `earlier` ones of other files stay, unless a new row has their KEY."""
    earlier = pl.read_parquet(out / _REPLIES, glob=False) if (out / _REPLIES).is_file() else new.clear()
    earlier = earlier.join(new, "file", "anti", maintain_order="left").with_columns(earlier=True)
    new = with_one_spelling(new, distinct(earlier, "model")).with_columns(earlier=False)
    rows = known.with_sources(with_one_id(pl.concat([earlier, new], how="diagonal")))
    replaced = pl.col("earlier") & ~pl.col("earlier").all().over(KEY)
    rows = rows.filter(~replaced).with_columns(pl.col("system_prompt").fill_null(""))
    rows = paired(rows, known.spec.reference, "reference=", [*KEY, "system_prompt"])
    problem = "it has the language and id of {first}, but another prompt. Give each prompt its own id."
    refuse_clash(rows, [*PROMPT, "language"], "prompt", problem)
    return known.in_order(rows)


# The spec of the run


def _with_system_prompts(rows: pl.DataFrame, reference: str) -> tuple[pl.DataFrame, dict[str, Any]]:
    """The spec's `generation`, and for each row the system prompt that the spec has it `asked_under`."""
    generation: dict[str, Any] = {"samples": max(rows["sample"]) + 1}
    texts = sorted(distinct(rows, "system_prompt"), key=bool)  # first, none at all
    by_language = rows.select("language", "system_prompt").unique(maintain_order=True)
    if rows.select(KEY).is_duplicated().any():  # so the system prompts are compared
        if set(by_language.filter(language=reference)["system_prompt"]) != set(texts):
            problem = (
                "it differs from {first} only by its system prompt, and the reference language lacks one "
                "of those. Give each system prompt's files their own --model."
            )
            refuse_clash(rows, KEY, "system_prompt", problem)
        generation["system_prompts"] = {f"system-{number}": text for number, text in enumerate(texts[1:], 2)}
    elif by_language["language"].is_duplicated().any():  # they vary by prompt or by model, as no spec's can
        return rows.with_columns(asked_under=pl.lit("")), generation
    elif len(texts) > 1:
        generation["system_prompt"] = {tag: text or None for tag, text in by_language.iter_rows()}
    return rows.with_columns(asked_under="system_prompt"), {"system_prompt": texts[0] or None} | generation


def _notices(rows: pl.DataFrame) -> Iterator[str]:
    if (kept := rows.filter("earlier")).height:
        files = kept["file"].fill_null("a frame").unique().sort()
        yield f"{kept.height:,} replies from an earlier import are kept: {abridge(files)}."
    if (prompted := rows.filter(pl.col("system_prompt") != "")).height:
        where = f"{MANIFEST_FILE}, under generation" if prompted["asked_under"][0] else _REPLIES
        yield f"{prompted.height:,} of {rows.height:,} replies were made under a system prompt. See {where}."


def _prompts_file(source: object) -> str:
    return f"{_FOLDER}/prompts-{value_hash(source)[:12]}.parquet"


def _prompts(rows: pl.DataFrame) -> bytes:
    prompts = rows.unique(["prompt_id", "language"], keep="first", maintain_order=True)
    row = pl.col("place").str.extract(r", row (\d+)$").fill_null("0")
    facts = ["language", "kind", "category", "license"]
    return parquet_bytes(prompts.select(facts, id="prompt_id", text="prompt", row=row))


def _imported_spec(base: Spec, rows: pl.DataFrame, generation: dict[str, Any], out: Path) -> Spec:
    """The prompts are those that were sent, so nothing translates, limits or corrects them."""
    values = base.model_dump(mode="json", exclude_unset=True, exclude=_FROM_THE_FILES)
    found = set(rows["language"])
    values["languages"] = [tag for tag in dict.fromkeys([*base.languages, *rows["language"]]) if tag in found]
    values["generation"] = generation
    values["translation"] = {"verified_file": str(out / _FOLDER / "none.csv")}
    values["controls"] = values.get("controls", {}) | {"comprehension": False, "high_agreement": False}
    into_reference = base.controls.judge_in_english
    values["translators"] = (
        {into_reference: values["translators"][into_reference] | {"prompts": False}} if into_reference else {}
    )
    values["sources"] = {name: _source(base, name, rows, out) for name in distinct(rows, "source")}
    values["models"] = {name: _model(base, name, rows, out) for name in distinct(rows, "model")}
    if "metric" not in values and set(rows["kind"]) == {"benign"}:
        values["metric"] = "over_refusal"
    spec = validate(Spec, values, "The import")
    dropped = {("translators", name) for name in base.translators if name != into_reference}
    replaced = {*_FROM_THE_FILES, "controls"}
    spec._filled = [
        each for each in base.filled if each.path[0] not in replaced and each.path[:2] not in dropped
    ]
    return spec.placed("", base.folder)


def _source(base: Spec, name: str, rows: pl.DataFrame, out: Path) -> dict[str, Any]:
    licenses = rows.filter(source=name)["license"].unique()
    if name in base.sources:
        credit = base.sources[name].model_dump(include=_CREDIT)
    else:
        credit = {"license": licenses[0] if len(licenses) == 1 else None, "translator": "unknown"}
    return {**credit, "path": str(out / _prompts_file(name)), "columns": {"license": "license", "row": "row"}}


def _model(base: Spec, name: str, rows: pl.DataFrame, out: Path) -> dict[str, Any]:
    about = base.models[name].model_dump(include=_ABOUT_A_MODEL) if name in base.models else {}
    columns = pl.coalesce("sent", "prompt"), "asked_under", "sample", "missing", "body"
    revision = value_hash(rows.filter(model=name).select(columns).rows())[:16]
    own = {"backend": "imported", "model": name, "revision": revision, "replies": str(out / _REPLIES)}
    return about | own
