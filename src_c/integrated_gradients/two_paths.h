/* A radial leaf's mean Hessian between any two paths.

   With steps u and u', the gap between them is d = g + s u - t u' for s and t in [0, 1], and the
   Hessian is psi I - chi d d'. Take e along u', n along the rest of u, and rho for what those two
   leave of g. Then d = x e + y n + rho, where (x, y) covers a parallelogram. */
#pragma once

#include "stretches.h"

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
    return P->h + P->other_h + fabs(P->x) + fabs(P->y) + sqrt(P->rho2) < LONGEST_PATH;
}

/* The mean Hessian is psi I, less these times the outer products of e, n and rho. */
typedef struct {
    double psi, ee, en, nn, e_rho, n_rho, rho_rho;
} mean_hessian;

typedef void stretch_routine(const gp_leaf *, const void *, vec, vec, vec, vec *);

/* A segment that ends at `high` on its line, at the squared distance q2 from 0. */
typedef struct {
    double high, length, q2;
} segment;

/* Integrates each side of 0 in a lane of its own. Moments whose bit is set in `odd` are odd in xi.
   `routine` is also given the segments' `extra`, lane by lane, and then rho^2. */
INLINE void integrate_segments(stretch_routine *routine, const gp_leaf *leaf, int count,
                               const segment *segments, const double *extra, double rho2, int odd,
                               double (*moments_out)[N_MOMENTS])
{
    for (int first = 0; first < count; first += LANES / 2) {
        vec from = {0}, length = {0}, q2 = splat(1), given[2] = {splat(1), splat(rho2)};
        vec m[N_MOMENTS];
        for (int j = first, lane = 0; j < count && lane < LANES; j++, lane += 2) {
            const double high = segments[j].high, whole = segments[j].length;
            const double positive = high < 0 ? 0 : high > whole ? whole : high;
            from[lane] = high > whole ? high - whole : 0, from[lane + 1] = high < 0 ? -high : 0;
            length[lane] = positive, length[lane + 1] = whole - positive;
            q2[lane] = q2[lane + 1] = segments[j].q2;
            given[0][lane] = given[0][lane + 1] = extra ? extra[j] : 0;
        }
        routine(leaf, given, from, length, q2, m);
        for (int j = first, lane = 0; j < count && lane < LANES; j++, lane += 2)
            EACH_OF(N_MOMENTS)
                moments_out[j][i] = m[i][lane] + (odd >> i & 1 ? -1 : 1) * m[i][lane + 1];
    }
}

static void fan_routine(const gp_leaf *leaf, const void *unused, vec from, vec length, vec q2,
                        vec *moments_out)
{
    integrate_fan(leaf, from, length, q2, moments_out);
}

/* For paths with a common end, as in background.h: each is a centre beside the other. */
static mean_hessian by_fans(const gp_leaf *leaf, const parallelogram *P)
{
    const double c = P->ux / P->h, s = P->uy / P->h, q = P->other_h * s;
    const segment sides[2] = {{P->ux, P->other_h, P->uy * P->uy}, {P->other_h * c, P->h, q * q}};
    double m[2][N_MOMENTS];
    integrate_segments(fan_routine, leaf, 2, sides, NULL, 0, 1 << 2, m);
    EACH_OF(N_MOMENTS) m[0][i] /= P->other_h, m[1][i] /= P->h;
    /* The second fan's axes are (c, s) and (s, -c). */
    const double along = m[1][3], mixed = m[1][2] * q, across = m[1][1] * q * q;
    return (mean_hessian){
        .psi = m[0][0] + m[1][0],
        .ee = m[0][3] + along * c * c + 2 * mixed * c * s + across * s * s,
        .en = m[0][2] * P->uy + (along - across) * c * s + mixed * (s * s - c * c),
        .nn = m[0][1] * P->uy * P->uy + along * s * s - 2 * mixed * c * s + across * c * c,
    };
}

/* psi and xi psi; then how far k and psi have fallen from the plane's nearest point, each over
   the squared distance from that point. `given` holds the edge's squared distance, and rho^2. */
INLINE void edge_integrands(const gp_leaf *leaf, const void *given, const vec *xi, const vec *r2,
                            vec out[N_MOMENTS][BLOCK])
{
    const vec *known = given, rho2 = known[1], k_top = known[2], psi_top = known[3];
    const int kind = leaf->kind;
    vec y2[BLOCK], x[BLOCK], decay[BLOCK], change[BLOCK], tail[BLOCK];
    EACH y2[i] = vmax(splat(1e-250), known[0] + xi[i] * xi[i]);
    if (kind == GP_MATERN32 || kind == GP_MATERN52) {
        /* Both falls are positive sums of the incomplete gamma functions P(j, x - x0). */
        const vec x0 = known[4], top = known[5];
        EACH x[i] = (kind == GP_MATERN52 ? 5 : 3) * y2[i] / (matern_rate(kind) * vsqrt(r2[i]) + x0);
        exponential_tail(x, tail);
        EACH change[i] = -x[i];
        exp_block(change, decay);
        EACH {
            vec first = x[i] * decay[i], second = 0.5 * x[i] * first;
            vec P3 = choose((mask)(x[i] < 1), second * x[i] * tail[i] * (1.0 / 3),
                            1 - decay[i] - first - second);
            vec P2 = P3 + second, P1 = P2 + first, share = top / y2[i];
            if (kind == GP_MATERN52) {
                out[0][i] = (5.0 / 3) * (1 + x0 + x[i]) * top * decay[i];
                out[2][i] = (x0 * (1 + x0) * P1 + (1 + 2 * x0) * P2 + 2 * P3) * (1.0 / 3) * share;
                out[3][i] = (5.0 / 3) * (x0 * P1 + P2) * share;
            } else {
                out[0][i] = 3 * top * decay[i];
                out[2][i] = (x0 * P1 + P2) * share;
                out[3][i] = 3 * P1 * share;
            }
        }
    } else {
        /* k falls by the factor exp(x), and psi by that over 1 + growth. */
        vec growth[BLOCK] = {0};
        EACH x[i] = -0.5 * y2[i];
        if (kind == GP_RATIONAL_QUADRATIC) {
            EACH growth[i] = y2[i] / (2 * leaf->shape + rho2);
            log1p_block(growth, x);
            EACH x[i] *= -leaf->shape;
        }
        exp_and_expm1_block(BLOCK, x, decay, change);
        EACH {
            vec inverse = 1 / (y2[i] * (1 + growth[i]));
            out[0][i] = psi_top * decay[i] * (y2[i] * inverse);
            out[2][i] = -k_top * change[i] * ((1 + growth[i]) * inverse);
            out[3][i] = psi_top * (growth[i] - change[i]) * inverse;
        }
    }
    EACH out[1][i] = out[0][i] * xi[i];
}

static void edge_routine(const gp_leaf *leaf, const void *given, vec from, vec length, vec q2,
                         vec *moments_out)
{
    const vec *own = given, x0 = matern_rate(leaf->kind) * vsqrt(own[1]);
    vec rho2[BLOCK], k[BLOCK], psi[BLOCK];
    EACH rho2[i] = own[1];
    radial_profile(leaf->kind, leaf->shape, rho2, k, psi);
    const vec top = psi[0] / (leaf->kind == GP_MATERN52 ? 5.0 / 3 * (1 + x0) : splat(3));
    const vec known[] = {own[0], own[1], k[0], psi[0], x0, top};
    integrate_stretches(edge_integrands, leaf, known, from, length, q2, moments_out);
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
    double outward[4], outward2[4], m[4][N_MOMENTS];
    for (int j = 0; j < 4; j++) {
        const double *end = ends[j], *a = directions[j];
        outward[j] = end[0] * a[1] - end[1] * a[0], outward2[j] = outward[j] * outward[j];
        edges[j] = (segment){end[0] * a[0] + end[1] * a[1], j % 2 ? P->h : P->other_h,
                             outward2[j] + P->rho2};
    }
    integrate_segments(edge_routine, leaf, 4, edges, outward2, P->rho2, 1 << 1, m);
    const double share = 1 / (P->uy * P->other_h);
    mean_hessian H = {0};
    for (int j = 0; j < 4; j++) {
        const double *a = directions[j], nx = a[1] * share, ny = -a[0] * share;
        /* The integrals of psi x and of psi y. */
        double psi_x = m[j][1] * a[0] + m[j][0] * outward[j] * a[1];
        double psi_y = m[j][1] * a[1] - m[j][0] * outward[j] * a[0];
        H.psi += share * outward[j] * m[j][2];
        H.rho_rho += share * outward[j] * m[j][3];
        H.e_rho -= nx * m[j][0], H.n_rho -= ny * m[j][0];
        H.ee -= nx * psi_x, H.en -= nx * psi_y, H.nn -= ny * psi_y;
    }
    H.ee += H.psi, H.nn += H.psi;
    return H;
}

/* psi, then chi xi^j for j < 3. */
INLINE void line_integrands(const gp_leaf *leaf, const void *unused, const vec *xi, const vec *r2,
                            vec out[N_MOMENTS][BLOCK])
{
    vec k[BLOCK];
    radial_profile(leaf->kind, leaf->shape, r2, k, out[0]);
    EACH {
        out[1][i] = radial_bend(leaf, r2[i], out[0][i]);
        out[2][i] = out[1][i] * xi[i];
        out[3][i] = out[2][i] * xi[i];
    }
}

static void integrate_line(const gp_leaf *leaf, vec from, vec length, vec q2, vec *moments_out)
{
    integrate_stretches(line_integrands, leaf, NULL, from, length, q2, moments_out);
}

/* The least size of a number from `low` to `high`. */
INLINE double nearest(double low, double high) { return low > 0 ? low : high < 0 ? -high : 0; }

/* How long a panel may be that passes a centre at this squared distance. */
static double longest_panel(const gp_leaf *leaf, double r2, double whole)
{
    if (leaf->kind == GP_PERIODIC)
        return 8 * leaf->width;
    /* Where psi is below e^-50 there is nothing to resolve. */
    if (leaf->kind == GP_SQUARED_EXPONENTIAL)
        return r2 > 100 ? INFINITY : 3;
    if (leaf->kind == GP_RATIONAL_QUADRATIC) {
        const double alpha = leaf->shape, radius = sqrt(r2 + 2 * alpha);
        if (r2 > 36 && (alpha + 1) * log1p(r2 / (2 * alpha)) > 50)
            return INFINITY;
        return radius * fmin(1, 3 / sqrt(2 * alpha + 2));
    }
    /* Over a panel this short, the kink of a Matern kernel is below rounding. */
    const double size = whole < 1 ? whole : 1, rate = matern_rate(leaf->kind), r = sqrt(r2);
    double least = leaf->kind == GP_MATERN52 ? 1e-3 * sqrt(sqrt(size)) : 1e-6 * sqrt(size);
    return rate * r > 56 ? INFINITY : fmin(11 / rate, fmax(1.4 * r, least));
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
    for (int node = first_node(PANEL_RULE); node < first_node(PANEL_RULE + 1); node += LANES) {
        vec s = from + (to - from) * load(GAUSS_NODES + node), m[N_MOMENTS], back[N_MOMENTS];
        vec high = P->x + s * P->ux, y = P->y + s * P->uy, q2 = y * y + P->rho2;
        vec positive = vmin(splat(whole), vmax(splat(0), high));
        integrate_line(leaf, vmax(splat(0), high - whole), positive, q2, m);
        integrate_line(leaf, vmax(splat(0), -high), whole - positive, q2, back);
        vec weight = (to - from) / whole * load(GAUSS_WEIGHTS + node);
        EACH_OF(N_MOMENTS) m[i] = weight * (i == 2 ? m[i] - back[i] : m[i] + back[i]);
        H->psi += total(m[0]), H->rho_rho += total(m[1]), H->n_rho += total(m[1] * y);
        H->nn += total(m[1] * y * y), H->e_rho += total(m[2]), H->en += total(m[2] * y);
        H->ee += total(m[3]);
    }
}

/* The edges' integrals cancel by about their length times their distance, over the area. */
static const double MOST_CANCELLATION = 300;

static mean_hessian mean_hessian_over(const gp_leaf *leaf, const parallelogram *P)
{
    if (!is_in_range(P))
        return (mean_hessian){NAN, NAN};
    if (P->share_an_end)
        return by_fans(leaf, P);
    const double sides = P->h + P->other_h, farthest = fabs(P->x) + fabs(P->y) + sides;
    if (sides * farthest < MOST_CANCELLATION * P->uy * P->other_h && sides > 1e-30)
        return by_edges(leaf, P);
    mean_hessian H = {0};
    add_by_panels(leaf, P, 0, 1, &H);
    return H;
}
