/*
 * compiler.h - validates a parsed manifest (node.h) and compiles it into a model (model.h).
 *
 * Each kind of object in a manifest has a table of its keys. A row names the function that reads
 * the key's value into a member of the model. That function records a problem in the diagnostics
 * and continues, so one pass finds every problem. A model with an error is never returned.
 *
 *   keys.c          walks a key table, and reads plain values
 *   mapping.c       expressions and job.maps
 *   graph.c         the root, the app and its graphs
 *   workflow.c      the app's workflows, and the keys that they share with graphs
 *   activity.c      the keys of each activity type
 *   transition.c    transitions and hook rules
 *   reachability.c  finds loops and unreachable activities, and checks ancestors
 *   join.c          finds each join's fork and branches
 *   exclusion.c     detects mutually exclusive transitions
 *   paths.c         checks that a '{path}' names something that is in scope
 *   path_members.c  checks that some activity writes the member that a path reads
 *
 * The files each.c, escalation.c, limit.c, retry.c, schedule.c, schema.c, stats.c and topics.c read
 * the manifest keys that they are named after. precedence.c reads `priority` and `fairness`.
 */
#ifndef HM_COMPILER_H
#define HM_COMPILER_H

#include "common/base/suggest.h"
#include "engine/model/node.h"

typedef struct hm_activity_info hm_activity_info;
typedef struct hm_graph_info hm_graph_info;

typedef struct hm_edge {
    hm_activity_info *to;
    hm_position pos;
} hm_edge;

/* Facts about an activity that are needed only during compilation. */
struct hm_activity_info {
    hm_activity *activity;
    hm_graph_info *graph;
    const hm_node_entry *entry;
    bool typed; /* false if its type is invalid; later checks then skip it */
    HM_VECTOR(hm_edge) edges;
    size_t rank; /* topological order: greater than the rank of every ancestor */

    /* For path_members.c. */
    hm_map output_members;   /* from its output.maps, and from the cycles that return to it */
    bool any_output, cycled; /* its output may have any member; a cycle returns to it */
    const hm_activity_info *parent; /* one of the activities that lead to it */
};

/* A deferred check that `ancestor` precedes `activity`, which a cycle or a path requires. */
typedef struct hm_ancestor_check {
    const hm_activity_info *activity, *ancestor;
    hm_position pos;
    const struct hm_path_use *path; /* NULL for a cycle */
} hm_ancestor_check;

struct hm_graph_info {
    hm_graph *graph;
    HM_VECTOR(hm_activity_info *) infos;
    hm_map infos_by_id;
    hm_activity_info *trigger;
    HM_VECTOR(hm_ancestor_check) ancestor_checks;
    bool has_joins;

    /* For path_members.c. */
    hm_map job_members; /* from all its job.maps */
    bool repeats;       /* some activity may run more than once */
    bool untyped;       /* some activity has an invalid type */
};

/* The data that an expression can read. */
typedef enum hm_path_scope {
    HM_SEES_JOB,
    HM_SEES_PAYLOAD, /* stats.id and stats.key */
    HM_SEES_SIGNAL,  /* a hook rule's actual */
} hm_path_scope;

/* One '{path}' in the manifest. It is checked once every activity of the app is known. */
typedef struct hm_path_use {
    const hm_activity_info *reader; /* the activity that evaluates it; NULL in a graph's keys */
    const hm_graph_info *graph;     /* NULL in a workflow's keys */
    const char *key;                /* the key of the activity or graph that contains the path */
    hm_path_scope scope;
    hm_position pos;
    hm_str steps[4]; /* the path's first segments; unused ones are empty */
} hm_path_use;

/* A text in an expression that has a brace inside it, so that it may be meant to hold a path. */
typedef struct hm_text_use {
    const hm_graph_info *graph; /* NULL in a workflow's keys */
    const hm_node *node;
} hm_text_use;

typedef struct hm_compiler {
    hm_model *model;
    hm_arena *arena;   /* owned by the model */
    hm_arena *scratch; /* freed after the compilation */
    hm_diagnostics *diagnostics;
    const hm_limits *limits; /* NULL when restoring a stored model, which skips advisory checks */

    hm_graph_info *graph; /* the graph, activity and key that are being read */
    hm_activity_info *info;
    const char *key;
    hm_path_scope scope;
    const hm_job_spec *spec; /* of the graph or workflow; for a workflow, `graph` is NULL */
    bool sees_input;         /* the key belongs to that spec, so $input is defined */
    bool for_item; /* the key is evaluated for each item, so $item and $index are defined */

    HM_VECTOR(hm_graph_info *) graphs;
    hm_map infos_by_id, hook_topics;
    HM_VECTOR(hm_path_use) paths;
    HM_VECTOR(hm_text_use) texts;
    size_t write_steps; /* path segments in all job.maps so far */
    size_t comparisons; /* names compared for "did you mean" so far */
} hm_compiler;

/* These report a problem at an entry's value, and at its key. */
#define HM_VALUE_ERROR(c, entry, ...) \
    hm_add_error((c)->diagnostics, (entry)->node->pos, __VA_ARGS__)
#define HM_KEY_WARNING(c, entry, ...) hm_add_warning((c)->diagnostics, (entry)->pos, __VA_ARGS__)

/* Fills c->model. The model borrows its strings from the nodes. */
void hm_compile(hm_compiler *c, const hm_node *root);

/* Reads one key's value, which is never null, into `member`. */
typedef void hm_key_reader(hm_compiler *c, const hm_node_entry *entry, void *member);

/* A table ends with a row that has no name. A name may have several rows, for different kinds. */
typedef struct hm_key_row {
    const char *name;
    hm_key_reader *read; /* NULL if any value is accepted, or it is read elsewhere */
    size_t offset;       /* of the member that is passed to `read` */
    unsigned kinds;      /* bit mask of the kinds of object that accept the key; 0 is all */
    unsigned required;   /* bit mask of the kinds that require the key */
} hm_key_row;

#define HM_EVERY_KIND (~0U)

typedef struct hm_object_spec {
    const hm_key_row *keys;
    const char *noun;  /* "a graph": for messages */
    const char *label; /* "a worker activity", where the noun has kinds */
    unsigned kind;     /* one bit, where the noun has kinds */
    bool evaluates;    /* a graph or an activity: sets c->key for the path checks */
} hm_object_spec;

/* Reads an object's keys in the table's order, and reports missing and unknown keys. */
void hm_read_keys(hm_compiler *c, const hm_node_entry *entry, hm_object_spec spec, void *target);

/* Reports an error and returns false unless the entry's value has this type. */
bool hm_expect_type(hm_compiler *c, const hm_node_entry *entry, hm_type type);

/* The index of the entry's text in a NULL-terminated list. Otherwise reports an error: -1. */
int hm_read_enum(hm_compiler *c, const hm_node_entry *entry, const char *const *names);

/* Converts a whole number, or its text, such as a reply's code. */
bool hm_int32_of(int *out, hm_value value);

/* Calls hm_suggest. Returns false once the compiler's budget of comparisons is used up. */
bool hm_try_suggestion(hm_compiler *c, hm_suggestion *best, hm_str candidate);

/* These find an activity of the current graph by id, or report an error and return NULL. */
hm_activity_info *hm_find_activity_info(hm_compiler *c, hm_str id, hm_position pos);
hm_activity_info *hm_named_activity_info(hm_compiler *c, const hm_node_entry *entry);

hm_key_reader hm_read_name;    /* hm_str, not empty */
hm_key_reader hm_read_boolean; /* bool */
hm_key_reader hm_read_ignored; /* warns */

hm_key_reader hm_read_duration_key, hm_read_positive_duration; /* int64_t, in milliseconds */

/* These fill a `const hm_expr *`, and differ in the literals that they take. */
hm_key_reader hm_read_expr, hm_read_scalar_expr, hm_read_flag_expr, hm_read_number_expr;
hm_key_reader hm_read_seconds_expr, hm_read_maps, hm_read_deep_expr;
hm_key_reader hm_read_writes; /* hm_activity */

/* The value of a node, in the model's arena. */
hm_value hm_literal(hm_compiler *c, const hm_node *node);

/* Whether the node is a '{path}' or a '{@call}'. */
bool hm_is_braced(const hm_node *node);

/* Whether the node is a '{path}', a '{@call}' or a pipe. */
bool hm_is_computed(const hm_node *node);

/* Declares all of a graph's activities before reading any, since they refer to each other. */
hm_key_reader hm_read_activities;
hm_key_reader hm_read_stats;      /* hm_stats_spec */
hm_key_reader hm_read_retry;      /* hm_retry */
hm_key_reader hm_read_join;       /* hm_join_spec */
hm_key_reader hm_read_each_spec;  /* hm_each_spec */
hm_key_reader hm_read_timeout;    /* const hm_expr * */
hm_key_reader hm_read_compensate; /* hm_compensation */
hm_key_reader hm_read_escalation; /* const hm_parameters * */
hm_key_reader hm_read_transitions, hm_read_hooks;
hm_key_reader hm_read_schedule;                   /* const hm_schedule * */
hm_key_reader hm_read_limit, hm_read_graph_limit; /* hm_limit */
hm_key_reader hm_read_topic_limit;                /* hm_limit */
hm_key_reader hm_read_precedence; /* hm_precedence_spec, for `priority` or `fairness` */

/* These fill the members of an hm_job_spec. */
hm_key_reader hm_read_job_expire, hm_read_job_timeout, hm_read_job_limit, hm_read_job_input;
hm_key_reader hm_read_debounce, hm_read_singleton, hm_read_job_precedence, hm_read_notice_set;
hm_key_reader hm_read_limit_key;                 /* const hm_expr * */
hm_key_reader hm_read_workflows, hm_read_topics; /* hm_model */

hm_key_reader hm_read_input_schema; /* const hm_schema * */
hm_key_reader hm_read_form;         /* sets the current activity's form */

/* Checks c->paths, and queues an ancestor check for each path that names another activity. */
void hm_check_paths(hm_compiler *c);

void hm_warn_undefined(hm_compiler *c, const hm_path_use *use, const char *reason);
bool hm_is_listed(hm_str name, const char *const *names);

/* Warns and returns false if the path's segment at index `at` is not one of the names. */
bool hm_check_step(hm_compiler *c, const hm_path_use *use, size_t at, const char *const *names);

/* Call hm_find_members first. The other two check {$job...} and {ACTIVITY...} paths. */
void hm_find_members(hm_compiler *c, hm_graph_info *graph);
void hm_check_job_member(hm_compiler *c, const hm_path_use *use);
void hm_check_run_member(hm_compiler *c, const hm_path_use *use, const hm_activity_info *named);

/* Reports loops and unreachable activities, runs the ancestor checks, and plans the joins. */
void hm_check_reachability(hm_compiler *c, hm_graph_info *graph);

/* Whether no reply can satisfy both transitions, which must leave the same activity. */
bool hm_exclude_each_other(const hm_transition *a, const hm_transition *b);

/* Fills in the joins of an acyclic graph. `order` lists the reachable activities by rank. */
void hm_plan_joins(hm_compiler *c, const hm_graph_info *graph, hm_activity_info *const *order,
                   size_t count);

#endif
