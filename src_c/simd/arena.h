/* Cutting one thread's scratch memory into aligned parts. */
#pragma once

#include <stddef.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

/* Without `memory`, it only counts the bytes. */
typedef struct {
    char *memory;
    size_t bytes;
} arena;

static void *reserve(arena *room, size_t count, size_t size)
{
    void *place = room->memory ? room->memory + room->bytes : NULL;
    room->bytes += (count * size + 63) / 64 * 64;
#ifdef __SANITIZE_ADDRESS__
    /* All parts share one allocation, so show AddressSanitizer where each ends. */
    room->bytes += 64;
    if (place)
        __asan_poison_memory_region((char *)place + count * size, 64);
#endif
    return place;
}
