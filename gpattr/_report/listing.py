"""The rows that a report lists: some or all of X, and those that the model itself holds."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from gpattr._background.inversion import read_back
from gpattr._explain.leave_one_out import held_targets
from gpattr._inputs.baselines import own_baseline
from gpattr._posterior import Background, Component, Posterior, Sigmoid
from gpattr._posterior.diagnostics import sample_of
from gpattr._report.subject import Subject
from gpattr._support.types import Array, Indices

#: Up to this many rows are all listed. Of more, there is a sample.
_MOST_ROWS, _SAMPLE_ROWS = 2000, 500
#: Rows this many standard deviations apart are equal, even after rounding to float32.
_EQUAL = 1e-5


class Centres(NamedTuple):
    """A component's centres as rows of the user's table."""

    encoded: Array
    #: The positions of those that are its own output's. A multi-task model has other tasks' too.
    own: Indices

    @classmethod
    def of(cls, posterior: Posterior, component: Component) -> "Centres | None":
        """None if the map to the model's inputs has lost them."""
        if not len(centres := component.basis.centres):
            return cls(np.empty((0, posterior.encoding.width)), np.zeros(0, np.intp))
        found = read_back(Background.of(centres), component.inputs, posterior)
        if found is None:
            return None
        gaps = np.abs(component.to_inputs(found.rows) - centres)
        tolerance = 1e-3 * np.ptp(centres, axis=0) + 1e-6 * np.abs(centres).max(axis=0)
        return cls(found.rows, np.flatnonzero((gaps <= tolerance).all(axis=1)))


@dataclass(frozen=True, eq=False)
class Listing:
    #: Those of X come first, under their numbers. The model's own are M1, M2 and so on.
    labels: list[str]
    values: np.ndarray  # (R, D)
    observed: np.ndarray  # (R, targets)
    #: The positions in X of the first rows.
    positions: Indices
    #: Whether the model is known to hold each row.
    is_held: np.ndarray

    @classmethod
    def of(cls, subject: Subject, with_centres: bool) -> "Listing":
        """`with_centres` lists every row that the model holds, as its live profiler needs."""
        pool = _Pool(subject)
        if with_centres or subject.X is None:
            for output, mixture in enumerate(subject.posterior.outputs):
                for component in distinct_bases(mixture.components):
                    pool.add(component, output)
        P, everything = len(subject.values), np.arange(len(pool.encoded))
        is_listed = pool.is_held & with_centres
        given = everything[:P] if P else everything
        is_listed[given if len(given) <= _MOST_ROWS else sample_of(given, _SAMPLE_ROWS)] = True
        if subject.origin.estimator is not None:
            for output in range(len(subject.posterior.outputs)):
                is_listed[subject.discounted(output)[:_SAMPLE_ROWS]] = True
        positions, extra = everything[:P][is_listed[:P]], pool.encoded[P:][is_listed[P:]]
        values = subject.values[positions].astype(object)
        if len(extra):
            cells = own_baseline(Background.of(extra), subject.posterior.encoding).cells
            values = np.vstack([values, cells])
        labels = [*map(str, subject.numbers[positions]), *(f"M{k + 1}" for k in range(len(extra)))]
        return cls(labels, values, pool.observed[is_listed], positions, pool.is_held[is_listed])


def distinct_bases(components: tuple[Component, ...]) -> list[Component]:
    """One for each set of centres. The draws of one fit share theirs."""
    return list({part.basis.centres.tobytes(): part for part in components}.values())


class _Pool:
    """The rows of X, followed by the centres that are not among them."""

    def __init__(self, subject: Subject) -> None:
        self._posterior = subject.posterior
        self.encoded, self.observed = subject.encoded, subject.observed.astype(object)
        self.is_held = np.zeros(len(self.encoded), bool)

    def add(self, component: Component, output: int) -> None:
        centres = Centres.of(self._posterior, component)
        if centres is None or not len(centres.encoded):
            return
        places = self._places(centres.encoded)
        new = centres.encoded[places < 0]
        places[places < 0] = len(self.encoded) + np.arange(len(new))
        self.encoded = np.vstack([self.encoded, new])
        unknown = np.full((len(new), self.observed.shape[1]), np.nan)
        self.observed = np.vstack([self.observed, unknown])
        self.is_held = np.r_[self.is_held, np.zeros(len(new), bool)]
        self.is_held[places] = True
        # The weights give away an exact GP's targets, so the page shows those too.
        if (held := self._targets(component, output)) is not None:
            column = self.observed[:, min(output, self.observed.shape[1] - 1)]
            rows = centres.own[column[places[centres.own]] != column[places[centres.own]]]
            column[places[rows]] = held[rows]

    def _targets(self, component: Component, output: int) -> np.ndarray | None:
        link, names = self._posterior.link_of(output), self._posterior.output_names
        if (held := held_targets(component)) is None:
            return None
        if not isinstance(link, Sigmoid):
            return link.undo(held)
        name, targets = names[output] if names else "1", np.full(len(held), np.nan, object)
        targets[:] = np.nan if self._posterior.multi_output else f"not {name}"
        targets[component.weights > 0] = name
        return targets

    def _places(self, centres: Array) -> Indices:
        """Each centre's row, or -1. Repeats of a row go to its repeats, in order."""
        scale = np.where(np.ptp(centres, axis=0) > 0, centres.std(axis=0), 1)
        tree = KDTree((centres - centres[0]) / scale)

        def first_equal(rows: Array) -> Indices:
            scaled = np.nan_to_num((rows - centres[0]) / scale, nan=1e100)
            return tree.query(scaled, distance_upper_bound=_EQUAL)[1]

        # Of equal centres, the tree finds the same one for each.
        groups, rows = first_equal(self.encoded), defaultdict(list)
        for row in np.flatnonzero(groups < len(centres))[::-1]:
            rows[groups[row]].append(row)
        return np.array([rows[g].pop() if rows[g] else -1 for g in first_equal(centres)], np.intp)
