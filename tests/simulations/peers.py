"""Other ways to estimate performance, written from their papers in plain NumPy."""

import numpy as np
from scipy import special

from tests.simulations.truths import BAYES, ESTIMATORS, RULES, Z_95

#: The two comparisons of Kessler, McQueen and Rokkanen: each methodology with its baseline.
COMPARISONS = {BAYES: "unbiased", "positive": "significant"}


def algorithm_1(corpus, alpha, z):
    """Each draw's score of each test, for standard normal ``z`` of shape draws × tests."""
    estimate, error = corpus.estimate.to_numpy(), corpus.std_error.to_numpy()
    root = np.sqrt((1 - alpha) / alpha)
    training, proxy = estimate + error * root * z, estimate - error / root * z
    scores = {}
    for name in (*COMPARISONS, *COMPARISONS.values()):
        output = (ESTIMATORS | RULES)[name](training, error**2 / alpha)
        is_rule = name in RULES
        scores[name] = output * proxy if is_rule else (output - proxy) ** 2 - error**2 / (1 - alpha)
    return scores


def assure(corpus):
    """Each test's score for two threshold rules, after Chen, Lei, Sudijono, Sun and Xie."""
    estimate, error = corpus.estimate.to_numpy(), corpus.std_error.to_numpy()
    h = 1 / np.sqrt(2 * np.log(len(estimate)))
    scores = {}
    for name, cut in (("positive", 0.0), ("significant", Z_95)):
        u = (estimate / error - cut) / h
        smooth = 0.5 + special.sici(u)[0] / np.pi
        scores[name] = estimate * smooth - error * np.sinc(u / np.pi) / (np.pi * h)
    return scores


def means(scores):
    return {name: values.mean() for name, values in scores.items()}
