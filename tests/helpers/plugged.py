"""A study whose model, strategy, score, calibrator, analysis and format are all plug-ins."""

from project import Project, noise_image

METHODS = """
import math
import random

import numpy as np
import vlmcal


@vlmcal.register.format("lines")
class Lines(vlmcal.Format):
    def read(self, path, dataset):
        for line in path.read_text().splitlines():
            image, question, answer = line.split(";")
            yield vlmcal.Entry(line, image, question, answer)


@vlmcal.register.backend("coin")
class Coin(vlmcal.Backend):
    class Settings(vlmcal.Settings):
        heads: float = 0.5

    def generate(self, call):
        toss = random.Random(f"{call.seed} {call.prompt} {call.image.getpixel((0, 0))}").random()
        return "Yes" if toss < self.settings.heads else "No", [math.log(0.5 + toss / 2)]


@vlmcal.register.strategy("first_token")
class FirstToken(vlmcal.Strategy):
    prompt = "Be brief. {question}"
    needs_logprobs = True

    def read(self, replies):
        return replies[0].answer, math.exp(replies[0].logprobs[0])


@vlmcal.register.score("yeses")
class Yeses(vlmcal.Score):
    class Settings(vlmcal.Settings):
        weight: float = 1.0

    def compute(self, evidence):
        return self.settings.weight * sum(draw.answer == "yes" for draw in evidence.clean)


@vlmcal.register.calibrator("base_rate")
class BaseRate:
    def fit(self, confidence, correct):
        self.rate = correct.mean()
        return self

    def transform(self, confidence):
        return np.full(len(confidence), self.rate)


@vlmcal.register.analysis("tally")
class Tally(vlmcal.Analysis):
    title = "A <b>tally</b>"

    def compute(self, scores):
        return scores.group_by("strategy", maintain_order=True).len()

    def finding(self, table):
        return f"There are {table['len'].sum()} rows."
"""


def plugged_project(folder, **study):
    folder.mkdir(exist_ok=True)
    for number in range(12):
        noise_image(folder / f"{number}.png", number)
    lines = (f"{n % 12}.png;Is it {n}?;{('yes', 'no')[n % 2]}" for n in range(24))
    (folder / "items.txt").write_text("\n".join(lines))
    (folder / "methods.py").write_text(METHODS)
    project = Project(folder, HF_HUB_OFFLINE="1")
    usual = {
        "name": "plugged",
        "plugins": ["methods.py"],
        "settings": {"yeses": {"weight": "0,5"}},
        "models": {"coin": {"id": "a coin", "backend": "coin", "settings": {"heads": 0.6}}},
        "datasets": {"mine": {"format": "lines", "path": "items.txt"}},
        "strategies": ["sampling", "first_token"],
        "hallucination": ["yeses", "radflag"],
        "sampling": {"n": 3},
        "hallucination_scoring": {"clean_draws": 4},
        "calibration": {"methods": ["platt", "base_rate"], "folds": 2},
        "bootstrap": {"resamples": 99},
        "analyses": ["posthoc", "hallucination_ablation", "tally"],
    }
    project.configure(**usual | study)
    return project
