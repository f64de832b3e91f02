import json
from pathlib import Path

import gpattr
from gpattr._storage.container import VERSION
from tests.formats.models import MODELS, answers, points

folder = Path(__file__).with_name(f"version-{VERSION}")
folder.mkdir()  # Fails for a version that is kept already: those files never change.
for name, make in MODELS.items():
    model = make()
    gpattr.save(model, folder / f"{name}.gpattr")
    expected = {key: array.tolist() for key, array in answers(model, points()).items()}
    (folder / f"{name}.json").write_text(json.dumps(expected) + "\n")
