"""Each optimiser's run is explained in its own names and units, and is left as it was."""

import copy
import itertools
import math
import pickle
import random

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import stats

import gpattr
from tests.support import runs
from tests.support.reports import Report, run_in_node
from tests.support.runs import CASES, case, hushed


def by_enumeration(predict, point, baseline):
    """Shapley values (D, metrics), from the prediction at every mixture of the two rows."""
    names, D = list(point), len(point)
    masks = list(itertools.product([False, True], repeat=D))
    rows = [
        {n: (point if own else baseline)[n] for n, own in zip(names, m, strict=True)} for m in masks
    ]
    value = dict(zip(masks, predict(pd.DataFrame(rows)), strict=True))
    return np.array(
        [
            sum(
                (value[(*m[:j], True, *m[j + 1 :])] - value[m]) / D / math.comb(D - 1, sum(m))
                for m in masks
                if not m[j]
            )
            for j in range(D)
        ]
    )


@pytest.mark.parametrize("name", CASES)
def test_predictions_and_shapley_values_are_those_of_the_librarys_own_predict(name):
    run, predict, parameters, metrics = case(name)
    explainer = gpattr.Explainer(run)
    result = explainer()
    assert result.feature_names == parameters and result.output_names == metrics
    assert result.units == "y" and (result.std.max(axis=0) > 0).sum() >= 3 * len(metrics)
    trials = pd.DataFrame(result.data, columns=parameters).infer_objects()
    point, baseline = trials.iloc[1].to_dict(), trials.iloc[5].to_dict()
    point["solvent"] = "hexane" if "not yet tried" in name else point["solvent"]
    with hushed():
        expected, shapley = predict(trials), by_enumeration(predict, point, baseline)
    # The two solve the same ill-conditioned system in different ways.
    tolerance = 1e-6 * np.ptp(expected)
    assert_allclose(result.prediction.reshape(expected.shape), expected, atol=tolerance, rtol=0)
    found = gpattr.explain(explainer.model, pd.DataFrame([point]), baseline, method="shapley")
    assert_allclose(found.mean.reshape(shapley.shape), shapley, atol=tolerance, rtol=0)


@pytest.mark.parametrize("name", ["ax", "ax with a constrained metric"])
def test_the_std_is_the_one_that_ax_reports_also_from_a_model_file(name, tmp_path):
    client, _, parameters, metrics = case(name)
    trials = client.summarize()[parameters]
    with hushed():
        own = [
            [row[metric] for metric in metrics] for row in client.predict(trials.to_dict("records"))
        ]
    gpattr.save(client, tmp_path / "model")
    found = np.stack(gpattr.load(tmp_path / "model").predict(trials, return_std=True), axis=-1)
    assert_allclose(found.reshape(np.shape(own)), own, rtol=1e-5)


def test_the_trials_keep_their_numbers_and_a_fixed_parameter_gets_nothing():
    client = case("ax").run
    result, summary = gpattr.explain(client), client.summarize()
    assert list(result.index) == list(summary["trial_index"]) and "trials" in result.measured_from
    assert result.data.tolist() == summary[result.feature_names].to_numpy().tolist()
    assert not result.mean[:, -1].any()
    without = gpattr.explain(client, summary.drop(columns="vessel"))
    assert_allclose(pickle.loads(pickle.dumps(without)).mean, result.mean)
    with pytest.raises(ValueError, match="Pass X"):
        gpattr.explain(gpattr.BayesianLinearRegression().fit(summary[["steps"]], summary["gain"]))


def test_sensitivity_is_over_the_search_space_on_its_own_scales():
    explainer = gpattr.Explainer(case("ax").run)
    space = {"rate": stats.loguniform(1e-4, 1e-1), "steps": list(range(1, 41))}
    expected = explainer.sensitivity(space | {"solvent": runs.SOLVENTS, "batch": [8, 16, 64, 128]})
    found = explainer.sensitivity()
    assert found.assumptions == "The inputs vary independently, as in the search space"
    # Each is sampled to a fifth of its std, and draws its own functions.
    assert (np.abs(found.total.mean - expected.total.mean) <= 0.5 * expected.total.std + 1e-3).all()
    assert_allclose(found.total.of_mean, expected.total.of_mean, atol=0.01)


def constrained_ax():
    from ax.api.configs import RangeParameterConfig

    more = [RangeParameterConfig("rests", (0, 40), "float")]
    client = runs.ax_client(more=more, parameter_constraints=["steps + rests <= 40"])
    return client, lambda space: space["steps"] + space["rests"] <= 40


def constrained_baybe():
    from baybe.constraints import DiscreteCustomConstraint

    def allowed(rows):
        return (rows["solvent"] != "water") | (rows["steps"] < 10)

    constraint = DiscreteCustomConstraint(["steps", "solvent"], allowed)
    table = runs.measured()
    return runs.baybe_campaign(table=table[allowed(table)], constraints=[constraint]), allowed


def constrained_bofire():
    from bofire.data_models.constraints.api import LinearInequalityConstraint

    limit = LinearInequalityConstraint(features=["rate", "steps"], coefficients=[300, 1], rhs=40)
    run = runs.of_bofire_strategy(("gain",), constraints=[limit]).run
    return run, lambda space: 300 * space["rate"] + space["steps"] <= 40 + 1e-6


@pytest.mark.parametrize("build", [constrained_ax, constrained_baybe, constrained_bofire])
def test_the_search_space_obeys_its_constraints(build):
    with hushed():
        run, allowed = build()
    explainer = gpattr.Explainer(run)
    effect = explainer.effect(("steps", "rate"), ([5], [0.01]))
    assert "search space" in effect.measured_from
    names = explainer.feature_names
    columns = {name: explainer.effect(name).baseline_values for name in names if name != "vessel"}
    assert len(space := pd.DataFrame(columns)) > 400 and allowed(space).all()


def state_of(name):
    """Everything that decides the run's next proposal."""
    with hushed():
        run = CASES[name]().run
    generators = (
        random.getstate(),
        np.random.get_state()[1].tolist(),
        torch.get_rng_state().tolist(),
    )
    if name == "ax":
        model = run._generation_strategy.adapter.botorch_model
        return run, lambda: (run._to_json_snapshot(), model.training, model.prediction_strategy)
    if name == "bayes_opt":
        return run, lambda: (run._random_state.get_state()[1].tolist(), set(vars(run._gp)))
    if name == "baybe":
        return run, lambda: (repr(run), run.recommender._has_switched, generators)
    return run, lambda: (
        copy.deepcopy(run.model.state_dict()).keys(),
        run.model.prediction_strategy,
    )


@pytest.mark.parametrize("name", ["ax", "baybe", "bofire's surrogate", "bayes_opt"])
def test_the_run_and_the_random_generators_are_left_as_they_were(name):
    run, state = state_of(name)

    def everything():
        with hushed():
            return (
                state(),
                random.getstate(),
                np.random.get_state()[1].tolist(),
                torch.get_rng_state().tolist(),
            )

    before = everything()
    gpattr.explain(run)
    assert everything() == before


def test_a_saved_ax_client_is_fitted_again_on_a_copy(tmp_path):
    client = case("ax").run
    with hushed():
        client.save_to_json_file(str(tmp_path / "client.json"))
        loaded = type(client).load_from_json_file(str(tmp_path / "client.json"))
    result = gpattr.explain(loaded)
    assert loaded._generation_strategy.adapter is None
    assert np.corrcoef(result.prediction, client.summarize()["gain"])[0, 1] > 0.95


def test_the_inner_models_are_explained_too():
    surrogate = case("bofire's surrogate")
    table = runs.measured()[surrogate.parameters]
    coded = surrogate.run.inputs.transform(table, surrogate.run.input_preprocessing_specs)
    with hushed():
        expected = surrogate.predict(table)[:, 0]
        plain, mixed = runs.of_bayes_opt(is_mixed=False), runs.of_bayes_opt()
        mixed.predict(table), (own := plain.predict(table[plain.parameters]))
    assert_allclose(gpattr.explain(surrogate.run.model, coded.to_numpy(float)).prediction, expected)
    assert_allclose(gpattr.explain(plain.run._gp, plain.run.space.params).prediction, own[:, 0])
    with pytest.raises(gpattr.UnsupportedModelError, match="Pass the BayesianOptimization"):
        gpattr.Explainer(mixed.run._gp)


def test_bayes_opt_rounds_a_whole_number_as_its_kernel_does():
    points = pd.DataFrame({"rate": 0.01, "steps": [6.7, 7], "solvent": "ether"})
    with hushed():
        run, predict, *_ = runs.of_bayes_opt()
        expected = predict(points)[:, 0]
    assert_allclose(gpattr.explain(run, points).prediction, expected)


@pytest.fixture(scope="module")
def study():
    with hushed():
        return runs.optuna_study()


def test_an_optuna_study_gets_the_default_fit_on_its_own_scales_and_says_so(study):
    explainer = gpattr.Explainer(study, {"rate": 1e-2, "steps": 20, "solvent": "water"})
    result = explainer()
    assert list(result.index) == [0, 1, 2, *range(4, 40)] and result.output_names == ["value"]
    for shown in repr(result), repr(explainer):
        assert "default fit to the 39 completed trials of an Optuna study" in shown
    rate, steps, solvent = result.data[:, :3].T
    bonus = [{"water": 0, "ether": 4, "toluene": -3}[level] for level in solvent]
    terms = np.c_[
        -2 * (np.log10(rate.astype(float)) + 2) ** 2, (steps - 20) / 4, bonus, 0 * rate, 0 * rate
    ]
    assert_allclose(result.mean, terms.astype(float), atol=0.1)
    # The three terms' variances over the space, where log10(rate) + 2 is uniform from -2 to 1.
    variances = np.array([4 * (11 / 5 - 1), (40**2 - 1) / 12 / 16, 74 / 9])
    assert_allclose(explainer.sensitivity().total.mean[:3], variances / variances.sum(), atol=0.02)


def test_a_study_of_several_named_metrics_has_an_output_for_each():
    with hushed():
        study = runs.optuna_study(12, directions=["maximize", "minimize"])
        study.set_metric_names(["gain", "cost"])
    result = gpattr.explain(study)
    assert result.output_names == ["gain", "cost"]
    assert_allclose(result.prediction[:, 1], result.data[:, 1].astype(float), atol=0.5)


def ax_with_a_branch():
    from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig

    branches = {"on": ["power"], "off": []}
    switch = ChoiceParameterConfig("lamp", ["on", "off"], "str", False, branches)
    return runs.ax_client(1, more=[switch, RangeParameterConfig("power", (0, 1), "float")])


def baybe_with(recommender):
    from baybe import recommenders, surrogates

    if recommender == "random":
        return runs.baybe_campaign(recommender=recommenders.RandomRecommender())
    forest = recommenders.BotorchRecommender(surrogate_model=surrogates.RandomForestSurrogate())
    return runs.baybe_campaign(recommender=forest)


def bofire_untold():
    from bofire.data_models.strategies.api import SoboStrategy
    from bofire.strategies.api import map as built

    return built(SoboStrategy(domain=runs.bofire_domain()))


def bayes_opt_unstarted():
    from bayes_opt import BayesianOptimization

    return BayesianOptimization(None, {"x": (0, 1)})


REFUSED = {
    "ax, new": (lambda: runs.ax_client(0), "Client: it is still in its random phase"),
    "ax, random": (lambda: runs.ax_client(4), "Client: it is still in its random phase"),
    "ax, conditional": (ax_with_a_branch, "conditional, since 'power'"),
    "ax, a part": (lambda: case("ax").run._experiment, "reads the Client"),
    "baybe, new": (lambda: runs.baybe_campaign(table=pd.DataFrame()), "random phase"),
    "baybe, random": (lambda: baybe_with("random"), "random phase.*RandomRecommender"),
    "baybe, forest": (lambda: baybe_with("forest"), "RandomForestSurrogate, which is no Gaussian"),
    "bofire, new": (bofire_untold, "random phase"),
    "bofire, forest": (
        lambda: runs.of_bofire_surrogate("RandomForestSurrogate").run,
        "RandomForestSurrogate, which is no Gaussian",
    ),
    "bayes_opt, new": (bayes_opt_unstarted, "random phase"),
    "optuna, new": (lambda: runs.optuna_study(3), "3 completed trials"),
    "optuna, conditional": (lambda: runs.optuna_study(12, True), "conditional, since 'ph'"),
}


@pytest.mark.parametrize(("build", "cause"), REFUSED.values(), ids=REFUSED)
def test_what_cannot_be_served_is_refused_by_name(build, cause):
    with hushed():
        run = build()
    with pytest.raises(gpattr.UnsupportedModelError, match=cause):
        gpattr.Explainer(run)


def test_a_release_whose_parts_have_moved_or_changed_is_refused(monkeypatch):
    from ax.adapter.torch import TorchAdapter
    from ax.adapter.transforms.standardize_y import StandardizeY

    client, untransform = case("ax").run, StandardizeY._untransform_observation_data
    monkeypatch.setattr(
        StandardizeY,
        "_untransform_observation_data",
        lambda step, observation_data: untransform(step, untransform(step, observation_data)),
    )
    with pytest.raises(gpattr.UnsupportedModelError, match="prediction of 'gain' is off"):
        gpattr.Explainer(client)
    monkeypatch.delattr(TorchAdapter, "botorch_model")
    with pytest.raises(gpattr.UnsupportedModelError, match=r"ax-platform [\d.]+, whose parts may"):
        gpattr.Explainer(client)


def test_a_report_runs_the_model_over_the_search_space(tmp_path):
    client, predict, parameters, _ = case("ax with a constrained metric")
    page = Report(gpattr.report(client, path=tmp_path / "report.html"))
    assert "over the whole search space" in page["shares"] and "an Ax Client" in page["method"]
    assert [row[0] for row in page.rows[1:]] == list(map(str, range(11)))
    assert "“vessel” is not read" in page["method"] and "all the others" in page["check"]
    assert [control["isLog"] for control in page.data["controls"]] == [True, False, False, False]
    assert {round(best[3], 9) for best in page.data["settings"]} <= {8, 16, 64, 128}
    script = "new page.Model(data.model).forecast(data.rows.settings)"
    found = np.array(run_in_node("forecast.mjs", script, page.data))[..., 0].T
    with hushed():
        assert_allclose(found, predict(client.summarize()[parameters]), rtol=1e-6)


def test_a_report_of_a_study_says_whose_model_it_is(study, tmp_path):
    page = Report(gpattr.report(study, path=tmp_path / "report.html"))
    assert "default fit to the 39 completed trials" in page["summary"] and len(page.rows) == 40
    assert "where rate is near 0.0" in page["effects"]
