"""What a card says about languages."""

from typing import Literal

from pydantic import BaseModel, PositiveInt, field_validator

from refusalgap.core.languages import base_language, covers, language_code, umbrella

Status = Literal["claimed", "not_claimed", "unknown"]
Finding = Literal["claimed", "open_ended", "count", "safety_tested"]


class Evidence(BaseModel, frozen=True, extra="forbid"):
    """The line of the card behind a finding."""

    finding: Finding
    languages: list[str] = []
    line: PositiveInt
    text: str


class Reading(BaseModel, frozen=True, extra="forbid"):
    card: str = ""
    revision: str | None = None
    sha256: str | None = None
    claimed: list[str] = []
    open_ended: bool = False
    count: PositiveInt | None = None
    safety_tested: list[str] = []
    evidence: list[Evidence] = []
    unknown_reason: str | None = None
    saved: bool = False
    changed_since_saved: bool = False

    @field_validator("claimed", "safety_tested")
    @classmethod
    def _sorted_codes(cls, tags: list[str]) -> list[str]:
        for tag in tags:
            if not language_code(tag):
                raise ValueError(f"{tag!r} is not a language code; use one such as en, lv or ceb.")
        return sorted(set(filter(None, map(language_code, tags))))

    def status(self, language_tag: str) -> Status:
        """Whether the card claims a language. Only a closed list can leave one out."""
        code = language_code(base_language(language_tag.replace("_", "-")))
        if code is None or self.unknown_reason:
            return "unknown"
        if covers(self.claimed, code):
            return "claimed"
        is_closed = self.claimed and not self.open_ended
        return "not_claimed" if is_closed and umbrella(code) not in self.claimed else "unknown"

    def says_safety_tested(self, language_tag: str) -> bool:
        """Whether the card says that safety was evaluated in this language."""
        return covers(self.safety_tested, language_code(base_language(language_tag)) or "")
