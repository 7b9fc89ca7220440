/*
 * deploy.h - hm_deploy for a caller that compiles the manifest itself, to show the whole report.
 */
#ifndef HM_CLIENT_ADMIN_DEPLOY_H
#define HM_CLIENT_ADMIN_DEPLOY_H

#include "common/config/settings.h"
#include "engine/model/model.h"

#include <hotmesh/client.h>

/* Adds the deployment's warnings to the report. The result lists all the report's warnings. */
bool hm_deploy_model(const char **out, hm_client *client, const hm_model *model, hm_report *report,
                     bool activate, hm_error *err);

/* Adds a warning for each part of the manifest that cannot work with these settings. */
void hm_warn_of_settings(hm_report *report, const hm_model *model, const hm_settings *settings);

typedef struct hm_version_name {
    hm_str hash, label;
} hm_version_name;

/* Within a client's call: finds a deployed version by its hash, or else by its label. */
bool hm_find_version(hm_version_name *out, hm_client *client, hm_str name, hm_error *err);

/* [{"severity", "file", "line"?, "column"?, "message"}], in the report's arena. */
hm_value hm_report_value(const hm_report *report);

/* The result of `check`: {"app", "version", "warnings"}. It borrows from the model. */
hm_value hm_report_summary(const hm_report *report, const hm_model *model);

#endif
