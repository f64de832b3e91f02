"""Telling identifiers and remarks, which are plainly no features, from categories."""

import re
from collections import Counter

from gpattr._cli.files.names import normalise
from gpattr._inputs.categories import FORMATTED_NUMBER

_REMARKS = re.compile(r"(.* )?(notes?|comments?|remarks?|description)")
_IDENTIFIER = re.compile(r"(.* )?(id|uuid|name|label|run|sample|no\.?)")
#: From this many rows on, a text that differs in each is taken for an identifier.
MIN_IDENTIFIERS = 6
#: A category may have this many levels, even if most have only one row.
_FEW_LEVELS = 20
#: More levels than this, under the name of an identifier, are one even if they repeat.
_MANY_LEVELS = 100


def why_no_feature(name: str, words: Counter[str], n_numbers: int, n_rows: int) -> str:
    """A clause such as "holds free text", or nothing. `words` counts the cells of other text."""
    n_words, label = words.total(), normalise(name)
    is_varied = len(words) > n_words / 2
    if words and _REMARKS.fullmatch(label) and (is_varied or n_words < n_rows / 2):
        return "holds free text"
    has_id_name = bool(_IDENTIFIER.fullmatch(label))
    is_numeric = sum(bool(FORMATTED_NUMBER.fullmatch(word)) for word in words) > len(words) / 2
    if n_words <= n_numbers or (is_numeric and not has_id_name):
        return ""
    is_prose = sum(len(word.split()) for word in words) >= 4 * len(words)
    if is_varied and (n_words < n_rows / 2 or (is_prose and n_words >= MIN_IDENTIFIERS)):
        return "holds free text"
    is_identifier = (
        len(words) + n_numbers == n_rows >= MIN_IDENTIFIERS
        or (is_varied and len(words) > _FEW_LEVELS)
        or (has_id_name and len(words) > _MANY_LEVELS)
    )
    return "is an identifier" if is_identifier else ""
