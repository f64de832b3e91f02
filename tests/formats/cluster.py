"""A run on a cluster that stopped half way."""

import json
import os
import shutil

OPTIONS = {"baseline": {"age": 1}, "groups": {"size": ["age", "höhe"]}}
FLAGS = ["--baseline", "age=1", "--group", "size=age,höhe", "--keep", "kind", "--interval", "0.9"]


def command(folder, cluster):
    paths = [folder / "model.gpattr", folder / "points", "-o", folder / "out"]
    return ["explain", *map(str, paths), *FLAGS, "--scheduler", cluster.scheduler_address]


def restore(stored, folder):
    shutil.copytree(stored, folder)
    for name, time in json.loads((folder / "times.json").read_text()).items():
        os.utime(folder / name, ns=(time, time))
