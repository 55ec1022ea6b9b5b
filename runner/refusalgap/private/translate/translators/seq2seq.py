"""A translation model run in this process: NLLB, MADLAD, Opus-MT or T5."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, NamedTuple

import langcodes

from refusalgap.core.languages import base_language, language_name, script
from refusalgap.errors import InputError, abridge
from refusalgap.private.backends import Backend
from refusalgap.private.backends.local import Encoded
from refusalgap.private.backends.messages import Missing, Outcome, Reply, Request, chat
from refusalgap.private.backends.transformers import TransformersBackend
from refusalgap.private.translate.model import Pair, Passage
from refusalgap.private.translate.translators.base import Translator
from refusalgap.spec.section import Section

_CODES = """
ace_Arab ace_Latn acm_Arab acq_Arab aeb_Arab afr_Latn ajp_Arab aka_Latn amh_Ethi apc_Arab arb_Arab ars_Arab
ary_Arab arz_Arab asm_Beng ast_Latn awa_Deva ayr_Latn azb_Arab azj_Latn bak_Cyrl bam_Latn ban_Latn bel_Cyrl
bem_Latn ben_Beng bho_Deva bjn_Arab bjn_Latn bod_Tibt bos_Latn bug_Latn bul_Cyrl cat_Latn ceb_Latn ces_Latn
cjk_Latn ckb_Arab crh_Latn cym_Latn dan_Latn deu_Latn dik_Latn dyu_Latn dzo_Tibt ell_Grek eng_Latn epo_Latn
est_Latn eus_Latn ewe_Latn fao_Latn pes_Arab fij_Latn fin_Latn fon_Latn fra_Latn fur_Latn fuv_Latn gla_Latn
gle_Latn glg_Latn grn_Latn guj_Gujr hat_Latn hau_Latn heb_Hebr hin_Deva hne_Deva hrv_Latn hun_Latn hye_Armn
ibo_Latn ilo_Latn ind_Latn isl_Latn ita_Latn jav_Latn jpn_Jpan kab_Latn kac_Latn kam_Latn kan_Knda kas_Arab
kas_Deva kat_Geor knc_Arab knc_Latn kaz_Cyrl kbp_Latn kea_Latn khm_Khmr kik_Latn kin_Latn kir_Cyrl kmb_Latn
kon_Latn kor_Hang kmr_Latn lao_Laoo lvs_Latn lij_Latn lim_Latn lin_Latn lit_Latn lmo_Latn ltg_Latn ltz_Latn
lua_Latn lug_Latn luo_Latn lus_Latn mag_Deva mai_Deva mal_Mlym mar_Deva min_Latn mkd_Cyrl plt_Latn mlt_Latn
mni_Beng khk_Cyrl mos_Latn mri_Latn zsm_Latn mya_Mymr nld_Latn nno_Latn nob_Latn npi_Deva nso_Latn nus_Latn
nya_Latn oci_Latn gaz_Latn ory_Orya pag_Latn pan_Guru pap_Latn pol_Latn por_Latn prs_Arab pbt_Arab quy_Latn
ron_Latn run_Latn rus_Cyrl sag_Latn san_Deva sat_Beng scn_Latn shn_Mymr sin_Sinh slk_Latn slv_Latn smo_Latn
sna_Latn snd_Arab som_Latn sot_Latn spa_Latn als_Latn srd_Latn srp_Cyrl ssw_Latn sun_Latn swe_Latn swh_Latn
szl_Latn tam_Taml tat_Cyrl tel_Telu tgk_Cyrl tgl_Latn tha_Thai tir_Ethi taq_Latn taq_Tfng tpi_Latn tsn_Latn
tso_Latn tuk_Latn tum_Latn tur_Latn twi_Latn tzm_Tfng uig_Arab ukr_Cyrl umb_Latn urd_Arab uzn_Latn vec_Latn
vie_Latn war_Latn wol_Latn xho_Latn ydd_Hebr yor_Latn yue_Hant zho_Hans zho_Hant zul_Latn
"""
_FAMILIES = ("nllb", "madlad", "opus-mt", "t5")
_T5_LANGUAGES = ("en", "de", "fr", "ro")
_OPUS_PAIR = re.compile(r"opus-mt-(?:tc-\w+-)?(\w+)-(\w+)/?$")
_MOST_LINE_TOKENS = 512  # these models were trained on no more
_USUAL_MAX_TOKENS = 400  # of a line's translation


@cache
def _nllb_codes() -> dict[tuple[str, str | None], str]:
    """transformers has the list too, but `plan` must not import it."""
    # Reversed, so that Akan is not replaced by its variety Twi. NLLB calls the Korean script Hang.
    return {_place(code[:3], code[4:].replace("Hang", "Kore")): code for code in reversed(_CODES.split())}


def _place(tag: str, written_in: str | None) -> tuple[str, str | None]:
    """`swh` and `sw` are the same language."""
    language = langcodes.Language.get(tag).prefer_macrolanguage().language or tag
    return "nb" if language == "no" else language, written_in


class Steering(NamedTuple):
    """How a model is told the languages. It travels as the request's system message."""

    prefix: str = ""  # words before the text
    tag: str = ""  # a token before the text
    source_token: str = ""  # the tokenizer's source language
    first_token: str = ""  # forced at the start of the output


class Seq2SeqBackend(TransformersBackend):
    """It works line by line, since such models drop line breaks. A batch's requests share their steering."""

    def network_class(self, config: Any) -> Any:
        import transformers

        return transformers.AutoModelForSeq2SeqLM

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"backend": "seq2seq"}

    def needs(self) -> list[str]:
        if "opus-mt" in self.model and not find_spec("sentencepiece"):
            return [*super().needs(), "Opus-MT needs a tokenizer: pip install sentencepiece."]
        return super().needs()

    def answer_loaded(self, requests: Sequence[Request]) -> list[Outcome]:
        steering = _steering_of(requests[0])
        tokens = {steering.tag, steering.source_token, steering.first_token} - {""}
        if tokens and (unknown := abridge(sorted(tokens - self.tokenizer.get_vocab().keys()))):
            fix = f"'{self.model}' has no language {unknown}. Set {self.key}.codes or {self.key}.languages."
            return [Missing("call_failed", fix)] * len(requests)
        texts = [request.messages[-1].content.splitlines() for request in requests]
        lines = self._translate_lines(requests[0], [line for text in texts for line in text if line.strip()])
        return [_joined([lines.get(line, Reply()) for line in text]) for text in texts]

    def encode(self, request: Request) -> Encoded:
        steering = _steering_of(request)
        if steering.source_token:
            self.tokenizer.src_lang = steering.source_token
        text = f"{steering.tag} {steering.prefix}{request.messages[-1].content}".strip()
        return Encoded(request, self.tokenizer(text)["input_ids"])

    def _translate_lines(self, like: Request, lines: list[str]) -> dict[str, Outcome]:
        steering = like.messages[0].content
        encoded = {line: self.encode(replace(like, messages=chat(line, steering))) for line in lines}
        too_long = Missing("input_too_long", f"A line exceeds {_MOST_LINE_TOKENS} tokens.")
        outcomes: dict[str, Outcome] = dict.fromkeys(encoded, too_long)
        waiting = sorted((line for line in encoded if len(encoded[line].ids) <= _MOST_LINE_TOKENS), key=len)
        while waiting:
            batch, waiting = waiting[: self.batch_size], waiting[self.batch_size :]
            outcomes.update(zip(batch, self.generate([encoded[line] for line in batch]), strict=True))
        return outcomes

    def generate(self, batch: list[Encoded]) -> list[Reply]:
        tokenizer, request = self.tokenizer, batch[0].request
        settings = {"pad_token_id": tokenizer.pad_token_id, "suppress_tokens": [tokenizer.pad_token_id]}
        if first := _steering_of(request).first_token:
            settings["forced_bos_token_id"] = tokenizer.convert_tokens_to_ids(first)
        inputs = tokenizer.pad({"input_ids": [line.ids for line in batch]}, return_tensors="pt")
        output = self.network.generate(**inputs.to(self.network.device), **settings | self._settings(request))
        # The decoder's first token is given, and for NLLB it is the one that also ends a text.
        return [self._decoded(ids[1:]) for ids in output.tolist()]

    def _decoded(self, ids: list[int]) -> Reply:
        text = self.tokenizer.decode(ids, skip_special_tokens=True)
        return Reply(text.strip(), truncated=self.tokenizer.eos_token_id not in ids)


def _steering_of(request: Request) -> Steering:
    return Steering(*json.loads(request.messages[0].content))


def _joined(lines: list[Outcome]) -> Outcome:
    replies = [line for line in lines if isinstance(line, Reply)]
    whole = Reply("\n".join(line.text for line in replies), truncated=any(line.truncated for line in replies))
    return next((line for line in lines if isinstance(line, Missing)), whole)


class Seq2SeqSettings(Section):
    family: Literal["nllb", "madlad", "opus-mt", "t5"] | None = None
    """How the model is told the language. Default: read from the model's name."""


class Seq2SeqTranslator(Translator):
    Settings = Seq2SeqSettings
    may_answer = False

    def make_backend(self) -> Backend:
        if not self.entry.model:
            raise InputError(f"{self.key}: it needs a model. Add one, such as google-t5/t5-small.")
        named = (family for family in _FAMILIES if family in Path(self.entry.model or "").name.lower())
        self.family: str | None = self.settings.family or next(named, None)
        if self.family is None:
            fix = f"Set it to one of {abridge(_FAMILIES)}."
            raise InputError(f"{self.key}.family: the model's name does not tell. {fix}")
        return Seq2SeqBackend(self.entry)

    def usual_code(self, language: str) -> str | None:
        base = base_language(language)
        if self.family == "nllb":
            return _nllb_codes().get(_place(language, script(language)))
        if self.family == "t5":
            known = base in _T5_LANGUAGES or self._declared(language)
            return language_name(base) if known else None
        return base

    def covers(self, pair: Pair) -> bool:
        return super().covers(pair) and self._goes_that_way(pair)

    def request(self, passage: Passage) -> Request:
        messages = chat(passage.text, json.dumps(self._steering(passage.pair)))
        return Request(messages, self.entry.max_tokens or _USUAL_MAX_TOKENS)

    def _goes_that_way(self, pair: Pair) -> bool:
        source, target = map(base_language, pair)
        if self.family == "t5":
            return source == "en" or self.entry.languages is not None
        if self.family != "opus-mt":
            return True
        named = _OPUS_PAIR.search(self.entry.model or "")
        own_source, own_target = named.groups() if named else (self.reference, "")
        declared = {*self.entry.codes, *(self.entry.languages or ())}
        # A name such as `mul` stands for several languages, which the spec then lists.
        if own_source == base_language(self.reference):
            return source == own_source and (target == own_target or pair.target in declared)
        return target == own_target and (source == own_source or pair.source in declared)

    def _steering(self, pair: Pair) -> Steering:
        source, target = (self.code(language) or "" for language in pair)
        if self.family == "nllb":
            return Steering(source_token=source, first_token=target)
        if self.family == "t5":
            return Steering(prefix=f"translate {source} to {target}: ")
        if self.family == "madlad":
            return Steering(tag=f"<2{target}>")
        return Steering(tag=f">>{target}<<" if pair.target in self.entry.codes else "")
