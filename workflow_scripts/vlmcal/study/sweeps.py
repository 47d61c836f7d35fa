"""How the entries under `models` are related, where several have one checkpoint."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vlmcal.study.schema import Study


def seed_sweeps(study: "Study") -> list[dict[str, int]]:
    """Each set of entries that differ only in seed and label, with their seeds.

    An entry that repeats an earlier one's seed repeats its draws too, and so is left out.
    """
    sweeps = []
    for names in _grouped(study.models, lambda name: _apart_from_seed(study, name)):
        firsts = [own[0] for own in _grouped(names, study.seed_of)]
        if len(firsts) > 1:
            sweeps.append({name: study.seed_of(name) for name in firsts})
    return sweeps


def variants(study: "Study") -> set[str]:
    """The entries that only vary another's seed or prompts, and so are no further model.

    Of each such set, the entry that stands for the model is the first that has the study's prompts
    and seed, or else its prompts, or else the first of all.
    """

    def departure(name: str) -> tuple[bool, bool]:
        return bool(own_prompts(study, name)), study.seed_of(name) != study.seed

    found = set()
    for names in _grouped(study.models, lambda name: _apart_from_sweeps(study, name)):
        found |= set(names) - {min(names, key=departure)}
    return found


def lineages(study: "Study") -> dict[str, str | None]:
    """Each entry's lineage, or None where a step to it would not be one of size alone.

    A lineage keeps the prompts that most of its sizes have, and one seed of each size.
    """
    found: dict[str, str | None] = dict.fromkeys(study.models)
    sized = [name for name, own in study.models.items() if own.lineage and own.size]

    def reach(names: list[str]) -> tuple[int, bool]:
        return len({study.models[name].size for name in names}), not own_prompts(study, names[0])

    for lineage in _grouped(sized, lambda name: study.models[name].lineage):
        ladder = max(_grouped(lineage, lambda n: str(own_prompts(study, n))), key=reach)
        for names in _grouped(ladder, lambda name: _apart_from_seed(study, name)):
            kept = min(names, key=lambda name: study.seed_of(name) != study.seed)
            found[kept] = study.models[kept].lineage
    return found


def own_prompts(study: "Study", name: str) -> dict[str, str]:
    """The prompts in which an entry really departs from the study."""
    given = study.all_models[name].prompts
    return {key: text for key, text in given.items() if text != study.prompts.text(key)}


def _apart_from_sweeps(study: "Study", name: str) -> Hashable:
    keys = study.models[name].model_dump_json(exclude={"label", "seed", "prompts", "sampling"})
    return keys, study.sampling_of(name).model_dump_json()


def _apart_from_seed(study: "Study", name: str) -> Hashable:
    return _apart_from_sweeps(study, name), str(own_prompts(study, name))


def _grouped(names: Iterable[str], key: Callable[[str], Hashable]) -> list[list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return list(groups.values())
