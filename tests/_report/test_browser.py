"""The report in Chromium, with the network off."""

import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from scipy.stats import norm

import gpattr
from tests.support.command import houses
from tests.support.reports import program

#: Each would run, or break out of its place, if it were not kept as text.
AREA, KIND = 'area</script><script>window.ran=1</script> "m²"', "<img src=x onerror=window.ran=1>"
LEVELS = {"flat": "</option></select><b>flat", "house": "{{ 7 * 7 }} <!--", "café": "café & '"}
TABLE = houses(50).replace(LEVELS).rename(columns={"floor area": AREA, "kind": KIND})
X, Y = TABLE[[AREA, "age", KIND]], TABLE["price"].rename("price</title>")


@pytest.fixture(scope="module")
def model():
    return gpattr.GaussianProcess().fit(X, Y)


@pytest.fixture(scope="module")
def path(model, tmp_path_factory):
    return gpattr.report(model, X, Y, tmp_path_factory.mktemp("report") / "report.html")


@pytest.fixture(scope="module")
def browser():
    executable = program("chromium")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=executable)


@pytest.fixture
def visit(browser, path):
    faults, contexts = [], []

    def open_page(file=path, width=1100, **options):
        size = {"width": width, "height": 900}
        contexts.append(browser.new_context(offline=True, viewport=size, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda r: r.url == file.as_uri() or faults.append(r.url))
        page.goto(file.as_uri())
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def page(visit):
    page = visit()
    expect(page.locator("#profiler")).to_have_class("live")
    return page


def settings_of(page):
    expect(page.locator("#profiler")).to_have_attribute("aria-busy", "false")
    area, age = (float(box.input_value()) for box in page.locator("input[type=number]").all())
    level = page.locator(".control option:checked").inner_text()
    return pd.DataFrame({AREA: [area], "age": age, KIND: level})


def assert_shows_the_prediction(page, model):
    (mean,), (std,) = model.predict(settings_of(page), return_std=True)
    shown = page.locator(".prediction")
    assert float(shown.get_attribute("value")) == pytest.approx(mean, abs=0.01 * std)
    # The text ends at the second digit of the std.
    assert float(shown.inner_text()) == pytest.approx(mean, abs=0.06 * std)
    return mean


def heights(page, name, control):
    path = page.locator(".control").nth(control).locator(name).get_attribute("d")
    return np.array(re.findall(r"([-\d.]+) ([-\d.]+)", path), float)


def test_a_drag_moves_the_prediction_and_every_other_trace_and_band(page, model):
    before, chart = assert_shows_the_prediction(page, model), page.locator(".trace .plot").first
    chart.scroll_into_view_if_needed()
    box = chart.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.9 * box["width"], box["y"] + box["height"] / 2, steps=5)
    page.mouse.up()
    settings, low, high = settings_of(page), X[AREA].min(), X[AREA].max()
    assert settings[AREA][0] == pytest.approx(low + 0.9 * (high - low), rel=0.01)
    assert abs(assert_shows_the_prediction(page, model) - before) > 100

    data = page.evaluate("JSON.parse(document.getElementById('data').textContent)")
    (bottom, top), ages = data["axes"][0], data["controls"][1]["grid"]
    effect = gpattr.Explainer(model, settings).effect("age", ages)
    line, band = (
        top - (top - bottom) * heights(page, n, 1)[:, 1] / 100 for n in (".guess", ".band")
    )
    # A path has two decimals of a percent.
    tolerance = 0.01 * effect.std + 1e-4 * (top - bottom)
    drawn = np.array([line, band[: len(ages)], band[: len(ages) - 1 : -1]])
    assert (np.abs(drawn - [effect.mean, *effect.interval()]) < tolerance).all()
    levels = gpattr.Explainer(model, settings).effect(KIND)
    shown = [float(t.split()[0]) for t in page.locator(".trace .value").all_inner_texts()]
    assert (np.abs(shown - levels.mean) < 0.06 * levels.std).all()


def test_it_works_from_the_keyboard(page, model):
    start = settings_of(page)
    page.locator("#profiler-row").focus()
    for key in ["Tab"] * 4 + ["ArrowRight"] * 3 + ["Tab", "Tab", "End", "Tab", "End"]:
        page.keyboard.press(key)
    moved = settings_of(page)
    assert moved[AREA][0] > start[AREA][0] and moved["age"][0] == X["age"].max()
    assert moved[KIND][0] == max(LEVELS.values())
    assert_shows_the_prediction(page, model)


def test_it_jumps_to_a_row_and_shows_its_waterfall(page, model):
    page.locator("#profiler-row").select_option(label="8")
    pd.testing.assert_frame_equal(
        settings_of(page), X[7:8].reset_index(drop=True), check_dtype=False
    )
    assert_shows_the_prediction(page, model)
    expect(page.locator("#outside")).to_contain_text("among the data")
    result = gpattr.explain(model, X[7:8])
    (low,), (high,) = result.interval()
    order = np.argsort(-np.abs(result.mean[0]))
    base, *steps, total = page.locator(".waterfall tr").all()
    for line, j in zip(steps, order, strict=True):
        assert line.locator("th").text_content() == f"{X.columns[j]} = {X.iloc[7, j]}"
        text = line.locator(".value").inner_text()
        assert text[0] == "▲▼"[int(result.mean[0, j] < 0)]
        expected = pytest.approx([result.mean[0, j], low[j], high[j]], abs=0.06 * result.std[0, j])
        assert list(map(float, re.findall(r"[-+]?[\d.]+", text))) == expected
    ends = [float(line.locator(".value").inner_text().split()[0]) for line in (base, total)]
    assert ends == pytest.approx([result.base_value[0], result.prediction[0]], abs=0.5)


def test_no_setting_within_the_ranges_beats_the_best(page, model):
    axes = [
        np.linspace(X[AREA].min(), X[AREA].max(), 60),
        range(X["age"].min(), X["age"].max() + 1),
    ]
    grid = pd.MultiIndex.from_product([*axes, LEVELS.values()], names=X.columns).to_frame()
    predicted = model.predict(grid)
    for name, sign in ("Highest", 1), ("Lowest", -1):
        page.get_by_role("button", name=name).click()
        best = assert_shows_the_prediction(page, model)
        assert sign * best > (sign * predicted).max() - 1e-3 * np.ptp(predicted)
        assert "has such a value" not in page.locator("#outside").inner_text()


def test_settings_outside_the_data_are_marked_in_words(page, model):
    page.locator("input[type=number]").nth(1).fill("400")
    expect(page.locator("#outside")).to_contain_text("no row has such a value of age")
    assert_shows_the_prediction(page, model)
    assert "L" not in page.locator(".trace .line").first.get_attribute("d")


def test_names_and_levels_stay_text(page):
    assert page.evaluate("window.ran") is None and page.locator("img, b").count() == 0
    assert page.title() == "What drives price</title>"
    assert page.locator(".control label span").all_text_contents() == list(X)
    assert page.locator(".control option").all_text_contents() == sorted(LEVELS.values())


def test_it_fits_a_phone_and_prints_every_row(visit):
    page = visit(width=360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.emulate_media(media="print")
    assert page.locator("#rows .scroll").evaluate("box => box.scrollHeight <= box.clientHeight")


def test_without_a_script_the_curves_are_those_of_the_start(visit, page):
    fixed = visit(java_script_enabled=False)
    assert "JavaScript is off" in fixed.locator("#profiler-status").inner_text()
    assert fixed.locator(".readout").inner_text() == page.locator(".readout").inner_text()
    assert heights(fixed, ".band", 0) == pytest.approx(heights(page, ".band", 0), abs=0.03)


def test_a_page_that_fails_its_own_check_stays_fixed(visit, path):
    changed = path.with_name("changed.html")
    changed.write_text(path.read_text("utf-8").replace('"scale":1.0', '"scale":1.01'), "utf-8")
    page = visit(changed)
    expect(page.locator("#profiler-status")).to_contain_text("did not reproduce")
    expect(page.locator("input[type=range]").first).to_be_disabled()


def test_a_classifier_shows_the_probability_with_its_interval(visit, tmp_path):
    kernel = gpattr.kernels.SquaredExponential([900, 80, 2], variance=4)
    model = gpattr.GaussianProcessClassifier(kernel, optimize=False).fit(X, Y > 100)
    page = visit(gpattr.report(model, X, Y > 100, tmp_path / "classes.html"))
    page.locator("input[type=number]").first.fill("1900")
    mean, std = gpattr.FittedModel(model._posterior).predict(settings_of(page), return_std=True)
    shown = [page.locator(name).get_attribute("value") for name in (".prediction", ".ends")]
    expected = [
        model.predict_proba(settings_of(page))[0, 1],
        *norm.cdf(norm.interval(0.95, mean[0], std[0])),
    ]
    assert list(map(float, " ".join(shown).split())) == pytest.approx(expected, abs=1e-5)
