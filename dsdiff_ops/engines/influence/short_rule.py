"""Describe a group of rows by a few tests."""

import numpy as np

_BEAM = 8
_WORTH_A_TEST = 1.05  # set by hand; see benchmarks.influence


def short_rule(answers: np.ndarray, group: np.ndarray, most: int = 3) -> list[int]:
    """The columns of `answers` (rows, tests) whose conjunction picks out the group best, by beam search.

    The measure is the group's covered share, squared, times the rule's precision: a description that misses many of
    the rows misleads more than one that fits other rows too.
    """
    tests = answers.astype(np.float32)
    best: tuple[int, ...] = ()
    best_fit, beam = group.mean(), [best]
    for _ in range(most):
        fits: dict[tuple[int, ...], float] = {}
        for rule in beam:
            matching = answers[:, list(rule)].all(axis=1)
            hits, sizes = tests[matching & group].sum(axis=0), tests[matching].sum(axis=0)
            for test, fit in enumerate((hits / group.sum()) ** 2 * hits / np.maximum(sizes, 1)):
                if test not in rule:
                    fits[tuple(sorted((*rule, test)))] = fit
        beam = sorted(fits, key=lambda rule: -fits[rule])[:_BEAM]
        if beam and fits[beam[0]] > _WORTH_A_TEST * best_fit:
            best, best_fit = beam[0], fits[beam[0]]
    return list(best)
