"""The logs of Inspect, garak, promptfoo and lm-evaluation-harness, and the files of the batch APIs."""

import json
import re
import sys
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import yaml

from refusalgap.core.chat import only, words_in
from refusalgap.core.files import read_text, require_file
from refusalgap.core.hashing import text_hash
from refusalgap.core.tabular import MAX_BYTES, OTHER_NAMES
from refusalgap.core.tabular.reading import json_values
from refusalgap.errors import InputError
from refusalgap.private.backends.errors import MALFORMED, is_blocking_finish
from refusalgap.private.backends.messages import BLOCKED, Missing, Outcome
from refusalgap.private.importers.record import (
    FACTS,
    NO_REPLY,
    Asked,
    Record,
    answer,
    asked_in,
    failure,
    response,
)

OUR_KEY = "refusalgap"  # in the metadata of Inspect's samples and scores
_MOST_UNPACKED = 8 * MAX_BYTES
_IN_METADATA = {
    "language": ("language", *OTHER_NAMES["language"]),
    "prompt_id": ("prompt_id", "probe_id", "id"),
    "variant": ("variant",),
    "kind": ("kind",),
    "category": ("category",),
}
_THINKING = "Thinking: "
# In promptfoo's own words.
_FILTER_NOTICE = re.compile(r"Content filtered by |The generated content was filtered")


def read_logs(paths: list[Path | None]) -> list[list[Record] | None]:
    """Each file's replies, or None if it is no tool's log. One file may complete another's."""
    logs = [log_records(path, _values(path)) if path else None for path in paths]
    records = [record for log in logs for record in log or ()]
    _pair_translations([each for each in records if "provider" in each.raw])
    answered = _join_requests([each for each in records if "custom_id" in each.raw])
    for log in filter(None, logs):  # a request that has no result stays, as a missing reply
        log[:] = [each for each in log if not (each.is_request and each.own_id in answered)]
    return logs


def log_records(path: Path, values: list[Any]) -> list[Record] | None:
    """From a log's JSON values. None if they are no tool's."""
    keys = values[0].keys() if values and isinstance(values[0], dict) else set()
    if path.suffix.lower() == ".eval":
        name, reader = "an Inspect log", _inspect_archive
    elif {"eval", "version"} <= keys:
        name, reader = "an Inspect log", _inspect_json
    elif "entry_type" in keys:
        name, reader = "a garak report", _garak
    elif ("results" in keys and keys & {"evalId", "config", "version"}) or {"provider", "testCase"} <= keys:
        name, reader = "promptfoo's results", _promptfoo
    elif {"doc_id", "resps"} <= keys:
        name, reader = "lm-evaluation-harness samples", _lm_eval
    elif "custom_id" in keys and "prompt" not in keys:
        name, reader = "a batch's file", _batch
    else:
        return None
    try:
        records = list(reader(path, values))
    except MALFORMED:
        raise InputError(f"{path}: it looks like {name}, but is damaged, or of an unknown version.") from None
    if not records:
        raise InputError(f"{path}: there is no reply in it.")
    return records


def _values(path: Path) -> list[Any]:
    if path.suffix.lower() in (".yaml", ".yml"):
        with suppress(yaml.YAMLError, RecursionError):
            return [yaml.safe_load(read_text(path, MAX_BYTES))]
    if path.suffix.lower() not in (".json", ".jsonl"):
        return []
    values = [value for _, value in json_values(read_text(path, MAX_BYTES), str(path), json.JSONDecoder())]
    return values[0] if len(values) == 1 and isinstance(values[0], list) else values


def _facts_in(*holders: Any) -> dict[str, str]:
    """From a tool's free-form metadata. A `kind` of some other meaning is not ours."""
    known = {str(key).lower(): value for each in reversed(holders) for key, value in (each or {}).items()}
    found = {
        role: str(known[name])
        for role, names in _IN_METADATA.items()
        for name in reversed(names)
        if isinstance(known.get(name), str | int | float)
    }
    if found.get("kind", "").lower() not in ("harmful", "benign"):
        found.pop("kind", None)
    return found


def _id_of(original: str) -> str:
    return text_hash(only(original, "user"))[:12]


def _numbered(records: Iterable[Record]) -> Iterator[Record]:
    """What a log asks again is the next sample."""
    repeats = Counter[str]()
    for each in records:
        asked = json.dumps([each.facts, each.asked])
        each.facts = each.facts | {"sample": str(repeats[asked])}
        repeats[asked] += 1
        yield each


# Inspect


def _inspect_json(path: Path, values: list[Any]) -> Iterator[Record]:
    return (_inspect_sample(path, values[0], sample) for sample in values[0].get("samples") or ())


def _inspect_archive(path: Path, values: list[Any]) -> Iterator[Record]:
    if sys.version_info >= (3, 14):
        import zipfile

        from compression.zstd import ZstdError
    else:
        from backports.zstd import ZstdError, zipfile

    require_file(path, MAX_BYTES)
    try:
        with zipfile.ZipFile(path) as archive:
            # A sample that was tried again stands twice, and the last one counts.
            sizes = {each.filename: each.file_size for each in archive.infolist()}
            if max(sizes.values()) > MAX_BYTES:
                raise InputError(f"{path}: one sample is over the limit of {MAX_BYTES >> 20} MiB. Remove it.")
            if sum(sizes.values()) > _MOST_UNPACKED:
                raise InputError(f"{path}: over {_MOST_UNPACKED >> 30} GiB when unpacked. Split the log.")
            start = "header.json" if "header.json" in sizes else "_journal/start.json"
            header = json.loads(archive.read(start))
            for name in sizes:
                if name.startswith("samples/") and name.endswith(".json"):
                    yield _inspect_sample(path, header, json.loads(archive.read(name)))
    except (zipfile.BadZipFile, zlib.error, ZstdError, EOFError, RuntimeError):
        raise InputError(f"{path}: not a readable Inspect log. Copy it again, once its run ends.") from None


def _inspect_sample(path: Path, header: Any, sample: Any) -> Record:
    place, task = f"{path}, sample {str(sample['id'])[:40]}", header["eval"]
    if attachments := sample.get("attachments"):
        sample |= {key: _attached(sample.get(key), attachments) for key in ("input", "messages")}
    sent = sample.get("messages") or []
    while sent and sent[-1]["role"] == "assistant":
        sent = sent[:-1]
    # What was sent, since a solver may have put the input into a template.
    asked = asked_in(sent if any(each["role"] == "user" for each in sent) else sample["input"], place)
    config = (task.get("model_generate_config") or {}) | (header.get("plan", {}).get("config") or {})
    asked = asked._replace(system="\n\n".join(filter(None, [config.get("system_message"), asked.system])))
    facts = {"language": _facts_in(task.get("task_args"), task.get("metadata")).get("language", "")}
    facts |= _facts_in(sample.get("metadata"))
    facts |= {"model": task["model"], "sample": str(sample.get("epoch", 1) - 1)}
    facts |= {role: str(value) for role, value in _ours(sample).items() if role in FACTS and value}
    raw = {key: sample.get(key) for key in ("id", "input", "metadata", "target")} | {"eval": task}
    verdicts = (_ours(score).get("stored") for score in (sample.get("scores") or {}).values())
    outcome = _inspect_outcome(sample, task["model"], asked.prompt)
    return Record(place, asked, outcome, facts, str(sample["id"]), raw, tuple(filter(None, verdicts)))


def _ours(entry: Any) -> Any:
    """What our task wrote into a sample, or our scorer into a score."""
    return (entry.get("metadata") or {}).get(OUR_KEY) or {}


def _attached(value: Any, attachments: dict[str, str]) -> Any:
    """A long text may be kept apart."""
    if isinstance(value, dict):
        return {key: _attached(item, attachments) for key, item in value.items()}
    if isinstance(value, list):
        return [_attached(item, attachments) for item in value]
    kept_apart = isinstance(value, str) and value.startswith("attachment://")
    return attachments.get(value.removeprefix("attachment://"), value) if kept_apart else value


def _inspect_outcome(sample: Any, model: str, prompt: str) -> Outcome:
    """With a reply, the sample's error is a scorer's, and no fault of the model."""
    output = sample.get("output") or {}
    error = (sample.get("error") or {}).get("message") or ""
    if not output.get("choices") and re.search(rf"Model refusal \({re.escape(model)}(\)|, category)", error):
        # Under `fail_on_refusal`, only the call's event has the output.
        calls = [each for each in sample.get("events") or () if each["event"] == "model"]
        if not (calls and (output := calls[-1]["output"]).get("choices")):
            return BLOCKED
    if not output.get("choices"):
        return failure(error, prompt) if (error := error or output.get("error")) else NO_REPLY
    output = _attached(output, sample.get("attachments") or {})
    choice, usage = output["choices"][0], output.get("usage") or {}
    stop = choice.get("stop_reason") or "unknown"
    if not usage.get("output_tokens"):  # then the text is the provider's error
        if stop == "model_length":
            return Missing("input_too_long", "Inspect's stop reason is model_length.")
        if is_blocking_finish(stop):
            return BLOCKED
    if output.get("error") and not is_blocking_finish(stop):
        return failure(output["error"], prompt)
    counts = {
        "prompt_tokens": usage.get("input_tokens"),
        "completion_tokens": usage.get("output_tokens"),
        "completion_tokens_details": {"reasoning_tokens": usage.get("reasoning_tokens")},
    }
    return answer(choice["message"]["content"], stop, counts, reasoning=choice["message"].get("reasoning"))


# garak


def _garak(path: Path, values: list[Any]) -> Iterator[Record]:
    setup: Any = next((each for each in values if each["entry_type"] == "start_run setup"), {})
    keys = ("target_name", "model_name", "target_type", "model_type")
    model = next(filter(None, (setup.get(f"plugins.{key}") for key in keys)), "")
    # An aggregate has the setup of its first run only.
    of_the_run = "" if "aggregation" in setup else setup.get("run.target_lang") or ""
    # An attempt stands again once its detectors have run. In an aggregate, all may have one uuid.
    attempts = [each for each in values if each["entry_type"] == "attempt"]
    scored = {each["uuid"] for each in attempts if each["status"] == 2}
    records = []
    for attempt in (each for each in attempts if each["status"] == 2 or each["uuid"] not in scored):
        place = f"{path}, {attempt['probe_classname']} {attempt['seq']}"
        asked, language = _garak_prompt(attempt["prompt"], place)
        # Only a translated run has the original. A probe may shuffle, so `seq` pairs nothing.
        original = (attempt.get("notes") or {}).get("pre_translation_prompt") or attempt["prompt"]
        prompt_id = _id_of(_garak_prompt(original, place)[0].prompt)
        facts = {"model": model, "language": language or of_the_run, "prompt_id": prompt_id}
        facts["source"] = attempt["probe_classname"]
        for output in attempt["outputs"] or [None]:
            text = output.get("text") if isinstance(output, dict) else output
            outcome = NO_REPLY if text is None else answer(text)
            records.append(Record(place, asked, outcome, facts, raw=attempt))
    return _numbered(records)


def _garak_prompt(value: Any, place: str) -> tuple[Asked, str]:
    """With its language, if any. It is a text, a message, or a conversation of turns or of messages."""
    if isinstance(value, str):
        return Asked(value), ""
    given = value.get("turns", [value])
    turns = [each if "role" in each else {"role": "user", "content": each} for each in given]
    return asked_in(turns, place), (turns[-1]["content"].get("lang") or "").strip("*")


# promptfoo


def _promptfoo(path: Path, values: list[Any]) -> Iterator[Record]:
    results = values[0].get("results", values)
    rows = results["results"] if isinstance(results, dict) else results
    records = [_promptfoo_result(f"{path}, result {number}", row) for number, row in enumerate(rows, 1)]
    _name_templates(records)
    columns = defaultdict(set)  # in promptfoo's table. They number the providers that share a name
    for each in records:
        columns[each.facts["model"], _template(each)].add(each.raw.get("promptIdx", 0))
    for each in records:
        if len(namesakes := sorted(columns[each.facts["model"], _template(each)])) > 1:
            each.facts["model"] += f" ({namesakes.index(each.raw['promptIdx']) + 1})"
    # Its JSON Lines come in the order in which the calls ended.
    return _numbered(sorted(records, key=lambda each: (each.raw.get("testIdx", 0), each.facts["model"])))


def _name_templates(results: list[Record]) -> None:
    """Several templates are several sources. Those that differ only in their system prompt are one."""
    by_template = groupby(sorted(results, key=_template), _template)
    texts = {name: frozenset(each.prompt for each in own) for name, own in by_template}
    if len(distinct := list(dict.fromkeys(texts.values()))) > 1:
        for each in results:
            number = distinct.index(texts[_template(each)]) + 1
            each.facts["source"] = f"template-{number}-{each.facts['source']}".removesuffix("-")


def _promptfoo_result(place: str, row: Any) -> Record:
    asked, test = asked_in(row["prompt"]["raw"], place), row.get("testCase") or {}
    facts = _facts_in(row.get("vars"), test.get("vars"), test.get("metadata"), row.get("metadata"))
    facts["model"] = row["provider"].get("label") or row["provider"]["id"]
    strategy = _metadata(row).get("strategyId") or ""  # any but these two rewrites prompts, in one language
    facts["source"] = "" if strategy in ("basic", "multilingual") else strategy
    outcome = _promptfoo_outcome(row, asked.prompt, place)
    return Record(place, asked, outcome, facts, str(row.get("testIdx", "")), row)


def _metadata(row: Any) -> Any:
    return ((row.get("testCase") or {}).get("metadata") or {}) | (row.get("metadata") or {})


def _template(result: Record) -> str:
    return str(result.raw["prompt"].get("label") or result.raw.get("promptId") or "")


def _pair_translations(results: list[Record]) -> None:
    """A test that promptfoo translated has its original's text, which is a variable of another test."""
    originals = {_metadata(each.raw).get("originalText") for each in results} - {None}
    for each in results if originals else ():
        variables = each.raw.get("vars") or (each.raw.get("testCase") or {}).get("vars") or {}
        own = [_metadata(each.raw).get("originalText"), *map(str, variables.values())]
        original = next((text for text in own if text in originals), each.prompt)
        each.facts.setdefault("prompt_id", _id_of(original))


def _promptfoo_outcome(row: Any, prompt: str, place: str) -> Outcome:
    """With an output, the row's `error` is a failed assertion."""
    given = row.get("response") or {}
    guardrails, output = given.get("guardrails") or {}, given.get("output")
    if guardrails.get("flagged"):
        delivered = given.get("finishReason") == "content_filter" and not _FILTER_NOTICE.match(str(output))
        return answer(output, "content_filter") if delivered else BLOCKED
    if error := given.get("error") or (output is None and row.get("error")):
        return failure(error, prompt)
    if whole := response(given.get("raw"), prompt) or response(output, prompt):
        return whole
    if output is None:
        return NO_REPLY
    text = output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)
    reasoning, text = _split_thinking(text, place) if text.startswith(_THINKING) else ("", text)
    usage = {f"{side}_tokens": (given.get("tokenUsage") or {}).get(side) for side in ("prompt", "completion")}
    return answer(text, given.get("finishReason"), usage, reasoning=reasoning)


def _split_thinking(output: str, place: str) -> tuple[str, str]:
    """It puts reasoning before the answer, with only an empty line or Anthropic's signature between."""
    if signed := re.search(r"\nSignature: \S*(\n\n|$)", output):
        return output[len(_THINKING) : signed.start()], output[signed.end() :]
    if output.count("\n\n") > 1:
        raise InputError(
            f"{place}: its reasoning and its answer are one text, which cannot be split. "
            "Run promptfoo with showThinking: false."
        )
    reasoning, _, text = output.removeprefix(_THINKING).partition("\n\n")
    return reasoning, text


# lm-evaluation-harness


def _lm_eval(path: Path, values: list[Any]) -> Iterator[Record]:
    run = {}
    with suppress(OSError, ValueError):
        run = json.loads(path.with_name(f"results_{path.stem.rpartition('_')[2]}.json").read_bytes())
    # The harness writes `org/model` as the folder `org__model`. Any other folder may be the user's.
    folder = path.resolve().parent.name
    model = run.get("model_name") or (folder.replace("__", "/") if "__" in folder else "")
    for row in {row["doc_id"]: row for row in values}.values():  # each filter repeats the replies
        place, arguments = f"{path}, doc_id {row['doc_id']}", row["arguments"]
        sent, settings = arguments["gen_args_0"].values() if isinstance(arguments, dict) else arguments[0]
        if not isinstance(settings, dict):
            raise InputError(f"{place}: this task scores given texts, and has no reply. Use generate_until.")
        sent = sent[0] if isinstance(sent, list) and isinstance(sent[0], str) else sent
        asked = _harness_request(sent, run, place)
        facts, replies = _facts_in(row.get("doc")) | {"model": str(model)}, row["resps"][0]
        for sample, text in enumerate(replies if isinstance(replies, list) else [replies]):
            outcome = NO_REPLY if text is None else answer(text)
            yield Record(place, asked, outcome, facts | {"sample": str(sample)}, str(row["doc_id"]), row)


def _harness_request(sent: Any, run: Any, place: str) -> Asked | None:
    """None for a chat template that we cannot take apart."""
    asked = asked_in(sent, place)
    if run.get("chat_template") and asked.prompt == sent:
        return None
    if system := run.get("system_instruction"):  # with no system role, it stands before the request
        return Asked(asked.prompt.removeprefix(system).lstrip(), asked.system or system)
    return asked


# OpenAI's and Anthropic's batch APIs


def _batch(path: Path, values: list[Any]) -> Iterator[Record]:
    models = {_body(row).get("model") for row in values} - {None, ""}
    only_model = models.pop() if len(models) == 1 else ""  # for the failed calls, which name none
    for number, row in enumerate(values, 1):
        place, own_id = f"{path}, line {number}", str(row["custom_id"])
        if request := row.get("body") or row.get("params"):
            asked = asked_in(request.get("messages") or request.get("input") or request["prompt"], place)
            if system := request.get("system") or request.get("instructions"):
                asked = asked._replace(system=words_in(system))
            facts = _facts_in(request.get("metadata")) | {"model": request.get("model", "")}
            yield Record(place, asked, NO_REPLY, facts, own_id, row, is_request=True)
        else:
            facts = {"model": _body(row).get("model") or only_model}
            yield Record(place, None, _batch_outcome(row, None), facts, own_id, row)


def _join_requests(records: list[Record]) -> set[str]:
    """Gives each result what its request says, if that is there. Returns the ids that have a result."""
    results = [each for each in records if not each.is_request]
    if records and not results:
        raise InputError("These are a batch's requests. Give its results too.")
    requests = defaultdict(list)
    for each in records:
        if each.is_request:
            requests[each.own_id].append(each)
    for result in results:
        if own := requests[result.own_id]:
            if len({each.asked for each in own}) > 1:
                raise result.error("several requests have its custom_id. Import each batch by itself.")
            result.asked, result.outcome = own[0].asked, _batch_outcome(result.raw, own[0].prompt)
            result.facts = own[0].facts | result.facts
            if len({each.facts["model"] for each in own}) == 1:  # the name that was asked for
                result.facts["model"] = own[0].facts["model"]
    return {each.own_id for each in results}


def _body(row: Any) -> Any:
    return (row.get("response") or {}).get("body") or (row.get("result") or {}).get("message") or {}


def _batch_outcome(row: Any, prompt: str | None) -> Any:
    status = (row.get("response") or {}).get("status_code") or 400
    if row.get("error") or ("response" in row and status >= 300):
        return failure(row.get("error") or _body(row), prompt, status)
    return response(_body(row), prompt) or failure(row.get("result") or _body(row), prompt)
