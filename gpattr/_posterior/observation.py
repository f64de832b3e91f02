"""How an observation y arises from the function F: noise, and then a link."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from gpattr._posterior.c_order import COrdered
from gpattr._support.types import Array


@dataclass(frozen=True)
class Link:
    """What F is, in terms of y. This one says that F is y itself."""

    #: Whether `undo` gives y, as it does for a regression model.
    is_regression = True
    #: Whether F could be y itself, although the model does not say so.
    may_be_identity = False

    @property
    def units(self) -> str:
        """A label for F, with "y" for the target's name. Nothing may depend on its wording."""
        return "y"

    @property
    def why_no_probability(self) -> str:
        return f"it gives {self.units}, and is no classifier."

    @property
    def why_no_response(self) -> str:
        return f"that is for a model of a logarithm of y, and this one gives {self.units}."

    def undo(self, F: Array) -> Array:
        return F


@dataclass(frozen=True)
class Logarithm(Link):
    """F = log(y - floor) / log(base)."""

    floor: float = 0.0
    base: float = np.e
    #: Whether the model's own prediction of y is its mean, rather than its median.
    predicts_mean: bool = field(default=False, compare=False)

    @property
    def units(self) -> str:
        name = {10.0: "log10", 2.0: "log2"}.get(self.base, "log")
        sign = "+" if self.floor < 0 else "-"
        return f"{name}(y {sign} {abs(self.floor):g})" if self.floor else f"{name}(y)"

    def undo(self, F: Array) -> Array:
        return self.base**F + self.floor


@dataclass(frozen=True)
class Bounds(Link):
    """y is F where that lies between the bounds, and else the nearer bound."""

    low: float = -np.inf
    high: float = np.inf

    @property
    def units(self) -> str:
        return "unbounded y"

    def undo(self, F: Array) -> Array:
        return np.clip(F, self.low, self.high)


@dataclass(frozen=True)
class Transformed(Link):
    """An optimiser fitted F to a transform of y, and predicts y itself.

    For "log", F = log(y), and it predicts the mean of y. For "bilog", F - centre is
    sign(y - centre) · log(1 + |y - centre|), and it predicts the y that belongs to F's mean.
    """

    kind: str = "bilog"
    centre: float = 0.0

    @property
    def units(self) -> str:
        return "transformed y"

    def undo(self, F: Array) -> Array:
        gap = F - self.centre
        return np.exp(F) if self.kind == "log" else self.centre + np.sign(gap) * np.expm1(abs(gap))


@dataclass(frozen=True)
class Sigmoid(Link):
    """A class's probability given F is Σ weights · Φ(rates · F). The default is the probit."""

    weights: tuple[float, ...] = (1.0,)
    rates: tuple[float, ...] = (1.0,)
    #: Whether the outputs' probabilities are then divided by their sum.
    is_normalised: bool = False
    is_regression = False

    @property
    def may_be_identity(self) -> bool:  # type: ignore[override]
        return self.is_probit

    @property
    def is_probit(self) -> bool:
        """Else the sum stands in for the logistic function."""
        return self.weights == self.rates == (1.0,)

    @property
    def latent(self) -> Link:
        """The same scale of F, without the way from it to a probability."""
        return LATENT_FUNCTION if self.is_probit else LOG_ODDS

    @property
    def units(self) -> str:
        return self.latent.units


@dataclass(frozen=True)
class UnknownLink(Link):
    """F has a name, but gpattr cannot get from it to y."""

    name: str
    may_be_identity: bool = False
    #: What to tell someone who asks for a probability or for y, if there is more to say.
    probability_advice: str = ""
    response_advice: str = ""
    #: The least and the most that F can be.
    limits: tuple[float, float] = (-np.inf, np.inf)
    is_regression = False

    @property
    def units(self) -> str:
        return self.name

    @property
    def why_no_probability(self) -> str:
        return self.probability_advice or super().why_no_probability

    @property
    def why_no_response(self) -> str:
        return f"{super().why_no_response} {self.response_advice}".strip()


CONVERT_AGAIN = "If it was loaded from a file or a pickle, convert the original model again."
IDENTITY = Link()
LOG_ODDS = UnknownLink(
    "latent log-odds", probability_advice=f"gpattr does not know its link function. {CONVERT_AGAIN}"
)
#: A variational GPyTorch model need not hold its likelihood.
LATENT_FUNCTION = UnknownLink(
    "latent function",
    may_be_identity=True,
    probability_advice="it holds no BernoulliLikelihood. If it was trained with one, set "
    "model.likelihood = likelihood first. Other likelihoods are not supported.",
)
MARGIN = UnknownLink(
    "margin",
    probability_advice="a support vector machine's probabilities come from an iteration that has "
    "no slope. Explain its margin, or fit a GaussianProcessClassifier.",
)


def bounds_of(link: Link) -> tuple[float, float]:
    return (link.low, link.high) if isinstance(link, Bounds) else (-np.inf, np.inf)


def common_link(links: Iterable[Link]) -> Link:
    """The link of a model whose outputs or components have these."""
    distinct = list(dict.fromkeys(links))
    if len(distinct) == 1:
        return distinct[0]
    if all(type(link) in (Link, Bounds) for link in distinct):
        return Bounds()  # Each output has its own.
    if all(type(link) in (Link, Transformed) for link in distinct):
        return Transformed()
    return UnknownLink(
        " or ".join(dict.fromkeys(link.units for link in distinct)),
        may_be_identity=all(link.may_be_identity for link in distinct),
        probability_advice="its outputs or members do not all have the same link function.",
    )


@dataclass(frozen=True)
class Noise:
    """The variance that an observation adds to a component's f."""

    variance: float
    #: Whether the training rows each had their own, so that this is only their average.
    is_average: bool = False
    #: Where the noise varies with the prediction: some rising predictions, and at each the factor
    #: on `variance`. Its logarithm is linear between them, and level beyond them.
    predictions: tuple[float, ...] = ()
    factors: tuple[float, ...] = ()

    @classmethod
    def of(cls, variances: float | Array) -> "Noise":
        return cls(float(np.mean(variances)), bool(np.ptp(variances) > 1e-6 * np.max(variances)))

    def at(self, prediction: Array) -> Array:
        """The variance where the component's mean of f, before its scale and shift, is this."""
        if not self.factors:
            return np.full(np.shape(prediction), self.variance)
        return self.variance * np.exp(np.interp(prediction, self.predictions, np.log(self.factors)))


#: As a profile to multiply by a variance: the same noise at every prediction.
EVEN_NOISE = Noise(1.0)


@dataclass(frozen=True, eq=False)
class Observation(COrdered):
    """How y arises from one component: link(y) = shift + scale · (f + noise)."""

    #: That of a new observation, if it is known.
    noise: Noise | None = None
    #: For an exact GP only: the (N,) variances for which RᵀR = (K + diag(row_noise))⁻¹.
    row_noise: Array | None = None
    #: What the model's own library adds to f's variance at each point, or None if that varies.
    nugget: float | None = 0.0
    link: Link = IDENTITY


@dataclass(frozen=True)
class Member:
    """One model of a list, which predicts y from its own components alone."""

    n_components: int
    #: As in `Logarithm`.
    predicts_mean: bool = False


def shares_by_member(shares: Array, members: tuple[Member, ...]) -> Array:
    """(members, C): each row has its own components' shares, and 0 for the others."""
    owners = np.repeat(np.arange(len(members)), [member.n_components for member in members])
    return shares * (owners == np.arange(len(members))[:, None])
