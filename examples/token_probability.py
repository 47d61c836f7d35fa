"""A strategy: the confidence is the geometric mean of the probabilities of the answer's tokens."""

import math
from statistics import fmean

import vlmcal


@vlmcal.register.strategy("token_probability")
class TokenProbability(vlmcal.Strategy):
    prompt = "Answer with {form}, and nothing else.\nQuestion: {question}"
    max_tokens = 8
    needs_logprobs = True

    def read(self, replies):
        (reply,) = replies
        return reply.answer, math.exp(fmean(reply.logprobs))
