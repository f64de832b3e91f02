"""Saying so when `tol` saves no time."""

from gpattr._backends import Backend
from gpattr._posterior import Posterior
from gpattr._rules import Rule
from gpattr._support.errors import Argument, Message, SlowPathWarning, warn
from gpattr._support.types import Uncertainty


def warn_if_tol_is_idle(
    tol: float, backend: Backend, rule: Rule, posterior: Posterior, uncertainty: Uncertainty
) -> None:
    """For a model that did not compress."""
    if uncertainty == "none":
        why = "single precision needs the error bars, to judge its rounding"
    elif any(backend.gains_from_tol(rule, component) for component in posterior.components):
        return
    else:
        why = "single precision is too coarse for it or is not available"
    finding = f" of {tol:g} saves no time here. The model does not compress to it, and {why}."
    warn(Message("A ", Argument("tol"), finding, " The results are exact."), SlowPathWarning)
