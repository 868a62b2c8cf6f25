"""Whether an answer is right."""

import math
import random

from tests.bench.client import Failure
from tests.bench.job import Answer, Case, Job

SAMPLES = 200  # elements of each tensor that are compared with a formula
# Relative L2 error. One ReLU that rounds the other way can move a deep network's gradient by 6e-3.
TOLERANCES = {"outputs": 1e-3, "gradients": 2e-2, "attributions": 2e-2}


def against_formula(case: Case, answer: Answer) -> None:
    rng = random.Random(0)
    for name, expected in case.expected.items():
        if not (values := answer.get(name)):
            raise Failure(f"the answer has no {name}")
        for i in [len(values) - 1, *rng.sample(range(len(values)), min(SAMPLES, len(values)))]:
            if not math.isclose(values[i], expected(i), rel_tol=case.tolerance,
                                abs_tol=case.tolerance):
                raise Failure(f"{name}[{i}] is {values[i]}, not {expected(i)}")


def against_answer(answer: Answer, reference: Answer, author: str, agreement: float) -> None:
    sizes = [{name: len(values) for name, values in each.items()} for each in (answer, reference)]
    if sizes[0] != sizes[1]:
        raise Failure(f"the answer has the sizes {sizes[0]}, and that of {author} {sizes[1]}")
    for name, values in reference.items():
        error = math.dist(answer[name], values) / (math.hypot(*values) or 1)
        if not error <= (agreement or TOLERANCES[name.partition("/")[0]]):
            raise Failure(f"{name} differs by {error:.1e} from that of {author}")


class Referee:
    """Checks one job's answers by its formula, or else by those of the first server to give any."""

    def __init__(self, job: Job) -> None:
        self.cases, self.agreement = job.cases, job.agreement
        self.author = ""
        self.references: list[Answer] = []

    def check(self, server: str, answers: list[Answer]) -> str:
        """Return what the answers agree with, which is nothing for the first server's."""
        if self.cases[0].expected:
            for case, answer in zip(self.cases, answers):
                against_formula(case, answer)
            return "formula"
        if not self.references:
            self.author, self.references = server, answers
        for answer, reference in zip(answers, self.references):
            against_answer(answer, reference, self.author, self.agreement)
        return self.author if server != self.author and answers[0] else ""
