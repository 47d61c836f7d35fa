"""Cluster each question's draws by meaning, and take the largest cluster's answer."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from statistics import fmean

from vlmcal.judging.judge import Judge, Pair


@dataclass
class Ballot:
    """One question's draws. An unparsed draw has no answer, yet counts in the total."""

    question: str
    kind: str
    answers: list[str | None]
    logprobs: list[float]
    clusters: list[list[str]] = field(default_factory=list)  # each led by its representative

    def __post_init__(self) -> None:
        self._logprobs_of: dict[str, list[float]] = defaultdict(list)
        for answer, logprob in zip(self.answers, self.logprobs, strict=True):
            if answer is not None:
                self._logprobs_of[answer].append(logprob)

    def ranked(self) -> list[str]:
        return sorted(self._logprobs_of, key=lambda answer: self._standing([answer]))

    def result(self) -> tuple[str | None, float | None]:
        if not self.clusters:
            return None, None
        winner, counts = min(self.clusters, key=self._standing), Counter(self.answers)
        return winner[0], sum(counts[answer] for answer in winner) / len(self.answers)

    def _standing(self, cluster: list[str]) -> tuple[int, float, str]:
        """Most draws first, then the highest mean log-probability, then alphabetical."""
        logprobs = [logprob for answer in cluster for logprob in self._logprobs_of[answer]]
        return -len(logprobs), -fmean(logprobs), cluster[0]


def cluster_ballots(ballots: list[Ballot], judge: Judge, *, transitive: bool) -> None:
    """From the most frequent answer down, each joins the first representative that it matches.

    With `transitive`, matching any member is enough, so "lung" merges the left with the right.
    All ballots advance together, so that the judge gets one large batch each round.
    """
    searches = []
    for ballot in ballots:
        if ballot.kind != "open":
            ballot.clusters = [[answer] for answer in ballot.ranked()]
        else:
            searches.append(_Search(ballot, ballot.ranked()))
    while searches:
        asked = [(search, search.next_pairs()) for search in searches]
        verdicts = iter(judge.equates([pair for _, pairs in asked for pair in pairs]))
        for search, pairs in asked:
            search.join([pair.answer for pair in pairs if next(verdicts)], transitive)
        searches = [search for search in searches if search.unplaced]


@dataclass
class _Search:
    ballot: Ballot
    unplaced: list[str]
    untried: list[str] = field(default_factory=list)  # members that may yet attract others

    def next_pairs(self) -> list[Pair]:
        if not self.unplaced:
            return []
        if not self.untried:
            self.untried = [self.unplaced.pop(0)]
            self.ballot.clusters.append(list(self.untried))
        member = self.untried.pop(0)
        return [Pair(self.ballot.question, answer, member) for answer in self.unplaced]

    def join(self, matched: list[str], transitive: bool) -> None:
        for answer in matched:
            self.ballot.clusters[-1].append(answer)
            self.unplaced.remove(answer)
        if transitive:
            self.untried += matched
