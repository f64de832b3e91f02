"""What is asked of a model. A rule is plain NumPy, and reads like docs/maths.md."""

from gpattr._rules.effect import PartialDependence
from gpattr._rules.gradient import Gradient
from gpattr._rules.integrated_gradients.rule import IntegratedGradients
from gpattr._rules.local_effects import LocalEffects
from gpattr._rules.rule import Batch, Rule
from gpattr._rules.shapley.rule import Shapley, ShapleyInteractions
from gpattr._rules.value import Value

#: By the name that `method=` takes.
METHODS: dict[str, type[Rule]] = {rule.method: rule for rule in (IntegratedGradients, Shapley)}
