#include "engine/expr/append.h"

/* Anything smaller is copied: that is cheaper than keeping track of it. */
enum { SHARED_BYTES = 128, COPIED_MEMBERS = 7 };

/* A draft is flattened once its replaced members outnumber its live ones by this much. */
enum { STALE_RATIO = 4, STALE_ALLOWANCE = 64 };

/* Storage of strings or items. ev->buffers finds it by the bytes of its address. */
typedef struct buffer {
    char *start;
    size_t used, capacity;
} buffer;

typedef struct change {
    hm_member member;
    size_t serial;
    struct change *next;           /* in the journal */
    const struct change *replaced; /* the one before with the same key */
} change;

typedef struct journal {
    hm_value base;
    size_t base_count;
    change *first, *last;
    size_t count;
    hm_map newest; /* key to change */
} journal;

/* The journal's base with its first `count` changes. */
typedef struct draft {
    journal *journal;
    size_t count;
    struct hm_object *plain; /* made when it is first asked for */
} draft;

static hm_str address_key(const void *pointer_to_address)
{
    return (hm_str){ pointer_to_address, sizeof(char *) };
}

/* The bytes of `head`, followed by room for `more`; NULL after a failure. */
static char *extend(hm_eval *ev, hm_str head, size_t more)
{
    size_t total = head.len + more;
    bool shared = ev->round && total >= SHARED_BYTES;
    buffer *old = shared ? hm_map_get(&ev->buffers, address_key(&head.ptr)) : NULL;
    bool newest = old && old->used == head.len;

    if (newest && total <= old->capacity) {
        old->used = total;
        return hm_spend(ev, more) ? old->start : NULL;
    }

    size_t capacity = newest ? 2 * total : total;
    if (!hm_afford(ev, 1, capacity) || !hm_spend(ev, total))
        return NULL;
    char *start = hm_arena_alloc(ev->arena, capacity);
    if (head.len)
        memcpy(start, head.ptr, head.len);
    if (shared) {
        buffer *fresh = HM_NEW(ev->arena, buffer);

        *fresh = (buffer){ start, total, capacity };
        hm_map_put(&ev->buffers, address_key(&fresh->start), fresh);
    }
    return start;
}

hm_value hm_string_append(hm_eval *ev, hm_str head, hm_str tail)
{
    if (!head.len || !tail.len)
        return hm_string(head.len ? head : tail);
    if (!hm_allow_bytes(ev, (double)(head.len + tail.len)))
        return hm_text("");

    char *start = extend(ev, head, tail.len);
    if (!start)
        return hm_text("");
    memcpy(start + head.len, tail.ptr, tail.len);
    return hm_string((hm_str){ start, head.len + tail.len });
}

hm_value hm_array_append(hm_eval *ev, hm_value array, const hm_value *items, size_t count)
{
    hm_array old = hm_items(array);
    hm_str head = { (const char *)old.items, old.count * sizeof *items };

    if (!count)
        return hm_array_over(ev, old.items, old.count);
    hm_value *start = (void *)extend(ev, head, count * sizeof *items);
    if (!start)
        return array;
    memcpy(start + old.count, items, count * sizeof *items);
    return hm_array_over(ev, start, old.count + count);
}

static draft *draft_of(hm_value value)
{
    return (void *)value.object;
}

static void put_all(hm_eval *ev, hm_value object, hm_members members)
{
    HM_EACH (member, members)
        if (!hm_put_member(ev, object, member->key, member->value))
            return;
}

hm_value hm_plain_object(hm_eval *ev, hm_value value)
{
    if (value.type != HM_DRAFT)
        return value;

    draft *self = draft_of(value);
    if (!self->plain) {
        hm_value plain = hm_object_new(ev->arena);

        put_all(ev, plain, hm_object_members(self->journal->base));
        for (const change *c = self->journal->first; c && c->serial < self->count; c = c->next)
            if (!hm_put_member(ev, plain, c->member.key, c->member.value))
                break;
        self->plain = plain.object;
    }
    return (hm_value){ .type = HM_OBJECT, .object = self->plain };
}

const hm_value *hm_find_member(hm_eval *ev, hm_value object, hm_str key)
{
    if (!hm_spend(ev, HM_COST_NODE + 3 * key.len))
        return NULL;
    if (object.type != HM_DRAFT)
        return hm_object_find(object, key);

    const draft *self = draft_of(object);
    const change *found = hm_map_get(&self->journal->newest, key);
    while (found && found->serial >= self->count && hm_spend(ev, HM_COST_ITEM))
        found = found->replaced;
    return found ? &found->member.value : hm_object_find(self->journal->base, key);
}

static bool can_continue(const draft *self)
{
    const journal *j = self->journal;

    return !self->plain && self->count == j->count &&
           j->count <= STALE_RATIO * (j->base_count + j->newest.count) + STALE_ALLOWANCE;
}

static journal *journal_for(hm_eval *ev, hm_value object)
{
    if (object.type == HM_DRAFT && can_continue(draft_of(object)))
        return draft_of(object)->journal;

    journal *fresh = HM_NEW(ev->arena, journal);
    fresh->base = hm_plain_object(ev, object);
    fresh->base_count = hm_object_members(fresh->base).count;
    fresh->newest.arena = ev->arena;
    return fresh;
}

static void record(hm_eval *ev, journal *j, hm_member member)
{
    change *added = HM_NEW(ev->arena, change);

    *added = (change){ member, j->count++, NULL, hm_map_get(&j->newest, member.key) };
    *(j->last ? &j->last->next : &j->first) = added;
    j->last = added;
    hm_map_put(&j->newest, member.key, added);
}

hm_value hm_object_with(hm_eval *ev, hm_value object, hm_members added)
{
    hm_members old = hm_object_members(object);

    if (object.type == HM_OBJECT && old.count < added.count + COPIED_MEMBERS) {
        hm_value copy = hm_object_new(ev->arena);

        put_all(ev, copy, old);
        put_all(ev, copy, added);
        return copy;
    }

    journal *j = journal_for(ev, object);
    HM_EACH (member, added) {
        if (!hm_spend(ev, 2 * (size_t)HM_COST_MEMBER + 4 * member->key.len) ||
            !hm_afford(ev, 1, sizeof(change)))
            break;
        record(ev, j, *member);
    }

    draft *result = HM_NEW(ev->arena, draft);
    *result = (draft){ j, j->count, NULL };
    return (hm_value){ .type = HM_DRAFT, .object = (void *)result };
}
