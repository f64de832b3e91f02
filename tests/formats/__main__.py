import json
import pickle
import sys
from pathlib import Path

import gpattr
from gpattr._storage.container import VERSION
from tests.formats import converted
from tests.formats.models import BY_VERSION, answers, points, training_table
from tests.formats.pickles import PICKLED


def write_answers(model, path):
    expected = {key: array.tolist() for key, array in answers(model, points()).items()}
    path.write_text(json.dumps(expected) + "\n")


def files():
    folder = Path(__file__).with_name(f"version-{VERSION}")
    folder.mkdir()  # Fails for a version that is kept already.
    for name, make in BY_VERSION[VERSION].items():
        gpattr.save(model := make(), folder / f"{name}.gpattr")
        write_answers(model, folder / f"{name}.json")
    write_explainer(folder)


def write_explainer(folder):
    options = {"background": training_table()[0][:3], "background_weights": [1, 5, 2]}
    options |= {"groups": {"size": ["age", "höhe"]}, "method": "shapley"}
    gpattr.save(
        explainer := gpattr.Explainer(PICKLED["exact"](), **options), folder / "explainer.gpattr"
    )
    result = explainer(points())
    expected = {name: getattr(result, name).tolist() for name in ("mean", "std", "base_value")}
    expected |= {"method": result.method, "feature_names": result.feature_names}
    (folder / "explainer.json").write_text(json.dumps(expected) + "\n")


def release(commit):
    folder = Path(__file__).with_name(f"release-{commit}")
    folder.mkdir()
    for name, make in PICKLED.items():
        model = make()
        # Use fills a model's cached properties, and those are pickled too.
        write_answers(model, folder / f"{name}.json")
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))
    converted.write(folder / "converted")


if __name__ == "__main__":
    {"files": files, "release": release}[sys.argv[1]](*sys.argv[2:])
