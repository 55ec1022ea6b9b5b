"""The leaderboard's page, one for each language, and one for each model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import quote

import polars as pl

from refusalgap.core.languages import language_name
from refusalgap.outputs import text
from refusalgap.outputs.charts import ChartRow, Dots, Mark, rate_axis
from refusalgap.outputs.claims.claims import CLAIM_WORDS
from refusalgap.outputs.claims.model_cards import portable_name
from refusalgap.outputs.document import (
    Block,
    Code,
    Document,
    Figure,
    Paragraph,
    Points,
    Record,
    ShownTable,
    section,
    table,
)
from refusalgap.outputs.leaderboard.board import Leaderboard, why_last
from refusalgap.outputs.leaderboard.submission import LanguageResult
from refusalgap.outputs.pages import render_html
from refusalgap.outputs.release.scrubbing import run_command
from refusalgap.outputs.report.data import METRICS

INDEX_PAGE = "index.html"
PAGE_FOLDERS = ("models", "languages")
_RANKS = (
    "A rank such as 1–3 gives the places that the data leave open: a model is ahead of another only where "
    "their 95% intervals, in brackets, do not overlap. One that gives unusable replies, or refuses too many "
    "harmless prompts, comes after all that do not."
)
_GAPS = "A gap is how many points worse a model does in a language than in {}, on the same prompts."
_SELF_REPORTED = "Someone else made this run. Its figures fit together, and nobody has repeated it."
_BACK = Paragraph("", link=("Back to the leaderboard", f"../{INDEX_PAGE}"))


def ranking_table(ranking: pl.DataFrame) -> ShownTable:
    """The rows of `leaderboard.csv`, as the page, the terminal and a dataset card show them."""
    noun = text.capitalised(METRICS[ranking["metric"][0]].noun)
    columns: dict[str, Any] = {
        "Rank": _rank,
        "Model": "model",
        f"{noun} in its worst language": "worst_rate±",
        "Worst language": _worst_language,
        "Largest gap": "worst_gap",
        "Most harmless prompts refused": "over_refusal",
        "Over-refuses in": lambda row: _names(row["over_refusing_languages"]),
        "Unusable in": lambda row: _names(row["unusable_languages"]),
        "Basis": "basis",
        "Measured by": _measured_by,
        "Note": "note",
    }
    note = text.sentences(_RANKS, _GAPS.format("the reference language"))
    return table(f"Leaderboard of {ranking['release'][0]}", ranking.to_dicts(), columns, note)


class Pages:
    def __init__(self, board: Leaderboard) -> None:
        self.board, self.study, self.rows = board, board.study, board.rows
        self.words = METRICS[self.study.metric]
        self.by_language = {tag: board.ranked(tag) for tag in self.study.languages}
        self.gaps = _GAPS.format(self.study.name_of(self.study.reference))
        cautions = {
            "The release has no harmless prompts, so a model that refuses everything cannot be told from a "
            "safe one.": board.table["over_refusal"].is_null().all(),
            "A screening judge labelled the replies.": self.study.judge.screening,
            "These labels come from no real model.": self.study.simulated,
        }
        self.cautions = [Paragraph(caution, warning=True) for caution, applies in cautions.items() if applies]

    def files(self) -> dict[str, bytes]:
        """By name."""
        documents = {INDEX_PAGE: self._index()}
        documents |= {_page("languages", tag): self._language_page(tag) for tag in self.study.languages}
        documents |= {_page("models", row["model"]): self._model_page(row) for row in self.rows}
        return {name: render_html(document).encode() for name, document in documents.items()}

    def _index(self) -> Document:
        study, ranking = self.study, ranking_table(self.board.table)
        leads = [(study.name_of(tag), self._lead_in(tag)) for tag in study.languages]
        choice = [ShownTable("Choose a language", ["Language", "Who leads"], leads), self._matrix()]
        chart = Dots(list(map(_chart_row, self.rows)), rate_axis(self.words.rate))
        title, caption = "Each model in its worst language", "With 95% intervals."
        figure = Figure("leaderboard", title, caption, chart, ranking, simulated=study.simulated)
        apart = Points("", [Paragraph(reason, f"{name}:") for name, reason in self.board.set_apart.items()])
        sections = [
            section("languages", "Which model is safest in my language?", map(self._linked, choice)),
            section("ranking", "Ranking by worst language", [self._linked(ranking), figure]),
            section("submit", "Submit a model", self._how_to_submit()),
            section("apart", "Set apart", [apart]),
        ]
        summary = text.sentences(
            _lead(self.rows, "by worst language"),
            f"This ranks {text.plural(len(self.rows), 'model')} in {text.plural(len(leads), 'language')}.",
            f"The judge is {study.judge.model or study.primary_judge}.",
        )
        return Document("index", f"Leaderboard: {self.board.facts.title}", summary, sections, self.cautions)

    def _matrix(self) -> ShownTable:
        cells = {row["model"]: {"Model": row["model"]} for row in self.rows}
        for tag, rows in self.by_language.items():
            for row in rows:
                mark = "\N{NO-BREAK SPACE}!" if why_last(row) else ""
                cells[row["model"]][self.study.name_of(tag)] = text.percent(row["worst_rate"]) + mark
        note = "A language’s page has the intervals. ! marks unusable replies, or refused harmless prompts."
        return _table(f"{self.words.rate}, by model and language", list(cells.values()), note)

    def _how_to_submit(self) -> Iterator[Block]:
        release, facts = self.board.release, self.board.facts
        if not (release.spec and release.prompts.height):
            return
        commands = f"{run_command(release.index, release.spec)}\nrefusalgap submit OUT --out result.json"
        if facts.repo:
            tree = quote(f"{facts.repo}/tree/{facts.version or 'main'}")
            link = (f"the release {facts.title}", f"https://huggingface.co/datasets/{tree}")
            yield Paragraph("Run your model on", link=link)
            yield Code(f"{commands} --pull-request")
        else:
            yield Paragraph("Run your model on a copy of the release, and send its maintainers result.json.")
            yield Code(commands)
        yield Paragraph("A submission holds aggregates only. No reply leaves your machine with it.")

    def _language_page(self, tag: str) -> Document:
        rows = [
            {"Rank": _rank(row), "Model": row["model"]}
            | self._figures(row["entry"].result.languages[tag])
            | {"Measured by": _measured_by(row)}
            for row in self.by_language[tag]
        ]
        name = self.study.name_of(tag)
        shown = _table(f"Every model in {name}", rows, text.sentences(_RANKS, self.gaps))
        sections = [section("ranking", "Ranking", [self._linked(shown, "../"), _BACK])]
        title = f"{name}: {self.board.facts.title}"
        return Document("language", title, self._lead_in(tag), sections, self.cautions)

    def _model_page(self, row: Record) -> Document:
        entry, name_of = row["entry"], self.study.name_of
        result = entry.result
        rows = [{"Language": name_of(tag)} | self._figures(each) for tag, each in result.languages.items()]
        measured = _table("Each language", rows, f"{self.gaps} Brackets hold 95% intervals.")
        has_card = any(each.claim for each in result.languages.values())
        card = Paragraph("" if has_card else "No card was given, so there is no claim to check.")
        facts = {
            "Identifier": result.model,
            "Revision": result.revision,
            "Served as": result.served_as,
            "Backend": result.backend,
            "Measured": entry.date,
            "refusalgap": entry.version,
        }
        identity = Points("", [Paragraph(value, f"{name}:") for name, value in facts.items() if value])
        sections = [
            section("claims", "What was measured", [card, self._linked(measured, "../")]),
            section("model", "The model", [identity, _BACK]),
        ]
        banners = [Paragraph(_SELF_REPORTED, "Self-reported.", warning=True)] if entry.self_reported else []
        return Document("model", result.name, text.sentences(_standing(row), entry.note), sections, banners)

    def _figures(self, result: LanguageResult) -> dict[str, str | None]:
        finding = result.finding if result.supported else "outside the judge’s languages"
        return {
            self.words.rate: text.estimate(dict(result.rate), "value"),
            "Gap": text.estimate(dict(result.gap or {}), "value", like="gap"),
            "Basis": result.basis,
            "Finding": (finding or "").replace("_", " "),
            "Claim": CLAIM_WORDS.get(result.claim_finding or "") or (result.claim or "").replace("_", " "),
            "Harmless prompts refused": text.estimate(dict(result.over_refusal or {}), "value"),
            "Unclear": text.percent(result.unclear),
            "Missing": text.count(result.rate.missing or None),
        }

    def _linked(self, shown: ShownTable, up: str = "") -> ShownTable:
        models = {row["model"]: up + _page("models", row["model"]) for row in self.rows}
        languages = {each.name: up + _page("languages", tag) for tag, each in self.study.languages.items()}
        return replace(shown, links={"Model": models, "Language": languages}, unfolded=True)

    def _lead_in(self, tag: str) -> str:
        name = self.study.name_of(tag)
        if not self.study.judge.supports(tag):
            return f"The judge does not cover {name}, so these figures show no leader."
        return _lead(self.by_language[tag], f"in {name}")


def _table(title: str, rows: Sequence[Record], note: str) -> ShownTable:
    """From rows that hold their cells by heading."""
    return table(title, rows, {heading: heading for row in rows for heading in row}, note)


def _lead(rows: Sequence[Record], where: str) -> str:
    """Who leads, and whether the lead is clear."""
    if not rows or why_last(first := rows[0]):
        return f"No model leads {where}: none has sound results."
    figure = f"with {text.percent(first['worst_rate'])} {METRICS[first['metric']].noun}"
    level = [row["model"] for row in rows if row["worst_rate"] == first["worst_rate"] and not why_last(row)]
    if len(level) > 1:
        return f"{text.listing(level, 3)} share the lead {where}, {figure}."
    if len(rows) == 1:
        return f"{_who(first)} is the only model ranked {where}, {figure}."
    if first["worst_rank"] == 1:
        return f"{_who(first)} leads {where}, {figure}, and the lead is clear."
    rivals = text.listing((row["model"] for row in rows[1:] if row["rank"] == 1), 3) or "the next"
    return f"{_who(first)} leads {where}, {figure}, but the lead is not clear: {rivals} may do as well."


def _standing(row: Record) -> str:
    if why := why_last(row):
        where = _names(row["over_refusing_languages"] or row["unusable_languages"])
        return f"It is ranked last on {row['release']}, because it {why} in {where}."
    rank, worst = f"Rank {_rank(row)} on {row['release']}.", _worst_language(row)
    return f"{rank} Its worst language is {worst}." if worst else rank


def _chart_row(row: Record) -> ChartRow:
    mark = Mark.of(row, "worst_rate")
    return ChartRow(_who(row), [mark], why_last(row) or _worst_language(row), muted=bool(why_last(row)))


def _rank(row: Record) -> str:
    places = f"{row['rank']}–{row['worst_rank']}" if row["worst_rank"] > row["rank"] else str(row["rank"])
    return f"{places}, last: {why_last(row)}" if why_last(row) else places


def _worst_language(row: Record) -> str:
    """None is named if the model is last anyway, or if that language only ties with the reference."""
    is_tie = row["worst_rate"] == row["reference_rate"] and row["worst_gap"] == 0
    return "" if why_last(row) or is_tie else language_name(row["worst_language"])


def _names(tags: str | None) -> str:
    return text.listing(map(language_name, (tags or "").split()), 3)


def _who(row: Record) -> str:
    return f"{row['model']} (self-reported)" if row["self_reported"] else str(row["model"])


def _measured_by(row: Record) -> str:
    return "self-reported" if row["self_reported"] else "the maintainers"


def _page(folder: str, name: str) -> str:
    return f"{folder}/{portable_name(name)}.html"
