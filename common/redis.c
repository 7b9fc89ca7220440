/*
 * hiredis connects and parses. Reading and writing are done here, because its own calls cannot be
 * woken, raise SIGPIPE, and leave their sockets open across exec.
 */
#include "common/redis.h"

#include "common/clock.h"
#include "common/crash.h"
#include "common/url.h"
#include "common/wait.h"

#include <errno.h>
#include <fcntl.h>
#include <hiredis.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    CONNECT_SECONDS = 3,
    SILENCE_MS = 10000,
    MAX_SCRIPTS = 32,
    READ_SIZE = 32 * 1024,
    KEPT_OUTPUT = 1024 * 1024,
};

/*
 * A script's first use on a connection sends SCRIPT LOAD and then the script whole, so it needs no
 * round trip of its own. The reply to the load is taken out of the stream, for the hash.
 */
struct known_script {
    const hm_script *script;
    uint64_t load; /* the number of the SCRIPT LOAD among this connection's commands */
    char sha[41];  /* empty until its reply */
};

struct hm_redis {
    hm_arena memory; /* of the URL */
    hm_url url;
    int fd;
    bool subscribed;
    redisReader *reader;
    hm_arena *reply_arena;
    hm_buf output;
    hm_words command; /* scratch */
    uint64_t queued, received;
    struct known_script scripts[MAX_SCRIPTS];
    size_t script_count, loading;
};

bool hm_redis_new(hm_redis **out, const char *url, hm_error *err)
{
    hm_redis *redis = hm_calloc(1, sizeof *redis);

    redis->fd = -1;
    if (!hm_url_parse(&redis->url, url, &redis->memory, err)) {
        hm_redis_free(redis);
        return false;
    }
    *out = redis;
    return true;
}

hm_redis *hm_redis_twin(const hm_redis *redis)
{
    hm_redis *twin = hm_calloc(1, sizeof *twin);

    twin->fd = -1;
    twin->url = redis->url;
    return twin;
}

void hm_redis_free(hm_redis *redis)
{
    if (!redis)
        return;
    hm_redis_disconnect(redis);
    hm_arena_free(&redis->memory);
    free(redis);
}

void hm_redis_disconnect(hm_redis *redis)
{
    if (redis->fd >= 0) {
        close(redis->fd);
        redisReaderFree(redis->reader);
    }
    redis->fd = -1;
    redis->reader = NULL;
    redis->subscribed = false;
    hm_buf_free(&redis->output);
    hm_buf_free(&redis->command.encoded);
    redis->queued = redis->received = 0;
    redis->script_count = redis->loading = 0;
}

int hm_redis_fd(const hm_redis *redis)
{
    return redis->fd;
}

const char *hm_redis_name(const hm_redis *redis)
{
    return redis->url.name;
}

static bool lose(hm_redis *redis, const char *why, hm_error *err)
{
    hm_fail(err, HM_UNAVAILABLE, "lost Redis at %s: %s", redis->url.name, why);
    hm_redis_disconnect(redis);
    return false;
}

static bool log_in(hm_redis *redis, hm_error *err)
{
    const hm_url *url = &redis->url;
    hm_arena arena = { 0 };

    if (url->user.ptr)
        hm_redis_queue(redis, "AUTH %S %S", url->user, url->password);
    else if (url->password.len)
        hm_redis_queue(redis, "AUTH %S", url->password);
    if (url->database)
        hm_redis_queue(redis, "SELECT %I", (int64_t)url->database);

    bool ok = hm_redis_drain(redis, redis->queued, &arena, err);
    hm_arena_free(&arena);
    if (!ok)
        err->code = HM_UNAVAILABLE;
    return ok;
}

static bool wait_for(const hm_redis *redis, short events, int timeout_ms, int wake_fd);

static bool finish_connecting(hm_redis *redis, hm_error *err)
{
    int failure = ETIMEDOUT;

    if (wait_for(redis, POLLOUT, CONNECT_SECONDS * 1000, -1))
        getsockopt(redis->fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){ sizeof failure });
    if (!failure)
        return true;
    hm_redis_disconnect(redis);
    return hm_fail(err, HM_UNAVAILABLE, "cannot reach Redis at %s: %s", redis->url.name,
                   strerror(failure));
}

bool hm_redis_connect(hm_redis *redis, hm_error *err)
{
    const struct timeval timeout = { .tv_sec = CONNECT_SECONDS };
    const hm_url *url = &redis->url;

    if (redis->fd >= 0)
        return true;
    hm_redis_disconnect(redis);

    redisContext *context = url->host ? redisConnectNonBlock(url->host, url->port)
                                      : redisConnectUnixWithTimeout(url->path, timeout);
    if (!context)
        abort();
    if (context->err) {
        hm_fail(err, HM_UNAVAILABLE, "cannot reach Redis at %s: %s", url->name, context->errstr);
        redisFree(context);
        return false;
    }
    if (url->host)
        redisEnableKeepAlive(context);
    redis->fd = redisFreeKeepFd(context);
    redis->reader = hm_resp_reader(&redis->reply_arena);
    if (fcntl(redis->fd, F_SETFD, FD_CLOEXEC) < 0 || fcntl(redis->fd, F_SETFL, O_NONBLOCK) < 0)
        return lose(redis, strerror(errno), err);
    return (!url->host || finish_connecting(redis, err)) && log_in(redis, err);
}

static void crash_if(hm_redis *redis, bool due)
{
    hm_error ignored;

    if (due)
        hm_crash(hm_redis_flush(redis, &ignored) ? redis->fd : -1);
}

/* A command is its parts, one after another. A part may be NULL. */
static void queue_parts(hm_redis *redis, const hm_words *const *parts, size_t count)
{
    size_t words = 0;

    for (size_t i = 0; i < count; i++)
        words += parts[i] ? parts[i]->count : 0;
    hm_buf_putc(&redis->output, '*');
    hm_buf_int(&redis->output, (int64_t)words);
    hm_buf_add(&redis->output, HM_STR("\r\n"));
    for (size_t i = 0; i < count; i++)
        if (parts[i])
            hm_buf_add(&redis->output, hm_buf_str(&parts[i]->encoded));
    redis->queued++;
}

void hm_redis_queue_words(hm_redis *redis, const hm_words *words)
{
    crash_if(redis, hm_crash_is_due_at_command("before", &words->encoded));
    queue_parts(redis, &words, 1);
    crash_if(redis, hm_crash_is_due_at_command("after", &words->encoded));
}

static hm_words *new_command(hm_redis *redis)
{
    if (redis->command.encoded.capacity > KEPT_OUTPUT)
        hm_buf_free(&redis->command.encoded);
    hm_buf_truncate(&redis->command.encoded, 0);
    redis->command.count = 0;
    return &redis->command;
}

static void vqueue(hm_redis *redis, const char *pattern, va_list *args)
{
    hm_words *command = new_command(redis);

    hm_words_vadd(command, pattern, args);
    hm_redis_queue_words(redis, command);
}

void hm_redis_queue(hm_redis *redis, const char *pattern, ...)
{
    va_list args;

    va_start(args, pattern);
    vqueue(redis, pattern, &args);
    va_end(args);
}

/* With this line Redis checks a script's rights before it starts, rather than halfway. */
static const char *shebang(const hm_script *script)
{
    static const char *const lines[] = {
        [HM_SCRIPT_DRAINS] = "#!lua flags=allow-oom\n",
        [HM_SCRIPT_ACCEPTS] = "#!lua\n",
        [HM_SCRIPT_READS] = "#!lua flags=no-writes\n",
    };

    return lines[script->kind];
}

static const struct known_script *introduce(hm_redis *redis, const hm_script *script)
{
    for (size_t i = 0; i < redis->script_count; i++)
        if (redis->scripts[i].script == script)
            return &redis->scripts[i];
    if (redis->script_count == MAX_SCRIPTS)
        abort();

    struct known_script *known = &redis->scripts[redis->script_count++];
    *known = (struct known_script){ .script = script, .load = redis->queued };
    redis->loading++;
    hm_redis_queue(redis, "SCRIPT LOAD %s%s", shebang(script), (const char *)script->source);
    return known;
}

void hm_redis_queue_script(hm_redis *redis, const hm_script *script, const hm_words *keys,
                           const hm_words *args)
{
    const struct known_script *known = introduce(redis, script);
    hm_words *command = new_command(redis);
    const hm_words *parts[] = { command, keys, args };

    if (known->sha[0])
        hm_words_add(command, "EVALSHA %S", hm_str_of(known->sha));
    else
        hm_words_add(command, "EVAL %s%s", shebang(script), (const char *)script->source);
    hm_words_int(command, keys ? (int64_t)keys->count : 0);
    crash_if(redis, hm_crash_is_due("before", (const char *)script->source));
    queue_parts(redis, parts, HM_COUNT(parts));
    crash_if(redis, hm_crash_is_due("after", (const char *)script->source));
}

/* Whether the connection, rather than `wake_fd` or the timeout, ended the wait. */
static bool wait_for(const hm_redis *redis, short events, int timeout_ms, int wake_fd)
{
    struct pollfd fds[] = { { .fd = redis->fd, .events = events },
                            { .fd = wake_fd, .events = POLLIN } };
    int64_t deadline = hm_monotonic_ms() + timeout_ms;

    while (hm_poll(fds, HM_COUNT(fds), timeout_ms) < 0 && errno == EINTR)
        timeout_ms = timeout_ms < 0 ? timeout_ms : hm_ms_until(deadline);
    return fds[0].revents != 0;
}

bool hm_redis_flush(hm_redis *redis, hm_error *err)
{
    hm_buf *output = &redis->output;

    if (redis->fd < 0)
        return lose(redis, "not connected", err);
    for (size_t sent = 0; sent < output->len;) {
        ssize_t count = send(redis->fd, output->ptr + sent, output->len - sent, MSG_NOSIGNAL);

        if (count >= 0)
            sent += (size_t)count;
        else if (errno != EAGAIN && errno != EINTR)
            return lose(redis, strerror(errno), err);
        else if (!wait_for(redis, POLLOUT, SILENCE_MS, -1))
            return lose(redis, "it has stopped reading", err);
    }
    if (output->capacity > KEPT_OUTPUT)
        hm_buf_free(output);
    hm_buf_truncate(output, 0);
    return true;
}

bool hm_redis_await(bool *arrived, hm_redis *redis, int timeout_ms, int wake_fd, hm_error *err)
{
    if (!hm_redis_flush(redis, err))
        return false;
    *arrived =
        redis->reader->pos < redis->reader->len || wait_for(redis, POLLIN, timeout_ms, wake_fd);
    return true;
}

static bool read_more(hm_redis *redis, hm_error *err)
{
    char bytes[READ_SIZE];

    for (;;) {
        ssize_t count = read(redis->fd, bytes, sizeof bytes);

        if (count > 0)
            return redisReaderFeed(redis->reader, bytes, (size_t)count) == REDIS_OK ||
                   lose(redis, redis->reader->errstr, err);
        if (count == 0)
            return lose(redis, "it closed the connection", err);
        if (errno != EAGAIN && errno != EINTR)
            return lose(redis, strerror(errno), err);
        if (!wait_for(redis, POLLIN, SILENCE_MS, -1))
            return lose(redis, "no answer for 10 s", err);
    }
}

static bool read_reply(const hm_resp **out, hm_redis *redis, hm_error *err)
{
    for (;;) {
        void *reply = NULL;

        if (redisReaderGetReply(redis->reader, &reply) != REDIS_OK)
            return lose(redis, redis->reader->errstr, err);
        if (reply) {
            *out = reply;
            return true;
        }
        if (!read_more(redis, err))
            return false;
    }
}

/* Errors that say nothing of the command, only that this server is of no use at present. */
static bool is_outage(hm_str message)
{
    static const char *const codes[] = { "LOADING", "BUSY",   "READONLY",  "MASTERDOWN", "NOSCRIPT",
                                         "MISCONF", "NOAUTH", "WRONGPASS", "NOREPLICAS" };
    hm_str code = hm_str_cut(&message, ' ');

    for (size_t i = 0; i < HM_COUNT(codes); i++)
        if (hm_str_is(code, codes[i]))
            return true;
    return false;
}

static bool refused(hm_redis *redis, const hm_resp *reply, hm_error *err)
{
    bool passing = is_outage(reply->text) || hm_str_starts(reply->text, HM_STR("OOM "));

    hm_redis_disconnect(redis);
    return hm_fail(err, passing ? HM_UNAVAILABLE : HM_FAILED, "Redis at %s answered: %s",
                   redis->url.name, reply->text.ptr);
}

static struct known_script *script_being_loaded(hm_redis *redis, uint64_t command)
{
    for (size_t i = 0; redis->loading && i < redis->script_count; i++)
        if (redis->scripts[i].load == command)
            return &redis->scripts[i];
    return NULL;
}

bool hm_redis_receive_any(const hm_resp **out, hm_redis *redis, hm_arena *arena, hm_error *err)
{
    const hm_resp *reply = NULL;
    struct known_script *known;

    if (!hm_redis_flush(redis, err))
        return false;
    redis->reply_arena = arena;
    do {
        if (!read_reply(&reply, redis, err))
            return false;
        known = script_being_loaded(redis, redis->received++);
        if (reply->type == HM_RESP_ERROR && (known || is_outage(reply->text)))
            return refused(redis, reply, err);
        if (known && reply->text.len < sizeof known->sha && reply->text.ptr) {
            memcpy(known->sha, reply->text.ptr, reply->text.len);
            redis->loading--;
        }
    } while (known);
    if (out)
        *out = reply;
    return true;
}

bool hm_redis_receive(const hm_resp **out, hm_redis *redis, hm_arena *arena, hm_error *err)
{
    const hm_resp *reply;

    if (!hm_redis_receive_any(&reply, redis, arena, err))
        return false;
    if (reply->type == HM_RESP_ERROR)
        return refused(redis, reply, err);
    if (out)
        *out = reply;
    return true;
}

bool hm_redis_drain(hm_redis *redis, size_t count, hm_arena *arena, hm_error *err)
{
    while (count--)
        if (!hm_redis_receive(NULL, redis, arena, err))
            return false;
    return true;
}

bool hm_redis_subscribe(hm_redis *redis, hm_strs channels, hm_arena *arena, hm_error *err)
{
    const hm_resp *reply;

    if (redis->subscribed)
        return true;
    if (!hm_redis_connect(redis, err))
        return false;

    hm_words *command = new_command(redis);
    hm_words_str(command, HM_STR("SUBSCRIBE"));
    HM_EACH (channel, channels)
        hm_words_str(command, *channel);
    hm_redis_queue_words(redis, command);
    if (!hm_redis_receive_any(&reply, redis, arena, err))
        return false;
    if (reply->type == HM_RESP_ERROR)
        return hm_str_starts(reply->text, HM_STR("OOM ")) || refused(redis, reply, err);
    redis->subscribed = true;
    return hm_redis_drain(redis, channels.count - 1, arena, err);
}

bool hm_redis_is_subscribed(const hm_redis *redis)
{
    return redis->subscribed;
}

bool hm_redis_call(const hm_resp **out, hm_redis *redis, hm_arena *arena, hm_error *err,
                   const char *pattern, ...)
{
    va_list args;

    va_start(args, pattern);
    vqueue(redis, pattern, &args);
    va_end(args);
    return hm_redis_receive(out, redis, arena, err);
}

bool hm_redis_eval(const hm_resp **out, hm_redis *redis, const hm_script *script,
                   const hm_words *keys, const hm_words *args, hm_arena *arena, hm_error *err)
{
    hm_redis_queue_script(redis, script, keys, args);
    return hm_redis_receive(out, redis, arena, err);
}
