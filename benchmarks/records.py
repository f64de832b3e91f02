"""What a run measured, as it travels in pytest-benchmark's JSON, and how targets are judged."""

from dataclasses import dataclass, field


@dataclass
class Timing:
    """The best time of one side over the rounds, for `points` points or their equal in flops."""

    name: str
    seconds: float
    points: float = 1
    error: float | None = None
    #: A larger error than this voids any target that the side meets.
    allowed: float | None = None
    note: str = ""

    @property
    def each(self):
        return self.seconds / self.points

    @property
    def is_wrong(self):
        return self.allowed is not None and not self.error <= self.allowed


@dataclass
class Target:
    """A bound on `side`, as a multiple of `against`: at most its time, or at least its speed."""

    work: str
    side: str
    against: str
    measure: str  # "time" or "speed"
    bound: float
    #: A looser bound, below which the native path is not doing its job.
    floor: float | None = None

    def ratio(self, case):
        time = case.timing(self.side).each / case.timing(self.against).each
        return time if self.measure == "time" else 1 / time

    def verdict(self, case, bound):
        if case.timing(self.side).is_wrong:
            return "missed (inaccurate)"
        ratio = self.ratio(case)
        met = ratio <= bound if self.measure == "time" else ratio >= bound
        return "met" if met else "missed"


@dataclass
class Case:
    """Sides that were timed in turn, so that their ratios hold when the machine's speed drifts."""

    section: str
    title: str
    rows: int
    features: int
    timings: list[Timing] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)
    #: Bytes, by name.
    memory: dict[str, float] = field(default_factory=dict)

    @classmethod
    def from_json(cls, fields):
        timings = [Timing(**timing) for timing in fields["timings"]]
        targets = [Target(**target) for target in fields["targets"]]
        return cls(**fields | {"timings": timings, "targets": targets})

    @property
    def size(self):
        return f"{self.rows:,} × {self.features}"

    def timing(self, name):
        return {timing.name: timing for timing in self.timings}[name]


@dataclass
class Run:
    cases: list[Case]
    setting: dict[str, str] = field(default_factory=dict)
    #: Why, by the name of each case that was skipped or failed.
    not_measured: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_json(cls, output):
        finished = [entry["extra_info"] for entry in output["benchmarks"] if entry["extra_info"]]
        return cls(list(map(Case.from_json, finished)), output["setting"], output["not_measured"])

    def section(self, *names):
        return [case for case in self.cases if case.section in names]
