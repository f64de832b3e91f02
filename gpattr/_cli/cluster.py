"""Explaining a partitioned Parquet data set on a Dask cluster, so that a run can be continued."""

import hashlib
import json
import os
import shutil
import uuid
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from gpattr._cli.console import say
from gpattr._cli.files.folders import ends_in_codec
from gpattr._support.atomic import remove_partial_files
from gpattr._support.errors import import_extra
from gpattr._support.progress import Progress
from gpattr._support.version import VERSION

#: Writes one partition's attributions whole or not at all: (explainer, source, target, n_threads).
ExplainFile: TypeAlias = Callable[[Any, Path, Path, int], Any]

# A record is an empty folder whose name holds its content. Creating one is atomic, and Parquet
# readers ignore it, whereas Polars would refuse a file with bytes and Dask an empty file.
#: One record, NAME=DIGEST, for each setting that decides the results.
_SETTINGS = "_gpattr/settings"
#: One record for each finished partition.
_RECEIPTS = "_gpattr/receipts"
#: An empty file that is present only when every partition is finished.
_SUCCESS = "_SUCCESS"
_VERSION_SETTING = "gpattr version"


def explain_dataset(
    address: str,
    explainer: Any,
    parts: Sequence[str | os.PathLike[str]],
    output: str | os.PathLike[str],
    explain_file: ExplainFile,
    fingerprint: dict[str, Any],
    progress: bool | None = None,
    check_replaced: Callable[[list[Path]], None] = lambda targets: None,
) -> list[Any]:
    """Write one file under `output` for each of `parts` that is not finished there yet.

    `fingerprint` holds whatever decides the answers, and a run continues only if it is unchanged.
    `check_replaced` may refuse the files that are about to be written again.
    Returns what `explain_file` returned for the partitions that this run wrote.
    """
    folder = Path(output).resolve()
    fingerprint = fingerprint | {_VERSION_SETTING: VERSION}
    settings = sorted(f"{key}={_digest(value)}" for key, value in fingerprint.items())
    partitions = _partitions(parts, folder, _digest(settings))
    _require_own_folder(folder, settings, partitions)
    pending = [partition for partition in partitions if not partition.is_finished()]
    check_replaced([partition.target for partition in pending if partition.target.exists()])
    results = []
    if pending:
        with _connect(address) as client:
            _begin(folder, settings)
            with Progress(progress, len(partitions), "partitions", at_once=True) as bar:
                bar.advance(len(partitions) - len(pending))
                results = _run(client, explainer, explain_file, pending, bar)
    for partition in partitions:
        if not partition.is_finished():
            raise ValueError(
                f"{partition.source} or its output changed during the run. Run the command again."
            )
    remove_partial_files(folder)
    (folder / _SUCCESS).touch()
    return results


@dataclass(frozen=True)
class _Partition:
    source: Path
    folder: Path
    #: The path of the source within its data set, and of the target within `folder`.
    name: str
    settings_digest: str

    @property
    def target(self) -> Path:
        return self.folder / self.name

    def receipt(self, source_stamp: tuple[int, int]) -> Path:
        """The record that the target, as it is now, was made from this state of the source."""
        facts = [self.settings_digest, self.name, source_stamp, _stamp(self.target)]
        return self.folder / _RECEIPTS / _digest(facts)

    def is_finished(self) -> bool:
        return self.target.is_file() and self.receipt(_stamp(self.source)).exists()

    def explain(self, explainer: Any, explain_file: ExplainFile) -> Any:
        """Runs on a worker, which writes the receipt too, in case the command has been killed."""
        if not (self.source.exists() and (self.folder / _RECEIPTS).is_dir()):
            raise ValueError(
                f"A worker cannot see this file or {self.folder}. Put both on a file system that "
                "every worker mounts at the same path."
            )
        source_stamp = _stamp(self.source)
        self.target.parent.mkdir(parents=True, exist_ok=True)
        # Dask runs a task on each of a worker's threads, so a task must start none of its own.
        result = explain_file(explainer, self.source, self.target, 1)
        self.receipt(source_stamp).mkdir(exist_ok=True)
        return result


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _digest(value: Any) -> str:
    # Keys are not sorted, because the order of the groups decides that of the output's columns.
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]


def _partitions(
    parts: Sequence[str | os.PathLike[str]], folder: Path, settings_digest: str
) -> list[_Partition]:
    """The outputs mirror the inputs' names, so that any reader lists both in the same order."""
    if not parts:
        raise ValueError("The data set has no Parquet files. Name a folder that holds some.")
    # Workers have another working directory.
    sources = [Path(os.path.abspath(part)) for part in parts]
    root = Path(os.path.commonpath([source.parent for source in sources]))
    while "=" in root.name:  # A folder such as year=2024 is a column, even if it is the only one.
        root = root.parent
    partitions, names = [], set()
    for source in sources:
        name = source.relative_to(root).as_posix()
        if ends_in_codec(source):
            name += ".parquet"  # Dask would ignore part.parquet.gzip, and Polars would refuse it.
        if name in names:
            raise ValueError(f"Two inputs would both be written to {name}. Rename {source}.")
        names.add(name)
        # The source may be a link, and neither it nor the file behind it may be in the folder.
        if folder in source.resolve().parents or source.parent.resolve().is_relative_to(folder):
            raise ValueError(
                f"The output folder {folder} holds the input {source}, and an output never "
                "overwrites an input. Choose a folder outside the data set."
            )
        partitions.append(_Partition(source, folder, name, settings_digest))
    return partitions


def _require_own_folder(folder: Path, settings: list[str], partitions: list[_Partition]) -> None:
    """Refuse a folder with anything that a reader would mix into these results."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file, but a cluster writes a folder. Choose another name.")
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    found = {n.as_posix() for n in names if n.parts[0] != "_gpattr" and n.name[0] != "."}
    # A marker with content is another program's, and `_begin` would delete it.
    if _SUCCESS in found and not (folder / _SUCCESS).stat().st_size:
        found.remove(_SUCCESS)
    if not found:
        return
    if not (folder / _SETTINGS).is_dir():
        raise ValueError(
            f"{folder} holds {min(found)}, which is not from a gpattr run on a cluster. "
            "Choose a new or empty folder."
        )
    changed = {name.split("=")[0] for name in {*os.listdir(folder / _SETTINGS)} ^ {*settings}}
    if _VERSION_SETTING in changed:
        raise ValueError(
            f"{folder} holds results from another version of gpattr, so this version ({VERSION}) "
            "cannot continue that run. Its files are untouched, and can still be read. Finish the "
            "run with the version that began it, or choose another folder."
        )
    if changed:
        raise ValueError(
            f"{folder} holds results from a different model or options (changed: "
            f"{', '.join(sorted(changed))}). To continue that run, use the same ones. "
            "To start anew, choose another folder or delete this one."
        )
    if unmatched := found - {partition.name for partition in partitions}:
        raise ValueError(
            f"{folder} holds {len(unmatched):,} file(s) with no input of the same name, such as "
            f"{min(unmatched)}. Delete them, or choose another folder."
        )


def _begin(folder: Path, settings: list[str]) -> None:
    (folder / _RECEIPTS).mkdir(parents=True, exist_ok=True)
    (folder / _SUCCESS).unlink(missing_ok=True)
    (folder / _SETTINGS).mkdir(exist_ok=True)
    if sorted(os.listdir(folder / _SETTINGS)) != settings:  # Only in a folder without results.
        shutil.rmtree(folder / _SETTINGS)
        (folder / _SETTINGS).mkdir()
        for setting in settings:
            (folder / _SETTINGS / setting).mkdir()


def _connect(address: str) -> Any:
    # Given no address, Dask would start a cluster or take one from its configuration.
    if not address:
        raise ValueError("The scheduler's address is empty. Give one such as tcp://HOST:8786.")
    distributed = import_extra("distributed", "dask")
    try:
        # A client that fails on the form of an address hangs for a minute as it closes.
        resolved = distributed.comm.resolve_address(address)
        if distributed.comm.get_address_host_port(resolved)[1] not in range(1, 2**16):
            raise ValueError("there is no such port")
        return distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"No Dask scheduler answers at {address} ({error}). Check that it is running, and "
            "give its address as tcp://HOST:PORT."
        ) from error


def _identity(value: Any) -> Any:
    return value


def _run(
    client: Any, explainer: Any, explain_file: ExplainFile, pending: list[_Partition], bar: Progress
) -> list[Any]:
    """Explain every partition that can be, so that one bad row does not cost a night's run."""
    distributed = import_extra("distributed", "dask")
    if not client.nthreads():
        say("The cluster has no workers yet. Waiting for one.")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        # Dask computes a task's result again if its workers die, but would lose scattered data.
        model = client.submit(_identity, explainer, key=f"gpattr-explainer-{uuid.uuid4().hex}")
    futures = client.map(
        _Partition.explain, pending, explainer=model, explain_file=explain_file, pure=False
    )
    sources = {future: partition.source for future, partition in zip(futures, pending, strict=True)}
    failures: list[tuple[str, BaseException]] = []
    for future in distributed.as_completed(futures, loop=client.loop):
        if future.cancelled():
            raise ValueError("The cluster stopped or dropped the run. Run it again to continue.")
        error = future.exception()
        if error is None:
            bar.advance()
            continue
        if isinstance(error, distributed.KilledWorker):
            reason = "Every worker that took it died. Give the workers more memory."
        elif isinstance(error, (ValueError, OSError, ImportError)):
            reason = str(error)
        else:
            raise error
        source = sources[future]
        failures.append((reason if str(source) in reason else f"{source}: {reason}", error))
        if len(failures) == 1 and bar.is_visible:
            say(f"{failures[0][0]} Going on with the other partitions.")
    if failures:
        raise ValueError(
            f"{failures[0][0]}\n{len(failures):,} of {len(pending):,} partitions failed. "
            "Finished ones are kept: fix the cause, and run the same command again to continue. "
            "With other options, start in a new folder."
        ) from failures[0][1]
    return client.gather(futures)
