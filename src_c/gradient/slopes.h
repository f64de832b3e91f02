/* Slopes at a point. They have the form of integrated_gradients/geometry.h, read at the end of a
   path instead of averaged along it, so that folder's tile does the rest. The path's start is an
   origin common to all points, from which a squared distance costs one product for each input. */
#pragma once

#include "../integrated_gradients/expression.h"
#include "../integrated_gradients/fourier.h"

/* |z|^2 - 2 h p + h^2 loses eps h^2. From this many widths on, differences are taken directly. */
static const double MAX_ORIGIN_DISTANCE = 16;

static void set_direct_offsets(const gp_leaf *leaf, const path *path, chunk *c)
{
    c->directions = c->rho;
    for (int v = 0; v < c->n_vectors; v += BLOCK) {
        vec r2[BLOCK] = {0};
        for (int k = 0; k < leaf->n_dims; k++) {
            const intptr_t dim = leaf->dims[k];
            EACH {
                vec z = (c->raw[dim][v + i] - path->end[dim]) * leaf->scale[k];
                c->rho[k][v + i] = z, r2[i] += z * z;
            }
        }
        EACH c->q2[v + i] = r2[i];
    }
}

/* The slope is psi (z - h e).  `width` is rounded up to whole blocks for the profile. */
INLINE void radial_block(int width, int v, int kind, const gp_leaf *leaf, const path *path,
                         chunk *c)
{
    const double h = path->h;
    vec r2[WIDE] = {0}, k[BLOCK], psi[WIDE];
    project_block(width, c->z, path->e, leaf->n_dims, v, r2);
    EACH_OF(width) r2[i] = vmax(splat(0), (c->z2[v + i] + h * h) - 2 * h * r2[i]);
    for (int first = 0; first < width; first += BLOCK)
        radial_values(kind, leaf->shape, r2 + first, k, psi + first);
    EACH_OF(width) c->I[v + i] = psi[i], c->J[v + i] = -h * psi[i];
}

INLINE void radial_blocks(int kind, const gp_leaf *leaf, const path *path, chunk *c)
{
    IN_WIDE_BLOCKS(c->n_used, radial_block, kind, leaf, path, c);
}

static void radial_slopes(const gp_leaf *leaf, const path *path, chunk *c)
{
    if (!(path->h <= MAX_ORIGIN_DISTANCE * leaf->width) || leaf->is_rough) {
        set_direct_offsets(leaf, path, c);
        for (int v = 0; v < c->n_vectors; v += BLOCK) {
            vec k[BLOCK];
            radial_values(leaf->kind, leaf->shape, c->q2 + v, k, c->I + v);
            EACH c->J[v + i] = splat(0);
        }
        return;
    }
    c->directions = c->z;
    SWITCH_ON_KIND(leaf->kind, CALL_SPECIALISED, radial_blocks, leaf, path, c)
}

static void dot_product_slopes(const gp_leaf *leaf, const path *path, chunk *c)
{
    c->directions = c->z;
    for (int v = 0; v < c->n_vectors; v += BLOCK) {
        vec t[BLOCK], value[BLOCK];
        project_block(BLOCK, c->z, path->e, leaf->n_dims, v, t);
        EACH t[i] = c->at_start[0][v + i] + path->h * t[i], c->J[v + i] = splat(0);
        dot_product_values(leaf, t, value, c->I + v);
    }
}

static void expression_slopes(const gp_term *term, const path *paths, chunk *chunks,
                              leaf_state *leaves, node_state *nodes)
{
    for (int l = 0; l < term->n_leaves; l++)
        if (is_radial(term->leaves + l))
            set_direct_offsets(term->leaves + l, paths + l, chunks + l);
        else
            chunks[l].directions = chunks[l].z;
    for (int v = 0; v < chunks->n_vectors; v++) {
        vec t[BLOCK] = {0};
        for (int l = 0; l < term->n_leaves; l++) {
            const gp_leaf *leaf = term->leaves + l;
            leaves[l].rate = leaves[l].size = leaves[l].origin = leaves[l].q2 = splat(0);
            if (is_radial(leaf))
                leaves[l].q2 = chunks[l].q2[v];
            else
                leaves[l].origin = dot_argument(leaf, paths[l].end, chunks + l, v);
        }
        evaluate(term, t, leaves, nodes);
        for (int l = 0; l < term->n_leaves; l++)
            chunks[l].I[v] = leaves[l].slope[0], chunks[l].J[v] = splat(0);
    }
}

NOINLINE void term_slopes(const gp_term *term, const path *paths, chunk *chunks, leaf_state *leaves,
                          node_state *nodes)
{
    const gp_leaf *leaf = term->leaves;
    if (term->n_nodes)
        expression_slopes(term, paths, chunks, leaves, nodes);
    else if (leaf->kind == GP_FOURIER)
        integrate_fourier(leaf->n_dims, paths, 1, chunks);
    else if (is_radial(leaf))
        radial_slopes(leaf, paths, chunks);
    else
        dot_product_slopes(leaf, paths, chunks);
}
