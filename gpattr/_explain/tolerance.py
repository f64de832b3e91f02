"""Saying so when `tol` saves little or no time."""

from gpattr._backends import Backend
from gpattr._posterior import Posterior
from gpattr._rules import Rule
from gpattr._support.errors import Argument, Message, SlowPathWarning, warn
from gpattr._support.types import Uncertainty


def warn_if_tol_is_idle(
    tol: float, backend: Backend, rule: Rule, posterior: Posterior, uncertainty: Uncertainty
) -> None:
    """For a model that did not compress."""
    components = posterior.components
    if uncertainty == "none":
        why = "single precision needs the error bars, to judge its rounding"
    elif 2 * sum(backend.gains_from_tol(rule, c) for c in components) >= len(components):
        return
    else:
        why = "single precision is too coarse for it or is not available"
    finding = f" of {tol:g} saves little or no time here. The model does not compress to it, "
    warn(Message("A ", Argument("tol"), finding, f"and {why}."), SlowPathWarning)
