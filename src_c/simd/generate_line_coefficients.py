"""Write line_coefficients.h, for line_series.h. Run it from this folder, with mpmath installed."""

from collections.abc import Callable, Iterator
from itertools import zip_longest
from pathlib import Path

from generate_coefficients import table
from mpmath import mp, mpf

mp.dps = 100
Function = Callable[[mpf], mpf]

#: Each polynomial serves r, or r², from 0 to twice one of these.
MATERN_CENTRES = (0.5, 1, 2, 3, 4, 6, 8, 11, 16)
GAUSSIAN_CENTRES = (0.5, 2, 4, 8, 16, 32, 64, 96)
MAX_TERMS = 128
#: As a share of the function's largest value.
ERROR = 2e-16
STRUCT = """typedef struct {
    double centre;
    int n_terms, n_gamma;
    const double *terms;  /* the recurrence's constants, lowest power first, as are the others */
    const double *values; /* of f itself, if it has no pole */
    const double *gamma;  /* in q^2 */
} line_series;"""


def truncations(f: Function, centre: mpf) -> Iterator[tuple[list[mpf], mpf]]:
    """Ever more of f's Chebyshev series, in powers of t = x/centre - 1, and what that leaves."""
    count = MAX_TERMS if centre > 16 else MAX_TERMS // 2
    cosines = [mp.cospi(mpf(j) / (2 * count)) for j in range(4 * count)]
    odd = range(1, 2 * count, 2)
    values = [f(centre * (1 + cosines[j])) for j in odd]
    series = [
        mp.fdot(values, (cosines[n * j % len(cosines)] for j in odd)) * (2 if n else 1) / count
        for n in range(count)
    ]
    total, before, now = [], [0, 1], [1]
    for n, weight in enumerate(series):
        total = [a + weight * b for a, b in zip_longest(total, now[: n + 1], fillvalue=0)]
        yield total, mp.fsum(map(abs, series[n + 1 :]))
        before, now = now, [2 * a - b for a, b in zip_longest([0, *now], before, fillvalue=0)]


def polynomial(f: Function, centre: mpf, max_q: mpf) -> list[mpf]:
    """The shortest that is accurate, and whose terms do not cancel out to x = -max_q."""
    size = max(abs(f(centre * j / 16)) for j in (1e-9, *range(1, 33)))
    reach, allowed = 1 + max_q / centre, 4 * max(size, abs(f(-max_q - 1e-9)))
    return next(
        terms
        for terms, error in truncations(f, centre)
        if error < ERROR * size and mp.polyval([abs(x) for x in terms[::-1]], reach) < allowed
    )


def gamma_terms(times_r: list[mpf], centre: mpf, max_q: mpf) -> list[mpf]:
    """γ is the mean of r f(r) at r = q cos θ. `times_r` holds r f / centre in powers of t."""
    terms = [
        centre ** (1 - j)
        * mp.binomial(j, j // 2)
        / 2**j
        * mp.fsum(x * mp.binomial(n, j) * (-1) ** n for n, x in enumerate(times_r))
        for j in range(0, len(times_r), 2)
    ]
    # Without a pole the first is exactly 0, but for the rounding of the sum.
    terms[0] = mp.chop(terms[0], 1e-60)
    while abs(terms[-1]) * max_q ** (2 * len(terms) - 2) < 1e-17 * max_q:
        terms.pop()
    return terms


def in_r(f: Function, centre: mpf, max_q: mpf, has_pole: bool) -> list[list[mpf]]:
    """With a pole at 0, `f` is r times the function."""
    max_q = min(max_q, 2 * centre)
    values = polynomial(f, centre, max_q)
    if has_pole:
        values, times_r = [], [x / centre for x in values]
    else:
        times_r = [a + b for a, b in zip([*values, 0], [0, *values], strict=True)]
    terms = [x / n for n, x in enumerate(times_r) if n]
    return [terms, values, gamma_terms(times_r, centre, max_q)]


def in_r2(f: Function, centre: mpf) -> list[list[mpf]]:
    values = polynomial(f, centre, mpf(0))
    return [[x / (2 * n + 1) for n, x in enumerate(values)], values, []]


def family(name: str, note: str, found: dict[float, list[list[mpf]]], with_values: bool) -> str:
    numbers: list[mpf] = []
    rows = []
    for centre, (terms, values, gamma) in found.items():
        places = []
        for part in terms, values if with_values else [], gamma:
            places.append(f"{name}_TERMS + {len(numbers)}" if part else "0")
            numbers += part
        rows.append(f"    {{{centre}, {len(terms)}, {len(gamma)}, {', '.join(places)}}},")
    head = f"static const line_series {name}[] = {{"
    return "\n".join([table(f"{name}_TERMS", note, numbers), head, *rows, "};"])


def matern_families(name: str, k: Function, psi: Function) -> Iterator[str]:
    def g(r: mpf) -> mpf:
        return (1 - k(r)) / r**2

    for part, note, f, max_q in (
        ("PSI", "psi over its value at 0.", lambda r: psi(r) / psi(mpf(0)), 3),
        ("G", "g = (1 - k)/r^2.", g, 5),
        ("W", "w = (2g - psi)/r^2.", lambda r: (2 * g(r) - psi(r)) / r, 5),
    ):
        found = {c: in_r(f, mpf(c), mpf(max_q), part == "W") for c in MATERN_CENTRES}
        yield family(f"{name}_{part}", note, found, part == "G")


def gaussian_families() -> Iterator[str]:
    def g(r2: mpf) -> mpf:
        return -mp.expm1(-r2 / 2) / r2

    for part, note, f in (
        ("G", "g = (1 - k)/r^2.", g),
        ("W", "w = (2g - psi)/r^2.", lambda r2: (2 * g(r2) - mp.exp(-r2 / 2)) / r2),
    ):
        found = {c: in_r2(f, mpf(c)) for c in GAUSSIAN_CENTRES}
        yield family(f"GAUSSIAN_{part}", note, found, part == "G")


def main() -> None:
    counts = [mpf(n) for n in range(1, MAX_TERMS + 1)]
    sections = [
        "/* Written by generate_line_coefficients.py. */\n#pragma once",
        STRUCT,
        f"enum {{ MATERN_RANGES = {len(MATERN_CENTRES)}, "
        f"GAUSSIAN_RANGES = {len(GAUSSIAN_CENTRES)} }};",
        table("RECURRENCE", "1 + 1/n, from n = 1.", [1 + 1 / n for n in counts[:64]]),
        table("LINEAR_RECURRENCE", "2 + 1/n.", [2 + 1 / n for n in counts[:64]]),
        table("EVEN_RECURRENCE", "2n/(2n - 1).", [2 * n / (2 * n - 1) for n in counts]),
        *matern_families("MATERN32", lambda r: (1 + r) * mp.exp(-r), lambda r: mp.exp(-r)),
        *matern_families(
            "MATERN52",
            lambda r: (1 + r + r * r / 3) * mp.exp(-r),
            lambda r: (1 + r) * mp.exp(-r) / 3,
        ),
        *gaussian_families(),
    ]
    Path("line_coefficients.h").write_text("\n\n".join(sections) + "\n")


if __name__ == "__main__":
    main()
