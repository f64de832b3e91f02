"""A `Posterior` as JSON records. The keys here are part of the file format: never change one.

The reader checks every shape, because the C code trusts them.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gpattr._inputs.baselines import MAX_BACKGROUND_ROWS
from gpattr._inputs.targets import read_bounds
from gpattr._posterior import (
    AffineMap,
    Background,
    Basis,
    Bounds,
    Component,
    Factor,
    FourierBasis,
    InputMap,
    KernelBasis,
    LinearBasis,
    LinearMean,
    Logarithm,
    Mean,
    Member,
    MixingMap,
    Mixture,
    Noise,
    Observation,
    Posterior,
    Sigmoid,
    Transformed,
)
from gpattr._posterior.diagnostics import Diagnostics
from gpattr._posterior.mixing import Stage
from gpattr._posterior.observation import IDENTITY
from gpattr._posterior.quantities import own_prediction
from gpattr._posterior.stored_links import link_named, stored_name
from gpattr._storage.container import Record, Writer, numbered, require, typed
from gpattr._storage.encoding import read_encoding, write_encoding
from gpattr._storage.input_maps import read_mixer, write_mixer
from gpattr._storage.kernels import cannot_store
from gpattr._storage.records import are_shares, read_part, write_part
from gpattr._support.types import Array

_BASES = {"kernel": KernelBasis, "fourier": FourierBasis, "linear": LinearBasis}
#: What these entries mean in a file from a release that did not write them.
_ADDED_LATER = {"training_range": None, "nugget": 0.0, "predicts_mean": False, "takes_gaps": False}


def write_posterior(posterior: Posterior, writer: Writer) -> Record:
    writer.version = _lowest_version(posterior)
    return _PosteriorWriter(writer).posterior(posterior)


def read_posterior(record: Record, arrays: list[Array]) -> Posterior:
    return _PosteriorReader(record, arrays).posterior(record)


def _lowest_version(posterior: Posterior) -> int:
    """A reader of version 1 would pass over warps and stages, and give wrong numbers."""
    if own_prediction(posterior):
        return 4
    warps = [warp for feature in posterior.encoding.features for warp in feature.warps]
    if any(kind == "float32" for warp in warps for kind, _ in warp.steps):
        return 3
    return 2 if warps or any(isinstance(c.inputs, MixingMap) for c in posterior.components) else 1


class _PosteriorWriter:
    def __init__(self, writer: Writer) -> None:
        self.array = writer.array
        self.part = partial(write_part, writer=writer)
        # Components that share a basis, factor or map must share it again after loading.
        self.tables: dict[str, list[Any]] = {"bases": [], "factors": [], "input_maps": []}
        self.numbers: dict[int, int] = {}

    def shared(self, table: str, part: Any, write: Callable[[Any], Any]) -> int | None:
        """The part's position in the table. It is written there the first time."""
        if part is None:
            return None
        if id(part) not in self.numbers:
            self.numbers[id(part)] = len(self.tables[table])
            self.tables[table].append(write(part))
        return self.numbers[id(part)]

    def posterior(self, posterior: Posterior) -> Record:
        link = posterior.link
        return {
            **write_encoding(posterior.encoding),
            "units": stored_name(IDENTITY if own_prediction(posterior) else link),
            "takes_gaps": posterior.takes_gaps,
            "logarithm": self.part(link) if isinstance(link, Logarithm) else None,
            "doubts": self.part(posterior.diagnostics),
            "link": self.part(link) if isinstance(link, Sigmoid) else None,
            "output_names": posterior.output_names,
            "training_range": self.array(posterior.training_range),
            "multi_output": bool(posterior.multi_output),
            "training_mean": self.array(posterior.training_mean),
            "background": self.part(posterior.default_background),
            "sample": self.part(posterior.training_sample),
            "outputs": [self.mixture(output) for output in posterior.outputs],
            **self.tables,
        }

    def mixture(self, mixture: Mixture) -> Record:
        return {
            "components": [self.component(component) for component in mixture.components],
            "shares": self.array(mixture.shares),
            "members": [self.part(member) for member in mixture.members],
        }

    def component(self, component: Component) -> Record:
        observation = component.observation
        own_link: Record = {}
        if isinstance(link := observation.link, Bounds):
            own_link["bounds"] = [
                end if np.isfinite(end) else None for end in (link.low, link.high)
            ]
        elif isinstance(link, Transformed):
            own_link["transformed"] = self.part(link)
        return own_link | {
            "basis": self.shared("bases", component.basis, self.basis),
            "weights": self.array(component.weights),
            "factor": self.shared("factors", component.factor, self.part),
            "why_no_factor": component.why_no_factor,
            "has_prior": bool(component.has_prior),
            "mean": self.mean(component.mean),
            "input_map": self.shared("input_maps", component.inputs, self.input_map),
            "scale": float(component.scale),
            "shift": float(component.shift),
            "noise": self.array(observation.row_noise),
            "observation_noise": self.part(observation.noise),
            "nugget": "varies" if observation.nugget is None else float(observation.nugget),
        }

    def basis(self, basis: Basis) -> Record:
        kind = next(name for name, cls in _BASES.items() if cls is type(basis))
        return {"kind": kind, **self.part(basis)}

    def input_map(self, inputs: InputMap) -> Record:
        if not isinstance(inputs, MixingMap):
            return self.part(inputs)
        stages = [{"reads": self.part(reads), **write_mixer(m)} for reads, m in inputs.stages]
        return {"stages": stages, "last": self.part(inputs.last), "cause": inputs.cause}

    def mean(self, mean: Mean) -> Record:
        if not isinstance(mean, LinearMean):
            raise cannot_store("its mean function")
        return {
            "intercept": float(mean.intercept),
            "slope": self.array(mean.slope),
            "origin": np.asarray(mean.origin, dtype=np.float64).tolist(),
        }


class _PosteriorReader:
    def __init__(self, record: Record, arrays: list[Array]) -> None:
        self.arrays = arrays
        self.encoding = read_encoding(record)
        name = typed(record, "units", str)
        logarithm = self.optional_part(Logarithm, record, "logarithm")
        self.link = logarithm or self.optional_part(Sigmoid, record, "link") or link_named(name)
        self.input_maps = [self.input_map(inputs) for inputs in record["input_maps"]]
        self.widths = {self.encoding.width, *(len(inputs.shift) for inputs in self.input_maps)}
        self.bases = [self.basis(basis) for basis in record["bases"]]
        self.factors = [read_part(Factor, factor, arrays) for factor in record["factors"]]

    def array(self, record: Record, key: str, *shape: int) -> Array:
        array: Array = numbered(self.arrays, record[key])
        require(array.shape == shape, key)
        return array

    def optional_array(self, record: Record, key: str, *shape: int) -> Array | None:
        return None if record[key] is None else self.array(record, key, *shape)

    def optional_part(self, cls: type, record: Record, key: str) -> Any:
        """Files from earlier releases lack these entries."""
        if record.get(key) is None:
            return None
        return read_part(cls, _ADDED_LATER | record[key], self.arrays, E=self.encoding.width)

    def posterior(self, record: Record) -> Posterior:
        outputs = tuple(self.mixture(output) for output in record["outputs"])
        multi_output = typed(record, "multi_output", bool)
        require(len(outputs) == 1 or (len(outputs) > 1 and multi_output), "outputs")
        if diagnostics := self.optional_part(Diagnostics, record, "doubts"):
            features = range(len(self.encoding.features))
            require(all(j in features for j in diagnostics.idle + diagnostics.collinear), "doubts")
        if (names := record.get("output_names")) is not None:
            names = tuple(typed(record, "output_names", list))
            require(list(map(type, names)) == [str] * len(outputs), "output_names")
        width, background = (
            self.encoding.width,
            self.optional_part(Background, record, "background"),
        )
        require(background is None or len(background.rows) <= MAX_BACKGROUND_ROWS, "background")
        return Posterior(
            outputs,
            self.encoding,
            training_mean=self.optional_array(record, "training_mean", width),
            multi_output=multi_output,
            diagnostics=diagnostics,
            output_names=names,
            training_range=self.optional_array(_ADDED_LATER | record, "training_range", 2, width),
            background=background,
            sample=self.optional_part(Background, record, "sample"),
            takes_gaps=typed(_ADDED_LATER | record, "takes_gaps", bool),
        )

    def mixture(self, record: Record) -> Mixture:
        components = tuple(self.component(_ADDED_LATER | part) for part in record["components"])
        shares = self.array(record, "shares", len(components))
        require(are_shares(shares), "shares")
        members = tuple(read_part(Member, m, self.arrays) for m in record.get("members", ()))
        require(not members or sum(m.n_components for m in members) == len(components), "members")
        return Mixture(components, shares, members)

    def component(self, record: Record) -> Component:
        basis = numbered(self.bases, record["basis"])
        factor = inputs = None
        if record["factor"] is not None:
            factor = numbered(self.factors, record["factor"])
            require(factor.matrix.shape[1] == basis.size, "factor")
        if record["input_map"] is not None:
            inputs = numbered(self.input_maps, record["input_map"])
        require(basis.n_inputs == (len(inputs.shift) if inputs else self.encoding.width), "basis")
        return Component(
            basis,
            self.array(record, "weights", basis.size),
            factor=factor,
            why_no_factor=typed(record, "why_no_factor", str),
            has_prior=typed(record, "has_prior", bool),
            mean=self.mean(record["mean"], basis.n_inputs),
            inputs=inputs,
            scale=typed(record, "scale", float),
            shift=typed(record, "shift", float),
            observation=self.observation(record, basis.size),
        )

    def observation(self, record: Record, n_centres: int) -> Observation:
        row_noise = self.optional_array(record, "noise", n_centres)
        noise = self.optional_part(Noise, record, "observation_noise")
        # Version 1 kept only the rows' noise. A classifier's stands in for its classes.
        if noise is None and row_noise is not None and n_centres and self.link.is_regression:
            noise = Noise.of(row_noise)
        nugget = None if record["nugget"] == "varies" else typed(record, "nugget", float)
        require(nugget is None or nugget >= 0, "nugget")
        bounds = read_bounds(typed(record, "bounds", list)) if "bounds" in record else None
        transformed = self.optional_part(Transformed, record, "transformed")
        return Observation(noise, row_noise, nugget, bounds or transformed or self.link)

    def basis(self, record: Record) -> Basis:
        basis = read_part(_BASES[record["kind"]], record, self.arrays)
        if basis.kernel is None:
            return basis
        # Without rows, centres could declare any width at no cost in bytes.
        require(basis.n_inputs in self.widths, "centres")
        return replace(basis, kernel=basis.kernel._bind([""] * basis.n_inputs))

    def input_map(self, record: Record) -> InputMap:
        width, stages = self.encoding.width, []
        if "stages" not in record:
            return read_part(AffineMap, record, self.arrays, E=width)
        for stage in typed(record, "stages", list):
            reads = read_part(AffineMap, stage["reads"], self.arrays, E=width)
            stages.append(Stage(reads, read_mixer(stage, len(reads.shift))))
            width += len(stages[-1].mixer.pattern(len(reads.shift)))
        require(stages, "stages")
        last = read_part(AffineMap, record["last"], self.arrays, E=width)
        return MixingMap(tuple(stages), last, typed(record, "cause", str))

    def mean(self, record: Record, n_inputs: int) -> LinearMean:
        origin = np.array(record["origin"], dtype=np.float64)
        require(origin.shape in ((), (n_inputs,)) and np.isfinite(origin).all(), "mean's origin")
        return LinearMean(
            typed(record, "intercept", float),
            self.optional_array(record, "slope", n_inputs),
            origin if origin.ndim else float(origin),
        )
