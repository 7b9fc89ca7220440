#include "supervisor/role.h"

#include "scout/scout.h"

/* With its length, so that no two lists of texts read alike. */
static void add_text(hm_buf *out, const char *text)
{
    hm_buf_printf(out, " %zu:%s", hm_str_of(text).len, text ? text : "");
}

static void add_number(hm_buf *out, int64_t number)
{
    hm_buf_putc(out, ' ');
    hm_buf_int(out, number);
}

static void describe_redis(hm_buf *out, const hm_config *config, const hm_worker_config *worker)
{
    (void)worker;
    add_text(out, config->redis.program);
    add_text(out, config->redis.password);
    add_text(out, config->redis.listen.host);
    add_number(out, config->redis.listen.port);
    add_number(out, config->redis.fsync);
    add_number(out, (int64_t)config->redis.max_memory);
}

static bool redis_wanted(const hm_config *config)
{
    return config->redis.embedded;
}

const hm_role hm_roles[] = {
    { "redis", .server = &hm_redis_server, .wanted = redis_wanted, .describe = describe_redis },
};

const size_t hm_role_count = HM_COUNT(hm_roles);
