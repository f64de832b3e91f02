"""The runs of Bayesian optimisers. Each library's module has `read`, which gives a `Run`."""

import importlib
from importlib.metadata import version
from typing import Any

from gpattr._adapters.libraries import class_names
from gpattr._adapters.probing import quietly
from gpattr._adapters.runs.rebuilding import rebuild
from gpattr._posterior import Posterior
from gpattr._support.errors import UnsupportedModelError, import_extra

#: Each library's name on PyPI, and the release whose parts its reader knows.
_RELEASES = {
    "ax": ("ax-platform", "1.3"),
    "baybe": ("baybe", "0.15"),
    "bofire": ("bofire", "0.5"),
    "bayes_opt": ("bayesian-optimization", "3.4"),
    "optuna": ("optuna", "5.1"),
}


def convert(run: Any) -> Posterior:
    """Rebuild the run's model, check it against the library's own, and leave the run as it was."""
    libraries = (name.partition(".")[0] for name in class_names(run))
    library = next(name for name in libraries if name in _RELEASES)
    import_extra("pandas", "pandas")
    try:
        with quietly():
            return rebuild(importlib.import_module(f"{__name__}.{library}").read(run))
    except UnsupportedModelError:
        raise
    except (AttributeError, ImportError, LookupError, TypeError) as error:
        package, known = _RELEASES[library]
        raise UnsupportedModelError(
            f"gpattr cannot read this {type(run).__name__} with {package} {version(package)}, "
            f"whose parts may have moved ({type(error).__name__}: {error}). It knows those of "
            f"{package} {known}, so install that release."
        ) from error
