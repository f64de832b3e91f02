"""Write coefficients.h. Run it from this folder, with mpmath installed."""

from collections.abc import Callable, Iterable
from pathlib import Path

from mpmath import mp, mpf

SERIES_TERMS = 48
ERFCX_PIVOT = 4
TAIL_PIVOT = 2.5


def table(name: str, note: str, values: Iterable[mpf]) -> str:
    cells = [float(value).hex() + "," for value in values]
    rows = ["    " + " ".join(cells[start : start + 4]) for start in range(0, len(cells), 4)]
    return "\n".join([f"/* {note} */", f"static const double {name}[] = {{", *rows, "};"])


def fit(name: str, note: str, f: Callable[[mpf], mpf], low: mpf, high: mpf, terms: int) -> str:
    """The interpolant at Chebyshev nodes, which is within a bit of the best polynomial."""
    coefficients, error = mp.chebyfit(f, [low, high], terms, error=True)
    return table(name, f"{note} Highest power first; error {float(error):.0e}.", coefficients)


def exp_tail(r: mpf) -> mpf:
    """(exp(r) - 1 - r)/r², which like the next two is written so that it has no 0/0."""
    return mp.hyp1f1(1, 3, r) / 2


def sin_tail(r2: mpf) -> mpf:
    """(sin(r) - r)/r³."""
    return -mp.hyp1f2(1, 2, 2.5, -r2 / 4) / 6


def cos_tail(r2: mpf) -> mpf:
    """(cos(r) - 1)/r²."""
    return -mp.hyp1f2(1, 1.5, 2, -r2 / 4) / 2


def scaled_erfcx(t: mpf) -> mpf:
    s = (t + 1) / 2
    if s < 1e-20:
        return 1 / (ERFCX_PIVOT * mp.sqrt(mp.pi))
    x = ERFCX_PIVOT / s - ERFCX_PIVOT
    return mp.exp(x * x) * mp.erfc(x) / s


def tail_fit(name: str, terms: int) -> str:
    """erfcx(x)/s in s, by least squares on erfc(x), which needs a third fewer terms than erfcx."""
    places = [7 * (mpf(j) / 200) ** 2 for j in range(200)]
    powers = range(terms, 0, -1)
    design = mp.matrix(
        [[mp.exp(-x * x) * (1 + x / TAIL_PIVOT) ** -power for power in powers] for x in places]
    )
    wanted = mp.matrix([mp.erfc(x) for x in places])
    coefficients, _ = mp.qr_solve(design, wanted)
    error = float(mp.norm(design * coefficients - wanted, mp.inf))
    note = f"erfcx(x)/s in s = 1/(1 + x/TAIL_PIVOT). Highest power first; erfc's error {error:.0e}."
    return table(name, note, coefficients)


def pieces(value: mpf, count: int) -> list[mpf]:
    """Floats that sum to `value`. All but the last have 32 bits, so small multiples are exact."""
    with mp.workprec(32):
        head = +value
    return [value] if count == 1 else [head, *pieces(value - head, count - 1)]


def series_radius(terms: int) -> mpf:
    """The largest y at which the series in squared_exponential.h may stop after `terms` terms."""

    def tail(y: mpf) -> mpf:
        rest = mp.fsum(y ** (2 * j) / mp.factorial(2 * j + 1) for j in range(terms, terms + 60))
        return rest / (mp.sinh(y) / y)

    low, high = mpf(0), mpf(100)
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if tail(middle) < 1e-16 else (low, middle)
    return low


def gauss_legendre(n: int) -> list[tuple[mpf, mpf]]:
    nodes, weights = mp.gauss_quadrature(n, "legendre01")
    return sorted(zip(nodes, weights, strict=True))


def main() -> None:
    mp.dps = 60
    rules = [pair for n in range(4, 32, 4) for pair in gauss_legendre(n)]
    null_rules = [
        2 * mp.sqrt(24) * weight * mp.legendre(degree, 2 * node - 1)
        for degree in (22, 23)
        for node, weight in gauss_legendre(24)
    ]
    half_ln2, quarter_turn = mp.ln2 / 2 * 1.0001, (mp.pi / 4 * 1.0001) ** 2
    short = half_ln2 / 16
    steps = [2 ** (mpf(j) / 16) for j in range(16)]
    terms = range(SERIES_TERMS)
    sections = [
        "/* Written by generate_coefficients.py. */\n#pragma once",
        f"enum {{ SERIES_TERMS = {SERIES_TERMS}, ERFCX_PIVOT = {ERFCX_PIVOT} }};",
        f"#define TAIL_PIVOT {TAIL_PIVOT}",
        table("LN2_PIECES", "They sum to log 2.", pieces(+mp.ln2, 2)),
        table("HALF_PI_PIECES", "They sum to pi/2.", pieces(mp.pi / 2, 3)),
        fit("EXP_POLYNOMIAL", "(exp(r) - 1 - r)/r^2.", exp_tail, -half_ln2, half_ln2, 10),
        fit("SHORT_EXP_POLYNOMIAL", "The same on 1/16 of the range.", exp_tail, -short, short, 5),
        fit("SINGLE_EXP_POLYNOMIAL", "The first for floats.", exp_tail, -half_ln2, half_ln2, 5),
        table("EXP_TABLE", "2^(j/16).", steps),
        table("EXP_TABLE_TAIL", "Its relative rounding error.", [x / float(x) - 1 for x in steps]),
        fit(
            "ATANH_POLYNOMIAL",
            "(atanh(s) - s)/s^3 in s^2.",
            lambda z: mp.hyp2f1(1, 1.5, 2.5, z) / 3,
            0,
            mpf("0.0295"),
            7,
        ),
        fit("SIN_POLYNOMIAL", "(sin(r) - r)/r^3 in r^2.", sin_tail, 0, quarter_turn, 6),
        fit("COS_POLYNOMIAL", "(cos(r) - 1)/r^2 in r^2.", cos_tail, 0, quarter_turn, 7),
        fit(
            "SINC_PI_POLYNOMIAL",
            "(sin(pi r)/(pi r) - 1)/r^2 in r^2.",
            lambda z: mp.pi**2 * sin_tail(mp.pi**2 * z),
            0,
            0.25,
            8,
        ),
        fit(
            "COS_PI_POLYNOMIAL",
            "(cos(pi r) - 1)/r^2 in r^2.",
            lambda z: mp.pi**2 * cos_tail(mp.pi**2 * z),
            0,
            0.25,
            8,
        ),
        fit("ERFCX_POLYNOMIAL", "erfcx(x)/s in 2s - 1.", scaled_erfcx, -1, 1, 23),
        tail_fit("TAIL_POLYNOMIAL", 15),
        tail_fit("SINGLE_TAIL_POLYNOMIAL", 6),
        table(
            "SERIES_RADIUS",
            "Entry j: the largest |y| that j + 1 terms serve.",
            [series_radius(j + 1) for j in terms],
        ),
        table("INVERSE_EVEN_FACTORIAL", "1/(2j)!", [1 / mp.factorial(2 * j) for j in terms]),
        table(
            "INVERSE_ODD", "1/(2j + 1)", [mpf(1) / (2 * j + 1) for j in range(SERIES_TERMS + 24)]
        ),
        table("GAUSS_NODES", "Rules of 4, 8, ... 28 nodes on [0, 1].", [x for x, _ in rules]),
        table("GAUSS_WEIGHTS", "Their weights.", [weight for _, weight in rules]),
        table("GAUSS_MOMENTS", "Nodes times weights.", [x * weight for x, weight in rules]),
        table("NULL_RULES", "Legendre coefficients 22 and 23, from the 24 nodes.", null_rules),
    ]
    Path("coefficients.h").write_text("\n\n".join(sections) + "\n")


if __name__ == "__main__":
    main()
