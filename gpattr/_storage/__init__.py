"""Model files: one versioned file of plain data, in the format of docs/model-files.md."""

import os
import stat
from typing import Any

from gpattr._adapters import to_posterior
from gpattr._background import for_stored
from gpattr._models.base import FittedModel
from gpattr._storage import container
from gpattr._storage.models import read_model, write_model
from gpattr._storage.posterior import read_posterior, write_posterior
from gpattr._storage.settings import Settings, read_settings, write_settings
from gpattr._support.atomic import replacing
from gpattr._support.errors import TooLargeError

__all__ = ["load", "load_with_settings", "save"]


def save(model: Any, path: str | os.PathLike[str], settings: Settings | None = None) -> None:
    """Write a model, with the settings of an explainer if there is one, whole or not at all."""
    if isinstance(model, (str, os.PathLike)):
        raise ValueError(f"model is the path {os.fspath(model)!r}. Call save(model, path).")
    writer, posterior = container.Writer(), to_posterior(model)
    header = {"posterior": write_posterior(posterior, writer), "model": write_model(model, writer)}
    if settings is not None:
        header["explainer"] = write_settings(settings, posterior.encoding, writer)
    with replacing(path) as partial, partial.open("wb") as file:
        writer.write(file, header)


def load(path: str | os.PathLike[str]) -> FittedModel:
    """For the commands, which take their settings from flags."""
    model, settings = load_with_settings(path)
    if settings is not None:
        raise ValueError(
            f"{os.fspath(path)} holds an explainer, whose baseline and options a command would "
            "not follow. Save its model with gpattr.save(explainer.model, path), and use flags."
        )
    return model


def load_with_settings(path: str | os.PathLike[str]) -> tuple[FittedModel, Settings | None]:
    """Nothing in the file is run as code."""
    name = os.fspath(path)
    # Opening a pipe would wait for a writer, and its size cannot be checked.
    if not stat.S_ISREG(os.stat(name).st_mode):
        raise ValueError(f"{name} is not an ordinary file. Give the name of a gpattr model file.")
    try:
        with open(name, "rb") as file:
            header, arrays = container.read(file)
        posterior = for_stored(read_posterior(header["posterior"], arrays))
        stored = header.get("explainer")
        settings = None if stored is None else read_settings(stored, arrays, posterior.encoding)
        return read_model(header["model"], arrays, posterior), settings
    except TooLargeError:
        raise
    except container.BadFileError as error:
        raise ValueError(f"{name} {error}") from None
    except (ValueError, TypeError, LookupError, ArithmeticError, RecursionError) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)
        raise ValueError(
            f"{name} is damaged: {cause.rstrip('.')}. Copy or save the model again."
        ) from error
