#include "supervisor/exporter.h"

#include "common/clock.h"
#include "common/consumer.h"
#include "common/json.h"
#include "common/serve.h"
#include "engine/observe/meter.h"

#include <curl/curl.h>
#include <poll.h>

enum {
    REQUEST_BYTES = 1024 * 1024, /* well below what collectors accept */
    ANSWER_MS = 10000,
    FIRST_PAUSE_MS = 100,
    LONGEST_PAUSE_MS = 2000,
    FLUSH_MS = 1000,
};

typedef struct exporter {
    hm_process *process;
    hm_store store;
    hm_consumer consumer;
    hm_meter meter;
    hm_arena arena;
    CURL *curl;
    struct curl_slist *headers;
    bool complained; /* and nothing has been delivered since */
    bool redis_failed;
    hm_error redis_error;
} exporter;

/* Keeps the lease while the collector takes its time. False once there is no point in waiting. */
static bool carry_on(exporter *self)
{
    self->redis_failed =
        self->redis_failed || !hm_consumer_beat(&self->consumer, &self->arena, &self->redis_error);
    return !self->redis_failed && !hm_process_stopping(self->process);
}

static int on_progress(void *self, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                       curl_off_t sent)
{
    (void)to_get;
    (void)got;
    (void)to_send;
    (void)sent;
    return !carry_on(self);
}

static size_t ignore_body(const char *bytes, size_t size, size_t count, void *unused)
{
    (void)bytes;
    (void)unused;
    return size * count;
}

static bool open_curl(exporter *self, hm_error *err)
{
    const hm_config *config = self->process->config;

    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK || !(self->curl = curl_easy_init()))
        return hm_fail(err, HM_FAILED, "libcurl could not be set up");
    self->headers = curl_slist_append(NULL, "Content-Type: application/json");
    self->headers = curl_slist_append(self->headers, "Expect:");
    HM_EACH (header, config->telemetry.headers)
        self->headers = curl_slist_append(self->headers, *header);
    curl_easy_setopt(self->curl, CURLOPT_URL, config->telemetry.endpoint);
    curl_easy_setopt(self->curl, CURLOPT_HTTPHEADER, self->headers);
    curl_easy_setopt(self->curl, CURLOPT_USERAGENT, "hotmesh/" PACKAGE_VERSION);
    curl_easy_setopt(self->curl, CURLOPT_TIMEOUT_MS, (long)ANSWER_MS);
    curl_easy_setopt(self->curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(self->curl, CURLOPT_WRITEFUNCTION, ignore_body);
    curl_easy_setopt(self->curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(self->curl, CURLOPT_XFERINFODATA, self);
    curl_easy_setopt(self->curl, CURLOPT_NOPROGRESS, 0L);
    if (config->telemetry.ca_file)
        curl_easy_setopt(self->curl, CURLOPT_CAINFO, config->telemetry.ca_file);
    return true;
}

/* HM_UNAVAILABLE is worth trying again. No message has the URL, which may hold a secret. */
static bool post(exporter *self, hm_str body, hm_error *err)
{
    long status = 0;

    curl_easy_setopt(self->curl, CURLOPT_POSTFIELDSIZE, (long)body.len);
    curl_easy_setopt(self->curl, CURLOPT_POSTFIELDS, body.ptr);

    CURLcode code = curl_easy_perform(self->curl);
    if (code != CURLE_OK)
        return hm_fail(err, HM_UNAVAILABLE, "cannot reach the collector of traces: %s",
                       curl_easy_strerror(code));
    curl_easy_getinfo(self->curl, CURLINFO_RESPONSE_CODE, &status);
    return status / 100 == 2 ||
           hm_fail(err,
                   status == 429 || (status >= 502 && status <= 504) ? HM_UNAVAILABLE : HM_FAILED,
                   "the collector of traces answered with status %ld", status);
}

static void report(exporter *self, const hm_error *failure)
{
    if (failure && !self->complained)
        hm_log(HM_WARN, "%s; %s", failure->message,
               failure->code == HM_UNAVAILABLE ? "trying again, and dropping spans that do not fit"
                                               : "those spans are lost");
    else if (!failure && self->complained)
        hm_log(HM_INFO, "the collector of traces takes spans again");
    self->complained = failure != NULL;
}

/* Tries until the collector has taken the request or refused it. False if it has to give up. */
static bool deliver(hm_span_fate *fate, exporter *self, hm_str body)
{
    struct pollfd signals = { .fd = self->process->signal_fd, .events = POLLIN };
    hm_error failure;

    for (int pause_ms = FIRST_PAUSE_MS;; pause_ms = HM_MIN(pause_ms * 2, LONGEST_PAUSE_MS)) {
        bool taken = post(self, body, &failure);

        if (!taken && !carry_on(self))
            return false;
        report(self, taken ? NULL : &failure);
        *fate = taken ? HM_SPANS_EXPORTED : HM_SPANS_REFUSED;
        if (taken || failure.code != HM_UNAVAILABLE)
            return true;
        poll(&signals, 1, pause_ms);
    }
}

/* Wraps the batch's first parcels as one request, and leaves only those in the batch. */
static hm_str make_request(int64_t *count, exporter *self, hm_batch *batch)
{
    hm_buf body = { .arena = &self->arena };
    size_t used = 0;

    hm_buf_puts(&body, "{\"resourceSpans\":[{\"resource\":{\"attributes\":["
                       "{\"key\":\"service.name\",\"value\":{\"stringValue\":");
    hm_json_quote(&body, hm_str_of(self->process->config->telemetry.service));
    hm_buf_puts(&body, "}}]},\"scopeSpans\":[{\"scope\":{\"name\":\"hotmesh\",\"version\":"
                       "\"" PACKAGE_VERSION "\"},\"spans\":[");
    for (*count = 0; used < batch->entries.count && body.len < REQUEST_BYTES; used++) {
        for (hm_str rest = batch->entries.items[used].text; rest.len; ++*count) {
            hm_buf_puts(&body, *count ? "," : "");
            hm_buf_add(&body, hm_str_cut(&rest, '\n'));
        }
    }
    hm_buf_puts(&body, "]}]}]}");
    batch->entries.count = used;
    return hm_buf_str(&body);
}

static bool export_batch(exporter *self, hm_batch *batch, hm_error *err)
{
    hm_span_fate fate;
    int64_t count;

    if (deliver(&fate, self, make_request(&count, self, batch)))
        hm_meter_series(&self->meter, HM_OF_SPANS, HM_NO_STR, HM_NO_STR)->cells[fate] += count;
    else
        batch = NULL; /* it stays in the log, for whoever comes next */
    if (self->redis_failed) {
        *err = self->redis_error;
        return false;
    }
    if (batch)
        hm_consumer_commit(&self->consumer, batch, 1, &self->arena);
    return true;
}

static bool session(void *state, hm_error *err)
{
    exporter *self = state;
    int64_t flush_ms = 0;
    hm_round round;

    self->redis_failed = false;
    hm_consumer_reset(&self->consumer);
    hm_consumer_add_log(&self->consumer, HM_TELEMETRY_LOG, 0);
    if (!hm_consumer_join(&self->consumer, &self->arena, err))
        return false;
    hm_process_ready(self->process, true);
    while (!hm_process_stopping(self->process)) {
        hm_arena_reset(&self->arena);
        if (!hm_consumer_read(&round, &self->consumer, &self->arena, err))
            return false;
        if (round.now_us && !hm_ms_until(flush_ms)) {
            flush_ms = hm_monotonic_ms() + FLUSH_MS;
            if (!hm_meter_flush(&self->meter, &self->store, &self->arena, err))
                return false;
        }
        HM_EACH (batch, round.batches)
            if (!export_batch(self, batch, err))
                return false;
    }
    return true;
}

bool hm_exporter_run(hm_process *process, hm_error *err)
{
    exporter self = { .process = process };
    hm_error ignored;

    hm_consumer_init(&self.consumer, process, &self.store, HM_EXPORTER_ROLE);

    bool ok = open_curl(&self, err) && hm_serve(process, &self.store, session, &self, err);
    hm_consumer_close(&self.consumer);
    if (ok && hm_redis_fd(self.store.redis) >= 0)
        hm_meter_flush(&self.meter, &self.store, &self.arena, &ignored);
    hm_store_close(&self.store);
    hm_meter_clear(&self.meter);
    hm_arena_free(&self.arena);
    curl_easy_cleanup(self.curl);
    curl_slist_free_all(self.headers);
    curl_global_cleanup();
    return ok;
}
