"""A run on a cluster that stopped half way."""

import json
import os
import shutil

import gpattr
from gpattr._cli import main
from tests.formats.models import exact, training_table
from tests.support.cluster import local_cluster

N_PARTS, FAILED_PARTS = 4, (1, 3)
OPTIONS = {"baseline": {"age": 1}, "groups": {"size": ["age", "höhe"]}}
FLAGS = ["--baseline", "age=1", "--group", "size=age,höhe", "--keep", "kind", "--interval", "0.9"]


def command(folder, cluster):
    paths = [folder / "model.gpattr", folder / "points", "-o", folder / "out"]
    return ["explain", *map(str, paths), *FLAGS, "--scheduler", cluster.scheduler_address]


def _write_part(folder, part, **changes):
    path = folder / "points" / f"year={2023 + part // 2}" / f"part.{part}.parquet"
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = training_table(5 * N_PARTS)[0][5 * part : 5 * part + 5]
    rows.assign(**changes).to_parquet(path, index=False)


def make_half_finished(folder):
    """Two partitions fail on a missing value, which is then filled in."""
    for part in range(N_PARTS):
        _write_part(folder, part, **({"age": None} if part in FAILED_PARTS else {}))
    gpattr.save(exact(), folder / "model.gpattr")
    with local_cluster(n_workers=1, threads_per_worker=1) as cluster:
        assert main(command(folder, cluster)) == 1
    for part in FAILED_PARTS:
        _write_part(folder, part)
    # A run knows its files by their modification times, which git does not keep.
    files = sorted(folder.rglob("*.parquet"))
    times = {path.relative_to(folder).as_posix(): path.stat().st_mtime_ns for path in files}
    (folder / "times.json").write_text(json.dumps(times, indent=1) + "\n")


def restore(stored, folder):
    shutil.copytree(stored, folder)
    for name, time in json.loads((folder / "times.json").read_text()).items():
        os.utime(folder / name, ns=(time, time))
