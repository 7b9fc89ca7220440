#include "supervisor/ctl/core/job_error.h"

#include "engine/job/failure.h"
#include "supervisor/ctl/core/output.h"

enum { CELL_BYTES = 160 };

/* Every line is indented, so that a stack cannot forge a line of the other output. */
hm_str ctl_error_lines(hm_arena *arena, hm_value error)
{
    static const char *const names[] = { "type", "message", "details", "stack" };
    hm_buf text = { .arena = arena };

    for (size_t i = 0; i < HM_COUNT(names); i++) {
        hm_str rest = ctl_value_text(arena, hm_get(error, names[i]));

        if (strcmp(names[i], "message") == 0 && !hm_str_has(rest, "\n"))
            continue; /* the summary has all of it */
        for (const char *label = names[i]; rest.len; label = "") {
            hm_buf_printf(&text, "%s  %-7s  ", text.len ? "\n" : "", label);
            ctl_escape(&text, hm_str_cut(&rest, '\n'), "\t");
        }
    }
    return hm_buf_str(&text);
}

void ctl_print_error_lines(hm_arena *arena, const char *title, hm_value error)
{
    hm_str lines = ctl_error_lines(arena, error);

    if (!lines.len)
        return;
    ctl_print(HM_STR("\n"));
    ctl_say("%s:", title);
    ctl_print_line(lines);
}

/*
 * A message of several lines is often a program's standard error. Its cause is the last line that
 * names an error, or else a Python traceback's last line, or else the first line.
 */
static hm_str main_line(hm_str message)
{
    bool is_traceback = hm_str_has(message, "Traceback (most recent call last):");
    hm_str found = HM_STR("");

    for (hm_str rest = message; rest.len;) {
        hm_str line = hm_str_cut(&rest, '\n'), words = line;
        hm_str label = hm_str_cut(&words, ':');

        if (line.len && line.ptr[line.len - 1] == '\r')
            line.len--;
        if (!hm_str_trim_blanks(line).len || (found.len && strchr(" \t", line.ptr[0])))
            continue;
        if (!found.len || is_traceback ||
            (words.ptr && (hm_str_has(label, "Error") || hm_str_has(label, "Exception"))))
            found = line;
    }
    return found;
}

hm_str ctl_error_summary(hm_arena *arena, hm_value error)
{
    static const char *const generic[] = { "Error", "Exception", "Failure", "ApplicationFailure" };
    hm_str type = hm_as_str(hm_get(error, "type"));
    hm_str line = main_line(ctl_value_text(arena, hm_get(error, "message")));

    /* The Node package's Durable*Error classes only repeat the error's code. */
    bool informative =
        type.len && !hm_str_starts(line, type) && !hm_str_starts(type, HM_STR("Durable"));

    for (size_t i = 0; i < HM_COUNT(generic); i++)
        informative &= !hm_str_is(type, generic[i]);
    return informative ? hm_format(arena, "%S%s%S", type, line.len ? ": " : "", line)
                       : hm_arena_copy(arena, line);
}

hm_value ctl_error_cell(hm_arena *arena, hm_value error)
{
    if (error.type != HM_OBJECT)
        return hm_undefined();

    hm_str message = hm_cut_text(arena, ctl_error_summary(arena, error), CELL_BYTES);
    return hm_string(hm_format(arena, "%S (%I)", message, hm_as_int(hm_get(error, "code"), 0)));
}
