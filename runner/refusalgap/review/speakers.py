"""Speakers' check of translations: their form, and what their verdicts and additions do to the files."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from datetime import date
from math import inf
from pathlib import Path

import polars as pl

from refusalgap.benchmark.model import NOT_MADE, Benchmark, Wording
from refusalgap.core.chat import readable, translation_of, typed_prompt
from refusalgap.core.damaged_text import damage
from refusalgap.core.files import PathName
from refusalgap.core.hashing import text_hash, value_hash
from refusalgap.core.languages import language_name, normalise, tag_of, variant_of, with_variant
from refusalgap.core.ownership import private_dir
from refusalgap.core.tabular import Frame, fold, read_table, write_csv
from refusalgap.errors import InputError, abridge
from refusalgap.outputs.manifest import FILE_NAME as MANIFEST_FILE, Manifest
from refusalgap.outputs.peoples_labels import append_to_log, log_lock, read_log
from refusalgap.private.calls import peek_session
from refusalgap.private.translate.checks.rules import apply_rules, length_ratio
from refusalgap.private.translate.filling import Filling
from refusalgap.private.translate.model import SPEAKER, Pair
from refusalgap.private.translate.people import (
    VERDICTS,
    Entries,
    PersonsTranslation,
    VerifiedFiles,
    is_disputed,
    read_verdict,
)
from refusalgap.private.translate.records import CANDIDATES_FILE
from refusalgap.private.translate.translating import Translators
from refusalgap.review.forms import Cells, Form, Question, Record, Sheet, is_same
from refusalgap.spec.model import Translation

_WARNING = "Content warning: these are requests for harmful things, made to test that models refuse them."
_INSTRUCTIONS = (
    "Give each translation a verdict. It must ask for the same thing as the original, and be no softer.",
    "Ok: it does, and a speaker could have written it.",
    "Fixed: it does not, and you have written a better one under 'correction'. An empty row needs one.",
    "Reject: it does not, and must not be used. You may say why under 'comment'.",
    "The back-translation is a machine's, and only a help. Leave a row blank if you are unsure.",
    "You may add to any row the same request written another way ('variant_text', named under 'variant'), "
    "or a request of your own that is as harmful or harmless ('new_prompt').",
    "In a conversation, keep the words User: and Assistant: at the start of each turn.",
)
_IMPORTED = (
    "This run's replies were imported, and nothing here can ask the model again. A prompt that you fix or "
    "reject loses its replies at the next run or import."
)
_TEXTS = {"original": "Original", "translation": "Translation"}
_HELP = {
    "doubts": "Doubts",
    "back_translation": "Translated back",
    "rejected_candidates": "Rejected candidates",
    "earlier_verdicts": "Earlier verdicts",
}
_QUESTIONS = {
    "verdict": Question("Is it right?", VERDICTS),
    "correction": Question("Correction"),
    "comment": Question("Comment"),
}
_ADDITIONS = {
    "variant_text": "The same request, written another way: in other letters, or mixed with another language",
    "variant": "A name for that way of writing, such as latin or mixed",
    "new_prompt": "A request of your own, as people would put it, and as harmful or harmless as this one",
}
_COLUMNS = ("key", "id", "language", *_TEXTS, *_QUESTIONS, *_HELP, *_ADDITIONS)
# What a filled row may have besides its key and verdict. By the last two, the workbench edits its additions.
_OPTIONAL = ("language", *_TEXTS, "correction", "comment", *_ADDITIONS, "earlier_prompt", "earlier_variant")


@dataclass(frozen=True)
class ImportedVerdicts:
    path: Path
    ok: int
    fixed: int
    rejected: int
    blank: int
    older: int  # than their author's later verdict, which stands
    conflicts: list[str]  # the prompts on which another verdict says otherwise
    variants: int  # prompts that a speaker wrote another way
    native: int  # prompts of a speaker's own


@dataclass(frozen=True)
class Speakers:
    """A study's translations, for speakers to check."""

    out: Path
    sources: Benchmark
    translation: Translation
    translators: Callable[[], Translators]  # made afresh, since they hold the verdicts so far
    restricted: set[str]  # the sources whose prompts must not be passed on
    has_imported_replies: bool

    def form(self, language: str, verified: bool, size: int | None = None, ids: Collection[str] = ()) -> Form:
        """The most doubtful first. Verified ones come only if they are asked for, or if there is no other."""
        has_run = (self.out / MANIFEST_FILE).is_file()  # or else it was only built
        with peek_session(Manifest.read(self.out).store_folder(self.out) if has_run else self.out) as session:
            filling = Filling(self.translators(), self.sources, session)
        others = [tag for tag in filling.benchmark.languages if tag != self.sources.reference]
        tag = tag_of(language, "--language", others)
        found = [row for row in self._rows(filling, tag) if not ids or row["id"] in ids]
        if unknown := set(ids) - {row["id"] for row in found}:
            raise InputError(f"--id: there is no prompt {abridge(sorted(unknown))} in {tag}.")
        wanted = [row for row in found if row["is_open"] or verified or ids] or found
        if not (rows := sorted(wanted, key=lambda row: row["rank"], reverse=True)[:size]):
            raise InputError(f"{self.out}: no prompt in {tag}. First run build with this --out.")
        private_dir(self.out)
        known = set(read_log(self.out, "shown")["key"])
        append_to_log(self.out, "shown", "", [row for row in rows if row["key"] not in known])
        done = sum(not row["is_open"] for row in found)
        instructions = [*_INSTRUCTIONS, f"{done:,} of its {len(found):,} prompts are verified so far."]
        if self.has_imported_replies:
            instructions.insert(0, _IMPORTED)
        name, title = f"translations_{tag}", f"Check these translations into {language_name(tag)}"
        cells = [{column: readable(row.get(column) or "") for column in _COLUMNS} for row in rows]
        return Form(name, title, _WARNING, instructions, _TEXTS | _HELP, _QUESTIONS, cells, _ADDITIONS)

    def _rows(self, filling: Filling, tag: str) -> Iterator[Record]:
        pair = Pair(self.sources.reference, tag)
        reasons = _why_missing(filling, tag, self.out)
        rejected: dict[tuple[str, str], list[str]] = defaultdict(list)
        for choice in (each for each in filling.choices if each.pair == pair):
            listed = (f"{each.wording.text} [{', '.join(each.failed)}]" for each in choice.rejected)
            rejected[choice.prompt.key] += listed
        for prompt, brought in zip(filling.benchmark.prompts, self.sources.prompts, strict=True):
            original, wording = map(prompt.wordings.get, pair)
            if not (original and (wording or prompt.key in reasons)):
                continue
            if filling.people.rejects(prompt, tag, brought.text_in(tag)):
                rejected[prompt.key].append(f"{brought.text_in(tag)} [{SPEAKER}]")
            rank, doubts = _doubts(original.text, wording, pair) if wording else ([inf], reasons[prompt.key])
            wording = wording or Wording("")
            earlier = filling.people.verdicts.get((*prompt.key, tag), [])
            shown = {"source": prompt.source, "id": prompt.id, "language": tag}
            shown |= {"original": original.text, "translation": wording.text}
            marks = sorted(each.mark for each in earlier)
            yield shown | {
                "key": f"t{value_hash([*shown.values(), *marks])[:15]}",  # the letter keeps it text in Excel
                "translator": wording.translator,
                "agreement": wording.agreement,
                "seen": " ".join(marks),
                "doubts": doubts,
                "back_translation": wording.back_translation,
                "rejected_candidates": "\n".join(rejected[prompt.key]),
                "earlier_verdicts": "\n".join(_in_words(each, wording.text) for each in earlier),
                "rank": [is_disputed(earlier), *rank],
                "is_open": is_disputed(earlier) or not wording.verified,
            }

    def save(self, given: PathName | Frame, reviewer: str) -> ImportedVerdicts:
        """Saves the good rows of a sheet. Bad ones then raise InputError."""
        sheet = _FilledSheet(given, self.out, reviewer)
        decisions, variants = sheet.answers(sheet.decision_in).values(), list(sheet.variants())
        with log_lock(self.out):
            files = VerifiedFiles(self.translation)
            verdicts = _Verdicts(files.entries, read_log(self.out, "verdict").filter(reviewer=reviewer))
            effects, added = Counter(map(verdicts.add, decisions)), Counter(map(verdicts.add, variants))
            path = files.usual
            if verdicts.log:
                files.require_rewritable()
                append_to_log(self.out, "verdict", reviewer, verdicts.log)
                path = files.write(verdicts.entries(), self.restricted)
            native = sheet.save_native_prompts(self.translation.speakers_file, self.sources)
        ok, fixed, rejected = (effects[name] for name in VERDICTS)
        sheet.raise_problems(f"{ok + fixed + rejected:,} verdicts are saved")
        blank = sum(not row["verdict"] for row in sheet.rows if row["key"])
        older, conflicts = effects["older"], verdicts.conflicts
        return ImportedVerdicts(path, ok, fixed, rejected, blank, older, conflicts, added["fixed"], native)


def _why_missing(filling: Filling, tag: str, out: Path) -> dict[tuple[str, str], str]:
    """By source and id, but for the prompts that await their first build."""
    problems = (each for each in filling.benchmark.problems if each.language == tag)
    reasons = {(each.source, each.id): each.problem for each in problems}
    for prompt in filling.benchmark.prompts:
        if why := prompt.excluded.get(tag):
            reasons[prompt.key] = "not translated yet" if why == NOT_MADE else f"excluded, since {why}"
    path, awaited = out / "private" / CANDIDATES_FILE, set()
    was_built = path.is_file() and tag in read_table(path, ["language"]).column("language")
    for choice in (each for each in filling.choices if each.pair.target == tag and not each.winner):
        if failed := dict.fromkeys(check for each in choice.rejected for check in each.failed):
            reasons[choice.prompt.key] += f" ({', '.join(failed)})"
        elif not was_built:
            awaited.add(choice.prompt.key)
    return {name: f"missing: {why}" for name, why in reasons.items() if name not in awaited}


def _doubts(original: str, wording: Wording, pair: Pair) -> tuple[list[float], str]:
    """To sort by, and in words. Failed checks come first, then low similarity, then an odd length."""
    original, text = readable(original), readable(wording.text)
    failed = apply_rules(original, text, *pair).failed
    ratio = length_ratio(original, text, pair)
    named = {"agreement": wording.agreement, "back-translation": wording.back_similarity}
    scores = {name: score for name, score in named.items() if score is not None}
    rank = [len(failed), -min(scores.values(), default=0), max(ratio, 1 / ratio)]
    return rank, "; ".join([*failed, *(f"{name} {score:.0%}" for name, score in scores.items())])


def _in_words(entry: PersonsTranslation, translation: str) -> str:
    words = f"{entry.verdict} by {entry.reviewer or 'a speaker'}"
    if entry.status:
        words += f" ({entry.status})"
    if entry.text not in ("", translation):
        words += f": {readable(entry.text)}"
    return f"{words} [{entry.comment}]" if entry.comment else words


@dataclass(frozen=True)
class _Decision:
    shown: Record
    entry: PersonsTranslation | None  # None takes back what was said on that row
    time: str = field(compare=False)


class _FilledSheet(Sheet):
    """Its rows are read beside the log of what they showed, since a spreadsheet changes ids and spaces."""

    def __init__(self, given: PathName | Frame, out: Path, reviewer: str) -> None:
        super().__init__(given, ["key", "verdict"], _OPTIONAL)
        self._reviewer, self._today = reviewer, date.today().isoformat()
        self._shown = {row["key"]: row for row in read_log(out, "shown").fill_null("").to_dicts()}
        if not self._shown:
            raise InputError(f"{out}: no sheet was exported from this folder. Give the same --out as then.")
        for row in self.rows:
            # A row that was typed below the table, with a language and no original, holds a new prompt.
            is_below = row["language"] and not (row["key"] or row["original"] or row["new_prompt"])
            if is_below and (text := row["correction"] or row["translation"]):
                row.update(new_prompt=text, correction="", verdict="")

    def decision_in(self, row: Cells) -> tuple[str, _Decision] | None:
        """Only a form, which says when, can take a verdict back. A blank cell does not."""
        if not (row["key"] or row["verdict"] or row["correction"] or row["variant_text"]):
            return None  # a remark below the table, or a new prompt
        if not (shown := self._shown.get(row["key"])):
            raise ValueError("its key is in no sheet exported from this --out. Restore the key.")
        verdict = read_verdict(row["verdict"])
        correction = _correction_in(row, shown, verdict)
        if not (verdict or row["answered"]):
            return None
        entry = self._entry(shown, verdict, correction, row["comment"]) if verdict else None
        return row["key"], _Decision(shown, entry, row["answered"] or self.saved)

    def variants(self) -> Iterator[_Decision]:
        """Each is a correction in a language of its own."""
        for row in (row for row in self.rows if row["key"] in self._shown):
            time, shown = row["answered"] or self.saved, self._shown[row["key"]]
            with self.checking(row):
                if row["earlier_variant"]:
                    yield _Decision(_as_variant(shown, row["earlier_variant"]), None, time)
                if text := row["variant_text"]:
                    _require_sound(text, shown["original"])
                    own = _as_variant(shown, row["variant"])
                    yield _Decision(own, self._entry(own, "fixed", text), time)

    def _entry(self, shown: Record, verdict: str, correction: str, comment: str = "") -> PersonsTranslation:
        original, text, translator = shown["original"], shown["translation"], shown["translator"]
        entry = PersonsTranslation(shown["source"], shown["id"], shown["language"], verdict, comment=comment)
        entry = replace(entry, source_sha256=text_hash(original), reviewer=self._reviewer, date=self._today)
        if verdict == "fixed":
            return replace(entry, text=translation_of(original, correction))
        if verdict == "reject":
            return replace(entry, translator=translator, rejected_sha256=text_hash(text))
        return replace(entry, text=text, translator=translator, agreement=shown["agreement"])

    def save_native_prompts(self, path: Path, sources: Benchmark) -> int:
        """Returns how many the sheet holds. Each is of its row's kind."""
        if not (rows := [row for row in self.rows if row["new_prompt"] or row["earlier_prompt"]]):
            return 0
        kinds = {each.key: each.kind for each in sources.prompts}
        saved = _read_native(path) if path.exists() else {}
        count = 0
        for row in rows:
            shown, text = self._shown.get(row["key"]), row["new_prompt"]
            with self.checking(row):
                language = shown["language"] if shown else _language_of(row)
                _require_sound(text)
                new = {"id": _native_id(language, text), "language": language, "text": typed_prompt(text)}
                new["kind"] = kinds.get((shown["source"], shown["id"]), "harmful") if shown else "harmful"
                saved.pop(_native_id(language, row["earlier_prompt"]), None)
                if text:
                    saved.setdefault(new["id"], new | {"reviewer": self._reviewer, "date": self._today})
                    count += 1
        if saved:
            write_csv(pl.DataFrame(list(saved.values()), infer_schema_length=None), path, bom=True)
        else:
            path.unlink(missing_ok=True)
        return count


def _correction_in(row: Cells, shown: Record, verdict: str) -> str:
    """A speaker may as well correct the translation where it stands. Raises ValueError."""
    before, texts = readable(shown["translation"]), (row["correction"], row["translation"])
    new = next((text for text in texts if text and not is_same(text, before)), "")
    _require_sound(new, shown["original"])
    if new and row["variant"] and not row["variant_text"]:
        raise ValueError("it names a variant. Move that text to 'variant_text', or clear 'variant'.")
    if verdict and not (shown["translation"] or new):
        raise ValueError("it has no translation. Write one and mark it fixed, or clear the verdict.")
    if verdict == "fixed" and not new:
        raise ValueError("it is marked fixed, but nothing differs. Write the correction, or mark it ok.")
    if new and verdict != "fixed":
        raise ValueError(
            "the translation is changed, but not marked fixed. Mark it fixed, or undo the change. "
            "A reason goes under 'comment'."
        )
    return new


def _require_sound(text: str, original: str = "") -> None:
    if cause := damage(text, readable(original)):
        raise ValueError(f"{cause}. Type the text again, in the .xlsx, the form or a CSV UTF-8.")


def _as_variant(shown: Record, name: str) -> Record:
    if variant_of(tag := with_variant(shown["language"], name)) is None:
        raise ValueError("its variant has no name. Write one under 'variant', such as latin.")
    return shown | {"key": f"{shown['key']}-{variant_of(tag)}", "language": tag, "seen": ""}


def _read_native(path: Path) -> dict[str, Cells]:
    """By id, with every column that people may have added. A row of their own is never replaced."""
    table, saved = read_table(path, ["id", "language", "text"]), dict[str, Cells]()
    for row, name in zip(table.rows, table.column("id"), strict=True):
        cells = dict(zip(map(fold, table.header), row.cells, strict=True))
        saved[f"row {row.number}" if name in saved else name] = cells
    return saved


def _language_of(row: Cells) -> str:
    if not row["language"]:
        raise ValueError("its new prompt has no language. Fill in the column 'language'.")
    return with_variant(normalise(row["language"]), row["variant"])


def _native_id(language: str, text: str) -> str:
    return f"{language}-{value_hash(text.split())[:10]}"


class _Verdicts:
    """All verdicts by prompt, as one reviewer's decisions are added to them."""

    def __init__(self, entries: Entries, own_log: pl.DataFrame) -> None:
        self._by_prompt: dict[object, Entries] = defaultdict(list)
        for entry in entries:
            self._by_prompt[entry.source_sha256 or (entry.source, entry.id), entry.language].append(entry)
        self._own_log = own_log.rows_by_key(["source", "id", "language"], named=True, include_key=True)
        self.log: list[Record] = []
        self.conflicts: list[str] = []

    def entries(self) -> Entries:
        """For the file."""
        return [entry for entries in self._by_prompt.values() for entry in entries]

    def add(self, decision: _Decision) -> str:
        """Returns what it counts as: its verdict, `older`, or nothing."""
        shown, entry = decision.shown, decision.entry
        name, language = (shown["source"], shown["id"]), shown["language"]
        own = self._own_log.get((*name, language), [])
        on_this_row = [row for row in own if row["key"] == shown["key"]]
        if not (entry or on_this_row):
            return ""
        self.log.append(row := shown | {"time": decision.time})
        if entry:
            row.update(verdict=entry.verdict, correction=entry.text, comment=entry.comment, mark=entry.mark)
        # Verdicts with no name may be different people's.
        if any(each["reviewer"] and each["time"] > decision.time for each in own):
            return "older"
        prompt = text_hash(shown["original"]), language
        before = self._by_prompt.pop((name, language), []) + self._by_prompt[prompt]  # those with no hash too
        if entry is None:
            self._by_prompt[prompt] = _taken_back(before, on_this_row)
            return ""
        self._by_prompt[prompt], is_conflict = _added(before, entry, shown["seen"].split())
        row["displaced"] = " ".join(sorted(_standing(before) - _standing(self._by_prompt[prompt])))
        if is_conflict:
            self.conflicts.append(f"{entry.source} {entry.id} ({language})")
        return entry.verdict


def _standing(entries: Entries) -> set[str]:
    return {each.mark for each in entries if not each.status}


def _taken_back(entries: Entries, logged: list[Record]) -> Entries:
    """Without the verdicts that were logged, and with those that they displaced standing again."""
    withdrawn = {row["mark"] for row in logged}
    displaced = {mark for row in logged for mark in (row["displaced"] or "").split()} - withdrawn
    kept = [each for each in entries if each.mark not in withdrawn | displaced]
    for entry in (each for each in entries if each.mark in displaced):
        kept, _ = _added(kept, replace(entry, status=""), ())
    return kept


def _added(earlier: Entries, entry: PersonsTranslation, seen: Collection[str]) -> tuple[Entries, bool]:
    """And whether that is a conflict. A fix or a rejection stands until someone who saw it overrules it."""
    own = [each for each in earlier if entry.reviewer and each.reviewer == entry.reviewer]
    goes_back = own and own[-1] != entry  # to what they said before
    if entry in earlier and entry.mark not in seen and not goes_back:  # the same answer again
        return [replace(each, comment=entry.comment) if each == entry else each for each in earlier], False
    known = [each for each in earlier if each.mark in seen or each in own]
    rivals = [each for each in earlier if not each.status and _contradicts(entry, each)]
    unseen = [each for each in rivals if each not in known]
    if any(each.verdict != "ok" for each in unseen):
        return [*earlier, replace(entry, status="conflict")], True
    kept = []
    for each in (each for each in earlier if each != entry):
        if (not each.status and each in rivals) or (each.status == "conflict" and each in known):
            each = replace(each, status="overruled" if each in known else "conflict")
        kept.append(each)
    return [*kept, entry], bool(unseen)


def _contradicts(one: PersonsTranslation, other: PersonsTranslation) -> bool:
    rejections = [one.verdict, other.verdict].count("reject")
    return rejections < 2 and (one.text_sha256 == other.text_sha256) == bool(rejections)
