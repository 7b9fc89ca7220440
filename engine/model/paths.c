/* Checks that each '{path}' names data that is in scope where the path is evaluated. */
#include "engine/model/compiler.h"

static const char *const roots[] = { "$self", "$job", "$app", "$hook", "$graph", NULL };
static const char *const sections[] = { "output", "hook", "input", NULL };
static const char *const parts[] = { "data", "metadata", NULL };

static void suggest_from(hm_compiler *c, hm_suggestion *best, const char *const *names)
{
    for (; *names; names++)
        hm_try_suggestion(c, best, hm_str_of(*names));
}

void hm_warn_undefined(hm_compiler *c, const hm_path_use *use, const char *reason)
{
    hm_add_warning(c->diagnostics, use->pos, "this path is always undefined: %s", reason);
}

bool hm_check_step(hm_compiler *c, const hm_path_use *use, size_t at, const char *const *names)
{
    hm_suggestion best = { .wanted = use->steps[at] };

    if (!best.wanted.ptr || hm_is_listed(best.wanted, names))
        return true;
    suggest_from(c, &best, names);
    if (!best.nearest.ptr)
        best.nearest = hm_str_of(names[0]);
    hm_add_warning(c->diagnostics, use->pos,
                   "this path is always undefined: \"%.*s\" has no \"%.*s\"%s",
                   HM_NAME(use->steps[at - 1]), HM_NAME(best.wanted), hm_did_you_mean(&best));
    return false;
}

static void report_unknown_root(hm_compiler *c, const hm_path_use *use)
{
    hm_suggestion best = { .wanted = use->steps[0] };

    suggest_from(c, &best, roots);
    if (use->reader)
        HM_EACH (info, use->reader->graph->infos)
            if (!hm_try_suggestion(c, &best, (*info)->activity->id))
                break;
    hm_add_error(c->diagnostics, use->pos,
                 "the path starts with \"%.*s\", which is not an activity%s", HM_NAME(best.wanted),
                 hm_did_you_mean(&best));
}

static void check_setting(hm_compiler *c, const hm_path_use *use)
{
    static const char *const only[] = { "settings", NULL };
    hm_suggestion best = { .wanted = use->steps[2] };

    if (!hm_check_step(c, use, 1, only) || !best.wanted.ptr ||
        hm_object_find(c->model->settings, best.wanted))
        return;
    HM_EACH_MEMBER (setting, c->model->settings)
        if (!hm_try_suggestion(c, &best, setting->key))
            break;
    hm_add_warning(c->diagnostics, use->pos, "the app has no setting \"%.*s\"%s",
                   HM_NAME(best.wanted), hm_did_you_mean(&best));
}

static bool is_read_at_start(const hm_path_use *use)
{
    static const char *const keys[] = { "timeout",  "concurrency", "rate",
                                        "debounce", "singleton",   NULL };

    return hm_is_listed(hm_str_of(use->key), keys);
}

static void check_activity_path(hm_compiler *c, const hm_path_use *use,
                                const hm_activity_info *named)
{
    const hm_activity_info *reader = use->reader;
    hm_str section = use->steps[1];

    if (!hm_check_step(c, use, 1, sections) || !hm_check_step(c, use, 2, parts) || !named ||
        !named->typed)
        return;
    if (hm_str_is(section, "input") && (named != reader || named->activity->type != HM_TRIGGER))
        hm_warn_undefined(c, use,
                          "only the trigger sees its input; later, the payload is its \"output\"");
    else if (hm_str_is(section, "hook") && named->activity->type != HM_HOOK)
        hm_warn_undefined(c, use, "only a hook has \"hook\" data; a reply is in \"output\"");
    else if (named->graph != use->graph)
        hm_warn_undefined(c, use, "the activity is in another graph");
    else if (!reader && named->activity->type != HM_TRIGGER && is_read_at_start(use))
        hm_warn_undefined(c, use,
                          "this is evaluated at the job's start, when only the trigger has run");
    else if (reader && named != reader)
        HM_PUSH(c->scratch, reader->graph->ancestor_checks,
                (hm_ancestor_check){ reader, named, use->pos, use });
    else
        hm_check_run_member(c, use, named);
}

static bool sees_payload(const hm_path_use *use, const hm_activity_info *named)
{
    bool self = hm_str_is(use->steps[0], "$self");

    return named == use->reader && hm_str_is(use->steps[2], "data") &&
           (hm_str_is(use->steps[1], "input") || (self && hm_str_is(use->steps[1], "output")));
}

static bool sees_signal(const hm_path_use *use)
{
    if (hm_str_is(use->steps[0], "$hook"))
        return hm_str_is(use->steps[1], "data");
    return hm_str_is(use->steps[0], "$self") && hm_str_is(use->steps[1], "hook") &&
           hm_str_is(use->steps[2], "data");
}

static void check_path(hm_compiler *c, const hm_path_use *use)
{
    hm_str root = use->steps[0];
    const hm_activity_info *named =
        use->reader ? hm_map_get(&use->reader->graph->infos_by_id, root) : NULL;

    if (!named)
        named = hm_str_is(root, "$self") ? use->reader : hm_map_get(&c->infos_by_id, root);

    if (!named && !hm_is_listed(root, roots)) {
        report_unknown_root(c, use);
    } else if (use->scope == HM_SEES_PAYLOAD) {
        if (!sees_payload(use, named))
            hm_warn_undefined(c, use, "before the job exists, there is only '{$self.input.data}'");
    } else if (use->scope == HM_SEES_SIGNAL) {
        if (!sees_signal(use))
            hm_warn_undefined(c, use,
                              "a rule's \"actual\" sees only the signal, '{$self.hook.data}'");
    } else if (hm_str_is(root, "$hook")) {
        hm_warn_undefined(c, use, "only a hook rule's \"actual\" sees \"$hook\"");
    } else if (hm_str_is(root, "$job")) {
        if (hm_check_step(c, use, 1, parts))
            hm_check_job_member(c, use);
    } else if (hm_str_is(root, "$app")) {
        check_setting(c, use);
    } else if (hm_str_is(root, "$graph")) {
        hm_warn_undefined(c, use, "\"$graph\" has no members");
    } else {
        check_activity_path(c, use, named);
    }
}

static void check_workflow_path(hm_compiler *c, const hm_path_use *use)
{
    if (hm_str_is(use->steps[0], "$app"))
        check_setting(c, use);
    else if (hm_str_is(use->steps[0], "$job"))
        hm_check_step(c, use, 1, parts);
    else
        hm_add_error(c->diagnostics, use->pos,
                     "the path starts with \"%.*s\", but a workflow's settings see only $input, "
                     "$job and $app, as in '{$input.customer}'",
                     HM_NAME(use->steps[0]));
}

static bool is_evidently_path(const hm_graph_info *graph, hm_str path)
{
    static const char *const variables[] = { "$input", "$item", "$index", NULL };
    hm_str root = hm_str_cut(&path, '.');

    if (hm_is_listed(root, roots) || hm_is_listed(root, variables))
        return true;
    return graph && path.ptr && hm_map_get(&graph->infos_by_id, root) &&
           hm_is_listed(hm_str_cut(&path, '.'), sections);
}

/* Warns of the first path that is only a part of the text, because it is not replaced. */
static void check_text(hm_compiler *c, const hm_text_use *use)
{
    hm_str rest = use->node->value.string;

    for (hm_str_cut(&rest, '{'); rest.ptr;) {
        hm_str after = hm_str_cut(&rest, '{');
        hm_str path = hm_str_trim_blanks(hm_str_cut(&after, '}'));

        if (!after.ptr || !is_evidently_path(use->graph, path))
            continue;
        hm_add_warning(c->diagnostics, use->node->pos,
                       "a path inside a longer text is not replaced; join the parts with "
                       "{'@pipe': [['some text ', '{%.*s}'], ['{@string.concat}']]}",
                       HM_NAME(path));
        return;
    }
}

void hm_check_paths(hm_compiler *c)
{
    HM_EACH (graph, c->graphs)
        hm_find_members(c, *graph);
    HM_EACH (use, c->paths)
        (use->graph ? check_path : check_workflow_path)(c, use);
    HM_EACH (use, c->texts)
        check_text(c, use);
}
