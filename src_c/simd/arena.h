/* Cutting one thread's scratch memory into aligned parts. */
#pragma once

#include "../gpattr.h"
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

/* Returns NULL, and only counts the bytes, if the arena has no memory. */
static void *reserve(gp_arena *arena, size_t count, size_t size)
{
    void *place = arena->memory ? arena->memory + arena->bytes : NULL;
    arena->bytes += (count * size + 63) / 64 * 64;
#ifdef __SANITIZE_ADDRESS__
    /* All parts share one allocation, so show AddressSanitizer where each ends. */
    arena->bytes += 64;
    if (place)
        __asan_poison_memory_region((char *)place + count * size, 64);
#endif
    return place;
}
