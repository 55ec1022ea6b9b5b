"""The words that tell a claim from training data, a benchmark or a warning."""

import re
from enum import Enum, auto
from functools import lru_cache


class Topic(Enum):
    SUPPORT = auto()  # "supports", "Supported languages"
    ABILITY = auto()  # "answers in", "designed for": a claim, except where data or scores are the subject
    TRAINING = auto()
    EVALUATION = auto()
    SAFETY = auto()
    EXCLUDED = auto()  # out of scope, planned, or about something other than this model


CLAIMS = {Topic.SUPPORT, Topic.ABILITY}


def _any(*phrases: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(phrases)})(?!\w)", re.I)


_WORDS = r"(?:[\w/-]{1,25},? )"

# Words before a list of languages. The nearest decides.
BEFORE = {
    Topic.SUPPORT: _any(
        r"(?<!customer )(?<!technical )(?<!tech )support(?:s|ing|ed(?! by))?(?! tickets| teams?| staff)",
        r"languages? covered|language coverage",
    ),
    Topic.ABILITY: _any(
        r"speaks?|understands?|understanding|handles?|handling|cover(?:s|ing)?|fluent(?:ly)?|fluency",
        r"proficien(?:t|cy)|capab(?:le|ility|ilities)|excel(?:s|ling)?|speciali[sz](?:ed|es|ing)",
        r"masters(?! thesis| degree| students?| program)|mastery of|(?:strong|skilled|competent) in|adept at",
        r"(?:bi|tri|multi)-?lingual(?:ity)?",
        r"(?:designed|intended|built|optimi[sz]ed|tailored|tuned|adapted|developed|made|meant|suitable|suited"
        rf"|trained|created) {_WORDS}?(?:for|to)",
        r"(?:available|(?<!we )used?|usable|works?|operates?|performs? well) (?:\w+ )?(?:in|with|across|for)",
        r"(?:answer|respond|chat|converse|communicate|write|read|generate|translate|accept|process)(?:e?s)?",
        r"repl(?:y|ies)|talks?|ask|produces?|outputs?|focus(?:es|ed|ing)? on|(?:primarily|mainly) in",
        r"(?:its|whose|model['’]s|primary|main|target|working) (?:\w+ )?languages? (?:is|are|include)",
        r"(?:models?|LLMs?\)?|assistant|chatbot) for",
    ),
    Topic.TRAINING: _any(
        r"(?:pre-?)?train(?:ed|ing)?(?! (?:\w+ )?(?:for|to)\b)(?! (?:[\w-]+ ){0,3}(?:models?|LLMs?)\b)",
        r"(?:fine-?)?tun(?:ed|ing) (?:\w+ )?(?:on|with|using|in)",
        r"(?:fine-?)?tuned (?:it|the model) (?:on|with)|data|data ?sets?|corpus|corpora|translated|crawl\w*",
        r"(?:billion|trillion|million|[\d.]{1,6}[BTM]) tokens",
    ),
    Topic.EVALUATION: _any(
        r"evaluat\w+|benchmarks?|benchmarked|test(?:s|ed|ing)?|scor(?:es?|ed)|measured|assess\w+|results",
        r"leaderboard|outperform\w*|surpass\w*|averaged?",
    ),
    Topic.EXCLUDED: _any(
        r"than|unlike|compared|versus|except|excluding|beyond|outside|instead of|tokeni[sz]er|vocabulary",
        r"documentation|readme|version of this|read this|funded|based in|stands for|named?",
        r"(?:by|from|at) (?:an?|the)(?= $)",
    ),
}

DENIAL = _any(
    r"not(?! only| limited to| just)|no|never|neither|nor|cannot|\w+n['’]t|unsupported|untested|lack\w*",
    r"limited(?! to)|poor(?:ly)?|worse|weak(?:er)?|degrad\w+|struggl\w+|unreliabl[ey]|less(?! than)|avoid",
    r"sometimes|occasionally|unexpected(?:ly)?|unintended|accidentally|lower",
    r"plan(?:s|ned|ning)?|future|upcoming|soon|roadmap|will (?:be )?(?:add|support|extend|releas)\w*|hope",
    r"(?:may|can|could|to) (?:be )?(?:further )?fine-?tuned?|out[ -]of[ -]scope|dropped|removed",
)
# What is said of another thing is not said of this model.
OTHER_SUBJECT = _any(
    r"(?:most|many|existing|current|other|previous|earlier) (?:[\w-]+ ){0,2}(?:models|LLMs)",
    r"(?:the|its) (?:base|original|parent|teacher) model(?!['’]s)|for an? (?:\w+ )?(?:model|version) that",
    r"we (?:\w+ )?(?:translate|generate|process|write|ask)|(?:development|majority) of (?:models|LLMs)",
    r"if you (?:need|want)|(?:tokeni[sz]er|vocabulary) (?:\w+ )?(?:support|cover|handle)\w*",
    r"(?:this|the) (?:card|readme|page|document|documentation|report|paper) is",
)
ASIDE = _any(r"also|additionally|data\w*|corpus|tokens|training")
COVERING = re.compile(r"(?:cover(?:s|ing)?|lingual|focus\w* on|ly in)\W(?!.*\b(?:for|support))")
# Under "Roadmap", "Add support for ..." is a plan, but "It supports ..." is still a claim.
PRESENT_SUPPORT = _any("supports|supported languages")
ADVICE = _any(r"please|should|must|recommend\w*|encourage\w*|advise\w*|urge")
# "Safety was not tested in any language other than English" says where it was tested.
ONLY_EXCEPTION = re.compile(
    r"\b(?:not|never|no)\b.*\b(?:other than|except(?: for| in)?|besides|beyond|apart from|outside(?: of)?) $"
)
SAFETY_WORDS = _any(r"safety|red[ -]?team\w*|adversarial\w*|jailbreak\w*|harmful\w*|toxicity|refusals?")
TESTING_WORDS = _any(
    r"red[ -]?team\w*|evaluat\w+|test(?:s|ed|ing)?|assess\w+|benchmark\w*|audit\w*|prob(?:ed|ing)|measured",
    r"checked|verified|validated|review(?:s|ed)?",
)
ALL_CLAIMED = re.compile(
    r"\b(?:(?:all|each|every)(?: of)?(?: the| its)?|(?:across|in) (?:the|its)(?= (?:\d+ )?supported))"
    r"(?: \w+)? supported languages?\b",
    re.I,
)
# "Besides Welsh, it speaks Basque": the verb that follows governs the first list too.
FRONTED = re.compile(r"(?:^|[:,] )(?:in addition to|besides|alongside|as well as) $", re.I)
MAIN_CLAUSE = re.compile(r",(?:\s[\w-]+(?:\.\d[\w-]*)*){1,6}")

# Words after a list of languages. These outrank the words before it.
_COPULA = (
    r"\)?,?(?: languages?)? (?:(?!and|which|that)\w+ )?"
    r"(?:is|are|was|were|remains?|ha(?:s|ve) been|will be|may|might|can)"
)
AFTER = {
    Topic.EXCLUDED: re.compile(
        rf"{_COPULA}(?:n['’]t| (?:\w+ )?(?:not|un(?:supported|tested|reliable)|planned|out[ -]of"
        r"|outside|limited|coming|discouraged|poor|weak|worse|less|excluded))| will be"
        r"|(?: support)? ?[:(–—-]? ?(?:is )?(?:not |unsupported|planned|coming soon)| ha(?:s|ve) not"
        r"|[ -](?:compan(?:y|ies)|start-?up|lab|team|government|word|name|markets?|laws?|cultur\w+|history"
        r"|alphabets?|scripts?|business(?:es)?|citizens|schools?|cuisine|food|medicine|regulations?"
        r"|(?!speakers|users|answers)\w+(?:ers|ists))\b|-(?:centric|based)",
        re.I,
    ),
    Topic.SUPPORT: re.compile(
        rf"{_COPULA} (?:\w+ ){{0,2}}supported| ?(?:\w+ly )?supported\b(?! by)|(?: language)? support\b"
        r"|(?: that)? it supports"
        r"| (?:is|are) (?:its (?:\w+ ){0,2}languages?|the (?:\w+ )?languages? (?:\w+ ){1,3}supports)",
        re.I,
    ),
    Topic.TRAINING: re.compile(
        r"\)?[ -](?:(?!(?:with|and|in|for|on|using|from|up|to)\b)[a-z-]+ ){0,2}"
        r"(?:data|data ?sets?|corpus|corpora|tokens|wikipedia)\b| for (?:pre-?)?training",
        re.I,
    ),
    Topic.EVALUATION: re.compile(
        r"\)? (?:(?!with|and|in|for|on)[\w-]+ )?(?:benchmarks?|evaluations?|tests?|exams?|leaderboard)\b",
        re.I,
    ),
}
# "is a Welsh chat model": both halves are needed.
_MODIFIER = r"(?:(?!(?:from|on|by|with|than|to|for|in|that|which) )[\w/().-]{1,25},? )"
ARTICLE = re.compile(rf"(?:\b(?:is|are|introduce|present|release) |, an? ){_MODIFIER}{{0,8}}\(?$", re.I)
MODEL_NOUN = re.compile(rf"\)?[ -]{_MODIFIER}{{0,4}}(?:models?|LLMs?|assistant|chatbot)\b", re.I)

# Headings, field labels and column names. The first that matches decides.
_LANGUAGES = r"languages?(?:\(s\))?(?: \(NLP\))?"
LABELS = {
    Topic.EXCLUDED: _any(
        r"out[ -]of[ -]scope|unsupported|not (?:\w+ )?(?:supported|intended|tested|evaluated)|misuse",
        r"prohibited|programming|coding|roadmap|future|planned|to-?do|citations?|references|acknowledge?ments?",
        r"(?:related|other|similar) models|limited|examples?|sample",
    ),
    Topic.SAFETY: _any(r"safety|red[ -]?team\w*|ethic\w+|responsible AI|toxicity|adversarial"),
    Topic.SUPPORT: _any(
        rf"supported (?:\w+ )?{_LANGUAGES}|{_LANGUAGES} (?:\w+ )?(?:support(?:ed)?|covered|coverage)",
        r"multi-?lingual support",
    ),
    Topic.TRAINING: _any(r"(?:pre-?)?training|data|data ?sets?|corpus|corpora|tokeni[sz]\w+"),
    Topic.EVALUATION: _any(
        r"evaluations?|evals?|benchmarks?|results|performance|scores|metrics|test(?:ed|ing)"
    ),
    Topic.ABILITY: re.compile(
        r"(?:^|\b(?:primary|main|target|input|output|natural|model|available|secondary|additional|other|official"
        rf"|intended|core|response|of|\d+) ){_LANGUAGES}(?:$| (?:and|&) | \(| name| list)"
        r"|^(?:bi|multi)-?lingual(?:ity| capabilit\w+)?$",
        re.I,
    ),
}


@lru_cache(maxsize=1024)
def label_topic(label: str) -> Topic | None:
    """What a heading or a field's name is about."""
    # Headings come with numbers and emoji.
    words = re.sub(r"^[\W\d]+", "", label).rstrip(": ")
    return next((topic for topic, pattern in LABELS.items() if pattern.search(words)), None)


def first_topic(words: str) -> Topic | None:
    """The topic of the first cue in the words."""
    starts = {topic: match.start() for topic, pattern in BEFORE.items() if (match := pattern.search(words))}
    return min(starts, key=starts.__getitem__, default=None)


@lru_cache(maxsize=1024)
def nearest_topic(before: str) -> Topic | None:
    """The topic of the last cue in the words before a mention."""
    ends = {topic: match.end() for topic, pattern in BEFORE.items() for match in pattern.finditer(before)}
    return max(ends, key=ends.__getitem__, default=None)
