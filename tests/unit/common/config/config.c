#include "tests/unit/harness/unit.h"

#include "common/config/config.h"
#include "common/redis/url.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define WORKER "app = \"a1\"; topic = \"t\"; command = [\"cat\"]; "

static char folder[] = "/tmp/hm-config-XXXXXX";
static hm_config config;
static hm_error err;

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *where)
{
    (void)info, (void)type, (void)where;
    return remove(path);
}

static void leave_folder(void)
{
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* Each test is a process of its own, and so gets a folder of its own. */
static void enter_folder(void)
{
    ck_assert(mkdtemp(folder) && chdir(folder) == 0 && atexit(leave_folder) == 0);
}

static const char *here(const char *name)
{
    return hm_format(arena, "%s/%s", folder, name).ptr;
}

static void save(const char *path, hm_str text)
{
    FILE *file = fopen(path, "w");

    ck_assert(file && fwrite(text.ptr, 1, text.len, file) == text.len && fclose(file) == 0);
}

static bool try_file(const char *path, hm_str text)
{
    save(path, text);
    hm_config_free(&config);
    return hm_config_load(&config, path, &err);
}

static void load(const char *text)
{
    bool ok = try_file("h.conf", hm_str_of(text));

    ck_assert_msg(ok, "%s", err.message);
}

static void refused(const char *text, const char *message)
{
    ck_assert_msg(!try_file("h.conf", hm_str_of(text)), "accepted: %s", text);
    ck_assert_int_eq(err.code, HM_INVALID);
    ck_assert_contains(err.message, message);
}

static hm_url redis_url(void)
{
    hm_url url;

    ck_assert(hm_url_parse(&url, config.redis.url, arena, &err));
    return url;
}

START_TEST(an_empty_file_describes_a_whole_system)
{
    enter_folder();
    load("");
    ck_assert_str_eq(config.path, here("h.conf"));
    ck_assert_str_eq(config.data_dir, here("hotmesh-data"));
    ck_assert_str_eq(config.space, "hmsh");
    ck_assert(config.redis.embedded && config.postgres.enabled);
    ck_assert_str_eq(redis_url().path, here("hotmesh-data/redis/redis.sock"));
    ck_assert_int_eq(config.redis.fsync, HM_FSYNC_ALWAYS);
    ck_assert(config.engine_processes >= 1 && config.engine_processes <= 4);
    ck_assert_int_eq(config.reclaim_delay_ms, 10 * HM_MINUTE_MS);
    ck_assert_int_eq(config.settings.retention_ms, HM_DAY_MS);
}
END_TEST

START_TEST(paths_are_relative_to_the_file_that_gives_them)
{
    enter_folder();
    ck_assert(mkdir("etc", 0700) == 0 && mkdir("etc/more", 0700) == 0);
    save("etc/more/w.conf",
         HM_STR("{ app = \"a1\"; topic = \"t\"; command = [\"./w\", \"./x\"]; }"));
    ck_assert(try_file("etc/h.conf", HM_STR("apps = [\"a.yaml\", \"/b.yaml\"]; data_dir = \"d/\";\n"
                                            "workers = (\n@include \"more/w.conf\"\n);")));
    ck_assert_str_eq(config.apps.items[0], here("etc/a.yaml"));
    ck_assert_str_eq(config.apps.items[1], "/b.yaml");
    ck_assert_str_eq(config.data_dir, here("etc/d"));
    ck_assert_str_eq(config.workers.items[0].command.items[0], here("etc/more/w"));
    ck_assert_str_eq(config.workers.items[0].command.items[1], "./x");
}
END_TEST

START_TEST(a_worker_has_defaults_and_may_serve_several_topics)
{
    enter_folder();
    load("workers = ({" WORKER "}, { app = \"b\"; topics = [\"x\", \"y\",]; command = \"cat\";"
         " protocol = \"lines\"; concurrency = 8; env = { A = \"1 2\"; PORT = 80; }; },);");
    const hm_worker_config *plain = &config.workers.items[0], *rich = &config.workers.items[1];

    ck_assert_str_eq(plain->name, "t");
    ck_assert_str_eq(plain->command.items[0], "cat");
    ck_assert_str_eq(plain->directory, here(""));
    ck_assert(plain->processes == 1 && plain->concurrency == 1);
    ck_assert_int_eq(plain->protocol, HM_PROTOCOL_ONCE);
    ck_assert_str_eq(rich->name, "x");
    ck_assert_str_eq(rich->topics.items[1], "y");
    ck_assert_str_eq(rich->env.items[0], "A=1 2");
    ck_assert_str_eq(rich->env.items[1], "PORT=80");
    ck_assert(rich->protocol == HM_PROTOCOL_LINES && rich->concurrency == 8);
}
END_TEST

START_TEST(a_workflow_goes_by_its_name_unless_a_worker_has_that)
{
    enter_folder();
    load("workflows = ({ app = \"a\"; name = \"t\"; command = \"cat\"; },"
         " { app = \"a\"; name = [\"u\", \"v\"]; command = \"cat\"; });"
         "workers = ({" WORKER "});");
    ck_assert_str_eq(config.workers.items[0].name, "workflow/t");
    ck_assert_str_eq(config.workers.items[1].name, "u");
    ck_assert_str_eq(config.workers.items[1].topics.items[1], "workflow/v");
    ck_assert_int_eq(config.workers.items[1].protocol, HM_PROTOCOL_WORKFLOW);
}
END_TEST

START_TEST(two_apps_may_have_a_workflow_or_a_topic_of_one_name)
{
    enter_folder();
    load("workflows = ({ app = \"one\"; name = \"u\"; command = \"cat\"; },"
         " { app = \"two\"; name = \"u\"; command = \"cat\"; });"
         "workers = ({ app = \"one\"; topic = \"t\"; command = \"cat\"; },"
         " { app = \"two\"; topic = \"t\"; command = \"cat\"; });");
    ck_assert_str_eq(config.workers.items[0].name, "u");
    ck_assert_str_eq(config.workers.items[1].name, "two/u");
    ck_assert_str_eq(config.workers.items[1].topics.items[0], "workflow/u");
    ck_assert_str_eq(config.workers.items[3].name, "two/t");
}
END_TEST

START_TEST(sizes_and_durations_are_numbers_or_text_with_units)
{
    enter_folder();
    load("retention = 90; stop_timeout = 1.5; reclaim_delay = \"5m\"; stats_retention = 4294967297;"
         "limits = { payload = \"1.5 MiB\"; result = 4096; manifest = \"64k\"; rounds = 0x10; };"
         "redis = { max_memory = 8589934592; };");
    ck_assert_int_eq(config.settings.retention_ms, 90000);
    ck_assert_int_eq(config.stop_timeout_ms, 1500);
    ck_assert_int_eq(config.reclaim_delay_ms, 300000);
    ck_assert_int_eq(config.settings.stats_retention_ms, INT64_C(4294967297000));
    ck_assert_uint_eq(config.settings.limits.payload, 1536 * 1024);
    ck_assert_uint_eq(config.settings.limits.result, 4096);
    ck_assert_uint_eq(config.settings.limits.manifest, 65536);
    ck_assert_uint_eq(config.settings.limits.rounds, 16);
    ck_assert_uint_eq(config.redis.max_memory, UINT64_C(8589934592));
}
END_TEST

START_TEST(a_wrong_setting_is_named_with_its_file_and_line)
{
    static const char *const cases[][2] = {
        { "\nretension = 1;",
          "h.conf:2: no setting named \"retension\"; did you mean \"retention\"?" },
        { "engine = {\n\n proceses = 1; };",
          "h.conf:3: no setting named \"engine.proceses\"; did" },
        { "engine = { processes = \"2\"; };",
          "\"engine.processes\" must be a whole number, not text" },
        { "engine = { processes = 1.5; };", "must be a whole number" },
        { "engine = { processes = 4294967297; };", "must be from 0 to 256" },
        { "engine = 2;", "\"engine\" must be a group" },
        { "partitions = 0;", "must be from 1 to 1024" },
        { "retention = \"soon\";", "\"soon\" is not a duration" },
        { "retention = -1;", "must be at least" },
        { "limits = { payload = \"1 parsec\"; };", "must be a size" },
        { "limits = { payload = \"1GB\"; };", "to 512 MB" },
        { "limits = { nesting = 501; };", "to 500" },
        { "namespace = \"a:b\";", "only letters, digits" },
        { "data_dir = \"\";", "must not be empty" },
        { "log = { level = \"loud\"; };", "\"info\", \"warn\" or \"error\", not \"loud\"" },
        { "apps = [\"a\", \"./a\"];", "twice" },
        { "redis = { url = \"http://x\"; };", "\"redis.url\" is wrong" },
        { "redis = { url = \"redis://x\";\nfsync = \"no\"; };",
          ":2: \"redis.fsync\" is for the emb" },
        { "redis = { listen = \"127.0.0.1:7000\"; };", "needs a password" },
        { "redis = { listen = \"7000\"; };", "must be ADDRESS:PORT" },
        { "workers = { };", "must be a list of groups" },
        { "workers = ({ app = \"x\"; topic = \"t\"; });", "no \"command\"" },
        { "workflows = ({ app = \"x\"; command = \"c\"; });", "no \"name\"" },
        { "workers = ({ command = \"sh x\"; });", "a list of words" },
        { "workers = ({" WORKER "env = [\"A\"]; });", "NAME=VALUE" },
        { "workers = ({" WORKER "},\n{" WORKER "});", "h.conf:2: \"workers\" has two entries" },
        { "http = { };", "\"http\" needs \"listen\"" },
        { "http = { listen = \"[::1]:7480\"; key = \"k\"; };", "needs both" },
        { "redis = { sentinels = []; };", "must list at least one HOST:PORT" },
    };

    enter_folder();
    for (size_t i = 0; i < HM_COUNT(cases); i++)
        refused(cases[i][0], cases[i][1]);
}
END_TEST

START_TEST(broken_syntax_hides_nothing)
{
    enter_folder();
    refused("partitions = 2;\n/* note\nretention = 5;", "h.conf:2: this comment has no closing");
    refused("\n\nuser = \"x;", "h.conf:3: this text has no closing quote");
    refused("user = 'x';", "double quotes");
    refused("user = nobody;", "h.conf:1: syntax error");
    refused("user \"x\";", "h.conf:1: syntax error");
    refused("engine = {\nprocesses = 1;\n", "h.conf:2: the file ends too soon");
    refused("partitions = 1;\npartitions = 2;", "h.conf:2: duplicate");
}
END_TEST

START_TEST(an_include_keeps_its_own_lines_and_cannot_end_the_process)
{
    enter_folder();
    save("more.conf", HM_STR("\n\nbogus = 1;"));
    refused("@include \"more.conf\"", "more.conf:3: no setting");
    save("more.conf", HM_STR("\n\npartitions = 1;"));
    refused("@include \"more.conf\"\nbogus = 1;", "h.conf:2: no setting");
    refused("\n@include \"/tmp\"", "h.conf:2: ");
    refused("@include \"h.conf\"", "include itself");
}
END_TEST

START_TEST(files_are_read_as_people_save_them)
{
    enter_folder();
    const hm_str forms[] = {
        HM_STR("\xef\xbb\xbfpartitions = 7;\r\n# no newline"),
        HM_STR("// a \" and a /*\rpartitions: 7"),
        HM_STR("\xff\xfep\0a\0r\0t\0i\0t\0i\0o\0n\0s\0=\0\x37\0"),
    };

    for (size_t i = 0; i < HM_COUNT(forms); i++) {
        ck_assert(try_file("h.conf", forms[i]));
        ck_assert_int_eq(config.partitions, 7);
    }
    refused("partitions = 18446744073709551623;", "h.conf:1: this number is too large");
    load("user = \"5 # /* \\\" ,]\";");
    ck_assert_str_eq(config.user, "5 # /* \" ,]");
}
END_TEST

START_TEST(a_no_break_space_outside_a_string_is_named_with_its_line)
{
    const char *message = "h.conf:2: syntax error; replace the no-break space with a space";

    enter_folder();
    refused("\n\u00a0partitions = 7;", message);
    refused("\npartitions\u00a0= 7;", message);
    refused("\npartitions = 7\u00a0;", message);
    refused("apps = [ \"a\",\n\u00a0];", message);
    refused("\n@include\u00a0\"other.conf\"", message);
    load("# \u00a0\n/* \u00a0 */ user = \"a\u00a0b\";");
    ck_assert_str_eq(config.user, "a\u00a0b");
}
END_TEST

START_TEST(a_password_comes_from_a_file_or_the_environment)
{
    enter_folder();
    save("secret", HM_STR("p@ss/w:rd %41\r\n"));
    load("redis = { password_file = \"secret\"; listen = \"[::1]:7000\"; };");
    ck_assert(hm_str_is(redis_url().password, "p@ss/w:rd %41"));
    ck_assert_str_eq(config.redis.listen.host, "::1");

    setenv("HM_TEST_SECRET", "hunter2", true);
    load("redis = { url = \"redis://ann:@db:7000/3\"; password_env = \"HM_TEST_SECRET\"; };");
    ck_assert_str_eq(config.redis.url, "redis://ann:hunter2@db:7000/3");

    refused("redis = { password_env = \"HM_TEST_UNSET\"; };", "HM_TEST_UNSET, which is not set");
    refused("redis = { password = \"a\"; password_file = \"secret\"; };", "a second password");
    refused("redis = { url = \"redis://:hunter2@db\"; password = \"hunter2\"; };", "keep only one");
    ck_assert_ptr_null(strstr(err.message, "hunter2"));
}
END_TEST

START_TEST(sentinels_and_tls_go_into_the_url)
{
    enter_folder();
    load("redis = { sentinels = [ \"a\", \"b:7\" ]; master = \"m\"; sentinel_password = \"s\";"
         "replicas = 1; tls = { ca_file = \"ca.crt\"; }; };");
    ck_assert(redis_url().tls && redis_url().hosts.count == 2 && config.settings.replicas == 1);
    ck_assert_str_eq(redis_url().master, "m");
    ck_assert_str_eq(redis_url().sentinel_password, "s");
    ck_assert_str_eq(redis_url().ca, here("ca.crt"));

    refused("redis = { master = \"m\"; };", "needs both \"sentinels\" and \"master\"");
    refused("redis = { replicas = 1; };", "is not for the embedded server");
    refused("redis = { url = \"rediss://a\"; tls = { key_file = \"k\"; }; };", "no \"cert_file\"");
}
END_TEST

START_TEST(postgres_settings_are_kept)
{
    enter_folder();
    load("postgres = { enabled = false; url = \"postgresql://localhost/hotmesh\"; };");
    ck_assert(!config.postgres.enabled);
    ck_assert_str_eq(config.postgres.url, "postgresql://localhost/hotmesh");
}
END_TEST

START_TEST(every_data_dir_gives_a_socket_that_fits_and_that_all_agree_on)
{
    enter_folder();
    load("data_dir = \"a b%?@\";");
    ck_assert_str_eq(redis_url().path, here("a b%?@/redis/redis.sock"));

    const char *name = hm_arena_printf(arena, "%0120d", 0).ptr;

    load(hm_format(arena, "data_dir = \"%s\";", name).ptr);

    const char *socket = redis_url().path;

    ck_assert_uint_lt(strlen(socket), 100);
    ck_assert(mkdir(name, 0700) == 0 && symlink(name, "link") == 0);
    load("data_dir = \"link\";");
    ck_assert_str_eq(redis_url().path, socket);

    const char *fallback = hm_format(arena, "%s", config.socket_dir).ptr;

    ck_assert(symlink(folder, fallback) == 0);
    bool accepted = try_file("h.conf", HM_STR("data_dir = \"link\";"));

    unlink(fallback);
    ck_assert(!accepted);
    ck_assert_contains(err.message, "is not a private folder");
}
END_TEST

Suite *hm_test_suite(void)
{
    return HM_SUITE("config", an_empty_file_describes_a_whole_system,
                    paths_are_relative_to_the_file_that_gives_them,
                    a_worker_has_defaults_and_may_serve_several_topics,
                    a_workflow_goes_by_its_name_unless_a_worker_has_that,
                    two_apps_may_have_a_workflow_or_a_topic_of_one_name,
                    sizes_and_durations_are_numbers_or_text_with_units,
                    a_wrong_setting_is_named_with_its_file_and_line, broken_syntax_hides_nothing,
                    an_include_keeps_its_own_lines_and_cannot_end_the_process,
                    files_are_read_as_people_save_them,
                    a_no_break_space_outside_a_string_is_named_with_its_line,
                    a_password_comes_from_a_file_or_the_environment,
                    sentinels_and_tls_go_into_the_url, postgres_settings_are_kept,
                    every_data_dir_gives_a_socket_that_fits_and_that_all_agree_on);
}
