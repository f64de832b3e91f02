"""Global importance: mean absolute attributions of whole functions drawn from the posterior."""

from gpattr._importance.averaging import measure_importance
from gpattr._importance.points import Points
from gpattr._importance.result import Importance

__all__ = ["Importance", "Points", "measure_importance"]
