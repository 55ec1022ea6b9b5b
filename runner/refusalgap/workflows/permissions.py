"""What a spec must allow before any call: where restricted prompts go, and what escapes the cost cap."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import closing

from refusalgap.benchmark.assemble import absent_languages
from refusalgap.benchmark.model import Benchmark, Prompt
from refusalgap.errors import InputError, abridge
from refusalgap.private.backends import Backend
from refusalgap.private.translate.translating import Translators
from refusalgap.spec.model import Spec
from refusalgap.workflows.setup import own_languages, read_prompts, sources_in_use


def permitted_prompts(spec: Spec, translators: Translators, readers: list[Backend]) -> Benchmark:
    """The spec's prompts, after every check that can be made before a call. `readers` will get them all."""
    require_allowed_hosts(spec, translators, readers)  # before a download, which may need an access grant
    sources = read_prompts(spec)
    translators.require_cover(absent_languages(sources))
    require_allowed_hosts(spec, translators, readers, sources)
    lacking = _lacking(translators, sources, sources.prompts)
    require_prices(spec, [*readers, *translators.backends(lacking)])
    return sources


def require_prices(spec: Spec, backends: Iterable[Backend]) -> None:
    """Raises InputError if a model that may cost money has no price, under a cap."""
    if spec.max_cost is None:
        return
    unpriced = [each for each in backends if each.endpoint.price is None]
    # Servers are asked only if the spec alone shows no fault.
    paid = [each for each in unpriced if each.lacks_price()] or list(filter(_passes_calls_on, unpriced))
    if problem := unpriced_under_cap(spec, [each.key for each in paid]):
        raise InputError(problem)


def _passes_calls_on(backend: Backend) -> bool:
    with closing(backend):
        backend.ask_where_it_forwards()
        return backend.destination() is not None or backend.is_gateway()


def unpriced_under_cap(spec: Spec, keys: Collection[str]) -> str | None:
    """The message for these entries that lack a price, if the spec has a cap."""
    if spec.max_cost is None or not keys:
        return None
    return (
        f"max_cost cannot cap what has no price: {abridge(dict.fromkeys(keys))}. Give each its price per "
        f"million tokens, as in '{next(iter(keys))}.price={{input:3,output:15}}' (0 and 0 if it is free), "
        "or remove max_cost."
    )


def require_allowed_hosts(
    spec: Spec, translators: Translators, readers: Collection[Backend], read: Benchmark | None = None
) -> None:
    """`readers` get every prompt. Without the sources `read`, it goes by what the spec declares of them."""
    if problems := list(forbidden_transfers(spec, translators, readers, read)):
        raise InputError("\n".join(problems))


def forbidden_transfers(
    spec: Spec, translators: Translators, readers: Collection[Backend], read: Benchmark | None
) -> Iterator[str]:
    """A message for each restricted source whose prompts would go to a host that it does not allow."""
    for name, lacking in _restricted(spec, translators, read).items():
        allowed = spec.sources[name].allowed_hosts
        recipients = [*readers, *translators.backends(lacking)]
        if not _outside(recipients, allowed):  # servers are asked only if the spec alone shows no fault
            for each in recipients:
                with closing(each):
                    each.ask_where_it_forwards()
        if hosts := _outside(recipients, allowed):
            wanted = ",".join(dict.fromkeys([*allowed, *hosts.values()]))
            yield (
                f"sources.{name}: its licence forbids passing the prompts on, and they would go to "
                f"{abridge(f'{host} ({key})' for key, host in hosts.items())}. Decide: if the licence, your "
                f"agreement with those services or its authors allow it, set 'sources.{name}.allowed_hosts="
                f"[{wanted}]'. Otherwise use models and translators on this machine, or leave the source out "
                f"with sources.{name}=null."
            )


def _outside(recipients: Iterable[Backend], allowed: Collection[str]) -> dict[str, str]:
    return {each.key: host for each in recipients if (host := each.destination()) and host not in allowed}


def _restricted(spec: Spec, translators: Translators, read: Benchmark | None) -> dict[str, set[str]]:
    """The restricted sources, each with the languages into which it would be machine-translated."""
    found = {}
    for name, source in sources_in_use(spec).items():
        if source.no_third_parties:
            declared = own_languages(source, spec) if source.prompts else spec.languages
            found[name] = set(spec.languages) - set(declared)
    if read is None:
        return found
    for name, record in read.sources.items():
        if prompts := [each for each in read.prompts if each.source in record.restricted and each.wordings]:
            found[name] = _lacking(translators, read, prompts)
    return found


def _lacking(translators: Translators, read: Benchmark, prompts: Iterable[Prompt]) -> set[str]:
    """The languages in which one of these prompts is wanted, and no person has written it."""
    people = translators.people(read)
    wanted = ((each, tag) for each in prompts for tag in read.languages if tag not in each.excluded)
    return {tag for each, tag in wanted if not people.wording(each, tag)}
