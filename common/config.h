/*
 * config.h - hotmesh.conf, read and checked.
 *
 * Every default is filled in and every path is absolute, so no reader decides anything.
 *
 * Ownership: a configuration owns all that it points to.
 */
#ifndef HM_CONFIG_H
#define HM_CONFIG_H

#include "common/settings.h"

typedef HM_VECTOR(const char *) hm_names;

typedef enum hm_protocol { HM_PROTOCOL_ONCE, HM_PROTOCOL_LINES } hm_protocol;

typedef struct hm_worker_config {
    const char *name; /* default: its first topic */
    const char *app;
    hm_names topics;
    hm_names command; /* the program and its arguments */
    hm_names env;     /* NAME=VALUE, added to the inherited environment */
    const char *directory;
    const char *user; /* whom the command runs as, or NULL */
    hm_protocol protocol;
    int concurrency, processes;
} hm_worker_config;

typedef struct hm_config {
    hm_arena arena;
    const char *path;
    const char *data_dir;
    const char *space; /* the `namespace` setting */
    int partitions;    /* of a namespace that is new; an existing one keeps its own */
    struct {
        const char *url; /* the embedded server's too, and with any password in it */
        bool embedded;
    } redis;
    hm_names apps;
    int engine_processes;
    HM_VECTOR(hm_worker_config) workers;
    int64_t stop_timeout_ms;
    int64_t reclaim_delay_ms; /* before a task is taken from a worker that sends no heartbeat */
    hm_settings settings;
} hm_config;

/* The error names the file and the line. The caller frees *out, whatever the result. */
bool hm_config_load(hm_config *out, const char *path, hm_error *err);
void hm_config_free(hm_config *config);

/* $HOTMESH_CONF, else ./hotmesh.conf, else the installed file; NULL if there is none. */
const char *hm_config_find(void);

#endif
