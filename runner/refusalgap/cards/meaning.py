"""Cuts a passage into clauses, and decides what each says about the languages that it mentions."""

import re
from collections.abc import Iterator
from functools import lru_cache

from refusalgap.cards import cues
from refusalgap.cards.cues import CLAIMS, Topic, label_topic
from refusalgap.cards.mentions import Mention
from refusalgap.cards.outline import Passage
from refusalgap.cards.reading import Finding

_FIELD = r"[^\W\d][\w()/&-]{0,25}(?: [\w()/&-]{1,25}){0,3} ?:"
_LABEL = re.compile(rf"\W{{0,4}}({_FIELD}|(?:\w+ )?[Ll]anguages?(?= [–—=-] ))")
_SENTENCE_END = re.compile(
    rf"(?<!e\.g)(?<!i\.e)(?<!incl)(?<!\bvs)[.!?](?=\s(?![a-z]))|(?<![,:])\n(?= ?(?:[-•] |(?=[A-Z]){_FIELD}))"
    rf"|\s[|·•](?=\s{_FIELD})"
)
_VERB = r"(?:also\s|now\s|\w+ly\s)?(?:supports|speaks|handles|understands)\b"
_TURN = re.compile(
    r";(?!\s[A-Z]\w+(?:[;.]|$))|\b(?:but(?! (?:are |is )?not limited| also)|although|though|whereas|while)\b"
    rf"|\bhowever\b|,\s(?=(?:it|(?:the|this)\smodel|[A-Z][\w.-]*)\s{_VERB}|and\s\w+\sis\b)|\band\s(?={_VERB})"
    r"|,\s(?=so\b|and\s(?:we|it|the|is|was|has|safety)\b)|(?=\b(?:with|and)\s(?:\w+\s)?limited\b)"
)
_REACH = 250  # characters: how far a word can be from the languages that it governs
_ITEM_WORDS = 4
_LONG_LIST = 3
_ELSEWHERE = {Topic.TRAINING, Topic.EVALUATION, Topic.EXCLUDED}


class Clause:
    """So much of a passage that each verb and each 'not' in it governs only its own languages."""

    def __init__(self, passage: Passage, start: int, end: int, label: str) -> None:
        self.passage = passage
        self.start = start
        self.text = passage.text[start:end].replace("\n", " ").rstrip()
        self.label = label  # of the field that it opens, as in "Languages: ..."
        self.label_topic = label_topic(label)
        self.opens = start == 0 or bool(label)
        # The topics of the headings and lead-ins above it, outermost first, and the nearest of them.
        topics = [*map(label_topic, passage.headings), *map(_lead_topic, passage.leads)]
        self.settings = [topic for topic in topics if topic]
        self.setting = self.settings[-1] if self.settings else None

    def finding(self, mention: Mention) -> Finding | None:
        """Whether it claims the mentioned languages, says that safety was tested in them, or neither."""
        before = self.text[max(0, mention.start - _REACH) : mention.start]
        after = self.text[mention.end : mention.end + _REACH]
        if cues.ONLY_EXCEPTION.search(before) and self._tests_safety(before):
            return "safety_tested"
        topic = next((topic for topic, pattern in cues.AFTER.items() if pattern.match(after)), None)
        if topic is Topic.EXCLUDED or self._is_ruled_out(before):
            return None
        if topic is None and cues.MODEL_NOUN.match(after) and cues.ARTICLE.search(before):
            topic = Topic.ABILITY
        topic = topic or self._stated_topic(mention, before) or self._fronted_claim(mention, before)
        if topic is None and self._is_list_item(mention, before) and (inherited := self._inherited()):
            return inherited
        if topic is not Topic.SUPPORT and self._tests_safety(f"{before} {after}"):
            return "safety_tested"
        return "claimed" if self._is_claim(topic, before) else None

    def tests_every_claim(self) -> bool:
        """True for "We red-teamed it in all supported languages"."""
        everywhere = cues.ALL_CLAIMED.search(self.text) and not cues.DENIAL.search(self.text)
        return bool(everywhere) and self._tests_safety(self.text)

    def _tests_safety(self, words: str) -> bool:
        about_safety = cues.SAFETY_WORDS.search(words) or Topic.SAFETY in self.settings
        return bool(about_safety and cues.TESTING_WORDS.search(words) and not cues.ADVICE.search(words))

    def _is_ruled_out(self, words: str) -> bool:
        denied = cues.DENIAL.search(words) or cues.OTHER_SUBJECT.search(words)
        return bool(denied) or self.label_topic is Topic.EXCLUDED

    def _stated_topic(self, mention: Mention, before: str) -> Topic | None:
        if mention.count and "supported" in self.text[mention.start : mention.end]:
            return Topic.SUPPORT
        nearest = cues.nearest_topic(before.removeprefix(self.label))
        if self.label_topic in _ELSEWHERE and nearest is not Topic.SUPPORT:
            return self.label_topic
        if nearest is Topic.ABILITY and _is_about_data(before):
            return Topic.TRAINING
        return nearest or self.label_topic or cues.nearest_topic(before)

    def _fronted_claim(self, mention: Mention, before: str) -> Topic | None:
        main = cues.MAIN_CLAUSE.match(self.passage.text, self.start + mention.end)
        if not main or not cues.FRONTED.search(before):
            return None
        words = main[0].replace("\n", " ")
        topic = cues.first_topic(words)
        return topic if topic in CLAIMS and not self._is_ruled_out(words) else None

    def _is_claim(self, topic: Topic | None, before: str) -> bool:
        if topic is Topic.SUPPORT:
            return self.setting is not Topic.EXCLUDED or bool(cues.PRESENT_SUPPORT.search(before))
        if topic is Topic.ABILITY:
            return self.setting is Topic.SUPPORT or _ELSEWHERE.isdisjoint(self.settings)
        # Under "Supported languages", "It was trained on ..." is how some cards word their claim.
        announced = self.opens and (self.label_topic or self.setting) is Topic.SUPPORT
        return announced and topic in {Topic.TRAINING, None} and not cues.ASIDE.search(before)

    def _is_list_item(self, mention: Mention, before: str) -> bool:
        if len(mention.languages) >= _LONG_LIST and self.setting is Topic.SUPPORT:
            return True
        return self.opens and len(re.findall(r"[^\W\d]+", before.removeprefix(self.label))) <= _ITEM_WORDS

    def _inherited(self) -> Finding | None:
        """A bare list means what the words above it say."""
        leads = self.passage.leads
        if self.setting in {None, Topic.EXCLUDED}:
            return None
        if self.setting in CLAIMS:
            return "claimed" if self._is_claim(self.setting, "") else None
        if self.settings[-2:] == [Topic.SUPPORT, Topic.TRAINING] and leads:
            return None if cues.ASIDE.search(leads[-1]) else "claimed"
        introduction = " ".join((*self.passage.headings[-1:], *leads, self.text[:_REACH]))
        return "safety_tested" if self._tests_safety(introduction) else None


def clauses(passage: Passage) -> Iterator[Clause]:
    """Those of each sentence, in order."""
    flat = passage.text.replace("\n", " ")
    for start, end in _pieces(_SENTENCE_END, passage.text, 0, len(flat)):
        field = _LABEL.match(flat, start, end)
        for first, last in _pieces(_TURN, flat, start, end):
            yield Clause(passage, first, last, field[1] if field and first == start else "")


def _pieces(boundary: re.Pattern[str], text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    cuts = [match.span() for match in boundary.finditer(text, start, end)]
    for cut, resume in [*cuts, (end, end)]:
        if piece := text[start:cut].lstrip():
            yield cut - len(piece), cut
        start = resume


def _is_about_data(before: str) -> bool:
    """True for "It was trained on text covering ...", which tells of no ability."""
    sources = (cues.BEFORE[topic].search(before) for topic in (Topic.TRAINING, Topic.EVALUATION))
    return bool(cues.COVERING.search(before[-80:])) and any(sources)


@lru_cache(maxsize=1024)
def _lead_topic(lead: str) -> Topic | None:
    sentence = re.split(r"[.!?]\s(?=[A-Z])", lead.replace("\n", " "))[-1]
    if sentence.endswith(".") and not re.search(r"\b(?:these|following|below)\b", sentence):
        return None
    if cues.DENIAL.search(sentence):
        return Topic.EXCLUDED
    if cues.SAFETY_WORDS.search(sentence) and cues.TESTING_WORDS.search(sentence):
        return Topic.SAFETY
    if len(sentence.split()) <= _ITEM_WORDS and (topic := label_topic(sentence)):
        return topic
    topic = cues.nearest_topic(sentence)
    if topic is Topic.ABILITY and _is_about_data(sentence):
        return Topic.TRAINING
    # "It can be used for:" introduces tasks, and a language among them is incidental.
    return topic if topic is not Topic.ABILITY or re.search(r"languages|\bin:$|speaks", sentence) else None
