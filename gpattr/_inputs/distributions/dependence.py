"""A table's columns as marginals, and a copula for those that are plainly dependent."""

import numpy as np
from scipy.special import chdtrc, ndtri

from gpattr._inputs.distributions.joint import InputDistribution, linked_sets
from gpattr._inputs.distributions.marginals import (
    Folded,
    Marginal,
    marginal_of_rows,
    middles,
    reordered,
)
from gpattr._posterior import Background, Encoding
from gpattr._support.types import Array, Indices

#: Columns are plainly dependent if their correlation is at least this, and independent columns
#: would show one as clear in fewer than this share of tables.
_LEAST_CORRELATION, _FALSE_ALARMS = 0.1, 0.002
#: Terms of Mehler's series. They resolve the correlation of two switches up to 0.99.
_HERMITE_TERMS = 64
#: Correlations that were estimated pair by pair may not fit together. This is the least
#: eigenvalue that they are left with.
_LEAST_EIGENVALUE = 1e-4


def distribution_of(table: Background, encoding: Encoding, joined: list[int]) -> InputDistribution:
    """Dependence is looked for among the features `joined`. The others are independent."""
    columns = [
        marginal_of_rows(feature, table.rows[:, span], table.weights)
        for feature, span in zip(encoding.features, encoding.spans, strict=True)
    ]
    marginals, correlation = [marginal for marginal, _ in columns], np.eye(len(columns))
    varying = np.array([j for j in joined if marginals[j].latents], dtype=np.intp)
    if len(varying) > 1:
        has_order = [not encoding.features[j].levels for j in varying]
        search = _Search([columns[j] for j in varying], has_order, table)
        for own in search.dependent_sets():
            correlation[np.ix_(varying[own], varying[own])] = search.correlation(own)
            for position in own:
                marginals[varying[position]] = search.marginals[position]
    return InputDistribution(encoding, marginals, correlation)


class _Search:
    """A copula joins only orders, so this also chooses the order of each column's values."""

    def __init__(
        self, columns: list[tuple[Marginal, Indices]], has_order: list[bool], table: Background
    ) -> None:
        self.marginals, self._cells = map(list, zip(*columns, strict=True))
        self._weights, self._n_rows = table.weights, table.n_rows
        self._categories = [j for j, ordered in enumerate(has_order) if not ordered]
        self._fold([j for j, ordered in enumerate(has_order) if ordered])

    def dependent_sets(self) -> list[Indices]:
        bases = [self._basis(j) for j in range(len(self.marginals))]
        sizes = np.array([basis.shape[1] for basis in bases])
        starts, gram = np.cumsum(sizes) - sizes, np.hstack(bases).T @ np.hstack(bases)
        # The sums of the squared canonical correlations between each two columns.
        squares = np.add.reduceat(np.add.reduceat(gram**2, starts, axis=0), starts, axis=1)
        links = self._are_plain(squares, sizes, self._n_rows)
        # Shares of a whole depend on each other together, but barely in pairs.
        single = np.flatnonzero(sizes == 1)
        if self._n_rows > len(single) + 10:
            among = gram[np.ix_(starts[single], starts[single])]
            precision = np.linalg.inv(among + 1e-9 * np.eye(len(single)))
            partial = precision**2 / np.outer(precision.diagonal(), precision.diagonal())
            n_spare = self._n_rows - len(single) + 2
            links[np.ix_(single, single)] |= self._are_plain(partial, sizes[single], n_spare)
        sets = linked_sets(links)
        for own in sets:
            for j in np.intersect1d(own, self._categories):
                bases[j] = self._order_levels(j, np.hstack([bases[k] for k in own if k != j]))
        return sets

    def correlation(self, own: Indices) -> Array:
        """That of the copula. Ties make the correlation of the rows' scores smaller than it."""
        scores = np.hstack([self._scores(self.marginals[j], self._cells[j]) for j in own])
        terms = np.array([_hermite_terms(self.marginals[j].latents[0]) for j in own])
        seen, low, high = scores.T @ scores, *np.full((2, len(own), len(own)), [[[-1.0]], [[1.0]]])
        products = np.einsum("ik,jk->kij", terms, terms)
        for _ in range(20):
            middle = (low + high) / 2
            is_low = middle * np.polynomial.polynomial.polyval(middle, products, False) < seen
            low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
        np.fill_diagonal(middle, 1)
        values, vectors = np.linalg.eigh(middle)
        covariance = (vectors * np.maximum(values, _LEAST_EIGENVALUE)) @ vectors.T
        return covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))

    def _fold(self, numbers: list[int]) -> None:
        """Fold the numbers whose distance from the median depends on more than their order does."""
        D = len(self.marginals)
        folded = [Folded(own.edges, own.rows) for own in self.marginals]
        candidates = zip([*self.marginals, *folded], self._cells * 2, strict=True)
        scores = np.hstack([self._scores(*candidate) for candidate in candidates])
        squares = (scores.T @ scores) ** 2 * np.tile(1 - np.eye(D), (2, 2))
        # A fold is the stronger claim, so it needs more evidence: that of half the rows.
        squares *= self._are_plain(squares, np.ones(2 * D), self._n_rows / 2)
        plain, distance = squares.max(axis=1).reshape(2, D)
        for j in numbers:
            if distance[j] > 2 * plain[j]:
                self.marginals[j] = folded[j]

    def _scores(self, marginal: Marginal, cells: Indices) -> Array:
        """(rows, 1), weighted so that inner products are correlations."""
        latent = marginal.latents[0]
        if isinstance(marginal, Folded):
            cells = latent.cells_of(np.abs(2 * middles(marginal.edges) - 1))[cells]
        scores = latent.scores[cells]
        scores = np.sqrt(self._weights) * (scores - self._weights @ scores)
        return scores[:, None] / max(float(np.linalg.norm(scores)), 1e-9)

    def _basis(self, j: int) -> Array:
        """Orthonormal columns: a number's scores, or every contrast of a category's levels."""
        marginal, cells = self.marginals[j], self._cells[j]
        if j not in self._categories:
            return self._scores(marginal, cells)
        root = np.sqrt(marginal.masses)[:, None]
        contrasts = np.linalg.qr(root, mode="complete")[0][:, 1:] / root
        return np.sqrt(self._weights)[:, None] * contrasts[cells]

    def _order_levels(self, j: int, others: Array) -> Array:
        """Sort the levels by the contrast that the others predict best, and give their scores."""
        basis, cells = self._basis(j), self._cells[j]
        contrast = basis @ np.linalg.svd(basis.T @ others, full_matrices=False)[0][:, 0]
        means = np.bincount(cells, contrast * np.sqrt(self._weights)) / self.marginals[j].masses
        self.marginals[j], self._cells[j] = reordered(self.marginals[j], cells, np.argsort(means))
        return self._scores(self.marginals[j], self._cells[j])

    def _are_plain(self, squares: Array, sizes: np.ndarray, n_rows: float) -> np.ndarray:
        """Bartlett's test, for columns whose bases have these sizes."""
        least = np.minimum.outer(sizes, sizes)
        n_spare = np.maximum(n_rows - (np.add.outer(sizes, sizes) + 3) / 2, 0)
        statistic = -n_spare * least * np.log(np.maximum(1 - squares / least, 1e-6))
        # Each pair is tested in five ways: plain, partial, and with one or both folded.
        n_tests = 5 * len(self.marginals) * (len(self.marginals) - 1) / 2
        chances = chdtrc(np.outer(sizes, sizes), statistic) * n_tests
        return (chances < _FALSE_ALARMS) & (squares >= _LEAST_CORRELATION**2)


def _hermite_terms(latent: Marginal) -> Array:
    """a_k for k from 1. Two columns' scores have the correlation Σ a_k a'_k ρ^k (Mehler)."""
    ends, scores = ndtri(latent.edges[1:-1]), latent.scores
    jumps = np.diff(scores) * np.exp(-0.5 * ends**2) / np.sqrt(2 * np.pi)
    terms, previous, current = [], np.zeros(len(ends)), np.ones(len(ends))
    for k in range(1, _HERMITE_TERMS + 1):
        terms.append(jumps @ current / np.sqrt(k))
        previous, current = current, (ends * current - np.sqrt(k - 1) * previous) / np.sqrt(k)
    return np.array(terms) / np.sqrt(latent.masses @ scores**2)
