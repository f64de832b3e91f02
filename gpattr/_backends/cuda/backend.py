"""The native backend, with what a GPU serves sent there."""

from typing import Any

import numpy as np

from gpattr._backends.cuda.device import N_STREAMS, Device, is_on_a_gpu, open_device
from gpattr._backends.cuda.model import DeviceFactor, DeviceModel, why_not_on_a_gpu
from gpattr._backends.cuda.resident import fill_on_the_gpu, upload
from gpattr._backends.cuda.rows import DeviceMatrix
from gpattr._backends.executor import Executor
from gpattr._backends.native.backend import NativeBackend
from gpattr._backends.native.prepared import power_of_two
from gpattr._inputs.baselines import OwnBaselines
from gpattr._posterior import Component, Moments
from gpattr._rules import Batch, Rule
from gpattr._support.cache import Cache
from gpattr._support.errors import SlowPathWarning, warn
from gpattr._support.types import Array, Uncertainty

#: Paths that keep a GPU busy, and the most values that their batch may take on the host.
_MANY_PATHS, _MOST_VALUES = 2**15, 2**21


class CudaBackend(NativeBackend):
    """It always uses double precision, so `tol` gains only by compressing the model."""

    def __init__(
        self, n_threads: int | None = None, tol: float | None = None, device: str = "cuda"
    ) -> None:
        super().__init__(n_threads, tol)
        self.device_name, self._on_device = device, Cache()
        self._announced: set[str] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._n_threads, self._tol, self.device_name)

    @property
    def device(self) -> Device:
        """Opened at first use, so that a pickle can pass through a machine without one."""
        return self._on_device.get(self._on_device, None, lambda: open_device(self.device_name))

    def adopt(self, array: Any, name: str = "X") -> Any:
        if not is_on_a_gpu(array):
            return array
        return DeviceMatrix(self.device, self.device.adopt(array, name))

    def fill_rows(self, executor: Executor, arrays: dict[str, Any], rows: slice) -> None:
        """With the points or a result on the GPU, the components are mixed and checked there."""
        rule, components = executor.rule, executor.posterior.components
        can_stay = (
            any(isinstance(a, DeviceMatrix) for a in (executor.table.remote, *arrays.values()))
            and not isinstance(executor.baseline, OwnBaselines)
            and all(self.serves(rule, c) and c.mean.is_linear for c in components)
        )
        if can_stay:
            models = {c: self.model(rule, c, executor.uncertainty) for c in components}
            if fill_on_the_gpu(executor, self.device, models, arrays, rows):
                return
        executor.fill(arrays, rows)

    def serves(self, rule: Rule, component: Component) -> bool:
        why = self._for(rule).get(component, "why", lambda: why_not_on_a_gpu(rule, component))
        if why is not None:
            self._announce(why)
        return why is None

    def _for(self, rule: Rule) -> Cache:
        """What it holds is freed with the rule or with the component."""
        return self._on_device.get(rule, None, Cache)

    def _announce(self, what: str) -> None:
        if what not in self._announced:
            self._announced.add(what)
            warn(
                f"{what} has no GPU code, so it runs on the CPU. That may be far slower.",
                SlowPathWarning,
            )

    def prepare(self, rule: Rule, component: Component) -> None:
        self.device  # noqa: B018  (its absence is the first thing to say)
        rule.prepare(component)
        if self.serves(rule, component):
            self.model(rule, component, "none")
        else:
            super().prepare(rule, component)

    def model(
        self, rule: Rule, component: Component, uncertainty: Uncertainty
    ) -> tuple[DeviceModel, DeviceFactor | None]:
        """Call it outside `Device.stream`."""

        def made(kind: Any, *arguments: Any) -> Any:
            with self.device.stream():
                return kind(self.device, *arguments)

        model = self._for(rule).get(component, None, lambda: made(DeviceModel, rule, component))
        if uncertainty == "none":
            return model, None
        R = component.factor
        return model, self._on_device.get(R, None, lambda: made(DeviceFactor, R))

    def gains_from_tol(self, rule: Rule, component: Component) -> bool:
        return not self.serves(rule, component) and super().gains_from_tol(rule, component)

    def tile(self, rule: Rule, component: Component, M: int, uncertainty: Uncertainty) -> int:
        if not self.serves(rule, component):
            return super().tile(rule, component, M, uncertainty)
        values = M * rule.width(component)
        if uncertainty == "covariance":
            values += rule.n_columns**2
        return power_of_two(min(_MANY_PATHS // M, _MOST_VALUES // values) // self.n_threads)

    def n_workers(self, rule: Rule, components: list[Component]) -> int:
        """While some wait for the GPU, as many check and copy on the host."""
        count = super().n_workers(rule, components)
        return min(count, 2 * N_STREAMS) if all(self.serves(rule, c) for c in components) else count

    def moments(
        self,
        rule: Rule,
        component: Component,
        batch: Batch,
        uncertainty: Uncertainty,
        mean_out: Array | None = None,
    ) -> Moments:
        if not self.serves(rule, component):
            return super().moments(rule, component, batch, uncertainty, mean_out)
        device, (model, factor) = self.device, self.model(rule, component, uncertainty)
        if batch.points.shape[1] != rule.encoding.width:
            raise ValueError("The points do not match the model's inputs.")
        with device.stream():
            found = model.moments(*upload(device, batch), uncertainty, factor)
            mean, spread = (None if part is None else device.download(part) for part in found)
        assert mean is not None
        if not component.mean.is_linear:
            self._announce("Your own mean function")
            with np.errstate(over="ignore", invalid="ignore"):
                rule.add_mean_function(component, batch, mean)
        return Moments(mean, spread)

    def of_basis(self, rule: Rule, component: Component, batch: Batch) -> Array:
        self._announce_joint_work(rule, component)
        return super().of_basis(rule, component, batch)

    def of_weights(self, rule: Rule, component: Component, batch: Batch, weights: Array) -> Array:
        self._announce_joint_work(rule, component)
        return super().of_weights(rule, component, batch, weights)

    def _announce_joint_work(self, rule: Rule, component: Component) -> None:
        if self.serves(rule, component):
            self._announce("Work between points, as in importance, average and joint_covariance,")
