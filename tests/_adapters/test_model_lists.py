"""Which models may be mixed, by their links."""

import pytest

import gpattr
from gpattr._adapters import to_posterior
from gpattr._posterior import Logarithm, Sigmoid
from gpattr._posterior.observation import IDENTITY, LATENT_FUNCTION, LOG_ODDS, MARGIN
from gpattr._posterior.stored_links import link_named

LOGISTIC = Sigmoid((0.5, 0.5), (0.4, 0.8))


def mixture(links):
    model = gpattr.BayesianLinearRegression(noise_variance=0.1).fit([[0], [1], [2]], [0, 1, 3])
    return to_posterior([to_posterior(model).with_link(link) for link in links])


@pytest.mark.parametrize(
    "links",
    [
        (LOGISTIC, Sigmoid((0.3, 0.7), (0.4, 0.7), is_normalised=True)),
        (LOGISTIC, LOG_ODDS),
        (Sigmoid(), LATENT_FUNCTION),
        (Logarithm(), Logarithm(predicts_mean=True)),
        (Logarithm(), link_named("log(y)")),
    ],
)
def test_functions_on_one_scale_are_mixed(links):
    assert mixture(links).link.units == links[0].units


@pytest.mark.parametrize(
    "links",
    [
        (LOGISTIC, Sigmoid()),
        (LOGISTIC, MARGIN),
        (IDENTITY, LATENT_FUNCTION),
        (IDENTITY, Logarithm()),
        (Logarithm(), Logarithm(base=10.0)),
        (Logarithm(), Logarithm(floor=-1.0)),
    ],
)
def test_functions_on_different_scales_are_refused(links):
    with pytest.raises(gpattr.UnsupportedModelError, match="in its units"):
        mixture(links)
