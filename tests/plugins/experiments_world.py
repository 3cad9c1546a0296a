"""Experiments with several arms, a reward and a proxy, whose true effects are known."""

import numpy as np
import pandas as pd

import splitbench as sb

METRICS = ("reward", "clicks")
NOISE_CORRELATION = 0.6
_NOISE = np.array([[1, NOISE_CORRELATION], [NOISE_CORRELATION, 1]])
_EFFECTS = np.array([[1.0, 1.0], [1.0, 4.0]])
RULES = [
    "best-arm",
    "best-significant-arm",
    "best-significant-arm:correction=bonferroni",
    "best-posterior-arm",
    "proxy:metric=clicks",
    "guardrails:goal=clicks",
    "guardrails:goal=clicks:test=no-harm",
]


def draw(rng, count, arms, share=1.0):
    """Each arm's true mean, observed mean and variance: experiments × arms (× metrics)."""
    truth = rng.multivariate_normal([0, 0], _EFFECTS, (count, arms)) * 0.7
    truth[:, 1:] -= 0.1
    variance = rng.uniform(0.5, 2, (count, 1)) * rng.uniform(0.8, 1.25, (count, arms)) / share
    noise = rng.multivariate_normal([0, 0], _NOISE, (count, arms))
    return truth, truth + np.sqrt(variance)[..., None] * noise, variance


def table(rng, count, arms, first_id=0):
    _, mean, variance = draw(rng, count, arms)
    experiment, arm, metric = np.indices(mean.shape).reshape(3, -1)
    return pd.DataFrame(
        {
            "experiment": experiment + first_id,
            "arm": np.array(["control", *"bcdefghij"])[arm],
            "metric": np.array(METRICS)[metric],
            "n": 10_000,
            "mean": mean.ravel(),
            "variance": np.repeat(variance.ravel(), 2) * 10_000,
        }
    )


def view(mean, variance):
    """What a rule is handed, built from the arms with none of the product's splitting."""
    between = variance[:, :1, None] + variance[:, 1:, None] * np.eye(mean.shape[1] - 1)
    return sb.Experiments(
        metrics=METRICS,
        estimates=(mean[:, 1:] - mean[:, :1])[None],
        joint_covariance=np.einsum("eab,ij->eaibj", between, _NOISE),
        sizes=dict.fromkeys(("n_control", "n_treatment"), np.ones(variance[:, 1:].shape)),
    )


def true_value(rule, rng, count, arms, share):
    """The mean true reward of the arm that ``rule`` launches on fresh experiments."""
    truth, mean, variance = draw(rng, count, arms, share)
    chosen = rule(view(mean, variance))[0]
    return np.mean(truth[np.arange(count), chosen + 1, 0] - truth[:, 0, 0])


def built(name, corpus):
    correlation = NOISE_CORRELATION if corpus.metric.nunique() > 1 else None
    return sb.fit(corpus, name, reward="reward", correlation=correlation).steps[0]
