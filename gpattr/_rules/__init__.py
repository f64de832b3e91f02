"""What is asked of a model. A rule is plain NumPy, and reads like docs/maths.md."""

from gpattr._rules.integrated_gradients.rule import IntegratedGradients
from gpattr._rules.rule import Batch, Rule
