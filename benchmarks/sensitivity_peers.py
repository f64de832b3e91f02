"""Sobol' indices from other libraries.

Each gives the first-order and total indices, and the ends of their 95% intervals, as (3, 2, D).
"""

import numpy as np


def salib(f, ranges, runs, seed):
    """Also the runs that it used: its cheapest design, with a power of 2 samples as it advises."""
    from SALib.analyze import sobol
    from SALib.sample.sobol import sample

    # A seed of 0 would count as none.
    D, options = len(ranges), {"calc_second_order": False, "seed": seed + 1}
    problem = {"num_vars": D, "names": [f"x{i}" for i in range(D)], "bounds": ranges}
    X = sample(problem, 2 ** round(np.log2(runs / (D + 2))), **options)
    found = sobol.analyze(problem, f(X), **options)
    values, halves = (np.array([found[f"S1{end}"], found[f"ST{end}"]]) for end in ("", "_conf"))
    return np.array([values, values - halves, values + halves]), len(X)


def fit_pyapprox(unit, y):
    """A squared exponential with a fitted variance: the best of three starts, on the unit cube."""
    from pyapprox.surrogates.gaussianprocess import ExactGaussianProcess
    from pyapprox.surrogates.gaussianprocess.fitters import GPMaximumLikelihoodFitter
    from pyapprox.surrogates.kernels.matern import SquaredExponentialKernel
    from pyapprox.surrogates.kernels.scalings import PolynomialScalingKernel
    from pyapprox.util.backends.numpy import NumpyBkd

    backend, D, fits = NumpyBkd(), unit.shape[1], []
    for start in 0.2, 0.6, 2.0:
        shape = SquaredExponentialKernel(np.full(D, start), (0.02, 200.0), D, backend)
        kernel = PolynomialScalingKernel([1.0], (0.1, 100.0), backend, nvars=D) * shape
        model, target = ExactGaussianProcess(kernel, D, backend), (y - y.mean()) / y.std()
        fits.append(GPMaximumLikelihoodFitter(backend).fit(model, unit.T, target[None]))
    return min(fits, key=lambda fit: np.sum(fit.neg_log_marginal_likelihood())).surrogate()


def pyapprox(model, seed):
    """It has a posterior for the first-order indices alone, so the totals' ends are NaN."""
    from pyapprox.probability.univariate import UniformMarginal
    from pyapprox.surrogates.gaussianprocess import statistics
    from pyapprox.surrogates.sparsegrids.basis_factory import create_basis_factories

    backend, D = model.bkd(), model.nvars()
    marginals = [UniformMarginal(0.0, 1.0, backend) for _ in range(D)]
    bases = [own.create_basis() for own in create_basis_factories(marginals, backend, "gauss")]
    for basis in bases:
        basis.set_nterms(50)
    integrals = statistics.SeparableKernelIntegralCalculator(model, bases, marginals, bkd=backend)
    indices = statistics.GaussianProcessSensitivity(
        statistics.GaussianProcessStatistics(model, integrals)
    )
    found = np.full((3, 2, D), np.nan)
    for kind, own in enumerate([indices.main_effect_indices(), indices.total_effect_indices()]):
        found[0, kind] = np.ravel(list(own.values()))
    ensemble = statistics.GaussianProcessEnsemble(model, indices)
    draws = ensemble.sobol_distribution_refit(200, 300, seed=seed)
    found[1:, 0] = np.quantile(np.reshape(list(draws.values()), (D, -1)), [0.025, 0.975], axis=1)
    return found
