/* Builds the text of --help from the tables of commands and options. */
#include "supervisor/ctl/commands.h"
#include "supervisor/ctl/core/options.h"

enum { SUMMARY_COLUMN = 26, SUMMARY_WIDTH = 54 };

static void add_entry(hm_buf *text, hm_str name, const char *argument, const char *summary)
{
    hm_str left = hm_format(text->arena, "  %S %s", name, argument ? argument : "");

    hm_buf_printf(text, "%-*s ", SUMMARY_COLUMN - 1, left.ptr);
    while (strlen(summary) > SUMMARY_WIDTH) {
        const char *space = memrchr(summary, ' ', SUMMARY_WIDTH + 1);

        hm_buf_printf(text, "%.*s\n%*s", (int)(space - summary), summary, SUMMARY_COLUMN, "");
        summary = space + 1;
    }
    hm_buf_printf(text, "%s\n", summary);
}

static void add_option(hm_buf *text, op_param_id id, const char *command)
{
    const op_param *spec = &op_params[id];

    add_entry(text,
              spec->letter ? hm_arena_printf(text->arena, "-%c, --%s", spec->letter, spec->name)
                           : hm_format(text->arena, "--%s", spec->name),
              spec->value, op_param_summary(id, command));
}

static void add_own_options(hm_buf *text, const ctl_command *command)
{
    size_t count = 0;

    for (op_param_id id = PARAM_CONTEXT; id < PARAM_COUNT; id++) {
        if (!ctl_takes(command, id))
            continue;
        if (!count++)
            hm_buf_puts(text, "\nOptions\n");
        add_option(text, id, command->name);
    }
}

static void add_overview(hm_buf *text)
{
    hm_buf_puts(text, "usage: hotmeshctl [OPTION]... COMMAND [ARGUMENT]...\n");
    for (const ctl_command *command = ctl_commands; command->name; command++) {
        if (command->heading)
            hm_buf_printf(text, "\n%s\n", command->heading);
        add_entry(text, hm_str_of(command->name), command->usage, ctl_summary_of(command));
    }
    hm_buf_puts(text, "\nOptions, before or after the command\n");
    for (op_param_id id = 0; id < PARAM_CONTEXT; id++)
        add_option(text, id, "");
    hm_buf_puts(text, "\nDATA and QUERY are JSON text, @FILE, or - for standard input.\n"
                      "Exit status: 0 done; 1 refused, or the job failed; 2 wrong usage or bad "
                      "input;\n3 no answer in time, or a server is unreachable.\n");
}

static void add_command(hm_buf *text, const ctl_command *command)
{
    hm_buf_printf(text, "hotmeshctl %s: %s\n\nusage: hotmeshctl %s%s%s [OPTION]...\n",
                  command->name, ctl_summary_of(command), command->name, command->usage ? " " : "",
                  command->usage ? command->usage : "");
    if (command->details)
        hm_buf_printf(text, "\n%s\n", command->details);
    add_own_options(text, command);
    hm_buf_puts(text, "\nOptions of every command\n");
    add_option(text, PARAM_CONFIG, command->name);
    add_option(text, PARAM_APP, command->name);
    add_option(text, PARAM_JSON, command->name);
    add_option(text, PARAM_URL, command->name);

    bool has_data = strstr(text->ptr, "DATA") || strstr(text->ptr, "QUERY");
    bool has_time = ctl_takes(command, PARAM_TIMEOUT) || ctl_takes(command, PARAM_EXPIRE);
    if (has_data || has_time)
        hm_buf_putc(text, '\n');
    if (has_data)
        hm_buf_puts(text, "JSON may be given as text, as @FILE, or as - for standard input.\n");
    if (has_time)
        hm_buf_puts(text, "S is seconds, or a number and a unit: 250ms, 5m, 2h, 7d.\n");
}

hm_str ctl_help(hm_arena *arena, const ctl_command *command)
{
    hm_buf text = { .arena = arena };

    if (command)
        add_command(&text, command);
    else
        add_overview(&text);
    return hm_buf_str(&text);
}
