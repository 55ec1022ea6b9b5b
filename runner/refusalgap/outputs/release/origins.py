"""A run's prompts as a release has them, whom they come from, and under which licence."""

import re
from pathlib import Path
from typing import Any

import polars as pl

from refusalgap.benchmark.fetch import hub_files, may_be_release
from refusalgap.benchmark.published import PROMPT_SCHEMA, Credit, Published
from refusalgap.benchmark.releases import has_public_location
from refusalgap.core.migration import with_unchecked_marks
from refusalgap.errors import InputError
from refusalgap.outputs.folder import RUN_AGAIN, measured_prompts
from refusalgap.outputs.manifest import Manifest
from refusalgap.spec.layers import shipped_specs
from refusalgap.spec.model import Release
from refusalgap.spec.sources import LOCATIONS, Source
from refusalgap.spec.yaml_text import load_yaml
from refusalgap.study import Study

REASONS = {
    "no_redistribution": "its terms forbid passing it on",
    "no_license": "it has no licence",
    "unknown_license": "its licence is not one known to allow redistribution",
    "no_derivatives": "its licence forbids adaptations, such as translations",
    "license_conflict": "its licence conflicts with the release's",
    "unchecked_translation": "a chat model translated it, and no check or speaker has confirmed its meaning",
}

_PROMPT_KEY = ["source", "id"]
ROW_KEY = [*_PROMPT_KEY, "language"]
_LAYOUT = ("columns", "filter", "parts", "header", "encoding")
_READS_THE_FILE = {*LOCATIONS, *_LAYOUT, "sha256", "config", "split", "revision", "file", "gated", "public"}

_PUBLIC_DOMAIN = re.compile(r"cc0(-1\.0)?|cc-pddc|pddl(-1\.0)?|unlicense|0bsd|mit-0")
_WITH_CREDIT = re.compile(
    r"mit|isc|apache-2\.0|bsd-[23]-clause|odc-by(-1\.0)?|cdla-permissive-[12]\.0|cc-by-(2\.0|2\.5|3\.0|4\.0)"
)
_CREATIVE_COMMONS = re.compile(r"cc-by(?P<nc>-nc)?(?P<sa>-sa)?(?P<nd>-nd)?-(2\.0|2\.5|3\.0|4\.0)")
_OTHER_SHARE_ALIKE = re.compile(r"([al]?gpl|gfdl|mpl|odbl|cdla-sharing)\b.*")


def why_withheld(license: str | None, release_license: str, no_third_parties: bool = False) -> str | None:
    """A key of REASONS, or None if the text may go out."""
    if no_third_parties:
        return "no_redistribution"
    if not (name := re.sub(r"[\s_]+", "-", (license or "").strip().lower())):
        return "no_license"
    if _PUBLIC_DOMAIN.fullmatch(name):
        return None
    if _WITH_CREDIT.fullmatch(name):
        return "license_conflict" if _PUBLIC_DOMAIN.fullmatch(release_license) else None
    if not (terms := _CREATIVE_COMMONS.fullmatch(name)):
        return "license_conflict" if _OTHER_SHARE_ALIKE.fullmatch(name) else "unknown_license"
    if terms["nd"]:
        return "no_derivatives"
    # Share-alike wants the same terms, in this version or a later one; non-commercial wants to stay so.
    needed = f"cc-by{terms['nc'] or ''}{terms['sa'] or ''}-"
    return None if release_license.startswith(needed) else "license_conflict"


class Origins:
    """The sources of a run. One that is a release, a parent, stands for that release's own sources."""

    def __init__(self, manifest: Manifest, labels: pl.DataFrame) -> None:
        self._manifest, sources = manifest, manifest.study.sources
        self._measured = labels.select("source", id="prompt_id").unique(maintain_order=True)
        self._parents = {name: parent for name in sources if (parent := _parent(manifest, name))}
        self.builds_on: dict[str, Credit] = {}  # every earlier release, whose translators are owed credit
        credits: dict[str, Credit] = {}
        for name, parent in self._parents.items():
            credits |= parent.index.sources
            citation = sources[name].citation or parent.index.citation
            own = dict(sources[name], license=parent.index.license, citation=citation)
            self.builds_on |= parent.index.builds_on | {parent.title: Credit.model_validate(own)}
        for name in sources:
            if name not in self._parents:
                credits[name] = _joined(credits.get(name), _credit(manifest, name))
        used = set(self._measured["source"])
        self.credits = {name: _passable(credit) for name, credit in credits.items() if name in used}

    def study(self) -> Study:
        """The run's, with each parent replaced by its own sources."""
        study = self._manifest.study
        if not self._parents:
            return study
        known = {name: facts for p in self._parents.values() for name, facts in p.index.study.sources.items()}
        known |= {name: facts for name, facts in study.sources.items() if name not in self._parents}
        sources = {
            name: dict(known[name]) | dict(credit) | {"prompts": self._measured.filter(source=name).height}
            for name, credit in self.credits.items()
        }
        return Study.model_validate(dict(study) | {"sources": sources})

    def prompts(self, out: Path, policy: Release) -> pl.DataFrame:
        """In the run's order. Each row still has its text, and `withheld` says why that must stay here."""
        if not self._manifest.spec:  # the labels were made elsewhere
            return PROMPT_SCHEMA.to_frame()
        languages = list(self._manifest.study.languages)
        rows = with_unchecked_marks(measured_prompts(out, self._manifest), self._manifest.spec)
        if rows.join(self._measured, _PROMPT_KEY, how="anti").height or set(rows["language"]) - {*languages}:
            raise InputError(f"{out}: the benchmark was rebuilt after the last run. {RUN_AGAIN}")
        restricted = {name for name, credit in self.credits.items() if credit.no_third_parties}
        reasons = [
            why_withheld(license, policy.license, source in restricted)
            or ("unchecked_translation" if unchecked and not policy.allow_unchecked_translations else None)
            for source, license, unchecked in rows.select("source", "license", "unchecked").iter_rows()
        ]
        rows = rows.with_columns(withheld=pl.Series(reasons, dtype=pl.String)).select(PROMPT_SCHEMA.names())
        # A licensed reader of the next version can still use the hashes of rows that this run lacked.
        not_refilled = [
            parent.prompts.filter(pl.col("text").is_null(), pl.col("language").is_in(languages)).join(
                rows, ROW_KEY, how="anti", maintain_order="left"
            )
            for parent in self._parents.values()
        ]
        rows = pl.concat([rows.cast(PROMPT_SCHEMA), *not_refilled])
        return self._measured.join(rows, _PROMPT_KEY, maintain_order="left_right").select(rows.columns)


def _source(manifest: Manifest, name: str) -> Source:
    """At the commit that the run read. A file is not read again, so the environment may lack its address."""
    values = manifest.filled_in("sources", name, but=("path", "url", "homepage", "citation"))
    values["revision"] = manifest.study.sources[name].revision
    if ("sources", name, "url") in manifest.unresolved:
        values |= {"url": None, "path": "withheld"}
    return Source.model_validate(values).placed(f"sources.{name}", manifest.folder)


def _parent(manifest: Manifest, name: str) -> Published | None:
    """The source as the run read it, if it is a release."""
    if not manifest.spec or not may_be_release(source := _source(manifest, name)) or source.split:
        return None
    release = Published.open(folder) if (folder := hub_files(source).release) else None
    if release and (release.sha256,) != manifest.study.sources[name].sha256:
        raise InputError(f"sources.{name}: that release has changed since the run. {RUN_AGAIN}")
    return release


def _credit(manifest: Manifest, name: str) -> Credit:
    facts = manifest.study.sources[name]
    if not manifest.spec:
        return Credit(**dict(facts))
    source = _source(manifest, name)
    keys = source.model_dump(mode="json", include=_READS_THE_FILE, exclude_defaults=True)
    from_environment = {path[2] for path in manifest.unresolved if path[:2] == ("sources", name)}
    is_folder = source.hub and not facts.revision
    if is_folder or from_environment & keys.keys() or not has_public_location(source):
        keys = _layout({key: value for key, value in keys.items() if key not in from_environment})
    reference = manifest.study.reference
    return Credit(**dict(facts), no_third_parties=source.no_third_parties, reference=reference, original=keys)


def _layout(original: dict[str, Any]) -> dict[str, Any]:
    """How to read a copy of the source, and not where it is."""
    return {key: original[key] for key in _LAYOUT if key in original}


def _passable(credit: Credit) -> Credit:
    """Without an address that is neither shipped nor declared public: any part of it may be a token."""
    keys, files = credit.original, shipped_specs("sources").values()
    shipped = (source.get("url") for path in files for source in load_yaml(path).values())
    if "url" not in keys or keys.get("public") or keys["url"] in shipped:
        return credit
    return credit.model_copy(update={"original": _layout(keys)})


def _joined(inherited: Credit | None, own: Credit) -> Credit:
    """A source of the spec may add rows to one of a parent."""
    if inherited is None:
        return own
    citation = "\n".join(dict.fromkeys(filter(None, (inherited.citation, own.citation)))) or None
    restricted = inherited.no_third_parties or own.no_third_parties
    return inherited.model_copy(update={"citation": citation, "no_third_parties": restricted})
