"""How a GaussianProcessClassifier turns its latent functions into probabilities."""

from typing import Any

import numpy as np
from sklearn.gaussian_process import _gpc

from gpattr._posterior import Link, Sigmoid
from gpattr._posterior.dual import Dual
from gpattr._posterior.observation import LOG_ODDS
from gpattr._posterior.quantities import Marginals, Probability
from gpattr._support.types import Array


def read_link(gp: Any, binaries: list[Any], rows: Array) -> Link:
    """scikit-learn approximates the sigmoid by a sum of error functions. `rows` confirm which."""
    weights, rates = (np.ravel(getattr(_gpc, name, 1.0)) for name in ("COEFS", "LAMBDAS"))
    link = Sigmoid(tuple(weights.tolist()), tuple((np.sqrt(2) * rates).tolist()), len(binaries) > 1)
    marginals, no_slopes = {}, np.empty((1, len(rows), 0))
    for k, binary in enumerate(binaries):
        moments = binary.latent_mean_and_variance(rows)
        marginals[k] = Marginals(np.ones(1), *(Dual(m[None], no_slopes) for m in moments))
    rebuilt = np.transpose([Probability(link).of(marginals, k).value for k in marginals])
    own = gp.predict_proba(rows)[:, -len(binaries) :]
    return link if np.allclose(rebuilt, own, rtol=0, atol=1e-9) else LOG_ODDS
