/* A radial leaf's mean Hessian between any two paths.

   With steps u and u', the gap between them is d = g + s u - t u' for s and t in [0, 1], and the
   Hessian is psi I - chi d d'. Take e along u', n along the rest of u, and rho for what those two
   leave of g. Then d = x e + y n + rho, where (x, y) covers a parallelogram. */
#pragma once

#include "line_integrals.h"

typedef struct {
    double x, y;    /* of g */
    double ux, uy;  /* of u, with uy >= 0 */
    double h;       /* |u| */
    double other_h; /* |u'| */
    double rho2;
    int share_an_end;
} parallelogram;

INLINE int is_in_range(const parallelogram *P)
{
    return P->h + P->other_h + fabs(P->x) + fabs(P->y) + sqrt(P->rho2) < MAX_LENGTH;
}

/* The mean Hessian is psi I, less these times the outer products of e, n and rho. */
typedef struct {
    double psi, ee, en, nn, e_rho, n_rho, rho_rho;
} mean_hessian;

/* A segment that ends at `high` on its line, which passes the plane's origin at `offset`. */
typedef struct {
    double high, length, offset;
} segment;

/* Integrates each side of xi = 0 in a lane of its own. Moment number `odd` is odd in xi. */
INLINE void integrate_segments(interval_routine *routine, line_kernel kernel, int count,
                               const segment *segments, int odd, double (*moments_out)[N_MOMENTS])
{
    for (int first = 0; first < count; first += LANES / 2) {
        vec from = {0}, length = {0}, offset = splat(1), m[N_MOMENTS];
        for (int j = first, lane = 0; j < count && lane < LANES; j++, lane += 2) {
            const double high = segments[j].high, whole = segments[j].length;
            const double positive = high < 0 ? 0 : high > whole ? whole : high;
            from[lane] = high > whole ? high - whole : 0, from[lane + 1] = high < 0 ? -high : 0;
            length[lane] = positive, length[lane + 1] = whole - positive;
            offset[lane] = offset[lane + 1] = segments[j].offset;
        }
        kernel.offset2 = offset * offset;
        routine(&kernel, from, length, kernel.offset2 + kernel.origin.r2, m);
        for (int j = first, lane = 0; j < count && lane < LANES; j++, lane += 2)
            EACH_OF(N_MOMENTS)
                moments_out[j][i] = m[i][lane] + (i == odd ? -1 : 1) * m[i][lane + 1];
    }
}

/* For paths with a common end, as in background.h: each is a centre beside the other. */
static mean_hessian by_common_end(const gp_leaf *leaf, const parallelogram *P)
{
    const double c = P->ux / P->h, s = P->uy / P->h, q = P->other_h * s;
    const segment sides[2] = {{P->ux, P->other_h, P->uy}, {P->other_h * c, P->h, q}};
    double m[2][N_MOMENTS];
    const line_kernel kernel = line_kernel_of(leaf->kind, leaf->shape, 0);
    integrate_segments(integrate_common_end, kernel, 2, sides, 2, m);
    EACH_OF(N_MOMENTS) m[0][i] /= P->other_h, m[1][i] /= P->h;
    /* The second integral's axes are (c, s) and (s, -c). */
    const double along = m[1][3], mixed = m[1][2] * q, across = m[1][1] * q * q;
    return (mean_hessian){
        .psi = m[0][0] + m[1][0],
        .ee = m[0][3] + along * c * c + 2 * mixed * c * s + across * s * s,
        .en = m[0][2] * P->uy + (along - across) * c * s + mixed * (s * s - c * c),
        .nn = m[0][1] * P->uy * P->uy + along * s * s - 2 * mixed * c * s + across * c * c,
    };
}

/* Each mean is that of a divergence, and so an integral around the edge, over the area. */
static mean_hessian by_edges(const gp_leaf *leaf, const parallelogram *P)
{
    const double c = P->ux / P->h, s = P->uy / P->h, left = P->x - P->other_h;
    /* Anticlockwise: the corner where each edge ends, and its direction. */
    const double ends[4][2] = {
        {P->x, P->y}, {P->x + P->ux, P->y + P->uy}, {left + P->ux, P->y + P->uy}, {left, P->y}};
    const double directions[4][2] = {{1, 0}, {c, s}, {-1, 0}, {-c, -s}};
    segment edges[4];
    double m[4][N_MOMENTS];
    for (int j = 0; j < 4; j++) {
        const double *end = ends[j], *a = directions[j];
        edges[j] = (segment){end[0] * a[0] + end[1] * a[1], j % 2 ? P->h : P->other_h,
                             end[0] * a[1] - end[1] * a[0]};
    }
    const line_kernel kernel = line_kernel_of(leaf->kind, leaf->shape, P->rho2);
    integrate_segments(integrate_edge, kernel, 4, edges, 1, m);
    const double share = 1 / (P->uy * P->other_h);
    mean_hessian H = {0};
    for (int j = 0; j < 4; j++) {
        const double *a = directions[j], nx = a[1] * share, ny = -a[0] * share;
        const double outward = edges[j].offset;
        /* The integrals of psi x and of psi y. */
        double psi_x = m[j][1] * a[0] + m[j][0] * outward * a[1];
        double psi_y = m[j][1] * a[1] - m[j][0] * outward * a[0];
        H.psi += share * outward * m[j][2];
        H.rho_rho += share * outward * m[j][3];
        H.e_rho -= nx * m[j][0], H.n_rho -= ny * m[j][0];
        H.ee -= nx * psi_x, H.en -= nx * psi_y, H.nn -= ny * psi_y;
    }
    H.ee += H.psi, H.nn += H.psi;
    return H;
}

/* The least size of a number from `low` to `high`. */
INLINE double nearest(double low, double high) { return low > 0 ? low : high < 0 ? -high : 0; }

/* How long a panel may be that passes a centre at this squared distance. */
static double longest_panel(const gp_leaf *leaf, double r2, double whole)
{
    if (leaf->kind == GP_PERIODIC)
        return 8 * leaf->width;
    const regularity like = radial_regularity(leaf->kind, leaf->shape);
    /* Where psi is below e^-50 there is nothing to resolve. */
    if (!like.nu) {
        if (r2 > 36 && (like.alpha + 1) * log1p(r2 / (2 * like.alpha)) > 50)
            return INFINITY;
        return sqrt(r2 + 2 * like.alpha) * fmin(1, 3 / sqrt(2 * like.alpha + 2));
    }
    /* Over a panel as short as `least`, the kink of a Matern kernel is below rounding. */
    const double size = whole < 1 ? whole : 1, r = sqrt(r2);
    const double least = like.nu >= 2.5 ? 1e-3 * sqrt(sqrt(size)) : 1e-6 * sqrt(size);
    return like.rate * r > 56 ? INFINITY : fmin(11 / like.rate, fmax(1.4 * r, least));
}

/* Whether one rule serves s in [from, to]. The inner integral changes fast only where the first
   path passes the second one's ends, or its line. */
static int is_one_panel(const gp_leaf *leaf, const parallelogram *P, double from, double to)
{
    const double c = P->ux / P->h, s = P->uy / P->h;
    for (int end = 0; end < 2; end++) {
        double x = P->x - end * P->other_h, along = x * c + P->y * s, across = x * s - P->y * c;
        along = nearest(along + from * P->h, along + to * P->h);
        const double r2 = along * along + across * across + P->rho2;
        if ((to - from) * P->h > longest_panel(leaf, r2, P->h))
            return 0;
    }
    const double first = P->x + from * P->ux, last = P->x + to * P->ux;
    const double x = nearest(fmin(first, last) - P->other_h, fmax(first, last));
    const double y = nearest(P->y + from * P->uy, P->y + to * P->uy);
    return !((to - from) * P->uy > longest_panel(leaf, x * x + y * y + P->rho2, P->uy));
}

/* Gauss-Legendre in s, with the nodes in the lanes, around the integrals in t. */
static void add_by_panels(const gp_leaf *leaf, const parallelogram *P, double from, double to,
                          mean_hessian *H)
{
    const double middle = (from + to) / 2, whole = P->other_h;
    if (to - from > 0x1p-48 && !is_one_panel(leaf, P, from, to)) {
        add_by_panels(leaf, P, from, middle, H);
        add_by_panels(leaf, P, middle, to, H);
        return;
    }
    const line_kernel kernel = {leaf->kind, leaf->shape};
    for (int node = first_node(PANEL_RULE); node < first_node(PANEL_RULE + 1); node += LANES) {
        vec s = from + (to - from) * load(GAUSS_NODES + node), m[N_MOMENTS], back[N_MOMENTS];
        vec high = P->x + s * P->ux, y = P->y + s * P->uy, q2 = y * y + P->rho2;
        vec positive = vmin(splat(whole), vmax(splat(0), high));
        integrate_hessian(&kernel, vmax(splat(0), high - whole), positive, q2, m);
        integrate_hessian(&kernel, vmax(splat(0), -high), whole - positive, q2, back);
        vec weight = (to - from) / whole * load(GAUSS_WEIGHTS + node);
        EACH_OF(N_MOMENTS) m[i] = weight * (i == 2 ? m[i] - back[i] : m[i] + back[i]);
        H->psi += total(m[0]), H->rho_rho += total(m[1]), H->n_rho += total(m[1] * y);
        H->nn += total(m[1] * y * y), H->e_rho += total(m[2]), H->en += total(m[2] * y);
        H->ee += total(m[3]);
    }
}

/* The edges' integrals cancel by about their length times their distance, over the area. */
static const double MAX_CANCELLATION = 300;

static mean_hessian mean_hessian_over(const gp_leaf *leaf, const parallelogram *P)
{
    if (!is_in_range(P))
        return (mean_hessian){NAN, NAN};
    if (P->share_an_end)
        return by_common_end(leaf, P);
    const double sides = P->h + P->other_h, farthest = fabs(P->x) + fabs(P->y) + sides;
    if (sides * farthest < MAX_CANCELLATION * P->uy * P->other_h && sides > 1e-30)
        return by_edges(leaf, P);
    mean_hessian H = {0};
    add_by_panels(leaf, P, 0, 1, &H);
    return H;
}
