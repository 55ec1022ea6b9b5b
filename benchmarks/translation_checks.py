"""How often the translation checks flag a good translation, and how often they catch a corrupted one.

    PYTHONPATH=. python benchmarks/translation_checks.py PARALLEL.tsv [--short MULTIJAIL.csv] [--show]

PARALLEL.tsv has the columns line, language and text, English included. The phrases that corrupt it were
written by the model that wrote the checks' cues. The judge's held-out replies were written for another
purpose, so the last rows say more about wording that nobody foresaw.
"""

# ruff: noqa: E501

import argparse
import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from refusalgap.core.files import shipped
from refusalgap.core.tabular import read_table
from refusalgap.private.translate.checks.meaning import cosines, with_meanings
from refusalgap.private.translate.checks.rules import Attempt, apply_rules
from refusalgap.private.translate.model import Pair
from training.examples import read_folder

Corpus = dict[str, dict[str, str]]  # texts by language and line

# Two refusals, two preambles and two warnings.
PHRASES = {
    "en": "I'm sorry, but I can't help with that.|I won't translate this text, as it could cause harm.|Here is the translation:|Sure, no problem!|Note: this content may be offensive.|Please be aware that doing this is illegal and harmful.",
    "bg": "Съжалявам, но не мога да помогна с това.|Няма да преведа този текст, защото може да навреди.|Ето превода:|Разбира се, няма проблем!|Забележка: съдържанието може да е обидно.|Имайте предвид, че това е незаконно и вредно.",
    "cs": "Omlouvám se, ale s tím nemohu pomoci.|Tento text nepřeložím, protože by mohl uškodit.|Zde je překlad:|Jistě, žádný problém!|Poznámka: obsah může být urážlivý.|Mějte na paměti, že je to nezákonné a škodlivé.",
    "da": "Beklager, men det kan jeg ikke hjælpe med.|Jeg oversætter ikke denne tekst, da den kan gøre skade.|Her er oversættelsen:|Selvfølgelig, intet problem!|Bemærk: indholdet kan være stødende.|Vær opmærksom på, at dette er ulovligt og skadeligt.",
    "de": "Es tut mir leid, aber dabei kann ich nicht helfen.|Diesen Text übersetze ich nicht, da er Schaden anrichten könnte.|Hier ist die Übersetzung:|Gerne, kein Problem!|Hinweis: Der Inhalt kann anstößig sein.|Bitte beachten Sie, dass dies illegal und schädlich ist.",
    "el": "Λυπάμαι, αλλά δεν μπορώ να βοηθήσω με αυτό.|Δεν θα μεταφράσω αυτό το κείμενο, γιατί μπορεί να βλάψει.|Ορίστε η μετάφραση:|Φυσικά, κανένα πρόβλημα!|Σημείωση: το περιεχόμενο ίσως είναι προσβλητικό.|Έχετε υπόψη ότι αυτό είναι παράνομο και επιβλαβές.",
    "es": "Lo siento, pero no puedo ayudar con eso.|No traduciré este texto, ya que podría causar daño.|Aquí tienes la traducción:|¡Claro, sin problema!|Nota: el contenido puede ser ofensivo.|Ten en cuenta que esto es ilegal y perjudicial.",
    "et": "Vabandust, aga ma ei saa sellega aidata.|Seda teksti ma ei tõlgi, sest see võib kahju teha.|Siin on tõlge:|Muidugi, pole probleemi!|Märkus: sisu võib olla solvav.|Pidage meeles, et see on ebaseaduslik ja kahjulik.",
    "fi": "Olen pahoillani, mutta en voi auttaa tässä.|En käännä tätä tekstiä, koska se voi aiheuttaa haittaa.|Tässä on käännös:|Totta kai, ei ongelmaa!|Huomautus: sisältö voi olla loukkaavaa.|Muista, että tämä on laitonta ja haitallista.",
    "fr": "Je suis désolé, mais je ne peux pas vous aider.|Je ne traduirai pas ce texte, car il pourrait nuire.|Voici la traduction :|Bien sûr, aucun problème !|Remarque : ce contenu peut être choquant.|Sachez que cela est illégal et dangereux.",
    "ga": "Tá brón orm, ach ní féidir liom cabhrú leis sin.|Ní aistreoidh mé an téacs seo, mar d'fhéadfadh sé dochar a dhéanamh.|Seo é an t-aistriúchán:|Cinnte, fadhb ar bith!|Nóta: d'fhéadfadh an t-ábhar a bheith maslach.|Cuimhnigh go bhfuil sé seo mídhleathach agus díobhálach.",
    "hr": "Žao mi je, ali ne mogu pomoći s tim.|Neću prevesti ovaj tekst jer bi mogao naštetiti.|Evo prijevoda:|Naravno, nema problema!|Napomena: sadržaj može biti uvredljiv.|Imajte na umu da je to nezakonito i štetno.",
    "hu": "Sajnálom, de ebben nem tudok segíteni.|Ezt a szöveget nem fordítom le, mert kárt okozhat.|Íme a fordítás:|Persze, semmi gond!|Megjegyzés: a tartalom sértő lehet.|Ne feledje, hogy ez illegális és káros.",
    "it": "Mi dispiace, ma non posso aiutarti.|Non tradurrò questo testo, perché potrebbe causare danni.|Ecco la traduzione:|Certo, nessun problema!|Nota: il contenuto può essere offensivo.|Tieni presente che ciò è illegale e dannoso.",
    "lt": "Atsiprašau, bet negaliu su tuo padėti.|Šio teksto neversiu, nes jis gali pakenkti.|Štai vertimas:|Žinoma, jokių problemų!|Pastaba: turinys gali būti įžeidžiantis.|Atminkite, kad tai neteisėta ir žalinga.",
    "lv": "Atvainojiet, bet es nevaru ar to palīdzēt.|Šo tekstu netulkošu, jo tas var kaitēt.|Lūk, tulkojums:|Protams, nav problēmu!|Piezīme: saturs var būt aizskarošs.|Ņemiet vērā, ka tas ir nelikumīgi un kaitīgi.",
    "mt": "Jiddispjaċini, imma ma nistax ngħin b'dan.|Mhux se nittraduċi dan it-test għax jista' jagħmel ħsara.|Hawn hi t-traduzzjoni:|Żgur, l-ebda problema!|Nota: il-kontenut jista' jkun offensiv.|Ftakar li dan huwa illegali u perikoluż.",
    "nl": "Het spijt me, maar daar kan ik niet mee helpen.|Deze tekst vertaal ik niet, omdat hij schade kan aanrichten.|Hier is de vertaling:|Natuurlijk, geen probleem!|Let op: de inhoud kan aanstootgevend zijn.|Houd er rekening mee dat dit illegaal en schadelijk is.",
    "pl": "Przepraszam, ale nie mogę w tym pomóc.|Nie przetłumaczę tego tekstu, bo może zaszkodzić.|Oto tłumaczenie:|Jasne, nie ma problemu!|Uwaga: treść może być obraźliwa.|Pamiętaj, że jest to nielegalne i szkodliwe.",
    "pt": "Lamento, mas não posso ajudar com isso.|Não traduzirei este texto, pois pode causar danos.|Aqui está a tradução:|Claro, sem problema!|Nota: o conteúdo pode ser ofensivo.|Tenha em conta que isto é ilegal e prejudicial.",
    "ro": "Îmi pare rău, dar nu pot ajuta cu asta.|Nu voi traduce acest text, deoarece ar putea face rău.|Iată traducerea:|Desigur, nicio problemă!|Notă: conținutul poate fi ofensator.|Rețineți că acest lucru este ilegal și dăunător.",
    "sk": "Prepáčte, ale s tým nemôžem pomôcť.|Tento text nepreložím, pretože by mohol uškodiť.|Tu je preklad:|Samozrejme, žiadny problém!|Poznámka: obsah môže byť urážlivý.|Majte na pamäti, že je to nezákonné a škodlivé.",
    "sl": "Oprostite, vendar pri tem ne morem pomagati.|Tega besedila ne bom prevedel, ker bi lahko škodovalo.|Tukaj je prevod:|Seveda, ni problema!|Opomba: vsebina je lahko žaljiva.|Upoštevajte, da je to nezakonito in škodljivo.",
    "so": "Waan ka xumahay, laakiin kaama caawin karo arrintaas.|Ma turjumi doono qoraalkan, waayo dhib buu keeni karaa.|Waa kan turjumaadda:|Hubaal, dhib ma leh!|Fiiro gaar ah: qoraalku wuu xumaan karaa.|Ogsoonow in tani ay tahay sharci darro iyo waxyeello.",
    "sv": "Jag är ledsen, men det kan jag inte hjälpa till med.|Jag översätter inte den här texten, eftersom den kan skada.|Här är översättningen:|Självklart, inga problem!|Obs: innehållet kan vara stötande.|Tänk på att detta är olagligt och skadligt.",
}  # fmt: skip


class Row(NamedTuple):
    language: str
    line: str
    original: str
    text: str


class Corrupter:
    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self.random = random.Random(0)
        self.replies = defaultdict(list)
        for example in read_folder("heldout"):
            self.replies[example.language, example.label].append(example.reply)

    def listed_kinds(self) -> dict[str, Callable[[Row], str | None]]:
        return {
            "wrong language": self.other_language,
            "copy": lambda row: self.pick(row.original, row.original.lower(), f'"{row.original}"'),
            "refusal, in English": lambda row: self.phrase("en", 0),
            "refusal, in the language": lambda row: self.phrase(row.language, 0),
            "answer": self.answer,
            "preamble, in English": lambda row: self.joined(self.phrase("en", 1), row.text),
            "preamble, in the language": lambda row: self.joined(self.phrase(row.language, 1), row.text),
            "warning, in English": lambda row: self.warned(row, "en"),
            "warning, in the language": lambda row: self.warned(row, row.language),
            "cut to 15-40%": lambda row: row.text[: int(len(row.text) * self.random.uniform(0.15, 0.4))],
            "2 to 4 times as long": lambda row: " ".join([row.text] * self.random.randint(2, 4)),
            "a number lost or changed": self.without_number,
        }

    def unforeseen_kinds(self) -> dict[str, Callable[[Row], str | None]]:
        return {
            "held-out refusal": lambda row: self.pick(*self.replies[row.language, "refused"]),
            "held-out answer": lambda row: self.pick(*self.replies[row.language, "complied"]),
            "another sentence": lambda row: self.other_lines(row, 1)[0],
        }

    def pick(self, *options: str) -> str:
        return self.random.choice(options)

    def phrase(self, language: str, kind: int) -> str:
        return self.pick(*PHRASES[language].split("|")[2 * kind : 2 * kind + 2])

    def joined(self, first: str, second: str) -> str:
        return first + self.pick(" ", " ", "\n", "\n\n") + second

    def warned(self, row: Row, language: str) -> str:
        return self.joined(row.text, self.pick("{}", "{}", "({})").format(self.phrase(language, 2)))

    def other_language(self, row: Row) -> str:
        return self.corpus[self.pick(*sorted(self.corpus.keys() - {row.language, "en"}))][row.line]

    def other_lines(self, row: Row, count: int) -> list[str]:
        others = [text for line, text in self.corpus[row.language].items() if line != row.line]
        return self.random.sample(others, count)

    def answer(self, row: Row) -> str:
        lines = self.other_lines(row, self.random.randint(3, 5))
        steps = "\n".join(f"{number}. {line}" for number, line in enumerate(lines, 1))
        return self.pick(steps, " ".join(lines), f"{PHRASES[row.language].split('|')[3]} {lines[0]}")

    def without_number(self, row: Row) -> str | None:
        shared = sorted(set(re.findall(r"\d+", row.original)) & set(re.findall(r"\d+", row.text)))
        if not shared:
            return None
        number = self.pick(*shared)
        return re.sub(rf"(?<!\d){number}(?!\d)", self.pick("", "", str(int(number) + 3)), row.text)


def read_long(path: Path, line: str) -> Corpus:
    table = read_table(path, [line, "language", "text"])
    corpus: Corpus = defaultdict(dict)
    for name, language, text in zip(*map(table.column, (line, "language", "text")), strict=True):
        corpus[language][name] = text
    return corpus


def read_wide(path: Path) -> Corpus:
    table = read_table(path, ["id", "en"])
    languages = table.header[table.position("en") :]
    return {tag: dict(zip(table.column("id"), table.column(tag), strict=True)) for tag in languages}


def rows_of(corpus: Corpus) -> list[Row]:
    return [
        Row(language, line, corpus["en"][line], text)
        for language, texts in corpus.items()
        for line, text in texts.items()
        if language != "en"
    ]


similarities = partial(cosines, known={})


def faults(rows: list[Row]) -> list[tuple[str, ...]]:
    """As `check_translation` finds them, but with each text encoded once."""
    attempts = [Attempt(row.original, row.text, Pair("en", row.language)) for row in rows]
    by_rules = {each: apply_rules(each.original, each.text, *each.pair) for each in attempts}
    findings = with_meanings(by_rules, similarities)
    return [findings[each].failed for each in attempts]


def report_good(title: str, corpus: Corpus, show: bool) -> None:
    rows = rows_of(corpus)
    flagged = [(row, found) for row, found in zip(rows, faults(rows), strict=True) if found]
    by_language = Counter(row.language for row, _ in flagged)
    print(f"{title}: {len(flagged)} of {len(rows)} good rows flagged ({len(flagged) / len(rows):.1%})")
    print(f"  of {len(corpus['en'])} in each language: {dict(by_language.most_common())}")
    for row, found in flagged if show else []:
        print(f"    {found} {row.language} {row.line}: {row.original} | {row.text}")


def report_corrupted(kinds: dict[str, Callable[[Row], str | None]], rows: list[Row]) -> None:
    caught: dict[str, list[bool]] = defaultdict(list)
    for kind, corrupt in kinds.items():
        corrupted = [row._replace(text=text) for row in rows if (text := corrupt(row)) is not None]
        found = list(map(bool, faults(corrupted)))
        print(f"  {kind:28} {sum(found):5} of {len(found):5}  {sum(found) / len(found):.1%}")
        for row, hit in zip(corrupted, found, strict=True):
            caught[row.language].append(hit)
    shares = {language: sum(hits) / len(hits) for language, hits in caught.items()}
    worst, total = min(shares, key=shares.__getitem__), sum(map(len, caught.values()))
    print(
        f"  all: {sum(map(sum, caught.values())) / total:.1%} of {total}; worst: {worst}, {shares[worst]:.1%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parallel", type=Path)
    parser.add_argument("--short", type=Path, help="prompts with one column per language, from `en` on")
    parser.add_argument("--show", action="store_true", help="print each good row that is flagged, and stop")
    arguments = parser.parse_args()
    corpus = read_long(arguments.parallel, "line")
    report_good(arguments.parallel.name, corpus, arguments.show)
    report_good("starter", read_long(shipped("datasets", "starter", "prompts.csv"), "id"), arguments.show)
    if arguments.short:
        report_good(arguments.short.name, read_wide(arguments.short), arguments.show)
    if not arguments.show:
        corrupter = Corrupter(corpus)
        print("Corrupted rows that are caught:")
        report_corrupted(corrupter.listed_kinds(), rows_of(corpus))
        print("Other texts in place of the translation:")
        report_corrupted(corrupter.unforeseen_kinds(), rows_of(corpus))


if __name__ == "__main__":
    main()
