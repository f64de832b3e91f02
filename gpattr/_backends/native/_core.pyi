from enum import IntEnum
from typing import Any

from gpattr._support.types import Array

CHUNK: int
PANEL_VECTORS: int
HAS_OPENMP: bool

Kind = IntEnum(
    "Kind",
    "SQUARED_EXPONENTIAL MATERN12 MATERN32 MATERN52 RATIONAL_QUADRATIC PERIODIC POLYNOMIAL SIGMOID FOURIER",  # noqa: E501
)
Operation = IntEnum("Operation", "LEAF CONSTANT ADD MULTIPLY POWER")
Status = IntEnum("Status", "NO_MEMORY UNCONVERGED USED_DOUBLE")
Task = IntEnum("Task", "MEANS VARIANCES COVARIANCES BASIS WEIGHTED")
Function = IntEnum("Function", "EXP EXPM1 LOG1P ERFCX SIN COS")

def can_run(instruction_set: str) -> bool: ...
def elementary(instruction_set: str, function: int, x: Array, y_out: Array) -> None: ...

class Model:
    def __init__(self, plan: Any, instruction_set: str) -> None: ...
    def attribute(
        self,
        task: int,
        paths: Any,
        tile: int,
        n_threads: int,
        mean_out: Array,
        extra_out: Array | None,
        weight_sets: Array | None,
    ) -> int: ...
