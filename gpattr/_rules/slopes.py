"""What the rules that read slopes share."""

from abc import abstractmethod

from gpattr._inputs.groups import Grouping
from gpattr._posterior import Component, Encoding
from gpattr._rules.paths import Paths, Readout
from gpattr._rules.rule import Batch, Rule
from gpattr._support.cache import Cache
from gpattr.kernels import Kernel


class SlopeRule(Rule):
    """Each column is a linear function of a gradient in the model's inputs."""

    def __init__(self, encoding: Encoding, grouping: Grouping | None = None) -> None:
        super().__init__(encoding, grouping)
        self._cache = Cache()

    @abstractmethod
    def paths(self, component: Component, batch: Batch) -> Paths: ...

    def prepare(self, component: Component) -> None:
        self.readout(component)

    def why_no_prior(self, leaf: Kernel) -> str | None:
        return leaf._why_not_smooth

    def prior_terms(self, component: Component) -> list[Kernel]:
        return component.basis.varying_terms if component.has_prior else []

    def readout(self, component: Component) -> Readout:
        """A group is the sum of its columns, and an input map passes through linearly."""

        def make() -> Readout:
            columns = self.grouping.column_of_feature[self.encoding.owners]
            return Readout.of(component, columns, self.n_columns)

        return self._cache.get(component, "readout", make)

    def width(self, component: Component) -> int:
        return max(super().width(component), len(self.readout(component).gains))
