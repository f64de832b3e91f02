"""The resident memory of a process that loads a model and explains a batch."""

import threading

import numpy as np
import psutil

import gpattr


def measure_memory(model_file, points, features, uncertainty):
    """Bytes: the peak while explaining, and the part of it that is not model, input or output.

    Memory is sampled each millisecond, since tracemalloc does not see the C core's scratch.
    """
    explainer = gpattr.Explainer(
        gpattr.load(model_file), "mean", uncertainty=uncertainty, n_threads=1
    )
    X = np.random.default_rng(1).standard_normal((points, features))
    out = {"mean": np.ones_like(X), "prediction": np.ones(points)}
    if uncertainty == "variance":
        out["variance"] = np.ones_like(X)

    process, finished = psutil.Process(), threading.Event()
    samples = [process.memory_info().rss]

    def watch():
        while not finished.wait(0.001):
            samples.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        explainer(X, out=out, progress=False)
    finally:
        finished.set()
        watcher.join()
    arrays = X.nbytes + sum(array.nbytes for array in out.values())
    return {"peak": max(samples), "working": max(samples) - samples[0], "arrays": arrays}
