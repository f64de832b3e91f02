"""A `Posterior` as JSON records. The keys here are part of the file format: never change one.

The reader checks every shape, because the C code trusts them.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from gpattr._inputs.baselines import MAX_BACKGROUND_ROWS
from gpattr._posterior import (
    AffineMap,
    Background,
    Basis,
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
)
from gpattr._posterior.diagnostics import Diagnostics
from gpattr._posterior.mixing import Stage
from gpattr._posterior.stored_links import link_named, stored_name
from gpattr._storage.container import Record, Writer, numbered, typed
from gpattr._storage.encoding import read_encoding, write_encoding
from gpattr._storage.input_maps import read_mixer, write_mixer
from gpattr._storage.kernels import cannot_store, read_kernel, write_kernel
from gpattr._support.types import Array


def write_posterior(posterior: Posterior, writer: Writer) -> Record:
    mixes = any(isinstance(component.inputs, MixingMap) for component in posterior.components)
    if mixes or posterior.encoding.has_warps:
        # A reader of version 1 would pass over the warps, and give wrong numbers.
        writer.version = max(writer.version, 2)
    warps = (warp for feature in posterior.encoding.features for warp in feature.warps)
    if any(kind == "float32" for warp in warps for kind, _ in warp.steps):
        writer.version = max(writer.version, 3)
    return _PosteriorWriter(writer).posterior(posterior)


def read_posterior(record: Record, arrays: list[Array]) -> Posterior:
    return _PosteriorReader(record, arrays).posterior(record)


class _PosteriorWriter:
    def __init__(self, writer: Writer) -> None:
        self.array = writer.array
        # Components that share a basis, factor or map must share it again after loading.
        self.tables: dict[str, list[Record]] = {"bases": [], "factors": [], "input_maps": []}
        self.numbers: dict[int, int] = {}

    def shared(self, table: str, part: Any, write: Callable[[Any], Record]) -> int | None:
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
            "units": stored_name(link),
            "logarithm": _as_record(link) if isinstance(link, Logarithm) else None,
            "doubts": _as_record(posterior.diagnostics),
            "link": _as_record(link) if isinstance(link, Sigmoid) else None,
            "output_names": posterior.output_names,
            "training_range": self.array(posterior.training_range),
            "multi_output": bool(posterior.multi_output),
            "training_mean": self.array(posterior.training_mean),
            "background": self.background(posterior.default_background),
            "outputs": [self.mixture(output) for output in posterior.outputs],
            **self.tables,
        }

    def background(self, background: Background | None) -> Record | None:
        if background is None:
            return None
        rows, weights = self.array(background.rows), self.array(background.weights)
        return {"rows": rows, "weights": weights, "stands_for": background.stands_for}

    def mixture(self, mixture: Mixture) -> Record:
        return {
            "components": [self.component(component) for component in mixture.components],
            "shares": self.array(mixture.shares),
            "members": [_as_record(member) for member in mixture.members],
        }

    def component(self, component: Component) -> Record:
        observation = component.observation
        return {
            "basis": self.shared("bases", component.basis, self.basis),
            "weights": self.array(component.weights),
            "factor": self.shared("factors", component.factor, self.factor),
            "why_no_factor": component.why_no_factor,
            "has_prior": bool(component.has_prior),
            "mean": self.mean(component.mean),
            "input_map": self.shared("input_maps", component.inputs, self.input_map),
            "scale": float(component.scale),
            "shift": float(component.shift),
            "noise": self.array(observation.row_noise),
            "observation_noise": _as_record(observation.noise),
            "nugget": "varies" if observation.nugget is None else float(observation.nugget),
        }

    def basis(self, basis: Basis) -> Record:
        if isinstance(basis, KernelBasis):
            kernel = write_kernel(basis.kernel)
            return {"kind": "kernel", "kernel": kernel, "centres": self.array(basis.centres)}
        origin = self.array(basis.origin)
        if isinstance(basis, LinearBasis):
            return {"kind": "linear", "origin": origin}
        return {"kind": "fourier", "origin": origin, "frequencies": self.array(basis.frequencies)}

    def factor(self, factor: Factor) -> Record:
        return {
            "matrix": self.array(factor.matrix, bool(factor.triangular)),
            "signs": self.array(factor.signs),
            "triangular": bool(factor.triangular),
        }

    def input_map(self, inputs: InputMap) -> Record:
        if isinstance(inputs, MixingMap):
            stages = [
                {"reads": self.input_map(reads), **write_mixer(m)} for reads, m in inputs.stages
            ]
            return {"stages": stages, "last": self.input_map(inputs.last), "cause": inputs.cause}
        return {
            "matrix": self.array(inputs.matrix),
            "origin": self.array(inputs.origin),
            "shift": self.array(inputs.shift),
        }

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
        logarithm = _if_present(record, "logarithm", _logarithm)
        sigmoid = _if_present(record, "link", _sigmoid)
        self.link = logarithm or sigmoid or link_named(name)
        self.input_maps = [self.input_map(inputs) for inputs in record["input_maps"]]
        self.widths = {self.encoding.width, *(len(inputs.shift) for inputs in self.input_maps)}
        self.bases = [self.basis(basis) for basis in record["bases"]]
        self.factors = [self.factor(factor) for factor in record["factors"]]

    def array(self, record: Record, key: str, *shape: int | None) -> Array:
        """The array that `record[key]` refers to. None in `shape` is any length."""
        array: Array = numbered(self.arrays, record[key])
        lengths = zip(shape, array.shape, strict=False)
        _require(array.ndim == len(shape) and all(a in (None, b) for a, b in lengths), key)
        return array

    def optional(self, record: Record, key: str, length: int) -> Array | None:
        return None if record[key] is None else self.array(record, key, length)

    def posterior(self, record: Record) -> Posterior:
        outputs = tuple(self.mixture(output) for output in record["outputs"])
        multi_output = typed(record, "multi_output", bool)
        _require(len(outputs) == 1 or (len(outputs) > 1 and multi_output), "outputs")
        return Posterior(
            outputs,
            self.encoding,
            training_mean=self.optional(record, "training_mean", self.encoding.width),
            multi_output=multi_output,
            diagnostics=_if_present(record, "doubts", self.diagnostics),
            output_names=_if_present(record, "output_names", lambda n: _names(n, len(outputs))),
            training_range=_if_present(
                record,
                "training_range",
                lambda _: self.array(record, "training_range", 2, self.encoding.width),
            ),
            background=_if_present(record, "background", self.background),
        )

    def background(self, record: Record) -> Background:
        rows = self.array(record, "rows", None, self.encoding.width)
        weights = self.array(record, "weights", len(rows))
        _require(len(rows) <= MAX_BACKGROUND_ROWS, "background")
        _require(np.all(weights > 0) and abs(weights.sum() - 1) < 1e-6, "background")
        return Background(rows, weights, typed(record, "stands_for", str))

    def diagnostics(self, record: Record) -> Diagnostics:
        positions = list(range(len(self.encoding.features)))
        idle, collinear = (
            tuple(numbered(positions, j) for j in record[key]) for key in ("idle", "collinear")
        )
        flags = typed(record, "has_draws", bool), typed(record, "is_large", bool)
        return Diagnostics(idle, collinear, *flags)

    def mixture(self, record: Record) -> Mixture:
        components = tuple(self.component(component) for component in record["components"])
        shares = self.array(record, "shares", len(components))
        _require(np.all(shares >= 0) and abs(shares.sum() - 1) < 1e-6, "shares")
        members = tuple(
            Member(typed(member, "n_components", int), typed(member, "predicts_mean", bool))
            for member in record.get("members", ())
        )
        counts = [member.n_components for member in members] or [len(components)]
        _require(min(counts) > 0 and sum(counts) == len(components), "members")
        return Mixture(components, shares, members)

    def component(self, record: Record) -> Component:
        basis = numbered(self.bases, record["basis"])
        factor = inputs = None
        if record["factor"] is not None:
            factor = numbered(self.factors, record["factor"])
            _require(factor.matrix.shape[1] == basis.size, "factor")
        if record["input_map"] is not None:
            inputs = numbered(self.input_maps, record["input_map"])
        _require(basis.n_inputs == (len(inputs.shift) if inputs else self.encoding.width), "basis")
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
        row_noise = self.optional(record, "noise", n_centres)
        noise = _if_present(record, "observation_noise", _noise)
        if noise is None and row_noise is not None and n_centres:  # Version 1 kept only these.
            noise = Noise.of(row_noise)
        return Observation(noise, row_noise, _nugget({"nugget": 0.0} | record), self.link)

    def basis(self, record: Record) -> Basis:
        if record["kind"] == "kernel":
            centres = self.array(record, "centres", None, None)
            # Without rows, centres could declare any width at no cost in bytes.
            _require(centres.shape[1] in self.widths, "centres")
            kernel = read_kernel(record["kernel"])._bind([""] * centres.shape[1])
            return KernelBasis(kernel, centres)
        origin = self.array(record, "origin", None)
        if record["kind"] == "fourier":
            return FourierBasis(self.array(record, "frequencies", None, len(origin)), origin)
        _require(record["kind"] == "linear", "kind of basis")
        return LinearBasis(origin)

    def factor(self, record: Record) -> Factor:
        signs, triangular = self.array(record, "signs", None), typed(record, "triangular", bool)
        _require(np.all(np.abs(signs) == 1), "signs")
        matrix = self.array(record, "matrix", len(signs), len(signs) if triangular else None)
        return Factor(matrix, signs, triangular)

    def input_map(self, record: Record) -> InputMap:
        width, stages = self.encoding.width, []
        if "stages" not in record:
            return self.affine_map(record, width)
        for stage in typed(record, "stages", list):
            reads = self.affine_map(stage["reads"], width)
            stages.append(Stage(reads, read_mixer(stage, len(reads.shift))))
            width += len(stages[-1].mixer.pattern(len(reads.shift)))
        _require(stages, "stages")
        last = self.affine_map(record["last"], width)
        return MixingMap(tuple(stages), last, typed(record, "cause", str))

    def affine_map(self, record: Record, width: int) -> AffineMap:
        origin = self.array(record, "origin", width)
        shift = self.array(record, "shift", None)
        return AffineMap(self.array(record, "matrix", len(shift), len(origin)), origin, shift)

    def mean(self, record: Record, n_inputs: int) -> LinearMean:
        origin = np.array(record["origin"], dtype=np.float64)
        _require(origin.shape in ((), (n_inputs,)) and np.isfinite(origin).all(), "mean's origin")
        return LinearMean(
            typed(record, "intercept", float),
            self.optional(record, "slope", n_inputs),
            origin if origin.ndim else float(origin),
        )


def _as_record(part: Any) -> Record | None:
    return None if part is None else dataclasses.asdict(part)


def _if_present(record: Record, key: str, read: Callable[[Record], Any]) -> Any:
    """Files from earlier releases lack these entries."""
    return None if record.get(key) is None else read(record[key])


def _logarithm(record: Record) -> Logarithm:
    _require(typed(record, "base", float) > 1, "logarithm")
    predicts_mean = typed({"predicts_mean": False} | record, "predicts_mean", bool)
    return Logarithm(typed(record, "floor", float), typed(record, "base", float), predicts_mean)


def _sigmoid(record: Record) -> Sigmoid:
    weights, rates = terms = np.array([record["weights"], record["rates"]], dtype=np.float64)
    _require(terms.ndim == 2 and terms.size and np.isfinite(terms).all() and min(rates) > 0, "link")
    is_normalised = typed(record, "is_normalised", bool)
    return Sigmoid(tuple(weights.tolist()), tuple(rates.tolist()), is_normalised)


def _names(names: Any, count: int) -> tuple[str, ...]:
    _require(isinstance(names, list) and list(map(type, names)) == [str] * count, "output_names")
    return tuple(names)


def _nugget(record: Record) -> float | None:
    if record["nugget"] == "varies":
        return None
    _require(typed(record, "nugget", float) >= 0, "nugget")
    return typed(record, "nugget", float)


def _noise(record: Record) -> Noise:
    _require(typed(record, "variance", float) >= 0, "observation_noise")
    return Noise(typed(record, "variance", float), typed(record, "is_average", bool))


def _require(condition: Any, part: str) -> None:
    if not condition:
        raise ValueError(f"its entry for {part} does not fit the rest of the model")
