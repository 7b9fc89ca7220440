/* Compiles a manifest's expressions and job.maps, and records their paths for paths.c to check. */
#include "engine/model/compiler.h"

#include <math.h>

/* Maps the values in one expression back to their nodes, so that errors have positions. */
struct source_map {
    hm_compiler *c;
    const hm_node *root;
    hm_map nodes;   /* keyed by the value's address */
    size_t reduces; /* how many @reduce rows enclose the current node */
};

static const void *address_of(hm_value value)
{
    switch (value.type) {
    case HM_STRING:
        return value.string.ptr;
    case HM_ARRAY:
        return value.array;
    case HM_OBJECT:
        return value.object;
    default:
        return NULL;
    }
}

bool hm_is_braced(const hm_node *node)
{
    hm_str text = hm_as_str(node->value);

    return text.len >= 2 && text.ptr[0] == '{' && text.ptr[text.len - 1] == '}';
}

static bool is_pipe(const hm_node *node)
{
    return hm_node_find(node, HM_STR("@pipe")) != NULL;
}

/* Warns of a misspelled "@pipe", and of keys that are ignored next to one. */
static void check_member(hm_compiler *c, const hm_node *object, const hm_node_entry *entry)
{
    hm_suggestion best = { .wanted = entry->key };

    if (!entry->key.ptr || hm_str_is(entry->key, "@pipe"))
        return;
    if (is_pipe(object))
        HM_KEY_WARNING(c, entry, "\"%.*s\" is ignored beside \"@pipe\"", HM_NAME(entry->key));
    else if (hm_str_starts(entry->key, HM_STR("@")) && hm_node_is(entry->node, HM_ARRAY) &&
             hm_try_suggestion(c, &best, HM_STR("@pipe")) && best.nearest.ptr && best.distance < 2)
        HM_KEY_WARNING(c, entry, "\"%.*s\" is plain data%s", HM_NAME(entry->key),
                       hm_did_you_mean(&best));
}

static void check_variable(hm_compiler *c, const hm_node *node)
{
    static const char *const variables[] = { "$input", "$output", "$key", NULL };
    hm_str path = { node->value.string.ptr + 1, node->value.string.len - 2 };
    hm_str root = hm_str_cut(&path, '.');

    if ((hm_str_is(root, "$item") || hm_str_is(root, "$index")) && !c->for_item)
        hm_add_warning(c->diagnostics, node->pos,
                       "\"%.*s\" is undefined outside \"@reduce\", and what an activity with "
                       "\"each\" sends",
                       HM_NAME(root));
    if (hm_is_listed(root, variables) && !(c->sees_input && hm_str_is(root, "$input")))
        hm_add_warning(c->diagnostics, node->pos, "\"%.*s\" is undefined outside \"@reduce\"",
                       HM_NAME(root));
}

static hm_value record_node(struct source_map *map, const hm_node *node, hm_value value)
{
    const void *address = address_of(value);
    hm_str key = { (const char *)&address, sizeof address };

    if (address)
        hm_map_put(&map->nodes, hm_arena_copy(map->c->scratch, key), (void *)node);
    if (!map->reduces && hm_is_braced(node))
        check_variable(map->c, node);
    if (value.type == HM_STRING && hm_str_has(hm_str_skip(value.string, hm_is_braced(node)), "{"))
        HM_PUSH(map->c->scratch, map->c->texts, (hm_text_use){ map->c->graph, node });
    return value;
}

static hm_value value_of(hm_compiler *c, const hm_node *node, struct source_map *map)
{
    hm_value value = hm_node_is(node, HM_ARRAY)    ? hm_array_new(c->arena)
                     : hm_node_is(node, HM_OBJECT) ? hm_object_new(c->arena)
                                                   : node->value;

    HM_EACH (entry, node->entries) {
        bool reduces = hm_str_is(entry->key, "@reduce");

        if (map) {
            check_member(c, node, entry);
            map->reduces += reduces;
        }
        if (value.type == HM_ARRAY)
            hm_array_push(c->arena, value, value_of(c, entry->node, map));
        else
            hm_object_set(c->arena, value, entry->key, value_of(c, entry->node, map));
        if (map)
            map->reduces -= reduces;
    }
    return map ? record_node(map, node, value) : value;
}

hm_value hm_literal(hm_compiler *c, const hm_node *node)
{
    return value_of(c, node, NULL);
}

static hm_position position_of(const struct source_map *map, hm_value at)
{
    const void *address = address_of(at);
    const hm_node *node = hm_map_get(&map->nodes, (hm_str){ (char *)&address, sizeof address });

    return (node ? node : map->root)->pos;
}

static void on_reference(void *context, hm_value at, const hm_str *steps, size_t count)
{
    const struct source_map *map = context;
    hm_compiler *c = map->c;
    hm_path_use use = { c->info, c->graph, c->key, c->scope, .pos = position_of(map, at) };

    for (size_t i = 0; i < HM_MIN(count, HM_COUNT(use.steps)); i++)
        use.steps[i] = steps[i];
    HM_PUSH(c->scratch, c->paths, use);
}

static void on_problem(void *context, hm_value at, const char *message)
{
    const struct source_map *map = context;

    hm_add_error(map->c->diagnostics, position_of(map, at), "%s", message);
}

static const hm_expr *compile(hm_compiler *c, const hm_node *node, hm_expr_form form)
{
    struct source_map map = { .c = c, .root = node };
    hm_expr_observer observer = { c->limits ? on_reference : NULL, on_problem, &map };
    hm_value source = value_of(c, node, c->limits ? &map : NULL);
    const hm_expr *expr = NULL;
    hm_error err;

    if (!hm_expr_compile(&expr, source, form, &observer, c->arena, &err) && !c->diagnostics->errors)
        hm_add_error(c->diagnostics, node->pos, "%s", err.message);
    hm_map_free(&map.nodes);
    return expr;
}

bool hm_is_computed(const hm_node *node)
{
    return hm_is_braced(node) || is_pipe(node);
}

void hm_read_expr(hm_compiler *c, const hm_node_entry *entry, void *member)
{
    *(const hm_expr **)member = compile(c, entry->node, HM_EXPR_SINGLE);
}

void hm_read_scalar_expr(hm_compiler *c, const hm_node_entry *entry, void *member)
{
    if (entry->node->height && !is_pipe(entry->node))
        HM_VALUE_ERROR(c, entry,
                       "\"%.*s\" must be a single value, a '{path}' or an '@pipe', not %s",
                       HM_NAME(entry->key), hm_type_name(entry->node->value.type));
    else
        hm_read_expr(c, entry, member);
}

void hm_read_flag_expr(hm_compiler *c, const hm_node_entry *entry, void *member)
{
    const hm_node *node = entry->node;

    if (!node->height && !hm_is_computed(node) && !hm_node_is(node, HM_BOOLEAN))
        hm_add_warning(c->diagnostics, node->pos,
                       "\"%.*s\" accepts only true or false, but this is %s", HM_NAME(entry->key),
                       hm_type_name(node->value.type));
    hm_read_scalar_expr(c, entry, member);
}

/* Whether the node is a literal that cannot be converted to a number. */
static bool is_non_numeric(hm_compiler *c, const hm_node *node)
{
    if (hm_node_is(node, HM_STRING) && !hm_is_braced(node))
        return !node->value.string.len || isnan(hm_to_number(c->scratch, node->value));
    return hm_node_is(node, HM_BOOLEAN);
}

void hm_read_number_expr(hm_compiler *c, const hm_node_entry *entry, void *member)
{
    if (is_non_numeric(c, entry->node))
        hm_expect_type(c, entry, HM_NUMBER);
    hm_read_scalar_expr(c, entry, member);
}

/*
 * Converts a literal such as 5m to seconds. A stored version must always compile, so its invalid
 * literals are kept, and fail when they are evaluated.
 */
void hm_read_seconds_expr(hm_compiler *c, const hm_node_entry *entry, void *member)
{
    hm_node_entry converted = *entry;
    bool literal = !entry->node->height && !hm_is_computed(entry->node);
    double seconds;
    hm_error err;

    if (literal && hm_duration_seconds(&seconds, entry->node->value, &err)) {
        if (hm_node_is(entry->node, HM_STRING))
            converted.node = hm_node_new(c->scratch, hm_number(seconds), entry->node->pos);
    } else if (literal && c->limits) {
        HM_VALUE_ERROR(c, entry, "\"%.*s\" must be a number of seconds, or a duration: %s",
                       HM_NAME(entry->key), err.message);
    }
    hm_read_scalar_expr(c, &converted, member);
}

void hm_read_deep_expr(hm_compiler *c, const hm_node_entry *entry, void *member)
{
    *(const hm_expr **)member = compile(c, entry->node, HM_EXPR_MAPPING);
}

void hm_read_maps(hm_compiler *c, const hm_node_entry *entry, void *member)
{
    if (hm_is_braced(entry->node) || hm_expect_type(c, entry, HM_OBJECT))
        hm_read_deep_expr(c, entry, member);
}

/* Parses and removes the bracket suffix of name[N], label[_] and label[-]. */
static hm_job_write form_of(hm_str *key)
{
    const char *open = key->len ? memrchr(key->ptr, '[', key->len) : NULL;
    hm_job_write write = { .form = HM_WRITE_LEAF };
    int64_t slots;

    if (!open || key->ptr[key->len - 1] != ']')
        return write;

    size_t before = (size_t)(open - key->ptr);
    hm_str inside = { open + 1, key->len - before - 2 };
    if (hm_str_is(inside, "_") || hm_str_is(inside, "-"))
        write.form = HM_WRITE_FIELDS;
    else if (hm_str_to_int(&slots, inside) && slots >= 0)
        write =
            (hm_job_write){ .form = HM_WRITE_SLOTS, .slots = (uint32_t)HM_MIN(slots, UINT32_MAX) };
    else
        return write;
    key->len = before;
    return write;
}

/* Every leaf stores its own path, so a wide and deep map could use much memory. */
static bool check_path_budget(hm_compiler *c, size_t steps, hm_position pos)
{
    c->write_steps += steps;
    if (!c->limits || c->write_steps <= c->limits->expansion)
        return true;
    if (!c->diagnostics->too_big)
        hm_add_error(c->diagnostics, pos,
                     "the paths of job.maps have more than %zu steps in all (limits.expansion)",
                     c->limits->expansion);
    c->diagnostics->too_big = true;
    return false;
}

static void add_writes(hm_compiler *c, hm_activity *activity, const hm_node *object, hm_strs *path)
{
    HM_EACH (entry, object->entries) {
        const hm_node *node = entry->node;
        hm_str key = entry->key;
        hm_job_write write = path->count ? (hm_job_write){ .form = HM_WRITE_LEAF } : form_of(&key);

        if (c->limits)
            check_member(c, object, entry);
        HM_PUSH(c->scratch, *path, key);
        if (write.form == HM_WRITE_LEAF && hm_node_is(node, HM_OBJECT) && node->entries.count &&
            !is_pipe(node)) {
            add_writes(c, activity, node, path);
        } else if (check_path_budget(c, path->count, entry->pos)) {
            write.path =
                (hm_strs){ HM_NEW_ARRAY(c->arena, hm_str, path->count), path->count, path->count };
            memcpy(write.path.items, path->items, path->count * sizeof(hm_str));
            write.value = compile(c, node, HM_EXPR_MAPPING);
            HM_PUSH(c->arena, activity->writes, write);
        }
        path->count--;
    }
}

void hm_read_writes(hm_compiler *c, const hm_node_entry *entry, void *member)
{
    hm_strs path = { 0 };

    if (hm_is_computed(entry->node))
        HM_VALUE_ERROR(c, entry,
                       "job.maps must name what it writes; put this expression under a key");
    else if (hm_expect_type(c, entry, HM_OBJECT))
        add_writes(c, member, entry->node, &path);
}
