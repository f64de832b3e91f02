"""The default background of a scikit-learn model, from whatever rows its estimators keep."""

from dataclasses import replace

import numpy as np

from gpattr._adapters.sklearn.encoding import EncodedColumns
from gpattr._adapters.sklearn.estimators import Estimator
from gpattr._adapters.sklearn.tracing import tabulate
from gpattr._background import for_population, with_sample
from gpattr._background.centres import rows_at_centres, training_rows
from gpattr._background.inversion import read_back
from gpattr._posterior import Background, DeferredBackground, Mixture, Posterior
from gpattr._posterior.background import TRAINING_TABLE, pooled
from gpattr._support.types import Array


def with_background(
    posterior: Posterior, found: list[Estimator], encoded: EncodedColumns
) -> Posterior:
    scales = _scales(encoded)
    # The background is chosen later, and must not keep the user's model alive until then.
    kept = [(tuple(estimator.outputs), estimator.rows) for estimator in found]

    def rows_of(
        outputs: tuple[Mixture, ...], rows: str | Posterior, is_sample: bool = False
    ) -> Background | None:
        # Rows that a projection has lost give the right predictions, but not the right spread.
        nearest = None if is_sample else scales
        if isinstance(rows, str):
            if rows != TRAINING_TABLE and posterior.training_mean is None:
                return None  # Nothing of the table is left, so the user must say what it was.
            return rows_at_centres(replace(posterior, outputs=outputs), rows, nearest)
        if is_sample:
            own = rows.training_sample
        else:
            own = (training_rows(rows) if len(kept) > 1 else None) or rows.default_background
        return own and read_back(own, outputs[0].components[0].inputs, posterior, nearest)

    if len(kept) == 1 and isinstance(kept[0][1], Posterior):  # Its rows are chosen already.
        whole = replace(posterior, background=DeferredBackground(lambda: rows_of(*kept[0])))
    else:
        whole = for_population(posterior, lambda: pooled([rows_of(*pair) for pair in kept]))
    # A step that fills gaps leaves none for the last, and the others pass them on.
    takes_gaps = all(isinstance(rows, Posterior) and rows.takes_gaps for _, rows in kept)
    whole = replace(
        whole,
        takes_gaps=takes_gaps and not any(f.accepts_gaps for f in posterior.encoding.features),
    )
    return with_sample(whole, lambda: pooled([rows_of(*pair, is_sample=True) for pair in kept]))


def _scales(encoded: EncodedColumns) -> Array:
    """Each encoded column's factor at the last step that records its mean, or 0 if none does."""
    scales = np.zeros(encoded.encoding.width)
    for feature, span in enumerate(encoded.encoding.spans):
        symbols = [(feature, case) for case in encoded.cases[feature]]
        for terms in tabulate([form for form, _ in encoded.trace.means[feature]], symbols):
            is_seen = np.isfinite(terms) & (terms != 0)
            scales[span][is_seen] = np.abs(terms[is_seen])
    return scales
