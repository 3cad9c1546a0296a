import numpy as np

import splitbench as sb


@sb.estimator
class Pooled:
    def fit(self, history):
        self.prior = np.mean(history.estimate**2)

    def __call__(self, split):
        return split.estimate * self.prior / (self.prior + split.variance)


@sb.decision_rule
def gate(split, *, z=1.0):
    return split.estimate > z * split.std_error
