#include "supervisor/ctl/commands.h"

#include "common/base/suggest.h"
#include "supervisor/ctl/cmd/handlers.h"

#define START_OPTIONS \
    PARAM_TRACEPARENT, PARAM_TRACESTATE, PARAM_BATCH, PARAM_ID_FIELD, PARAM_CONCURRENCY

#define JOB_FILTERS BULK_PARAMS

#define BATCH_DETAILS                                                              \
    "With --batch, FILE (- for standard input) is read as its lines come. A bad\n" \
    "line is reported with its number while the others run, and the exit status\n" \
    "is the highest of the lines'."

/* clang-format off */
const ctl_command ctl_commands[] = {
    { .heading = "Manifests",
      .name = "init", .usage = "[DIR]", .optional = 1, .offline = true,
      .options = { PARAM_NODE, PARAM_PYTHON },
      .summary = "write a working project, by default in YAML",
      .details = "DIR is created if missing; the default is this folder. If one of the files is\n"
                 "there already, nothing is written.",
      .run = ctl_init, .show = ctl_show_init },
    { .name = "check", .usage = "FILE", .arity = 1, .offline = true,
      .summary = "report every mistake in a manifest",
      .run = ctl_check, .show = ctl_show_check },
    { .name = "eval", .usage = "EXPR", .arity = 1, .offline = true, .options = { PARAM_CONTEXT },
      .summary = "evaluate a mapping expression, given as JSON",
      .details = "For example: hotmeshctl eval '\"{a.b}\"' --context '{\"a\": {\"b\": 1}}'",
      .run = ctl_eval, .show = ctl_show_value },
    { .name = "graph", .usage = "FILE", .arity = 1, .offline = true, .options = { PARAM_FORMAT },
      .summary = "print a manifest's graphs for Mermaid or Graphviz",
      .run = ctl_graph, .show = ctl_show_graph },
    { .name = "deploy", .usage = "FILE", .arity = 1,
      .run = ctl_deploy, .show = ctl_show_version },
    { .name = "activate", .usage = "[VERSION]", .optional = 1, .options = { PARAM_BUILD, PARAM_TOPIC },
      .summary = "start new jobs on this version or build",
      .details = "An older one is a roll-back. A build is activated for every workflow that has\n"
                 "it, or only for --topic. If no version has the label, it may name a build.",
      .run = ctl_activate, .show = ctl_show_activated },
    { .name = "versions", .show = ctl_show_versions_and_builds },

    { .heading = "Starting jobs",
      .name = "start", .usage = "TOPIC DATA", .arity = 2, .options = { START_OPTIONS },
      .details = BATCH_DETAILS,
      .run = ctl_start, .show = ctl_show_jid },
    { .name = "run", .usage = "TOPIC DATA", .arity = 2, .options = { START_OPTIONS },
      .details = BATCH_DETAILS,
      .run = ctl_run, .show = ctl_show_outcome },
    { .name = "wait", .usage = "JOB", .arity = 1,
      .run = ctl_wait, .show = ctl_show_outcome },

    { .heading = "Reading jobs",
      .name = "jobs",
      .run = ctl_jobs, .show = ctl_show_jobs },
    { .name = "state", .usage = "JOB", .arity = 1, .show = ctl_show_state },
    { .name = "status", .usage = "JOB", .arity = 1,
      .details = "Above 0 is running, 0 done, -1 pending, and below that interrupted.",
      .show = ctl_show_status },
    { .name = "describe", .usage = "JOB", .arity = 1, .show = ctl_show_description },
    { .name = "progress", .usage = "JOB", .arity = 1,
      .details = "It ends with the job. --timeout 0 prints only the reports so far.",
      .run = ctl_follow_progress },
    { .name = "export", .usage = "JOB", .arity = 1,
      .summary = "print a job's timeline; with --json, all its history",
      .show = ctl_show_export },
    { .name = "raw", .usage = "JOB", .arity = 1, .show = ctl_show_raw },
    { .name = "watch", .usage = "PATTERN", .arity = 1, .options = { PARAM_LIMIT },
      .summary = "print the messages that jobs publish",
      .details = "PATTERN is a glob that matches TOPIC or TOPIC.JOB.",
      .run = ctl_watch },

    { .heading = "Steering jobs",
      .name = "signal", .usage = "TOPIC DATA", .arity = 2,
      .details = "A signal that comes early is kept for its hook. --code 202 --status pending\n"
                 "leaves the hook open.",
      .show = ctl_show_sent },
    { .name = "signal-all", .usage = "TOPIC DATA", .arity = 2,
      .summary = "signal every job that --query finds",
      .show = ctl_show_batches },
    { .name = "reply", .usage = "METADATA DATA", .arity = 2,
      .details = "METADATA is the task's, as the worker received it.",
      .show = ctl_show_sent },
    { .name = "interrupt", .usage = "[JOB]", .optional = 1, .options = { JOB_FILTERS },
      .details = "Without JOB, every job that the filters find; --state defaults to\n"
                 "running,paused.",
      .run = ctl_act_on_jobs, .show = ctl_show_interrupted },
    { .name = "cancel", .usage = "[JOB]", .optional = 1, .options = { JOB_FILTERS },
      .details = "Without JOB, every job that the filters find; --state defaults to\n"
                 "running,paused.\n"
                 "It returns once cancellation has begun; use `wait` for the result.",
      .run = ctl_act_on_jobs, .show = ctl_show_cancelled },
    { .name = "pause", .usage = "[JOB]", .optional = 1, .options = { JOB_FILTERS },
      .details = "Without JOB, every job that the filters find; --state defaults to running.\n"
                 "Tasks that workers already have run on, and their replies are kept.",
      .run = ctl_act_on_jobs, .show = ctl_show_paused },
    { .name = "resume", .usage = "[JOB]", .optional = 1, .options = { JOB_FILTERS },
      .details = "Without JOB, every job that the filters find; --state defaults to paused.",
      .run = ctl_act_on_jobs, .show = ctl_show_resumed },
    { .name = "retry", .usage = "[JOB]", .optional = 1, .options = { JOB_FILTERS },
      .details = "Without JOB, every job that the filters find; --state defaults to failed.\n"
                 "`export JOB` shows a function's step numbers. --from 1 starts it over.",
      .run = ctl_act_on_jobs, .show = ctl_show_retried },
    { .name = "scrub", .usage = "[JOB]", .optional = 1, .options = { JOB_FILTERS },
      .details = "Without JOB, every job that the filters find; --state defaults to done.",
      .run = ctl_act_on_jobs, .show = ctl_show_scrubbed },

    { .heading = "Workflows",
      .name = "notify", .usage = "ID DATA", .arity = 2,
      .details = "A signal that comes early is kept for signal_retention, or for --expire.\n"
                 "With --job it is kept for as long as that job runs.\n"
                 "DATA is not checked against a condition's form; `resolve` checks it.",
      .show = ctl_show_sent },
    { .name = "hook", .usage = "JOB NAME DATA", .arity = 3, .show = ctl_show_hooked },
    { .name = "move", .usage = "[JOB]", .optional = 1, .options = { PARAM_BUILD, PARAM_TOPIC },
      .summary = "move running jobs to another build",
      .details = "Without JOB, every running job of --build. A job whose history the new code\n"
                 "does not follow becomes stuck, and can be moved back.",
      .run = ctl_move, .show = ctl_show_moved },
    { .name = "forget", .usage = "BUILD", .arity = 1, .show = ctl_show_forgotten },
    { .name = "replay", .usage = "FILE COMMAND", .arity = 2, .optional = INT16_MAX,
      .offline = true,
      .summary = "check that new code follows a job's history",
      .details = "FILE (- for standard input) is what export --json printed. No activity runs and\n"
                 "nothing is changed. Put -- before a command that has options.",
      .run = ctl_replay, .show = ctl_show_replay },

    { .heading = "Escalations",
      .name = "inbox", .options = { PARAM_ROLE, PARAM_LIMIT, PARAM_POSTGRES },
      .summary = "list pending escalations, the most urgent first",
      .run = ctl_inbox, .show = ctl_show_inbox },
    { .name = "claim", .usage = "ID", .arity = 1,
      .options = { PARAM_AS, PARAM_FOR, PARAM_POSTGRES },
      .summary = "take an escalation, so that no one else claims it",
      .details = "Without --as, it is claimed under your user's name.",
      .run = ctl_claim, .show = ctl_show_claimed },
    { .name = "resolve", .usage = "ID DATA", .arity = 2, .options = { PARAM_AS, PARAM_POSTGRES },
      .summary = "answer an escalation, and wake its job",
      .details = "With --as, it is refused if someone else holds it or your claim has lapsed,\n"
                 "and the job is told who answered.",
      .run = ctl_resolve, .show = ctl_show_resolved },
    { .name = "escalation", .usage = "OP [DATA]", .arity = 1, .optional = 1, .options = { PARAM_POSTGRES },
      .details = "For example: hotmeshctl escalation count '{\"role\": \"manager\"}'\n"
                 "The exit status is 0 whenever the operation answers, even with a refusal.",
      .run = ctl_escalation },

    { .heading = "Schedules",
      .name = "schedule list", .operation = "schedules", .show = ctl_show_schedules },
    { .name = "schedule pause", .usage = "TOPIC", .arity = 1, .operation = "schedule-pause",
      .show = ctl_show_schedules },
    { .name = "schedule resume", .usage = "TOPIC", .arity = 1, .operation = "schedule-resume",
      .show = ctl_show_schedules },
    { .name = "schedule trigger", .usage = "TOPIC", .arity = 1, .operation = "schedule-trigger",
      .details = "It works on a paused schedule too. If the previous job is still running, the\n"
                 "schedule's `overlap` decides: with skip, the command is refused.",
      .show = ctl_show_triggered },

    { .heading = "The app as a whole",
      .name = "stats", .usage = "TOPIC QUERY", .arity = 2,
      .details = "QUERY is, for example, {\"data\": {...}, \"range\": \"1h\", \"end\": \"NOW\"}.",
      .show = ctl_show_stats },
    { .name = "ids", .usage = "TOPIC QUERY", .arity = 2, .show = ctl_show_ids },
    { .name = "queues", .show = ctl_show_queues },
    { .name = "trend", .show = ctl_show_trend },
    { .name = "partitions", .show = ctl_show_partitions },
    { .name = "dead-letters",
      .details = "To send one again: hotmeshctl dead-letters resend ID\n"
                 "For the next page, give --after the last id.",
      .show = ctl_show_dead_letters },
    { .name = "dead-letters resend", .usage = "ID", .arity = 1, .operation = "resend",
      .show = ctl_show_sent },
    { .name = "dead-letters dismiss", .usage = "ID", .arity = 1, .operation = "dismiss",
      .show = ctl_show_dismissed },
    { .name = "doctor", .options = { PARAM_POSTGRES },
      .details = "It writes nothing, and is safe on a busy system. The exit status is 1 if it\n"
                 "finds a fault; a risky setting is only a warning.",
      .run = ctl_doctor, .show = ctl_show_findings },
    { .name = "rollcall", .show = ctl_show_rollcall },
    { .name = "throttle", .usage = "MS", .arity = 1,
      .details = "0 lifts the throttle, and -1 stops all work. With no option it applies to the\n"
                 "app's engines and workers alike, and clears every topic's throttle.",
      .show = ctl_show_throttle },

    { .heading = "Access over HTTP",
      .name = "token create", .usage = "NAME", .arity = 1, .optional = 7,
      .options = { PARAM_CAN, PARAM_TOPIC, PARAM_EXPIRES, PARAM_ROLE, PARAM_READ_ONLY },
      .summary = "make a named token, which is shown only once",
      .details = "The rights are read, start, signal, work, operate, deploy and escalations.\n"
                 "Without --can it has all. --app, --topic (a glob) and --role confine it, and\n"
                 "may be repeated. With --role it reads only those roles' escalations.",
      .run = ctl_token_create, .show = ctl_show_token },
    { .name = "token list",
      .summary = "list the named tokens",
      .run = ctl_token_list, .show = ctl_show_tokens },
    { .name = "token revoke", .usage = "NAME", .arity = 1,
      .summary = "refuse a token from now on, and end its sessions",
      .run = ctl_token_revoke, .show = ctl_show_revoked },

    { .heading = "The supervisor",
      .name = "ps", .operation = "supervisor",
      .details = "The exit status is 3 until the system has started, and while a problem stops\n"
                 "it from accepting or running jobs. Other problems are warnings.",
      .run = ctl_ps, .show = ctl_show_processes },
    { .name = "scale", .usage = "NAME N", .arity = 2, .options = { PARAM_TIMEOUT },
      .summary = "set the number of a role's or a worker's processes",
      .run = ctl_scale, .show = ctl_show_count },
    { .name = "restart", .usage = "NAME", .arity = 1, .options = { PARAM_TIMEOUT },
      .summary = "replace a role's or a worker's processes",
      .run = ctl_restart, .show = ctl_show_count },
    { .name = "reload", .options = { PARAM_TIMEOUT },
      .summary = "apply the configuration and its manifests again",
      .details = "Only what changed restarts. A file with a mistake changes nothing.",
      .run = ctl_reload_or_stop, .show = ctl_show_changes },
    { .name = "stop", .options = { PARAM_TIMEOUT },
      .summary = "let running tasks finish, then stop everything",
      .run = ctl_reload_or_stop, .show = ctl_show_stopped },
    { .name = "backup", .usage = "DIR", .arity = 1,
      .summary = "copy a running system's jobs, escalations and tokens",
      .details = "DIR must be empty or missing. The system must use the embedded servers.",
      .run = ctl_backup, .show = ctl_show_backup },
    { .name = "restore", .usage = "DIR", .arity = 1,
      .summary = "fill an empty data_dir from a backup",
      .details = "Start the supervisor afterwards. Jobs continue from where the backup has them.",
      .run = ctl_restore, .show = ctl_show_backup },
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
    if (hm_str_eq(best.nearest, best.wanted))
        return hm_fail(err, HM_INVALID, "\"%s\" needs a command after it; see hotmeshctl --help",
                       words.items[0]);
    return hm_fail(err, HM_INVALID, "no command named \"%s\"%s", words.items[0],
                   best.nearest.ptr ? hm_did_you_mean(&best) : "; see hotmeshctl --help");
}
