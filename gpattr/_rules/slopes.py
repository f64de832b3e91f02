"""What the rules that read slopes share."""

from abc import abstractmethod

from gpattr._inputs.groups import Grouping
from gpattr._posterior import Basis, Component, Encoding, KernelBasis
from gpattr._rules.paths import Paths, Readout
from gpattr._rules.rule import Batch, Rule
from gpattr._support.cache import Cache
from gpattr.kernels import Constant, Kernel
from gpattr.kernels._protocol import simple_terms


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

    def terms(self, basis: Basis) -> list[Kernel]:
        """The terms of the basis's kernel, less constants, which have no gradient."""
        if not isinstance(basis, KernelBasis):
            return []
        terms = self._cache.get(basis, "terms", lambda: simple_terms(basis.kernel, basis.n_inputs))
        return [term for term in terms if not isinstance(term, Constant)]

    def prior_terms(self, component: Component) -> list[Kernel]:
        return self.terms(component.basis) if component.has_prior else []

    def readout(self, component: Component) -> Readout:
        """A group is the sum of its columns, and an input map passes through linearly."""

        def make() -> Readout:
            columns = self.grouping.column_of_feature[self.encoding.owners]
            return Readout.of(component, columns, self.n_columns)

        return self._cache.get(component, "readout", make)

    def width(self, component: Component) -> int:
        return max(super().width(component), len(self.readout(component).gains))
