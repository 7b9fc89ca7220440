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
    { .name = "eval", .usage = "EXPR", .arity = 1, .offline = true, .options = TAKES(CONTEXT),
      .summary = "evaluate a mapping expression, given as JSON",
      .details = "For example: hotmeshctl eval '\"{a.b}\"' --context '{\"a\": {\"b\": 1}}'",
      .run = ctl_eval, .show = ctl_show_value },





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
