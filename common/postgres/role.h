/*
 * role.h - what the roles that use Postgres share: connecting, and reporting an outage.
 */
#ifndef HM_POSTGRES_ROLE_H
#define HM_POSTGRES_ROLE_H

#include "common/postgres/postgres.h"
#include "common/process/process.h"

/*
 * hm_postgres_new for the configuration's server. A signal ends a wait for it, and the role is
 * reported as alive during one.
 */
bool hm_role_postgres_new(hm_postgres **out, hm_process *process, int64_t timeout_ms,
                          hm_error *err);

/*
 * Reports that the role is not ready. It logs an outage once, and again whenever Postgres refuses
 * with another message. *logged is the last error that it logged: the caller sets its code to 0
 * when the outage is over.
 */
void hm_role_postgres_failed(hm_error *logged, hm_process *process, const hm_postgres *pg,
                             const hm_error *cause, const char *consequence);

#endif
