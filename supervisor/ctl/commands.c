#include "supervisor/ctl/commands.h"

#include "common/suggest.h"

#define START_OPTIONS                                                                             \
    (TAKES(ID) | TAKES(EXPIRE) | TAKES(SEARCH) | TAKES(MARKER) | TAKES(BATCH) | TAKES(ID_FIELD) | \
     TAKES(CONCURRENCY))

#define BATCH_DETAILS                                                              \
    "With --batch, FILE (- for standard input) is read as its lines come. A bad\n" \
    "line is reported with its number while the others run, and the exit status\n" \
    "is the highest of the lines'."

/* clang-format off */
const ctl_command ctl_commands[] = {
    { .heading = "Manifests",
      .name = "check", .usage = "FILE", .arity = 1, .offline = true,
      .summary = "report every mistake in a manifest",
      .run = ctl_check, .show = ctl_show_check },
    { .name = "eval", .usage = "EXPR", .arity = 1, .offline = true, .options = TAKES(CONTEXT),
      .summary = "evaluate a mapping expression, given as JSON",
      .details = "For example: hotmeshctl eval '\"{a.b}\"' --context '{\"a\": {\"b\": 1}}'",
      .run = ctl_eval, .show = ctl_show_value },
    { .name = "graph", .usage = "FILE", .arity = 1, .offline = true, .options = TAKES(FORMAT),
      .summary = "print a manifest's graphs for Mermaid or Graphviz",
      .run = ctl_graph, .show = ctl_show_graph },





    { .heading = "The supervisor",
      .name = "ps",
      .summary = "list the processes",
      .details = "The exit status is 3 until every process is ready and every manifest in\n"
                 "`apps` is active.",
      .run = ctl_ps, .show = ctl_show_processes },
    { .name = "scale", .usage = "NAME N", .arity = 2, .options = TAKES(TIMEOUT),
      .summary = "set the number of a role's or a worker's processes",
      .run = ctl_scale, .show = ctl_show_count },
    { .name = "restart", .usage = "NAME", .arity = 1, .options = TAKES(TIMEOUT),
      .summary = "replace a role's or a worker's processes",
      .run = ctl_restart, .show = ctl_show_count },
    { .name = "reload", .options = TAKES(TIMEOUT),
      .summary = "apply the configuration and its manifests again",
      .details = "Only what changed restarts. A file with a mistake changes nothing.",
      .run = ctl_supervise, .show = ctl_show_changes },
    { .name = "stop", .options = TAKES(TIMEOUT),
      .summary = "let running tasks finish, then stop everything",
      .run = ctl_supervise, .show = ctl_show_stopped },
    { 0 },
};
/* clang-format on */

bool ctl_find_command(const ctl_command **out, hm_names words, hm_error *err)
{
    hm_suggestion best = { .wanted = hm_str_of(words.items[0]) };

    *out = NULL;
    for (const ctl_command *command = ctl_commands; command->name; command++) {
        hm_str second = hm_str_of(command->name);
        hm_str first = hm_str_cut(&second, ' ');

        hm_suggest(&best, first);
        if (!hm_str_eq(first, best.wanted))
            continue;
        if (second.ptr ? words.count > 1 && hm_str_is(second, words.items[1]) : !*out)
            *out = command;
    }
    if (*out)
        return true;
    return hm_fail(err, HM_INVALID, "no command named \"%s\"%s", words.items[0],
                   best.nearest.ptr ? hm_did_you_mean(&best) : "; see hotmeshctl --help");
}
