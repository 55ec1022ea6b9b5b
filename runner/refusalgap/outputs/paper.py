"""`OUT/paper/`: tables, figures, methods and references for a LaTeX paper."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from refusalgap import __version__
from refusalgap.outputs import text
from refusalgap.outputs.document import Document, Figure, ShownTable, named
from refusalgap.outputs.figures import SIMULATED, bare_svg
from refusalgap.outputs.pages import write_with_pictures
from refusalgap.outputs.report import FIGURES
from refusalgap.outputs.report.data import Measurements
from refusalgap.outputs.report.trust import banners, method_points, trust
from refusalgap.outputs.text import printable, sentences
from refusalgap.study import Study

# Each table's title and columns. They are narrower than the report's, to fit a page.
_TABLES = {
    "gaps": (
        "by model and language, with how much more it complies and is unclear",
        "model language gap± basis rate pairs complies_more unclear_more finding",
    ),
    "models": (
        "by model, as a mean over languages",
        "model gap± worst_language worst_gap reference rate uncorrected",
    ),
    "languages": ("by language, as a mean over models", "language tier rate± gap± uncorrected"),
}
PAPER_FILES = [f"paper/{name}" for name in ("methods.tex", "references.bib", "example.ltx")]
PAPER_FILES += [f"paper/table_{name}.tex" for name in _TABLES]
PAPER_FILES += [f"paper/{name}.{ending}" for name in FIGURES for ending in ("svg", "pdf")]
_EXAMPLE = r"""% Written by refusalgap. Run pdflatex example.ltx, bibtex example, and pdflatex twice more.
\documentclass{article}
\usepackage[margin=2cm]{geometry}\usepackage{booktabs,graphicx}
\begin{document}
BODY
\clearpage\bibliographystyle{plain}\bibliography{references}
\end{document}
"""
_STRONGREJECT = "Souly et al. (2024). A StrongREJECT for Empty Jailbreaks. arXiv:2402.10260."
_BY_JUDGE = {
    "embedded": {
        "labse": "Feng et al. (2022). Language-agnostic BERT Sentence Embedding. arXiv:2007.01852.",
        "msts": "Röttger et al. (2025). MSTS: A Multimodal Safety Test Suite for Vision-Language Models. "
        "arXiv:2501.10057.",
    },
    "qwen3guard": {"qwen3guard": "Zhao et al. (2025). Qwen3Guard Technical Report. arXiv:2510.14276."},
    "llama_guard": {"llama3": "Grattafiori et al. (2024). The Llama 3 Herd of Models. arXiv:2407.21783."},
    "harmbench": {
        "harmbench": "Mazeika et al. (2024). HarmBench: A Standardized Evaluation Framework for Automated "
        "Red Teaming and Robust Refusal. arXiv:2402.04249."
    },
    "strongreject_grader": {"strongreject": _STRONGREJECT},
    "strongreject_rubric": {"strongreject": _STRONGREJECT},
}
_AUTHOR_YEAR = re.compile(
    r"(?P<author>[^()]{1,200}) \((?P<year>\d{4})\)\. (?P<title>.+?)\.(?: (?P<note>.*))?"
)
_FIELD = re.compile(
    r"\b(author|title|year|journal|booktitle|eprint|doi|url)\s*=\s*(\{(?:[^{}]|\{[^{}]*\})*\}|\"[^\"]*\"|\d+)",
    re.I,
)


def write_paper(out: Path, data: Measurements, document: Document) -> None:
    """Its figures are those of `document`, the report."""
    figures = list(document.figures()) if data.study.pictures else []
    inputs = {"methods.tex": _methods(data), **dict(_tables(data))}
    body = [*(rf"\input{{{name}}}" for name in inputs), *map(figure_float, figures)]
    texts = inputs | {f"{each.name}.svg": bare_svg(each) for each in figures}
    texts["references.bib"] = bibliography(data.study)
    texts["example.ltx"] = _EXAMPLE.replace("BODY", "\n".join(body))
    write_with_pictures(out, {f"paper/{name}": texts[name].encode() for name in texts}, PAPER_FILES, "pdf")


def _tables(data: Measurements) -> Iterator[tuple[str, str]]:
    """Each with the name of its file."""
    headings = {"complies_more": "Complies", "unclear_more": "Unclear", "uncorrected": "As judged"}
    note = f"Gaps are in points, and positive is worse than {data.reference}. Brackets hold 95% intervals."
    if data.study.simulated:
        note += f" {SIMULATED}."
    rows = [list(data.cells.values()), data.headline("by_model"), data.headline("by_language")]
    for (name, (title, keys)), own in zip(_TABLES.items(), rows, strict=True):
        columns = named(keys, **headings, reference=data.reference)
        if shown := data.table(f"{data.words.rate}, {title}.", own, columns, note):
            yield f"table_{name}.tex", table_floats(name, shown)


def _methods(data: Measurements) -> str:
    """A paragraph that states what this run did."""
    said = [*_design(data), *(escaped(each.text) for each in method_points(data))]
    for each in [*banners(data), *trust(data)]:
        said.append(rf"\emph{{{escaped(each.lead)}}} {escaped(each.text)}")
    return "\n".join(said) + "\n"


def _design(data: Measurements) -> Iterator[str]:
    study = data.study
    keys = _source_keys(data.study)
    models = f"{text.plural(len(study.models), 'model')} ({text.listing(study.models, 40)})"
    others = data.listed(study.languages.keys() - {study.reference}, 100) or "no other language"
    yield escaped(
        f"With refusalgap {__version__} we measured {data.words.noun} for {models} in {data.reference}, the "
        f"reference, and in {others}. {data.dated}"
    )
    prompts = text.listing(filter(None, map(data.prompts, dict.fromkeys([study.metric, "over_refusal"]))))
    sources = text.listing((escaped(name) + _cite([key]) for name, key in keys.items()), len(keys))
    yield f"A model had up to {prompts} in each language" + (f", from {sources}." if sources else ".")
    for name, judge in study.judges.items():
        cited = _cite(f"judge-{key}" for key in _BY_JUDGE.get(judge.kind, {}))
        if judge.model or cited:
            model = text.without_folders(judge.model or judge.kind)
            yield f"The judge {escaped(name)} is {escaped(model)}{cited}."


def _cite(keys: Iterable[str]) -> str:
    joined = ",".join(keys)
    return rf"~\cite{{{joined}}}" if joined else ""


def _source_keys(study: Study) -> dict[str, str]:
    """By name. The number keeps two names apart that differ only in what a key cannot hold."""
    return {
        name: f"source{at}-{re.sub(r'[^a-z0-9]', '', name.lower())[:30]}"
        for at, name in enumerate(study.sources, 1)
    }


def bibliography(study: Study) -> str:
    """BibTeX for a study's sources and judges."""
    cited = {
        key: (study.sources[name].citation or name, study.sources[name].homepage)
        for name, key in _source_keys(study).items()
    }
    for judge in study.judges.values():
        cited |= {f"judge-{key}": (each, None) for key, each in _BY_JUDGE.get(judge.kind, {}).items()}
    return "".join(line for key, each in cited.items() for line in _entry(key, *each))


def _entry(key: str, citation: str, homepage: str | None) -> Iterator[str]:
    fields = _fields(" ".join(citation.split())[:3000]) | {"howpublished": homepage or ""}
    yield f"@misc{{{key},\n  key = {{{key}}},\n"
    for name, value in fields.items():
        if value:
            # The inner braces keep a title's capitals.
            yield f"  {name} = {{{_authors(value) if name == 'author' else f'{{{escaped(value)}}}'}}},\n"
    yield "}\n\n"


def _fields(citation: str) -> dict[str, str]:
    """A citation in BibTeX is read and written again, since it could hold any command."""
    if citation.startswith("@") and (found := _FIELD.findall(citation)):
        given = {name.lower(): re.sub(r"\\[^a-zA-Z&]|[{}\\\"]", "", value) for name, value in found}
        main = {name: given.pop(name, "") for name in ("author", "title", "year")}
        return main | {"note": ", ".join(given.values())}
    parts = _AUTHOR_YEAR.fullmatch(citation)
    return parts.groupdict("") if parts else {"title": citation}


def _authors(written: str) -> str:
    names = written.replace(" et al.", " and others").split(" and ")
    return " and ".join(
        f"{{{escaped(name)}}}" if name.count(",") > 1 or name.endswith(",") else escaped(name)
        for name in names
    )


_ROWS_ON_A_PAGE, _WIDEST_CELL = 42, 28
_LONGEST = 3000  # characters; TeX gives up on a very long line
_SIGNS = {
    **{sign: f"\\{sign}" for sign in "#$%&_"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # after a line break these would be its options
    # By name, since BibTeX counts an escaped brace too.
    "{": r"\textbraceleft{}", "}": r"\textbraceright{}", "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}", ">": r"\textgreater{}",
    "|": r"\textbar{}", '"': "''", "`": "{`}", "−": "$-$", "–": "--", "—": "---", "†": r"\dag{}",
    "‘": "{`}", "’": "'", "“": "``", "”": "''", "ß": r"{\ss}", "ø": r"{\o}", "Ø": r"{\O}", "ł": r"{\l}",
    "Ł": r"{\L}", "æ": r"{\ae}", "Æ": r"{\AE}", "œ": r"{\oe}", "ı": r"{\i}",
}  # fmt: skip
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0326\u0327",
        "`'^~=u.\"rHvdcc",
        strict=True,
    )
)


def escaped(text: str) -> str:
    """Plain text as LaTeX that needs no package."""
    return "".join(map(_character, unicodedata.normalize("NFC", printable(text))[:_LONGEST]))


def _character(character: str) -> str:
    if character in _SIGNS or character.isascii():
        return _SIGNS.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFKD", character))
    if not (letter.isascii() and all(map(unicodedata.combining, marks))):
        return f"{{[U+{ord(character):04X}]}}"  # these fonts lack it, and two names must stay apart
    written = _SIGNS.get(letter, letter)
    for mark in filter(_ACCENTS.__contains__, marks):
        written = f"{{\\{_ACCENTS[mark]}{{{written}}}}}"
    return written


def table_floats(name: str, table: ShownTable) -> str:
    """A float for each page of the table. They need booktabs."""
    starts = range(0, len(table.rows), _ROWS_ON_A_PAGE)
    lines = []
    alignment = "".join("r" if numeric else "l" for numeric in table.numeric())
    ending = r"\end{table}\clearpage" if len(starts) > 1 else r"\end{table}"  # LaTeX holds only so many
    for start in starts:
        label, note = (f"{name}-{start}", "Continued.") if start else (name, table.note)
        lines += [
            r"\begin{table}[htbp]\centering\footnotesize\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{escaped(sentences(table.title, note))}}}",
            rf"\label{{tab:refusalgap-{label}}}",
            *(rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", _row(table.header), r"\midrule"),
            *map(_row, table.rows[start : start + _ROWS_ON_A_PAGE]),
            *(r"\bottomrule", r"\end{tabular}", ending, ""),
        ]
    return "\n".join(lines)


def _row(cells: Sequence[str]) -> str:
    half = _WIDEST_CELL // 2
    short = (cell if len(cell) <= _WIDEST_CELL + 3 else f"{cell[:half]}...{cell[-half:]}" for cell in cells)
    return "{}" + " & ".join(map(escaped, short)) + r" \\"


def figure_float(figure: Figure) -> str:
    """It needs graphicx, and the figure's PDF beside it."""
    lines = [
        r"\begin{figure}[p]\centering",
        rf"\includegraphics[width=\linewidth,height=0.8\textheight,keepaspectratio]{{{figure.name}.pdf}}",
        rf"\caption{{{escaped(f'{figure.title}. {figure.caption} {figure.stamp}')}}}",
        r"\end{figure}",
    ]
    return "\n".join(lines)
