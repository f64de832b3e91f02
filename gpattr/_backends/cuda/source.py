"""The text of a module of kernels, whole, as a compiler takes it."""

import re
from importlib.resources import files

import numpy as np
from scipy.special import roots_sh_legendre

from gpattr._backends.native._core import Kind


def module_source(name: str, kind: int = 0, width: int = 0) -> str:
    """Headers are pasted in, since CuPy's cache of compiled modules would not see them change."""
    rules = np.vstack([np.column_stack(roots_sh_legendre(n)) for n in (8, 16)])
    constants = {member.name: int(member) for member in Kind} | {"KIND": int(kind), "WIDTH": width}
    lines = [f"#define {word} {value}" for word, value in constants.items()]
    lines.append(f"#define GAUSS_RULES {', '.join(map(repr, rules.ravel().tolist()))}")
    return "\n".join([*lines, _with_includes(f"{name}.cu", set())])


def _with_includes(name: str, seen: set[str]) -> str:
    if name in seen:
        return ""
    seen.add(name)
    text = (files(__package__) / "kernels" / name).read_text("utf-8").replace("#pragma once", "")
    return re.sub(r'#include "(.+)"', lambda found: _with_includes(found[1], seen), text)
