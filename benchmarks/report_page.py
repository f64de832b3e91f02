"""The time and size of a report, and the time that its profiler takes to follow a drag.

Run it as: python -m benchmarks.report_page
It needs the public tables in GPATTR_DATA, Playwright, and `chromium` on the path.
"""

import argparse
import contextlib
import io
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

from benchmarks.tables import load
from gpattr._cli import main as gpattr

#: A table, how many of its rows, and any flags.
CASES = {
    "concrete, 100 rows": ("concrete", 100, []),
    "the same with --target-range": ("concrete", 100, ["--target-range", "0", "none"]),
    "concrete, 400 rows": ("concrete", 400, []),
    "wine": ("wine", None, []),
    "casp": ("casp", None, []),
}
#: Moves the first slider 21 times, and gives the milliseconds until every trace is drawn again.
DRAG = """async () => {
  const [root, slider] = ["#profiler", "input[type=range]"].map((s) => document.querySelector(s));
  const times = [];
  for (let step = 0; step <= 20; step++) {
    await new Promise(requestAnimationFrame);
    slider.value = +slider.min + ((slider.max - slider.min) * step) / 20;
    const start = performance.now();
    slider.dispatchEvent(new Event("input", { bubbles: true }));
    while (root.ariaBusy === "true") await new Promise((resolve) => setTimeout(resolve));
    root.getBoundingClientRect();
    times.push(performance.now() - start);
  }
  return times;
}"""


def measure(browser, folder, name, n_rows, flags):
    X, y = load(name)
    table = pd.DataFrame(X).add_prefix("x").assign(target=y)
    table.sample(n_rows or len(table), random_state=0).to_csv(folder / "in.csv", index=False)
    path, start = folder / "report.html", time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        code = gpattr(["report", str(folder / "in.csv"), "--target=target", f"-o{path}", *flags])
    seconds = time.perf_counter() - start
    assert code == 0
    page = browser.new_context(offline=True).new_page()
    page.goto(path.as_uri())
    page.wait_for_selector("#profiler.live")
    return seconds, path.stat().st_size / 1e6, np.median(page.evaluate(DRAG))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    with sync_playwright() as driver, tempfile.TemporaryDirectory() as folder:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        for case in parser.parse_args().cases:
            seconds, megabytes, drag = measure(browser, Path(folder), *CASES[case])
            print(f"{case}: {seconds:.0f} s, {megabytes:.1f} MB, a drag takes {drag:.0f} ms")


if __name__ == "__main__":
    main()
