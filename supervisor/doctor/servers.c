/* All that is not about one job. Most of it is a risk rather than a fault, and so only a warning.
 */
#include "common/roster.h"
#include "scout/advice.h"
#include "supervisor/doctor/exam.h"

static int64_t info_number(const hm_resp *info, const char *name)
{
    int64_t number = 0;

    hm_str_to_int(&number, hm_resp_info(info, name));
    return number;
}

static bool examine_master(hm_exam *exam, hm_str master, hm_arena *arena, hm_error *err)
{
    const char *name = hm_redis_master_name(exam->redis, master, arena);
    const hm_resp *info;

    if (!hm_redis_info(&info, exam->redis, master, "default", arena, err))
        return false;

    int64_t used = info_number(info, "used_memory"), most = info_number(info, "maxmemory");
    if (most && used > most / 10 * 9)
        hm_exam_warn(exam, hm_join(arena,
                                   "Redis at %s has used %I%s of its memory, and refuses new jobs "
                                   "when it is full; give it more, or lower \"retention\"",
                                   name, used * 100 / most, "%"));
    if (hm_str_is(hm_resp_info(info, "aof_last_bgrewrite_status"), "err") ||
        hm_str_is(hm_resp_info(info, "aof_last_write_status"), "err"))
        hm_exam_warn(exam,
                     hm_join(arena, "Redis at %s has failed to write its file; see its log", name));
    if (info_number(info, "connected_slaves") < exam->store->settings.replicas)
        hm_exam_warn(exam, hm_join(arena,
                                   "Redis at %s has fewer replicas than \"redis.replicas\", so no "
                                   "job moves",
                                   name));
    return true;
}

static bool examine_redis(hm_exam *exam, hm_arena *arena, hm_error *err)
{
    const hm_resp *run, *dead;
    hm_str run_id;
    hm_strs risks, masters = hm_redis_masters(exam->redis, arena);

    if (!hm_redis_risks(&risks, exam->store, arena, err))
        return false;
    HM_EACH (risk, risks)
        hm_exam_warn(exam, *risk);
    HM_EACH (master, masters)
        if (!examine_master(exam, *master, arena, err))
            return false;
    if (!hm_redis_run_id(&run_id, exam->redis, arena, err))
        return false;

    hm_redis_queue(exam->redis, "GET %S", hm_log_key(exam->store, arena, HM_ESCALATION_LOG, "run"));
    hm_redis_queue(exam->redis, "XLEN %S", hm_dead_letters_key(exam->store, arena));
    if (!hm_redis_receive_any(&run, exam->redis, arena, err) ||
        !hm_redis_receive_any(&dead, exam->redis, arena, err))
        return false;
    exam->wakes_owed = !hm_str_eq(run->text, run_id);
    if (dead->integer)
        hm_exam_warn(exam, hm_join(arena, "dead letters: %I; see \"hotmeshctl dead-letters\"",
                                   dead->integer));
    return true;
}

static bool examine_postgres(hm_exam *exam, hm_arena *arena, hm_error *err)
{
    static const char sql[] =
        "SELECT name FROM pg_settings WHERE setting = 'off' "
        "AND name IN ('fsync', 'synchronous_commit', 'full_page_writes') ORDER BY name";
    hm_postgres *postgres = exam->postgres;
    hm_rows risky, schema;

    exam->postgres = NULL;
    if (!hm_postgres_connect(postgres, err)) {
        hm_exam_report(exam, HM_AILMENT_POSTGRES, HM_NO_STR, HM_NO_STR, hm_str_of(err->message));
        return true;
    }
    if (!hm_postgres_query(&risky, postgres, sql, NULL, arena, err) ||
        !hm_postgres_query(&schema, postgres, "SELECT to_regclass('hmsh_internal.waits')", NULL,
                           arena, err))
        return false;
    for (size_t i = 0; i < risky.count; i++)
        hm_exam_warn(exam, hm_join(arena,
                                   "Postgres at %s has \"%S = off\", so its crash can lose "
                                   "accepted answers; turn it on",
                                   hm_postgres_name(postgres), risky.cells[i]));
    if (schema.cells[0].ptr)
        exam->postgres = postgres;
    else
        hm_exam_warn(exam, hm_join(arena, "Postgres at %s has no escalations yet; none was checked",
                                   hm_postgres_name(postgres)));
    return true;
}

static bool examine_roles(hm_exam *exam, hm_arena *arena, hm_error *err)
{
    static const char *const roles[] = { "engine", "time-scout", "signal-scout", "quorum-activator",
                                         "escalation-gateway" };
    hm_strs live;

    for (size_t i = 0; i < HM_COUNT(roles) - !exam->postgres; i++) {
        if (!hm_roster_read(&live, exam->store, roles[i], arena, err))
            return false;
        if (!live.count)
            hm_exam_warn(exam, hm_join(arena, "no %s is running; see \"hotmeshctl ps\"", roles[i]));
    }
    return true;
}

static bool examine_streams(hm_exam *exam, hm_arena *arena, hm_error *err)
{
    const hm_store *store = exam->store;
    const hm_resp *queues, *type;
    hm_strs keys = { 0 };

    if (!hm_redis_call(&queues, exam->redis, arena, err, "SMEMBERS %S",
                       hm_queues_key(store, arena)))
        return false;
    HM_EACH (queue, *queues) {
        hm_str topic = queue->text, app = hm_str_cut(&topic, ':');

        HM_PUSH(arena, keys, hm_queue_key(store, arena, app, topic));
    }
    HM_EACH (app, exam->apps)
        HM_PUSH(arena, keys, hm_queue_key(store, arena, *app, HM_STR("")));
    for (int log = HM_ESCALATION_LOG; log < store->partitions; log++)
        HM_PUSH(arena, keys, hm_inbox_key(store, arena, log));
    HM_PUSH(arena, keys, hm_dead_letters_key(store, arena));

    HM_EACH (key, keys) {
        if (!hm_redis_call(&type, exam->redis, arena, err, "TYPE %S", *key))
            return false;
        if (!hm_str_is(type->text, "stream") && !hm_str_is(type->text, "none"))
            hm_exam_report(
                exam, HM_AILMENT_KEY, HM_NO_STR, HM_NO_STR,
                hm_join(arena, "the key \"%S\" is a %S, not a stream", *key, type->text));
    }
    return true;
}

bool hm_examine_servers(hm_exam *exam, hm_error *err)
{
    hm_arena arena = { 0 };
    bool ok = examine_redis(exam, &arena, err) &&
              (!exam->postgres || examine_postgres(exam, &arena, err)) &&
              examine_roles(exam, &arena, err) && examine_streams(exam, &arena, err);

    hm_arena_free(&arena);
    return ok;
}
