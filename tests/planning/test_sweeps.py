"""An entry's own label, seed and prompts, as far as planning can tell. No model is loaded."""

import pytest

from project import closed_project
from synthetic import plan_of, stand_in_model
from vlmcal.data.questions import questions_of
from vlmcal.errors import InputError
from vlmcal.planning.jobs import describe_job
from vlmcal.planning.workload import Workload
from vlmcal.strategies.asking import list_asks
from vlmcal.study import sweeps
from vlmcal.study.schema import Study

TERSE = {"sampling": "Briefly: {question}"}
EVERY_RULE = {
    "strategies": ["swap", "sampling", "vanilla"],
    "hallucination": ["vase"],
    "perturbation": {"views": 2},
    "analyses": ["overconfidence", "posthoc"],
}


def entries(**own):
    return {name: {"id": "weights", "dtype": "float32"} | keys for name, keys in own.items()}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Six questions about six photos."""
    folder = tmp_path_factory.mktemp("sweeps")
    stand_in_model(folder / "weights")
    return closed_project(folder, "weights", models=entries(a={}), **EVERY_RULE)


def planned(project, study=None, **own):
    return plan_of(project, {"models": entries(**own), **(study or {})})


def requests(plan, model):
    """Each role's requests."""
    questions, found = questions_of(plan.items["mine"], 1), {}
    for job in plan.model_jobs:
        for ask in list_asks(questions, job.settings) if job.model == model else ():
            found.setdefault(ask.role, set()).add(ask.request)
    return found


def changed_roles(plan, model):
    before, after = requests(plan, "a"), requests(plan, model)
    return {role for role in before if before[role] != after[role]}


def test_a_seed_changes_the_draws_and_prompts_change_their_own_strategies(project):
    plan = planned(project, b={"seed": 0}, same={"seed": 42}, terse={"prompts": TERSE})
    assert changed_roles(plan, "b") == {"sampling", "clean", "perturbed"}
    assert changed_roles(plan, "same") == set()
    assert changed_roles(plan, "terse") == {"sampling", "greedy", "clean", "perturbed"}
    assert {own.prompt for own in requests(plan, "terse")["sampling"]} == {
        f"Briefly: Is it number {n}?" for n in range(6)
    }
    views = ({own.view for own in requests(plan, name)["perturbed"]} for name in "ab")
    assert next(views) == next(views)


def test_an_entry_asks_what_a_study_with_its_seed_and_prompts_would(project):
    own = planned(project, {"prompts": {"closed_form": "y/n"}}, a={"seed": 7, "prompts": TERSE})
    whole = planned(project, {"seed": 7, "prompts": TERSE | {"closed_form": "y/n"}})
    assert [job.digest for job in own.model_jobs] == [job.digest for job in whole.model_jobs]


def test_a_seed_moves_no_item_split_fold_or_resample(project):
    sampled = {"datasets": {"mine": {"max_images": 4, "split": {"dev": 0.5, "test": 0.5}}}}
    plain, seeded = (planned(project, sampled, a=own) for own in ({}, {"seed": 7}))
    assert plain.items["mine"].equals(seeded.items["mine"])
    jobs = [("calibrate", {"model": "a"}), ("statistics", {"statistic": "overconfidence"})]
    for job in jobs:
        assert describe_job(plain, *job) == describe_job(seeded, *job)


def test_heads_and_side_jobs_take_an_entrys_prompts(project):
    swap = "Choose: {question} {options}"
    own = {"swap": swap, "rating": "{definition} Rate: {question}"}
    study = {
        "datasets": {"mine": {"definition": "Strictly."}},
        "review": {"model": "b", "datasets": ["mine"]},
    }
    plan = planned(project, study, b={"prompts": own, "seed": 3})
    assert plan.setup_of("a") != plan.setup_of("b")
    assert plan.setup_of("b") == planned(project, {"prompts": {"swap": swap}}).setup_of("a")
    assert {(own.prompt, own.task.seed) for own in requests(plan, "b")["rating"]} == {
        (f"Strictly. Rate: Is it number {n}?", 3) for n in range(6)
    }


def to_compute(plan):
    workload, counts = Workload(plan), dict.fromkeys(plan.study.models, 0)
    for job in (job for load in plan.loads for job in plan.jobs_of(load.digest)):
        counts[job.model] += workload.missing(job)
    return counts


def test_entries_share_one_load_and_their_equal_requests_count_once(project):
    plan = planned(project, b={"seed": 1}, terse={"prompts": TERSE}, c={"letter_prefix": "So:"})
    assert len(plan.loads) == 1
    # A question has 2 readouts, 1 stated confidence, 1 greedy reply, 2 sets of draws and 2 views.
    assert to_compute(plan) == {"a": 6 * 8, "b": 6 * 4, "terse": 6 * 5, "c": 6 * 2}


def test_entries_that_run_a_checkpoint_in_different_ways_take_turns(project):
    plan = planned(project, b={"seed": 1, "batch_size": 1}, half={"dtype": "bfloat16"})
    first, second, apart = plan.loads
    assert [first.after, second.after, apart.after] == [None, first.digest, None]
    assert to_compute(plan) == {"a": 6 * 8, "b": 6 * 4, "half": 6 * 8}


def test_a_label_reaches_only_what_is_shown_and_no_lock(project):
    plain, labelled = planned(project), planned(project, a={"label": "Ours"})
    assert plain.model_jobs == labelled.model_jobs
    assert plain.protocol.terms == labelled.protocol.terms
    jobs = [("statistics", {"statistic": name}) for name in plain.results.statistics]
    jobs += [("parse", {"model": "a", "dataset": "mine"}), ("calibrate", {"model": "a"})]
    jobs += [(rule, {}) for rule in ("judge", "cluster", "score", "report")]
    jobs += [("table", {"table": "overconfidence"}), ("figure", {"figure": "risk_coverage"})]
    changed = [job[0] for job in jobs if describe_job(plain, *job) != describe_job(labelled, *job)]
    assert changed == ["report", "table", "figure"]


def test_a_lock_holds_an_entrys_seed_and_prompts_in_any_order(project):
    def changes(before, after):
        terms = planned(project, a=before).protocol.terms
        return planned(project, a=after).protocol.changes_since(terms)

    form = {"closed_form": "y/n"}
    assert changes({}, {"seed": 0}) == ["models.a.seed"]
    assert changes({"prompts": TERSE}, {"prompts": {"sampling": "{question}"}}) == [
        "models.a.prompts.sampling"
    ]
    assert "models.a.prompts.sampling" in changes({"prompts": TERSE}, {})
    assert changes({"prompts": TERSE | form}, {"prompts": form | TERSE}) == []


@pytest.mark.parametrize(
    ("own", "said"),
    [
        ({"prompts": {"samplin": "x"}}, "models.b.prompts: unknown key 'samplin'. Did you mean"),
        ({"prompts": {"sampling": "x"}}, "models.b.prompts.sampling: the prompt must contain"),
        ({"prompts": {"judge_grade": "x"}}, "'judge_grade' cannot be a model's own"),
        ({"seed": -1}, "models.b.seed"),
        ({"label": " Caf\u0065\u0301\n"}, "models.a and models.b would both be shown as 'Café'"),
        ({"label": "c"}, "models.b and models.c would both be shown as 'c'"),
        ({"label": " \u200b"}, "this label is blank"),
        ({"label": "a\x1b[0m"}, "holds a control character"),
        ({"label": "x" * 101}, "at most 100 characters"),
    ],
)
def test_a_faulty_entry_is_refused_by_name(project, own, said):
    with pytest.raises(InputError, match=said):
        planned(project, a={"label": "Café"}, b=own, c={})


def study_of(**own):
    return Study(name="s", models=entries(**own), datasets={"d": {"path": "d.csv"}})


def test_a_sweep_is_the_entries_that_differ_only_in_seed_and_label():
    study = study_of(
        a={"label": "A"},
        repeat={"seed": 42},
        terse={"prompts": TERSE},
        b={"seed": 1, "prompts": {"closed_form": "yes or no"}, "sampling": {"n": 20}},
        hot={"seed": 2, "sampling": {"temperature": 2}},
        other={"seed": 3, "id": "other"},
        terse_too={"seed": 1, "prompts": TERSE},
    )
    assert sweeps.seed_sweeps(study) == [{"a": 42, "b": 1}, {"terse": 42, "terse_too": 1}]
    assert sweeps.variants(study) == {"repeat", "terse", "b", "terse_too"}


def test_a_step_in_size_changes_neither_prompts_nor_counts_a_seed_twice():
    small, large = ({"id": f"x/{size}", "lineage": "x", "size": size} for size in (1, 2))
    terse, seeded = {"prompts": TERSE}, {"seed": 1}

    def ladder(**own):
        return [name for name, lineage in sweeps.lineages(study_of(**own)).items() if lineage]

    assert ladder(a=small | seeded, b=small, c=small | terse, d=large | terse, e=large) == [
        "b",
        "e",
    ]
    assert ladder(a=small, b=small | terse, c=large | terse | seeded) == ["b", "c"]
    assert ladder(a=small | terse, b=large) == ["b"]
