"""A hallucination score: how often the answer changes when the image is perturbed."""

import vlmcal


@vlmcal.register.score("flip_rate")
class FlipRate(vlmcal.Score):
    needs = ("clean", "perturbed")

    def compute(self, evidence):
        flips = [draw.cluster != evidence.greedy.cluster for draw in evidence.perturbed]
        return sum(flips) / len(flips)
