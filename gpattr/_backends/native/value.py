"""Driving src_c/value/."""

from gpattr._backends.native._core import Routine, Task
from gpattr._backends.native.driver import Driver
from gpattr._backends.native.launch import Job
from gpattr._rules import Batch, Value


class ValueDriver(Driver[Value]):
    def lacks(self) -> object | None:
        return self.component.basis if self.component.basis.is_linear else super().lacks()

    def tile(self, M: int, with_A: bool) -> int:
        return self.models.tile_of_A(1, self.component.basis.size) if with_A else 32

    def run(self, job: Job, batch: Batch) -> int:
        points, tile = self.component.to_inputs(batch.points), self.tile(1, job.task != Task.MEANS)
        return job.launch(Routine.VALUE, len(batch), tile, ends=points, scale=self.component.scale)
