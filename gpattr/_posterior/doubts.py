"""The name under which models that release 0.1 pickled hold their diagnostics."""

from gpattr._posterior.diagnostics import Diagnostics

Doubts = Diagnostics
