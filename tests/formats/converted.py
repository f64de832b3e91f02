"""scikit-learn models with a link or noise, as `gpattr.load` returns them and users pickle them."""

import json
import pickle
import tempfile
from pathlib import Path

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.svm import SVC

import gpattr
from tests.formats.models import points, training_table

NUMBERS = ["age", "höhe"]
BASELINE = [0.5, -0.25]


def numeric_table(n_rows=15):
    X, y = training_table(n_rows)
    return X[NUMBERS], y


def three_classes():
    X, y = numeric_table()
    return GaussianProcessClassifier(RBF(1.5), optimizer=None).fit(X, np.digitize(y, [-0.5, 0.5]))


def logarithm():
    X, y = numeric_table()
    gp = GaussianProcessRegressor(RBF(1.5) + WhiteKernel(0.2), optimizer=None, normalize_y=True)
    return TransformedTargetRegressor(gp, func=np.log, inverse_func=np.exp).fit(X, np.exp(y))


def margin():
    X, y = numeric_table()
    return SVC().fit(X, y > 0)


def attributions(model, quantity):
    result = gpattr.explain(model, points()[NUMBERS], BASELINE, quantity=quantity)
    names = ["mean", "prediction", "base_value"]
    if result.uncertainty != "none":
        names.append("variance")
    return {"units": result.units, **{name: getattr(result, name).tolist() for name in names}}


def checked(model):
    X, y = numeric_table(40)
    report = gpattr.check(model, X, np.exp(y))
    return {"coverage": float(report.coverage), "interval": np.array(report.interval()).tolist()}


def answer(model, question):
    """What a user reads from the model, or the kind of error with which it refuses."""
    try:
        return checked(model) if question == "check" else attributions(model, question)
    except (gpattr.UnsupportedModelError, gpattr.UncertaintyUnavailableError) as error:
        return {"refused": type(error).__name__}


QUANTITIES = ("mean", "probability", "response", "std")
QUESTIONS = {
    three_classes: QUANTITIES,
    logarithm: (*QUANTITIES, "check"),
    margin: (*QUANTITIES, "check"),
}


def write(folder):
    folder.mkdir()
    for make, questions in QUESTIONS.items():
        with tempfile.TemporaryDirectory() as scratch:
            gpattr.save(make(), Path(scratch, "model"))
            model = gpattr.load(Path(scratch, "model"))
        expected = {question: answer(model, question) for question in questions}
        (folder / f"{make.__name__}.json").write_text(json.dumps(expected) + "\n")
        (folder / f"{make.__name__}.pickle").write_bytes(pickle.dumps(model))
