"""What this installation runs on."""

import platform

import numpy as np
import scipy

from gpattr._backends.native.processor import (
    active_instruction_set,
    available_instruction_sets,
    openmp_thread_count,
    why_one_thread,
)
from gpattr._support.threads import blas_controller
from gpattr._support.version import VERSION


def show_config() -> None:
    """Print the instruction set, the threads and the BLAS that the native backend uses."""
    reason = why_one_thread()
    libraries = [
        f"{blas['internal_api']} {blas['version']} ({blas.get('architecture', 'default')})"
        for blas in blas_controller().info()
    ]
    available = ", ".join(available_instruction_sets())
    lines = {
        "gpattr": VERSION,
        "instruction set": f"{active_instruction_set()} (available: {available})",
        "threads": f"1 ({reason})" if reason else f"{openmp_thread_count()} (OpenMP)",
        "BLAS": "; ".join(libraries) or "SciPy's",
        "versions": f"Python {platform.python_version()}, NumPy {np.__version__}, "
        f"SciPy {scipy.__version__}",
    }
    print("\n".join(f"{name + ':':17}{value}" for name, value in lines.items()))
