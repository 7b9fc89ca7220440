/* What the compiler refuses, what it warns of, and how it says so. */
#include "tests/unit/harness/manifest.h"

#define TRIGGER(keys) APP("{subscribes: go, activities: {t: {type: trigger, " keys "}}}")
#define MINIMAL "{subscribes: go, activities: {t: {type: trigger}}}"
#define HEAD(keys) "{app: {" keys ", graphs: [" MINIMAL "]}}"
#define WORKER(keys) ONE("type: worker, topic: w, " keys)
#define READS(path) WORKER("input: {maps: {v: '" path "'}}")
#define EDGE(keys) GRAPH("x: {type: hook}", "transitions: {t: [{to: x, " keys "}]}")
#define PAIR "{expected: 1, actual: '{$self.hook.data.id}'}"
#define RULE(to) "{to: " to ", conditions: {match: [" PAIR "]}}"
#define HOOKS(topics) GRAPH("x: {type: hook}", "transitions: {t: [{to: x}]}, hooks: {" topics "}")
#define FORK(y) GRAPH("x: {type: hook}, y: {" y "}", "transitions: {t: [{to: x}, {to: y}]}")
#define SIGNAL(keys)                                                \
    GRAPH("x: {type: hook}, y: {type: signal, topic: s, " keys "}", \
          "transitions: {t: [{to: x}, {to: y}]}, hooks: {s: [" RULE("x") "]}")
#define NAMED(id) GRAPH(id ": {type: hook}", "")

START_TEST(an_app_needs_a_sound_id_a_version_and_graphs)
{
    assert_refused("{ap: {}}", "needs \"app\"; is \"ap\" meant to be that?");
    assert_refused(HEAD("version: '1'"), "the app needs \"id\"");
    assert_refused(HEAD("id: my_app, version: '1'"), "only ASCII letters, digits and \"-\"");
    assert_refused(HEAD("id: a, version: '1'"), "cannot be \"a\"");
    assert_refused(HEAD("id: 12, version: '1'"), "write it in quotes");
    assert_refused(HEAD("id: shop"), "the app needs \"version\"");
    assert_refused(HEAD("id: shop, version: ''"), "\"version\" is empty");
    assert_refused(HEAD("id: shop, version: [1]"), "must be a string, not an array");
    assert_refused(HEAD("id: shop, version: 1, upgrade: folow"), "did you mean \"follow\"?");
    assert_refused(HEAD("id: shop, version: 1, settings: 3"), "must be an object");
    assert_refused("{app: {id: shop, version: 1}}", "the app needs \"graphs\"");
    assert_refused("{app: {id: shop, version: 1, graphs: {}}}", "must be an array");
    assert_refused(APP(""), "at least one graph");
}
END_TEST

START_TEST(a_graph_needs_its_own_topic_and_one_trigger)
{
    assert_refused(APP("7"), "this item must be an object");
    assert_refused(APP("{activities: {t: {type: trigger}}}"), "a graph needs \"subscribes\"");
    assert_refused(APP("{subscribes: .go, activities: {t: {type: trigger}}}"), "cannot start with");
    assert_refused(APP("{subscribes: go}"), "a graph needs \"activities\"");
    assert_refused(APP("{subscribes: go, activities: {x: {type: hook}}}"), "\"type: trigger\"");
    assert_refused(GRAPH("u: {type: trigger}", ""), "a graph has one trigger");
    assert_refused(APP(MINIMAL ", {subscribes: go, activities: {u: {type: trigger}}}"),
                   "an earlier graph subscribes to \"go\"");
    assert_refused(GRAPH("", "expire: soon"), "a number of seconds");
}
END_TEST

START_TEST(an_activity_needs_a_sound_id_and_a_known_type)
{
    assert_refused(APP(MINIMAL ", {subscribes: again, activities: {t: {type: trigger}}}"),
                   "ids are unique in the whole app");
    assert_refused(NAMED("a.b"), "cannot hold");
    assert_refused(NAMED("'a,b'"), "cannot hold");
    assert_refused(NAMED("a/b"), "cannot hold");
    assert_refused(NAMED("$a"), "cannot start with");
    assert_refused(NAMED("''"), "cannot be empty");
    assert_refused(NAMED("data"), "cannot be \"data\"");
    assert_refused(NAMED("metadata"), "cannot be \"data\"");
    assert_refused(ONE("topic: w"), "activity \"x\" needs \"type\"");
    assert_refused(ONE("type: wroker, topic: w"),
                   "unknown type \"wroker\"; did you mean \"worker\"?");
    assert_refused(ONE("type: emit"), "it must be trigger, worker, await, hook, cycle, signal or");
}
END_TEST

START_TEST(each_type_needs_its_own_keys)
{
    assert_refused(ONE("type: worker"), "worker activity \"x\" needs \"topic\"");
    assert_refused(ONE("type: await"), "await activity \"x\" needs \"topic\"");
    assert_refused(ONE("type: signal"), "signal activity \"x\" needs \"topic\"");
    assert_refused(ONE("type: cycle"), "needs \"ancestor\"");
    assert_refused(ONE("type: worker, topic: ''"), "\"topic\" is empty");
    assert_refused(SIGNAL("subtype: some"), "unknown subtype \"some\"");
    assert_refused(SIGNAL("subtype: all, key_name: k, key_value: v"), "needs \"resolver\"");
    assert_refused(SIGNAL("subtype: all, key_name: k, key_value: v, resolver: {}"), "\"maps\"");
    assert_refused(SIGNAL("subtype: all, key_name: k, resolver: {maps: {}}"), "\"key_value\"");
    assert_refused(TRIGGER("stats: {granularity: 2m}"), "unknown granularity");
    assert_refused(TRIGGER("stats: {measures: [{measure: cuont, target: '{t.input.data.a}'}]}"),
                   "did you mean \"count\"?");
    assert_refused(TRIGGER("stats: {measures: [{measure: sum, target: a}]}"), "must be a path");
}
END_TEST

START_TEST(a_value_of_the_wrong_type_is_refused)
{
    assert_refused(ONE("type: worker, topic: [a]"), "must be a single value");
    assert_refused(ONE("type: hook, sleep: {pipe: []}"), "must be a single value");
    assert_refused(ONE("type: hook, cycle: yes"), "must be a boolean, not a string");
    assert_refused(ONE("type: hook, statusThreshold: one"), "must be a number");
    assert_refused(WORKER("input: [a]"), "\"input\" must be an object");
    assert_refused(WORKER("input: {maps: a}"), "\"maps\" must be an object");
    assert_refused(WORKER("job: {maps: '{$self.output.data}'}"), "must name what it writes");
}
END_TEST

START_TEST(a_malformed_retry_is_refused)
{
    assert_refused(WORKER("retry: 3"), "must be an object");
    assert_refused(WORKER("retry: {500: 3}"), "as in '500': [3]");
    assert_refused(WORKER("retry: {500: [-1]}"), "number of retries");
    assert_refused(WORKER("retry: {500: [1.5]}"), "number of retries");
    assert_refused(WORKER("retry: {maxAttempts: 2}"), "setting, such as \"maximumAttempts\"");
    assert_refused(WORKER("retry: {maximumAttempts: -1}"), "must be a whole number");
    assert_refused(WORKER("retry: {backoffCoefficient: .inf}"), "a number above 0");
    assert_refused(WORKER("retry: {initialInterval: soon}"), "a duration such as");
    assert_refused(WORKER("retry: {500: [1], maximumAttempts: 2}"), "not both");
}
END_TEST

START_TEST(a_faulty_expression_is_refused_at_its_cell)
{
    assert_refused(WORKER("input: {maps: {v: {'@pipe': [[1],\n ['{@nothing.here}']]}}}"),
                   "app.yaml:2:3: no function named");
    assert_refused(WORKER("input: {maps: {v: {'@pipe': []}}}"), "at least one row");
    assert_refused(READS("{tt.output.data}"), "starts with \"tt\", which is not an activity");
    assert_refused(READS("{$slef.output.data}"), "did you mean \"$self\"?");
    assert_refused(WORKER("telemetry: {v: '{nobody.output.data}'}"), "not an activity");
}
END_TEST

START_TEST(transitions_must_make_a_flow_from_the_trigger)
{
    assert_refused(GRAPH("ship: {type: hook}", "transitions: {t: [{to: shpi}]}"),
                   "no activity \"shpi\"; did you mean \"ship\"?");
    assert_refused(GRAPH("x: {type: hook}", "transitions: {u: [{to: x}]}"), "no activity \"u\"");
    assert_refused(GRAPH("x: {type: hook}", "transitions: {t: {to: x}}"), "must be an array");
    assert_refused(GRAPH("", "transitions: {t: [{}]}"), "a transition needs \"to\"");
    assert_refused(GRAPH("x: {type: hook}", "transitions: {x: [{to: t}]}"), "to the trigger");
    assert_refused(GRAPH("x: {type: hook}, y: {type: hook}",
                         "transitions: {t: [{to: x}], x: [{to: y}], y: [{to: x}]}"),
                   "from \"y\" back to \"x\" makes a loop");
    assert_refused(EDGE("conditions: {gate: xor}"), "unknown gate \"xor\"");
    assert_refused(EDGE("conditions: {code: 5xx}"), "a code must be a whole number");
    assert_refused(EDGE("conditions: {match: [{expected: 1}]}"), "a match needs \"actual\"");
}
END_TEST

START_TEST(a_cycle_returns_to_an_activity_on_its_path)
{
    assert_refused(ONE("type: cycle, ancestor: t"), "cannot return to the trigger");
    assert_refused(ONE("type: cycle, ancestor: top"), "no activity \"top\"");
    assert_refused(ONE("type: cycle, ancestor: x"), "does not come before");
    assert_refused(FORK("type: cycle, ancestor: x"),
                   "the ancestor \"x\" does not come before \"y\"");
}
END_TEST

START_TEST(a_hook_rule_needs_a_hook_and_a_pair)
{
    assert_refused(HOOKS("s: [" RULE("t") "]"), "\"t\" is of type trigger");
    assert_refused(HOOKS("s: [" RULE("y") "]"), "no activity \"y\"");
    assert_refused(HOOKS("s: [{to: x}]"), "with a \"match\"");
    assert_refused(HOOKS("s: [{to: x, conditions: {}}]"), "needs \"match\"");
    assert_refused(HOOKS("s: [{to: x, conditions: {match: []}}]"), "needs a pair");
    assert_refused(HOOKS("s: [{to: x, conditions: {match: [{actual: 1}]}}]"), "\"expected\"");
    assert_refused(HOOKS("s: []"), "needs a rule");
    assert_refused(HOOKS("s: [" RULE("x") "], r: [" RULE("x") "]"), "waits on one topic");
}
END_TEST

START_TEST(keys_that_do_nothing_draw_a_warning)
{
    assert_warned(WORKER("inptu: {}"),
                  "unknown key \"inptu\" in worker activity \"x\"; did you mean \"input\"?");
    assert_warned(READS("No. {t.output.data.n}?"), "'{t.output.data.n}'], ['{@string.concat}']");
    assert_warned(READS("{t.output.data.n} of {$job.data.n}"), "inside a longer text");
    assert_warned(READS("Job {{ $job.metadata.jid }}"), "'{$job.metadata.jid}'");
    assert_warned(WORKER("input: {map: {}}"), "did you mean \"maps\"?");
    assert_warned(with_settings("{}\nextra: 1"), "unknown key \"extra\" in the manifest");
    assert_warned(WORKER("sleep: 1"), "worker activity \"x\" ignores \"sleep\"");
    assert_warned(WORKER("expire: 1"), "ignores \"expire\"");
    assert_warned(WORKER("output: {maps: {}}"), "the output of worker activity \"x\" ignores");
    assert_warned(ONE("type: hook, input: {maps: {}}"), "ignores \"maps\"");
    assert_warned(ONE("type: await, topic: go, retry: {500: [1]}"), "ignores a table of codes");
    assert_warned(TRIGGER("statusThreshold: 1"), "ignores \"statusThreshold\"");
    assert_warned(SIGNAL("scrub: true"), "ignores \"scrub\"");
    assert_warned(WORKER("job: {422: {maps: {a: 1}}}"), "never evaluated");
    assert_warned(WORKER("settings: {}"), "\"settings\" is ignored");
    assert_warned(WORKER("errors: {}"), "\"errors\" is ignored");
    assert_warned(ONE("type: hook, timeout: 5"), "a hook ignores \"timeout\"");
    assert_warned(WORKER("eventName: e"), "\"eventName\" is ignored");
    assert_warned(WORKER("statusThresholdType: stop"), "\"statusThresholdType\" is ignored");
    assert_warned(GRAPH("", "inputs: {}"), "\"inputs\" is ignored");
    assert_warned(GRAPH("", "outputs: {}"), "\"outputs\" is ignored");
    assert_warned(EDGE("code: 200"), "belongs inside \"conditions\"");
    assert_warned(TRIGGER("stats: {measures: []}"), "only where stats has a \"key\"");
    assert_warned(GRAPH("x: {type: hook}, y: {type: cycle, ancestor: x}",
                        "transitions: {t: [{to: x}], x: [{to: y}], y: [{to: x}]}"),
                  "a cycle ignores its transitions");
    assert_warned(HOOKS("s: [{to: x, conditions: {gate: or, match: [" PAIR "]}}]"), "\"gate\"");
    assert_warned(HOOKS("s: [{to: x, conditions: {match: [" PAIR "," PAIR "]}}]"), "first pair");
    assert_warned(HOOKS("s: [" RULE("x") "," RULE("x") "]"), "this rule is ignored");
}
END_TEST

START_TEST(values_that_do_not_mean_what_they_seem_to_draw_a_warning)
{
    assert_warned(HEAD("id: shop, version: 1.10"), "the version is \"1.1\"");
    assert_warned(WORKER("emit: yes"), "accepts only true or false");
    assert_refused(ONE("type: hook, sleep: soon"), "\"soon\" is not a duration");
    assert_warned(EDGE("conditions: {code: []}"), "never passes");
    assert_warned(EDGE("conditions: {match: [{expected: '{t.output.data.a}', actual: 1}]}"),
                  "never evaluated");
    assert_warned(EDGE("conditions: {match: [{expected: [], actual: 1}]}"), "equals nothing");
    assert_warned(WORKER("job: {maps: {v: {'@pipe': [[1]], w: 2}}}"), "beside \"@pipe\"");
    assert_warned(WORKER("job: {maps: {v: {'@pipes': [[1]]}}}"), "did you mean \"@pipe\"?");
}
END_TEST

START_TEST(a_path_that_is_always_undefined_draws_a_warning)
{
    assert_warned(FORK("type: hook, job: {maps: {v: '{x.output.data}'}}"),
                  "\"x\" is not an ancestor of \"y\"");
    assert_warned(APP(MINIMAL ", {subscribes: b, activities: {u: {type: trigger, "
                              "job: {maps: {v: '{t.output.data}'}}}}}"),
                  "in another graph");
    assert_warned(READS("{t.input.data.a}"), "only the trigger sees its input");
    assert_warned(READS("{$self.input.data.a}"), "only the trigger sees its input");
    assert_warned(READS("{t.ouptut.data.a}"), "did you mean \"output\"?");
    assert_warned(READS("{t.output.a}"), "did you mean \"data\"?");
    assert_warned(READS("{t.hook.data}"), "only a hook has");
    assert_warned(READS("{$job.a}"), "\"$job\" has no \"a\"");
    assert_warned(READS("{$app.settings.a}"), "no setting \"a\"");
    assert_warned(READS("{$hook.data}"), "only a hook rule");
    assert_warned(READS("{$item.a}"), "outside \"@reduce\"");
    assert_warned(TRIGGER("stats: {id: '{$job.data.a}'}"), "before the job exists");
    assert_warned(
        HOOKS("s: [{to: x, conditions: {match: [{expected: 1, actual: '{$job.data}'}]}}]"),
        "sees only the signal");
}
END_TEST

START_TEST(what_leads_nowhere_draws_a_warning)
{
    assert_warned(GRAPH("x: {type: hook, job: {maps: {v: '{t.output.data}'}}}", ""),
                  "\"x\" is unreachable");
    assert_warned(ONE("type: await, topic: goo"), "no graph subscribes to \"goo\"; did you mean");
    assert_warned(ONE("type: signal, topic: s"), "no graph has a hook rule for \"s\"");
}
END_TEST

#define AFTER(x, path)                                                   \
    GRAPH("x: {" x "}, y: {type: hook, job: {maps: {v: '{" path "}'}}}", \
          "transitions: {t: [{to: x}], x: [{to: y}]}")
#define TESTED(x, path)                                                                   \
    GRAPH("x: {" x "}, y: {type: hook}",                                                  \
          "transitions: {t: [{to: x}], x: [{to: y, conditions: {match: [{actual: '{" path \
          "}'}]}}]}")

START_TEST(a_path_to_a_member_that_nothing_writes_draws_a_warning)
{
    assert_warned(AFTER("type: hook", "x.output.data.a"), "has no output.maps");
    assert_warned(AFTER("type: hook, sleep: 1", "x.output.data.a"), "is in \"hook.data\"");
    assert_warned(AFTER("type: hook, output: {maps: {total: 1}}", "x.output.data.totl"),
                  "did you mean \"total\"?");
    assert_warned(AFTER("type: hook", "x.hook.data.a"), "nothing wakes it");
    assert_warned(AFTER("type: worker, topic: w, each: {items: [1]}", "x.output.data.a"),
                  "did you mean \"items\"?");
    assert_warned(AFTER("type: hook, job: {maps: {total: 1}}", "$job.data.totl"),
                  "did you mean \"total\"?");
    assert_warned(AFTER("type: hook", "$job.metadata.jobId"), "has no \"jobId\"");
    assert_warned(AFTER("type: hook", "x.output.metadata.error"), "did you mean \"$error\"?");
    assert_warned(AFTER("type: hook, sleep: 1", "x.hook.metadata.aid"), "\"output.metadata\"");
    assert_warned(AFTER("type: hook", "$graph.id"), "has no members");
}
END_TEST

START_TEST(a_path_that_is_read_too_early_draws_a_warning)
{
    assert_warned(WORKER("input: {maps: {v: '{$self.output.data.v}'}}"), "on entry");
    assert_warned(ONE("type: worker, topic: '{x.output.data.v}'"), "on entry");
    assert_warned(ONE("type: hook, sleep: 1, output: {maps: {v: '{$self.hook.data.v}'}}"),
                  "before anything has woken the hook");
    assert_warned(TRIGGER("job: {maps: {v: '{$job.data.v}'}}"), "starts empty");
    assert_warned(GRAPH("x: {type: worker, topic: w}",
                        "transitions: {t: [{to: x}]}, timeout: '{x.output.data.v}'"),
                  "only the trigger has run");
    assert_warned(TESTED("type: worker, topic: w, job: {maps: {paid: 1}}", "$job.data.paid"),
                  "before the activity's own job.maps");
}
END_TEST

START_TEST(a_path_that_can_have_a_value_draws_no_warning)
{
    static const char *const sound[] = {
        TESTED("type: hook, output: {maps: {big: 1}}", "$self.output.data.big"),
        TESTED("type: hook, sleep: 1, job: {maps: {paid: 1}}", "$job.data.paid"),
        AFTER("type: hook, output: {maps: '{t.output.data}'}", "x.output.data.any"),
        AFTER("type: hook, job: {maps: {'rows[2]': [1, 2]}}", "$job.data.rows.0"),
        AFTER("type: worker, topic: w", "x.output.metadata.$error.code"),
        GRAPH("x: {type: hook}, y: {type: cycle, ancestor: x, "
              "input: {maps: {n: '{x.output.data.n}'}}}",
              "transitions: {t: [{to: x}], x: [{to: y}]}"),
    };

    for (size_t i = 0; i < HM_COUNT(sound); i++)
        ck_assert_str_eq(load(sound[i]).text, "");
}
END_TEST

START_TEST(all_problems_are_told_at_once_in_order_with_their_lines)
{
    outcome result = load("app:\n"
                          "  graphs:\n"
                          "  - subscribes: go\n"
                          "    transitions: {début: [{to: \"en\\ed\"}]}\n"
                          "    activities:\n"
                          "      début: {type: trigger, titel: x}\n"
                          "  id: a\n"
                          "  version: 1\n");

    ck_assert_str_eq(
        result.text,
        "app.yaml:4:32: this graph has no activity \"en\xEF\xBF\xBD"
        "d\"\n"
        "    4 |     transitions: {début: [{to: \"en\\ed\"}]}\n"
        "      |                                ^\n"
        "app.yaml:6:30: warning: unknown key \"titel\" in trigger activity \"début\"; did you mean "
        "\"title\"?\n"
        "    6 |       début: {type: trigger, titel: x}\n"
        "      |                              ^\n"
        "app.yaml:7:7: the app's id cannot be \"a\", which is reserved\n"
        "    7 |   id: a\n"
        "      |       ^\n");
    ck_assert_int_eq(result.err.code, HM_INVALID);
    ck_assert_contains(result.err.message, "app.yaml:4:32: ");
    ck_assert_contains(result.err.message, "(and 1 more error)");
}
END_TEST

START_TEST(a_flood_of_errors_on_one_long_line_makes_a_bounded_report)
{
    hm_buf text = { .arena = arena };

    hm_buf_puts(&text, "{app: {id: shop, version: 1, graphs: [");
    for (int i = 0; i < 20000; i++)
        hm_buf_puts(&text, "7, ");
    hm_buf_puts(&text, "]}}");

    outcome result = load(text.ptr);
    ck_assert_uint_eq(result.report.problems.count, 501);
    ck_assert_uint_lt(strlen(result.text), 250000);
    ck_assert_ptr_nonnull(strstr(result.text, "only the first 500 errors are shown"));
}
END_TEST

Suite *hm_test_suite(void)
{
    return HM_SUITE(
        "model_problems", an_app_needs_a_sound_id_a_version_and_graphs,
        a_graph_needs_its_own_topic_and_one_trigger, an_activity_needs_a_sound_id_and_a_known_type,
        each_type_needs_its_own_keys, a_value_of_the_wrong_type_is_refused,
        a_malformed_retry_is_refused, a_faulty_expression_is_refused_at_its_cell,
        transitions_must_make_a_flow_from_the_trigger, a_cycle_returns_to_an_activity_on_its_path,
        a_hook_rule_needs_a_hook_and_a_pair, keys_that_do_nothing_draw_a_warning,
        values_that_do_not_mean_what_they_seem_to_draw_a_warning,
        a_path_that_is_always_undefined_draws_a_warning, what_leads_nowhere_draws_a_warning,
        a_path_to_a_member_that_nothing_writes_draws_a_warning,
        a_path_that_is_read_too_early_draws_a_warning,
        a_path_that_can_have_a_value_draws_no_warning,
        all_problems_are_told_at_once_in_order_with_their_lines,
        a_flood_of_errors_on_one_long_line_makes_a_bounded_report);
}
