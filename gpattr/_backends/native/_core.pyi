from enum import IntEnum
from typing import Any

from gpattr._support.types import Array

CHUNK: int
PANEL_VECTORS: int
MAX_SCALES: int
MAX_PLAYERS: int
HAS_OPENMP: bool

# It also has a member for each of GP_RADIAL_KINDS in gpattr.h, which is looked up by name.
Kind = IntEnum("Kind", "PERIODIC POLYNOMIAL SIGMOID FOURIER")
Operation = IntEnum("Operation", "LEAF CONSTANT ADD MULTIPLY POWER")
Routine = IntEnum(
    "Routine",
    "GIVEN_A INTEGRATED_GRADIENTS PATH_PAIRS SHAPLEY SHAPLEY_COHORT FAMILIES SINGLE_FAMILIES "
    "VALUE GRAM SENSITIVITY",
)
Status = IntEnum("Status", "NO_MEMORY UNCONVERGED USED_DOUBLE ROUNDED_AWAY")
Task = IntEnum("Task", "MEANS VARIANCES COVARIANCES BASIS WEIGHTED")
Function = IntEnum("Function", "EXP EXPM1 LOG1P ERFCX SIN COS")

def max_threads() -> int: ...
def can_run(instruction_set: str) -> bool: ...
def elementary(instruction_set: str, function: int, x: Array, y_out: Array) -> None: ...

class Families:
    def __init__(self, families: Any, follows_paths: bool, least_size: float) -> None: ...

class Games:
    def __init__(self, games: Any, quadratures: Any) -> None: ...

class Model:
    def __init__(
        self,
        instruction_set: str,
        basis: Any = None,
        weights: Array | None = None,
        factor: Any = None,
        has_prior: bool = False,
    ) -> None: ...
    def run(self, routine: int, task: int, *points_tile_and_threads: Any, **batch: Any) -> int: ...
