#include "escalation/schema/migrate.h"

#include "common/postgres/schema.h"

/* NOLINTBEGIN(readability-duplicate-include): several migrations end with grant_new_tables.sql */
static const unsigned char *const migrations[] = {
    (const unsigned char[]){
#include "escalation/sql/migrations/001_escalations.inc"
        '\0' },
    (const unsigned char[]){
#include "escalation/sql/migrations/002_wakes.inc"
        '\0' },
    (const unsigned char[]){
#include "escalation/sql/migrations/003_queues.inc"
#include "escalation/sql/migrations/grant_new_tables.inc"
        '\0' },
    (const unsigned char[]){
#include "escalation/sql/migrations/004_request_keys.inc"
#include "escalation/sql/migrations/grant_new_tables.inc"
        '\0' },
    (const unsigned char[]){
#include "escalation/sql/migrations/005_waits_by_job.inc"
        '\0' },
    (const unsigned char[]){
#include "escalation/sql/migrations/006_notices.inc"
#include "escalation/sql/migrations/grant_new_tables.inc"
        '\0' },
    (const unsigned char[]){
#include "escalation/sql/migrations/007_facet_claims.inc"
        '\0' },
};
/* NOLINTEND(readability-duplicate-include) */

/* A function in plain SQL must follow those that it calls. */
static const unsigned char functions_sql[] = {
/* clang-format off */
#include "escalation/sql/parameters.inc"
#include "escalation/sql/rows.inc"
#include "escalation/sql/pattern.inc"
#include "escalation/sql/formats.inc"
#include "escalation/sql/form_check.inc"
#include "escalation/sql/form.inc"
#include "escalation/sql/adopted.inc"
#include "escalation/sql/facets.inc"
#include "escalation/sql/locks.inc"
#include "escalation/sql/notices.inc"
#include "escalation/sql/events.inc"
#include "escalation/sql/as_user.inc"
#include "escalation/sql/wake.inc"
#include "escalation/sql/batch.inc"
#include "escalation/sql/accumulate.inc"
#include "escalation/sql/create.inc"
#include "escalation/sql/read.inc"
#include "escalation/sql/update.inc"
#include "escalation/sql/claim.inc"
#include "escalation/sql/resolve.inc"
#include "escalation/sql/gateway.inc"
#include "escalation/sql/outbox.inc"
#include "escalation/sql/settings.inc"
    /* clang-format on */
    '\0'
};

bool hm_escalation_connect(hm_postgres *pg, hm_error *err)
{
    static const hm_sql_schema schema = { "escalations", "installed", migrations,
                                          HM_COUNT(migrations), functions_sql };

    return hm_schema_connect(pg, &schema, err);
}
