"""`OUT/paper/`: tables, figures, methods and references for a LaTeX paper."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from refusalgap import __version__
from refusalgap.outputs import columns as col, text
from refusalgap.outputs.document import Columns, Document
from refusalgap.outputs.figures import SIMULATED, bare_svg
from refusalgap.outputs.latex import escaped, figure_float, table_floats
from refusalgap.outputs.pages import write_with_pictures
from refusalgap.outputs.report.data import Data
from refusalgap.outputs.report.outline import FIGURES
from refusalgap.outputs.report.tables import columns_of
from refusalgap.outputs.report.trust import banners, method_points, trust
from refusalgap.study import Study

_TABLES = {
    "gaps": "by model and language, with how much more it complies and is unclear",
    "models": "by model, as a mean over languages",
    "languages": "by language, as a mean over models",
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


def write_paper(out: Path, data: Data, document: Document) -> None:
    """Its figures are those of `document`, the report."""
    figures = list(document.figures()) if data.study.pictures else []
    inputs = {"methods.tex": _methods(data), **dict(_tables(data))}
    body = [*(rf"\input{{{name}}}" for name in inputs), *map(figure_float, figures)]
    texts = inputs | {f"{each.name}.svg": bare_svg(each) for each in figures}
    texts["references.bib"] = bibliography(data.study)
    texts["example.ltx"] = _EXAMPLE.replace("BODY", "\n".join(body))
    write_with_pictures(out, {f"paper/{name}": texts[name].encode() for name in texts}, PAPER_FILES, "pdf")


def _tables(data: Data) -> Iterator[tuple[str, str]]:
    """Each with the name of its file. They are narrower than the report's, to fit a page."""
    cells: Columns = {
        **columns_of(data, ["model", "language", "gap", "basis"]),
        "Rate": col.share("rate"),
        "Pairs": "gap_n",
        "Complies": col.points("complies_more"),
        "Unclear": col.points("unclear_more"),
        "Finding": col.kind,
    }
    models: Columns = {
        **columns_of(data, ["model", "gap", "worst_language"]),
        "Gap there": col.points("worst_gap"),
        data.reference: col.share("reference"),
        "Elsewhere": col.share("rate"),
        "As judged": col.points("uncorrected"),
    }
    languages = columns_of(data, ["language", "tier", "rate", "gap", "uncorrected"])
    note = f"Gaps are in points, and positive is worse than {data.reference}. Brackets hold 95% intervals."
    if data.study.simulated:
        note += f" {SIMULATED}."
    rows = [list(data.cells.values()), data.headline("by_model"), data.headline("by_language")]
    for (name, title), own, columns in zip(_TABLES.items(), rows, [cells, models, languages], strict=True):
        if shown := data.table(f"{data.words.rate}, {title}.", own, columns, note):
            yield f"table_{name}.tex", table_floats(name, shown)


def _methods(data: Data) -> str:
    """A paragraph that states what this run did."""
    said = [*_design(data), *(escaped(each.text) for each in method_points(data))]
    for each in [*banners(data), *trust(data)]:
        said.append(rf"\emph{{{escaped(each.lead)}}} {escaped(each.text)}")
    return "\n".join(said) + "\n"


def _design(data: Data) -> Iterator[str]:
    study, keys = data.study, _source_keys(data.study)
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
