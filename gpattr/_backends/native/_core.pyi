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
Status = IntEnum("Status", "NO_MEMORY UNCONVERGED USED_DOUBLE ROUNDED_AWAY")
Task = IntEnum("Task", "MEANS VARIANCES COVARIANCES BASIS WEIGHTED")
Function = IntEnum("Function", "EXP EXPM1 LOG1P ERFCX SIN COS")

def max_threads() -> int: ...
def can_run(instruction_set: str) -> bool: ...
def elementary(instruction_set: str, function: int, x: Array, y_out: Array) -> None: ...
def data_term(instruction_set: str, factor: Any, A: Array, *out_task_tile_threads: Any) -> int: ...

class Games:
    def __init__(self, games: Any, quadratures: Any) -> None: ...

class Model:
    def __init__(
        self, instruction_set: str, basis: Any, weights: Array, has_prior: bool, factor: Any
    ) -> None: ...
    def gradients(self, paths: Any, at_end: bool, *arrays_task_tile_and_threads: Any) -> int: ...
    def values(self, scale: float, *arrays_task_tile_and_threads: Any) -> int: ...
    def path_pairs(self, paths: Any, rows_out: Array, *task_tile_and_threads: Any) -> int: ...
    def shapley(self, games: Games, *scale_arrays_task_tile_and_threads: Any) -> int: ...
