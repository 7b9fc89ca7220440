/* Open addressing with linear probing, at most half full. */
#include "common/map.h"

#include <stdlib.h>

struct hm_map_slot {
    hm_str key;
    uint64_t hash;
    void *value; /* NULL in a free slot */
};

/* The high bits, because the keys of one partition agree in the low ones. */
static size_t home(const hm_map *map, uint64_t hash)
{
    return (size_t)(hash >> 32) & (map->capacity - 1);
}

/* The slot that holds the key, or the free one where it belongs. */
static struct hm_map_slot *find(const hm_map *map, hm_str key, uint64_t hash)
{
    for (size_t i = home(map, hash);; i = (i + 1) & (map->capacity - 1)) {
        struct hm_map_slot *slot = &map->slots[i];

        if (!slot->value || (slot->hash == hash && hm_str_eq(slot->key, key)))
            return slot;
    }
}

static void grow(hm_map *map)
{
    hm_map old = *map;

    map->capacity = old.capacity ? old.capacity * 2 : 16;
    map->slots = map->arena ? HM_NEW_ARRAY(map->arena, struct hm_map_slot, map->capacity)
                            : hm_calloc(map->capacity, sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].value)
            *find(map, old.slots[i].key, old.slots[i].hash) = old.slots[i];
    hm_map_free(&old);
}

void *hm_map_get(const hm_map *map, hm_str key)
{
    return map->count ? find(map, key, hm_hash(key))->value : NULL;
}

void hm_map_put(hm_map *map, hm_str key, void *value)
{
    if (map->count * 2 >= map->capacity)
        grow(map);

    uint64_t hash = hm_hash(key);
    struct hm_map_slot *slot = find(map, key, hash);
    map->count += !slot->value;
    *slot = (struct hm_map_slot){ key, hash, value };
}

void *hm_map_remove(hm_map *map, hm_str key)
{
    if (!map->count)
        return NULL;

    size_t mask = map->capacity - 1;
    size_t gap = (size_t)(find(map, key, hm_hash(key)) - map->slots);
    void *value = map->slots[gap].value;
    if (!value)
        return NULL;

    /* Close the gap, so that no probe ends there too soon. */
    for (size_t i = (gap + 1) & mask; map->slots[i].value; i = (i + 1) & mask) {
        if (((i - home(map, map->slots[i].hash)) & mask) >= ((i - gap) & mask)) {
            map->slots[gap] = map->slots[i];
            gap = i;
        }
    }
    map->slots[gap].value = NULL;
    map->count--;
    return value;
}

void *hm_map_next(const hm_map *map, size_t *cursor)
{
    while (*cursor < map->capacity) {
        void *value = map->slots[(*cursor)++].value;

        if (value)
            return value;
    }
    return NULL;
}

void hm_map_free(hm_map *map)
{
    if (!map->arena)
        free(map->slots);
    *map = (hm_map){ .arena = map->arena };
}
