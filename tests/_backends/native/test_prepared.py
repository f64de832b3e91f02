"""A backend packs each part of a model once, and lets go of what is no longer used."""

import gc
import weakref
from collections import Counter

import numpy as np
import pytest

import gpattr
from gpattr._backends.native import prepared
from tests.support.interface import X, fit, two_output_model


@pytest.fixture
def packed(monkeypatch):
    """How often each basis or factor was packed, and weak references to the packed arrays."""
    counts, arrays = Counter(), []

    def watch(name, field):
        pack = getattr(prepared, name)

        def watched(part, *arguments):
            counts[name, type(part).__name__] += 1
            arrays.append(weakref.ref(getattr(result := pack(part, *arguments), field)))
            return result

        monkeypatch.setattr(prepared, name, watched)

    watch("pack_basis", "centres")
    watch("pack_factor", "values")
    return counts, arrays


def test_outputs_groups_threads_and_importance_share_one_packed_model(packed):
    explainer = gpattr.Explainer(two_output_model(), baseline="mean")
    result = explainer(X)
    result.output(1).regroup({"both": [0, 1]}).prob_outweighs(0, 1)
    explainer(X, n_threads=2)
    explainer.importance(X, n_draws=2)
    assert packed[0]["pack_basis", "KernelBasis"] == packed[0]["pack_factor", "Factor"] == 1


def test_means_alone_never_pack_the_factor(packed):
    gpattr.explain(fit(), X, baseline="mean", uncertainty="none")
    assert packed[0] == {("pack_basis", "KernelBasis"): 1}


def test_packed_arrays_go_with_their_draws_and_their_explainer(packed):
    model = fit()
    gc.disable()
    try:
        explainer = gpattr.Explainer(model, baseline="mean")
        explainer(X)
        explainer.importance(X, n_draws=2)
        assert [array() is not None for array in packed[1]][:3] == [True, True, False]
        assert sum(array() is not None for array in packed[1]) == 2
        del explainer
        assert not any(array() is not None for array in packed[1])
    finally:
        gc.enable()


def test_an_explainer_keeps_its_instruction_set_for_later_work(monkeypatch):
    explainer = gpattr.Explainer(two_output_model())
    expected = explainer.importance(X, n_draws=2).draws
    monkeypatch.setenv("GPATTR_ISA", "no such set")
    explainer(X).output(0).regroup(None)
    np.testing.assert_array_equal(explainer.importance(X, n_draws=2).draws, expected)
