import hashlib
import json
import os
import pickle
import struct
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import gpattr
from gpattr import kernels
from gpattr._posterior import (
    AffineMap,
    Component,
    Encoding,
    Feature,
    FourierBasis,
    KernelBasis,
    LinearMean,
    Mixture,
    Posterior,
)
from gpattr._posterior.warps import KINDS, Warp
from gpattr._storage import container
from tests.formats.models import BY_VERSION, LEVELS, MODELS, STEPS, answers, points, training_table
from tests.support import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::gpattr.SlowPathWarning")

FORMATS = ROOT / "tests/formats"
VERSION_OF = {name: version for version, models in BY_VERSION.items() for name in models}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.gpattr"


def reloaded(model, path):
    gpattr.save(model, path)
    return gpattr.load(path)


def assert_same_bits(found, expected):
    assert found.keys() == expected.keys()
    for name in expected:
        assert np.isfinite(expected[name]).all()
        assert_array_equal(found[name], expected[name], err_msg=name, strict=True)


# Our own models


@pytest.mark.parametrize("name", VERSION_OF)
def test_a_reload_gives_the_same_bits_and_the_same_file(name, path):
    model, X = BY_VERSION[VERSION_OF[name]][name](), points()
    loaded = reloaded(model, path)
    assert_same_bits(answers(loaded, X), answers(model, X))
    assert_array_equal(loaded.predict(X), model.predict(X))
    first = path.read_bytes()
    gpattr.save(loaded, path)
    assert path.read_bytes() == first


@pytest.mark.parametrize("name", ["exact", "random_features", "linear"])
def test_our_models_come_back_as_their_class_with_every_attribute(name, path):
    model = MODELS[name]()
    loaded = reloaded(model, path)
    assert type(loaded) is type(model)
    public = [key for key in vars(model) if not key.startswith("_")]

    for key in public:
        found, expected = getattr(loaded, key), getattr(model, key)
        if isinstance(expected, kernels.Kernel):
            assert repr(found) == repr(expected)
            found, expected = found._parameters(), expected._parameters()
        assert_array_equal(found, expected, err_msg=key, strict=True)
    assert_same_bits(answers(loaded.fit(*training_table()), points()), answers(model, points()))


@pytest.mark.parametrize("kind", ["kernel", "fourier"])
def test_the_bits_do_not_depend_on_how_a_library_laid_out_its_arrays(kind, path):
    rng = np.random.default_rng(0)

    def strided(length):
        return rng.normal(size=(length, 3))[:, 0]

    rows = rng.normal(size=(20, 70)).T
    kernel = kernels.Linear() + kernels.Matern(9.0)
    basis = KernelBasis(kernel, rows) if kind == "kernel" else FourierBasis(rows, strided(20))
    inputs = AffineMap(rng.normal(size=(20, 20)).T / 4, strided(20), strided(20))
    mean = LinearMean(0.0, strided(20), strided(20))
    component = Component(basis, strided(basis.size), mean=mean, inputs=inputs)
    posterior = Posterior((Mixture.of(component),), Encoding.numeric(20), strided(20))
    model, X = gpattr.FittedModel(posterior), rng.normal(size=(9, 20))
    loaded = reloaded(model, path)
    for batch in (X, X[:1]):
        assert_same_bits(answers(loaded, batch), answers(model, batch))
        assert_array_equal(loaded.predict(batch), model.predict(batch))


def test_a_list_of_models_comes_back_as_their_mixture(path):
    models = [MODELS["linear"](), MODELS["random_features"]()]
    assert_same_bits(answers(reloaded(models, path), points()), answers(models, points()))


def test_a_model_seeded_by_a_generator_is_saved(path):
    model = MODELS["random_features"]().set_params(random_state=np.random.default_rng(0))
    assert_array_equal(
        reloaded(model.fit(*training_table()), path).frequencies_, model.frequencies_
    )


def test_categories_keep_their_values_and_kinds(path):
    levels = reloaded(MODELS["sparse"](), path)._posterior.encoding.features[2].levels[2:]
    assert [(type(level), level) for level in levels] == [(type(level), level) for level in LEVELS]


def test_binned_and_dated_columns_still_match_after_a_reload(path):
    X, y = training_table()
    X["kind"] = pd.cut(X["age"], 3)
    X["day"] = pd.Categorical(pd.to_datetime(np.resize(["2024-01-01", "2024-06-01"], len(X))))
    model = gpattr.BayesianLinearRegression().fit(X, y)
    assert_same_bits(answers(reloaded(model, path), X), answers(model, X))


def test_outputs_that_share_a_factor_store_half_of_it_once(path):
    from sklearn.gaussian_process import GaussianProcessRegressor

    X = np.random.default_rng(0).normal(size=(200, 2))
    model = GaussianProcessRegressor(alpha=0.1, optimizer=None).fit(X, np.sin(X @ np.ones((2, 4))))
    first, *others = reloaded(model, path)._posterior.components
    assert all(part.factor is first.factor and part.basis is first.basis for part in others)
    assert path.stat().st_size < 0.6 * 8 * len(X) ** 2


def test_a_compressed_model_is_small_and_gives_the_explainers_bits(path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    model = gpattr.GaussianProcess(
        kernels.SquaredExponential(4.0), noise_variance=0.1, optimize=False
    )
    explainer = gpattr.Explainer(model.fit(X, np.sin(X.sum(axis=1))), tol=1e-3)
    found, expected = gpattr.explain(reloaded(explainer.model, path), X[:5]), explainer(X[:5])
    assert_array_equal(found.mean, expected.mean)
    assert_array_equal(found.variance, expected.variance)
    # The exact model's factor alone takes 4 MB.
    assert path.stat().st_size < 40_000


# Other libraries' models


def sklearn_models(X, y):
    from sklearn import compose, decomposition, gaussian_process, impute, linear_model, svm
    from sklearn.gaussian_process.kernels import RBF, DotProduct, ExpSineSquared, Matern
    from sklearn.kernel_approximation import Nystroem, RBFSampler
    from sklearn.kernel_ridge import KernelRidge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    def gp(kernel, **options):
        return gaussian_process.GaussianProcessRegressor(
            kernel, alpha=0.1, optimizer=None, **options
        )

    columns = compose.make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["c"]), (impute.SimpleImputer(), ["b"])
    )
    logged = compose.TransformedTargetRegressor(gp(RBF()), func=np.log, inverse_func=np.exp)
    return [
        gp(2 * RBF([1, 2, 3]) + DotProduct() ** 2, normalize_y=True).fit(X, np.c_[y, 5 - y]),
        gaussian_process.GaussianProcessClassifier(Matern(nu=2.5), optimizer=None).fit(X, y > 0),
        make_pipeline(StandardScaler(), decomposition.PCA(1), gp(ExpSineSquared())).fit(X, y),
        make_pipeline(columns, gp(RBF())).fit(X, y),
        logged.fit(X, np.exp(y)),
        linear_model.ARDRegression().fit(X, y),
        make_pipeline(
            RBFSampler(n_components=20, random_state=0), linear_model.BayesianRidge()
        ).fit(X, y),
        make_pipeline(Nystroem(n_components=20, random_state=0), linear_model.BayesianRidge()).fit(
            X, y
        ),
        KernelRidge(kernel="polynomial").fit(X, np.c_[y, y**2]),
        svm.SVR(kernel="sigmoid").fit(X, y),
        svm.SVR(epsilon=10).fit(X, y),  # It has no support vectors.
    ]


def torch_models(X, y):
    torch = pytest.importorskip("torch")
    pytest.importorskip("botorch")
    from botorch.models import SingleTaskGP, SingleTaskVariationalGP
    from botorch.models.transforms import Normalize

    torch.manual_seed(0)
    X, y = torch.tensor(X.to_numpy()), torch.tensor(y)[:, None]
    variational = SingleTaskVariationalGP(X, y, inducing_points=X[:10])
    variational.posterior(X)
    return [
        SingleTaskGP(X, y, input_transform=Normalize(3)),
        SingleTaskGP(X, torch.cat([y, y**2], dim=1), input_transform=Normalize(3)),
        variational,
    ]


LOAD_ELSEWHERE = """
import pickle, sys
import gpattr
X, *paths = pickle.load(sys.stdin.buffer)
results = [gpattr.explain(gpattr.load(path), X, X[0]) for path in paths]
assert not {"sklearn", "torch", "gpytorch", "botorch", "pandas"} & set(sys.modules)
answers = [(r.units, {**r._arrays, "base_value": r.base_value}) for r in results]
pickle.dump(answers, sys.stdout.buffer)
"""


@pytest.mark.filterwarnings(r"ignore:Data \(outcome observations\) is not standardized")
@pytest.mark.parametrize("make", [sklearn_models, torch_models])
def test_other_libraries_models_load_without_them_and_with_the_same_bits(make, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.random(61), "b": rng.random(61), "c": rng.integers(3, size=61) / 2})
    models = make(X, np.sin(X.sum(axis=1).to_numpy() * 3) + 0.1 * rng.normal(size=61))
    paths = [tmp_path / f"{number}.gpattr" for number in range(len(models))]
    for model, path in zip(models, paths, strict=True):
        gpattr.save(model, path)
    rows = X.to_numpy()[:9] + np.array([0.1, 0.1, 0])
    command, given = [sys.executable, "-c", LOAD_ELSEWHERE], pickle.dumps([rows, *paths])
    found = pickle.loads(subprocess.check_output(command, input=given))
    for model, (units, arrays) in zip(models, found, strict=True):
        converted = gpattr.Explainer(model, rows[0]).model
        assert units == gpattr.explain(converted, rows, rows[0]).units
        assert_same_bits(arrays, answers(converted, rows, rows[0]))


# What cannot be saved


class OwnKernel(kernels.SquaredExponential):
    def _k(self, r2):
        return np.exp(-r2)


def gp(kernel=None, X=((0.0,), (1.0,), (2.0,)), **options):
    model = gpattr.GaussianProcess(kernel, noise_variance=0.1, optimize=False, **options)
    return model.fit(X, [0, 1, 3])


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: gp(mean=(lambda X: X[:, 0], np.ones_like)), "its mean function is custom"),
        (lambda: gp(1 + kernels.Custom(lambda x, y: (x * y).sum(-1), lambda x, y: y)), "Custom"),
        (lambda: gp(OwnKernel()), "its OwnKernel kernel is custom"),
        (
            lambda: gp(
                X=pd.DataFrame({"q": pd.period_range("2020", periods=3).astype("category")})
            ),
            "'q'",
        ),
        (lambda: gp().set_params(mean=(np.sin, np.cos)), "cannot hold its mean"),
        (gpattr.GaussianProcess, "unfitted"),
        (dict, "is a dict"),
    ],
)
def test_a_model_that_cannot_be_stored_says_so_and_spares_the_earlier_file(make, words, path):
    model = make()
    path.write_text("earlier")
    with pytest.raises(gpattr.UnsupportedModelError, match=words):
        gpattr.save(model, path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["earlier"]


def test_a_model_past_the_limit_is_not_written(path, monkeypatch):
    monkeypatch.setattr(container, "MAX_ARRAY_BYTES", 64)
    with pytest.raises(gpattr.UnsupportedModelError, match="too large to save"):
        gpattr.save(gp(), path)
    assert not list(path.parent.iterdir())


def test_a_disk_that_fills_spares_the_earlier_file(path):
    script = """
import resource, sys, gpattr
model = gpattr.load(sys.argv[1])
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
gpattr.save(model, sys.argv[2])
"""
    path.write_text("earlier")
    command = [sys.executable, "-B", "-c", script, FORMATS / "version-1/exact.gpattr", path]
    assert b"File too large" in subprocess.run(command, capture_output=True).stderr
    assert [file.read_text() for file in path.parent.iterdir()] == ["earlier"]


# The format


@pytest.mark.parametrize(("name", "version"), VERSION_OF.items())
def test_a_file_has_the_lowest_version_that_can_hold_its_model(name, version, path):
    gpattr.save(BY_VERSION[version][name](), path)
    assert int.from_bytes(path.read_bytes()[8:12], "little") == version


def test_the_kept_files_cover_every_version_and_every_kind_of_step():
    assert list(BY_VERSION) == list(range(1, container.VERSION + 1))
    assert KINDS.keys() == {*STEPS, "kumaraswamy", "float32"}


@pytest.mark.parametrize(("name", "version"), VERSION_OF.items())
def test_files_of_every_version_still_give_their_answers(version, name):
    file = FORMATS / f"version-{version}" / f"{name}.gpattr"
    expected = json.loads(file.with_suffix(".json").read_text())
    found = answers(gpattr.load(file), points())
    assert found.keys() == expected.keys()
    for key in expected:
        # Another instruction set or quadrature rounds differently; a misread entry is far larger.
        assert_allclose(found[key], expected[key], rtol=1e-8, atol=1e-10, equal_nan=False)


def packed(header, data, version=1, sizes=None):
    """A file laid out as docs/model-files.md says."""
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    sizes = sizes or (len(text), len(data))
    body = b"\x89GPATTR\n" + struct.pack("<IIQ", version, *sizes) + text + data
    return body + hashlib.sha256(body).digest()


def unpacked(name):
    content = (FORMATS / f"version-{VERSION_OF[name]}" / f"{name}.gpattr").read_bytes()
    end = 24 + int.from_bytes(content[12:16], "little")
    return json.loads(content[24:end]), content[end:-32]


def test_the_example_in_the_manual_is_a_valid_file(path):
    manual = (ROOT / "docs/model-files.md").read_text()
    header = json.loads(manual.split("```json")[1].split("```")[0])
    path.write_bytes(packed(header, struct.pack("<9d", 0, 2, 5, 0.5, 0, 1, 1, 1, 1)))
    result = gpattr.explain(gpattr.load(path), [[3.0]])
    assert_allclose([result.mean.item(), result.std.item(), result.prediction.item()], [6, 1.5, 11])


def refusal(path, content):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=path.name) as caught:
        gpattr.load(path)
    return str(caught.value).removeprefix(str(path))


def test_a_file_cut_anywhere_is_refused_as_truncated(path):
    content = packed(*unpacked("linear"))
    assert "empty" in refusal(path, b"")
    for length in [*range(1, 30), *range(30, len(content), 37), len(content) - 1]:
        assert "truncated" in refusal(path, content[:length])


def test_a_changed_byte_in_any_part_is_refused(path):
    content = packed(*unpacked("linear"))
    for place in [*range(24), *range(24, len(content), 13), len(content) - 1]:
        refusal(path, content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
    assert "damaged" in refusal(path, content + b"\n")


@pytest.mark.parametrize("content", [b"a,b\n1,2\n" * 9, b"PK\x03\x04" + bytes(99), b"{}"])
def test_a_foreign_file_is_refused(content, path):
    assert "not a gpattr model file" in refusal(path, content)


def test_a_pickle_is_refused_and_not_run(path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(path.with_name("ran")),)

    assert "not a gpattr model file" in refusal(path, pickle.dumps(MakesFolder()))
    assert not path.with_name("ran").exists()


def test_a_folder_or_a_pipe_is_refused(path):
    os.mkfifo(path)
    for other in (path, path.parent):
        with pytest.raises(ValueError, match="not an ordinary file"):
            gpattr.load(other)


def test_a_newer_file_asks_for_an_upgrade(path):
    newer = packed(b"anything", b"", version=container.VERSION + 1)
    assert "Upgrade gpattr" in refusal(path, newer)


def test_declared_sizes_past_the_limit_are_refused(path):
    header, data = unpacked("linear")
    assert "64 MiB" in refusal(path, packed(header, data, sizes=(2**26 + 1, len(data))))
    assert "64 GiB" in refusal(path, packed(header, data, sizes=(100, 2**36 + 8)))
    for shape, words in [([10**6] * 2, "limit"), ([0, 10**15], "limit"), ([10**4] * 2, "disagree")]:
        arrays = [*header["arrays"], {"shape": shape, "triangular": False}]
        assert words in refusal(path, packed({**header, "arrays": arrays}, data))
    assert "damaged" in refusal(path, packed(b"[" * 100_000, b""))


def test_an_empty_array_cannot_declare_a_huge_width(path):
    header, data = unpacked("exact")
    header["posterior"]["bases"][0]["centres"] = len(header["arrays"])
    header["arrays"].append({"shape": [0, 10**10], "triangular": False})
    assert "centres" in refusal(path, packed(header, data))


def test_a_model_larger_than_memory_is_refused_before_it_is_read(monkeypatch):
    monkeypatch.setattr("gpattr._support.memory.memory_limit", lambda: 1000)
    with pytest.raises(gpattr.TooLargeError, match="GB of memory"):
        gpattr.load(FORMATS / "version-1/exact.gpattr")


def entries(node):
    """Places in a JSON tree, as a container and a key. A list's two ends stand for the rest."""
    for key in list(node) if isinstance(node, dict) else {0, len(node) - 1} if node else ():
        value = node[key]
        yield node, key
        if isinstance(value, (dict, list)):
            yield from entries(value)


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("sparse", lambda header: header),
        ("random_features", lambda header: [header["posterior"]["bases"][0], header["model"]]),
        ("mixed", lambda header: header["posterior"]["input_maps"]),
    ],
)
def test_a_wrong_entry_with_a_good_checksum_is_refused_or_leaves_a_working_model(name, part, path):
    header, data = unpacked(name)
    for node, key in list(entries(part(header))):
        right = node[key]
        for node[key] in (None, -1, 0, 1, 2, "x", [], {}):
            path.write_bytes(packed(header, data, VERSION_OF[name]))
            try:
                posterior = gpattr.load(path)._posterior
            except ValueError as error:
                assert path.name in str(error)
            else:
                assert np.isfinite(posterior.predict(np.ones((1, posterior.encoding.width)))).all()
        node[key] = right


@pytest.mark.parametrize(
    ("key", "entry"),
    [
        ("logarithm", {"floor": 0, "base": 1}),
        ("link", {"weights": [1], "rates": [0], "is_normalised": False}),
        ("link", {"weights": [1], "rates": [1, 2], "is_normalised": False}),
        ("link", {"weights": [], "rates": [], "is_normalised": False}),
        ("doubts", {"idle": [99], "collinear": [], "has_draws": False, "is_large": False}),
        ("output_names", ["a", "b"]),
    ],
)
def test_an_entry_of_the_right_types_that_means_nothing_is_refused(key, entry, path):
    header, data = unpacked("linear")
    header["posterior"][key] = entry
    assert "does not fit the rest" in refusal(path, packed(header, data))


def test_a_model_of_a_later_kind_loads_as_a_fitted_model(path):
    header, data = unpacked("exact")
    header["model"] |= {"kind": "deep_gp", "arguments": {"depth": 3}}
    path.write_bytes(packed(header, data))
    model, known = gpattr.load(path), gpattr.load(FORMATS / "version-1/exact.gpattr")
    assert type(model) is gpattr.FittedModel
    assert_same_bits(answers(model, points()), answers(known, points()))


# Warps and stages


def steps_by_the_manual(steps, x):
    def quantile(*table):
        return np.interp(x, *np.reshape(table, (2, -1)))

    formulas = {
        "affine": lambda centre, factor, shift: (x - centre) * factor + shift,
        "box_cox": lambda power: stats.boxcox(x, power),
        "yeo_johnson": lambda power: stats.yeojohnson(x, power),
        "quantile": quantile,
        "normal_quantile": lambda *table: stats.norm.ppf(quantile(*table)),
        "kumaraswamy": lambda a, b: 1 - (1 - x**a) ** b,
        "soft_round": lambda width: x // 1 + (1 + np.tanh((x % 1 - 0.5) / width)) / 2,
    }
    for kind, parameters in steps:
        x = formulas[kind](*parameters) if kind in formulas else getattr(np, kind)(x, *parameters)
    return x


def stage_by_the_manual(stage, u):
    if stage["kind"] == "monomials":
        return np.prod(u[:, None] ** np.array(stage["powers"]), axis=2)
    if stage["kind"] == "unit_length":
        return u / np.linalg.norm(u, float(stage["order"]), axis=1)[:, None]
    return np.column_stack(list(map(steps_by_the_manual, stage["warps"], u.T)))


@pytest.mark.parametrize("name", BY_VERSION[2])
def test_warps_and_stages_mean_what_the_manual_says(name):
    (header, data), X = unpacked(name), points()
    record, shapes = header["posterior"], [array["shape"] for array in header["arrays"]]
    flat = np.split(np.frombuffer(data, "<f8"), np.cumsum([np.prod(s) for s in shapes])[:-1])
    arrays = list(map(np.reshape, flat, shapes))

    def affine(entry, row):
        return (row - arrays[entry["origin"]]) @ arrays[entry["matrix"]].T + arrays[entry["shift"]]

    *numbers, kind = record["features"]
    columns = [
        steps_by_the_manual(steps, X[feature["name"]].to_numpy())
        for feature in numbers
        for steps in feature.get("warps", [[]])
    ]
    row = np.column_stack([*columns, *(X["kind"] == level for level in kind["levels"])])
    (inputs,) = record["input_maps"]
    for stage in inputs.get("stages", ()):
        row = np.hstack([row, stage_by_the_manual(stage, affine(stage["reads"], row))])
    gaps = affine(inputs.get("last", inputs), row)[:, None] - arrays[record["bases"][0]["centres"]]
    weights = arrays[record["outputs"][0]["components"][0]["weights"]]
    expected = np.exp(-(gaps**2).sum(axis=2) / 2 / 1.5**2) @ weights
    assert_allclose(gpattr.load(FORMATS / f"version-2/{name}.gpattr").predict(X), expected, 1e-12)


@pytest.mark.parametrize(
    ("warps", "words"),
    [
        *((warps, "warps is not a valid list") for warps in (None, {}, "")),
        ([], "list of warps is empty"),
        *(([warp], "not a list of steps") for warp in (None, {}, "", ["log"], [["log"]])),
        ([[["logit", []]]], "unknown kind 'logit'"),
        ([[[["log"], []]]], "unknown kind"),
        ([[], []], "does not fit"),
        *(
            ([[[kind, parameters]]], f"its {kind} transform are not valid")
            for kind, parameters in [
                ("log", [2]),
                ("log", {}),
                *(("box_cox", p) for p in ([], 1, ["1"], [True], [None], [[1]], [np.inf])),
                *(("quantile", p) for p in ([], [0, 1, 0], [1, 0, 0, 1], [0, 1, 1, 0])),
                ("clip", [1, 0]),
                ("kumaraswamy", [1, 0]),
                ("soft_round", [0]),
            ]
        ),
    ],
)
def test_a_damaged_warp_is_refused_with_its_cause(warps, words, path):
    header, data = unpacked("warped")
    header["posterior"]["features"][1]["warps"] = warps
    assert words in refusal(path, packed(header, data, version=2))


def test_the_slow_path_of_a_loaded_model_names_the_step_that_mixes():
    with pytest.warns(gpattr.SlowPathWarning, match="'PolynomialFeatures' has no native code"):
        gpattr.Explainer(gpattr.load(FORMATS / "version-2/mixed.gpattr"), method="shapley")


def test_a_category_with_a_warp_is_refused(path):
    header, data = unpacked("warped")
    header["posterior"]["features"][2]["warps"] = [[["log", []]]]
    assert "not a number has a transform" in refusal(path, packed(header, data, version=2))


@pytest.mark.parametrize(
    ("place", "change", "words"),
    [
        (0, {"kind": "splines"}, "unknown kind 'splines'"),
        *(
            (0, {"powers": powers}, "monomials stage")
            for powers in ([], [1, 1], [[1]] * 2, [[1, 1], [2]], [[1, -1]] * 2, [[1, 0.5]] * 2)
        ),
        (0, {"powers": [[1, 1]]}, "matrix does not fit"),
        (1, {"order": "3"}, "unit_length stage"),
        (4, {"warps": [[]]}, "warps stage"),
        (4, {"warps": [[], [["log", [1]]]]}, "log transform are not valid"),
    ],
)
def test_a_damaged_stage_is_refused_with_its_cause(place, change, words, path):
    header, data = unpacked("mixed")
    header["posterior"]["input_maps"][0]["stages"][place] |= change
    assert words in refusal(path, packed(header, data, version=2))


def test_a_warp_that_could_not_be_loaded_is_not_saved(path):
    feature = Feature.number("x", (Warp().then("box_cox", np.nan),))
    posterior = Posterior(gp()._posterior.outputs, Encoding((feature,)), None)
    with pytest.raises(gpattr.UnsupportedModelError, match="box_cox transform"):
        gpattr.save(gpattr.FittedModel(posterior), path)
