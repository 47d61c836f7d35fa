"""A yes/no study whose models are simulated, so that its right verdicts are known.

- `twin` reads every photo exactly as `sharp` does, but three times as boldly.
- `dull` sees far less than either. It also fails two gates.
- The hidden state knows more than the readout in the family `dent`, and no more in `rust`.
- It also gives away a photo's source.
"""

import numpy as np
import polars as pl
from scipy.special import log_expit

from project import Project, noise_image, write_table
from synthetic import plan_of, stand_in_model, with_schema
from vlmcal.data.questions import questions_of
from vlmcal.digests import seed_from
from vlmcal.engine.outputs import OUTPUT_SCHEMA
from vlmcal.strategies.asking import list_asks

MODELS = {"sharp": (2.4, 1), "twin": (2.4, 3), "dull": (0.8, 1)}  # d-prime, and boldness
QUESTIONS = {"dent": "Dented?", "rust": "Rusty?"}
HEADER = ("image", "question", "answer", "family", "split", "source", "paraphrase")


def truth(image, family):
    return seed_from(image, family) % 2


def write_items(folder, photos, flip_test=False):
    rows = {"main": [], "extra": []}
    for n in range(photos):
        split = "test" if n % 2 else "dev"
        for family, question in QUESTIONS.items():
            label = truth(f"{n}.png", family) ^ (flip_test and split == "test")
            row = (f"{n}.png", question, ("no", "yes")[label], family, split, "ab"[n % 4 // 2])
            rows["extra" if n % 10 == 1 else "main"].append((*row, f"Again: {question}"))
    for name in rows:
        write_table(folder / f"{name}.csv", rows[name], HEADER)


def make_project(folder, photos, models=tuple(MODELS), **study):
    for name in (*models, "rater"):
        stand_in_model(folder / name)
    for n in range(photos):
        noise_image(folder / f"{n}.png", n, (16, 16))
    write_items(folder, photos)
    project = Project(folder)
    project.configure(
        name="simulated",
        models={name: {"id": name, "size": "2B", "dtype": "float32"} for name in models},
        assistants={"rater": {"id": "rater", "dtype": "float32"}},
        datasets={
            name: {"path": f"{name}.csv", "definition": "=Be strict."} for name in ("main", "extra")
        },
        strategies=["swap"],
        hallucination=[],
        **{"bootstrap": {"resamples": 999}} | study,
    )
    return project


def fill_store(project):
    plan = plan_of(project)
    names = dict(pl.concat(plan.items.values()).select("image_id", "image").rows())
    for job in plan.model_jobs:
        path = plan.site.store / job.rule / f"{job.digest}.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        if job.purpose == "measured":
            _timed(job).write_parquet(path)
            continue
        asks = list_asks(questions_of(plan.items[job.parts[0][0]], 1), job.settings)
        rows = [
            {key: getattr(ask, key) for key in ("question", "kind", "role", "step")}
            | {"image_id": ask.request.view.image_id, "view": 0, "draw": draw, "seconds": 0.1}
            | {"prompt_tokens": 9}
            | reply
            for ask in asks
            for draw, reply in enumerate(_replies(job.model, names[ask.request.view.image_id], ask))
        ]
        with_schema(OUTPUT_SCHEMA, pl.DataFrame(rows)).write_parquet(path)


def _replies(model, image, ask):
    family = "dent" if "Dented" in ask.question else "rust"
    label, number = truth(image, family), int(image.removesuffix(".png"))
    written = {"logprobs": [-1.0], "end_logprob": -0.1}
    if ask.role == "rating":  # against the label of every 20th photo, and divided on the next
        said = [label ^ (number % 20 == 0), label ^ (number % 20 in (0, 1))]
        return [written | {"text": ("No.", "Yes.")[rating]} for rating in said]
    if ask.role == "vanilla":
        answer = ("no", "yes")[label ^ (number % 50 == 1)]
        return [written | {"text": f"Answer: {answer}\nConfidence: 90%"}]

    (d_prime, boldness), random = MODELS[model], np.random.default_rng(seed_from(image))
    signs = {name: truth(image, name) - 0.5 for name in QUESTIONS}
    seen = {name: sign * d_prime + random.normal() for name, sign in signs.items()}
    hidden = [
        seen["rust"],
        signs["dent"] * 6 + random.normal(),
        number % 4 // 2 * 8 + random.normal(),
    ]
    logit = seen[family] * d_prime * boldness  # calibrated, where boldness is 1
    logit *= -1 if ask.question.startswith("Again") and number % 8 == 3 else 1
    mass = np.log(0.5 if model == "dull" else 0.99)
    options = [float(log_expit(sign * logit) + mass) for sign in (1, -1)]
    return [{"option_logprobs": options, "hidden": [*hidden, *random.normal(size=3)]}]


def _timed(job):
    drift = 0.1 * job.settings.run * (job.model == "dull")
    rows = [
        {
            "image_id": str(n),
            "step": step,
            "option_logprobs": [-1 + drift, -1.0],
            "seconds": (n + 1) * share,
        }
        for n in range(21)
        for step, share in (("no_first", 0.05), ("yes_first", 0.1))
    ]
    return pl.DataFrame(rows).with_columns(
        peak_bytes=pl.lit(2_500_000_000), hardware=pl.lit("abacus"), run=job.settings.run
    )
