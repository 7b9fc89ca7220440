# Only the supervisor runs the trace exporter, so libcore does not link libcurl.
hotmesh_supervisor_LDADD += $(CURL_LIBS)
hotmesh_supervisor_SOURCES += \
	engine/telemetry/exporter.c engine/telemetry/exporter.h

libcore_la_SOURCES += \
	engine/apps.c engine/apps.h \
	engine/control_stream.c \
	engine/engine.c engine/engine.h \
	engine/partition.c engine/partition.h \
	engine/quarantine.c engine/quarantine.h \
	engine/throttle.c engine/throttle.h \
	engine/client/archive.c engine/client/archive.h \
	engine/client/call_key.c engine/client/call_key.h \
	engine/client/actor.c engine/client/actor.h \
	engine/client/client.c engine/client/client.h \
	engine/client/load_job.c \
	engine/client/requests.c engine/client/requests.h \
	engine/client/send.c \
	engine/client/start.c \
	engine/client/start_conflict.c engine/client/start_conflict.h \
	engine/client/start_script.c engine/client/start_script.h \
	engine/client/wait.c \
	engine/client/admin/bulk.c engine/client/admin/bulk.h \
	engine/client/admin/builds.c \
	engine/client/admin/dead_letters.c \
	engine/client/admin/deploy.c engine/client/admin/deploy.h \
	engine/client/admin/erase.c engine/client/admin/erase.h \
	engine/client/admin/job_commands.c \
	engine/client/admin/partitions.c \
	engine/client/admin/quorum.c \
	engine/client/admin/report.c \
	engine/client/admin/schedules.c \
	engine/client/admin/scrub.c \
	engine/client/admin/workflows.c \
	engine/client/read/builds.c engine/client/read/builds.h \
	engine/client/read/counts.c engine/client/read/counts.h \
	engine/client/read/describe.c \
	engine/client/read/describe_joins.c \
	engine/client/read/export.c \
	engine/client/read/export_format.c engine/client/read/export_format.h \
	engine/client/read/export_workflow.c \
	engine/client/read/history.c engine/client/read/history.h \
	engine/client/read/ids.c \
	engine/client/read/job_filter.c engine/client/read/job_filter.h \
	engine/client/read/jobs.c \
	engine/client/read/progress.c \
	engine/client/read/queues.c \
	engine/client/read/runs.c engine/client/read/runs.h \
	engine/client/read/state.c \
	engine/client/read/stats.c \
	engine/client/read/stats_query.c engine/client/read/stats_query.h \
	engine/client/read/trend.c engine/client/read/trend.h \
	engine/client/read/watch.c \
	engine/doctor/checks.c engine/doctor/checks.h \
	engine/doctor/counters.c \
	engine/doctor/doctor.c engine/doctor/doctor.h \
	engine/doctor/history_checks.c \
	engine/doctor/job_checks.c \
	engine/doctor/pending_events.c \
	engine/doctor/scan.c \
	engine/doctor/servers.c \
	engine/expr/append.c engine/expr/append.h \
	engine/expr/collate.c \
	engine/expr/compile.c \
	engine/expr/convert.c engine/expr/convert.h \
	engine/expr/cron.c engine/expr/cron.h \
	engine/expr/date.c engine/expr/date.h \
	engine/expr/eval.c \
	engine/expr/expr.h \
	engine/expr/fn_array.c \
	engine/expr/fn_date.c \
	engine/expr/fn_json.c \
	engine/expr/fn_math.c \
	engine/expr/fn_number.c \
	engine/expr/fn_object.c \
	engine/expr/fn_operators.c \
	engine/expr/fn_sequence.c \
	engine/expr/fn_string.c \
	engine/expr/function.c engine/expr/function.h \
	engine/expr/regex.c engine/expr/regex.h \
	engine/expr/regex_translate.c \
	engine/expr/runtime.c engine/expr/runtime.h \
	engine/expr/tree.h \
	engine/expr/utf16.c engine/expr/utf16.h \
	engine/health/build_probe.c \
	engine/health/history_probe.c \
	engine/health/postgres_probe.c \
	engine/health/probe.h \
	engine/health/problem.c engine/health/problem.h \
	engine/health/redis_probe.c \
	engine/health/work_probe.c \
	engine/job/actions.c engine/job/actions.h \
	engine/job/buffered.c engine/job/buffered.h \
	engine/job/archive.c engine/job/archive.h \
	engine/job/builds.c engine/job/builds.h \
	engine/job/codec.c engine/job/codec.h \
	engine/job/decision.h \
	engine/job/event.c engine/job/event.h \
	engine/job/expiry.c engine/job/expiry.h \
	engine/job/failure.c engine/job/failure.h \
	engine/job/fields.c engine/job/fields.h \
	engine/job/job_data.c \
	engine/job/job_result.c \
	engine/job/job_txn.c engine/job/job_txn.h \
	engine/job/join_state.c engine/job/join_state.h \
	engine/job/journal.h \
	engine/job/lineage.c engine/job/lineage.h \
	engine/job/list_state.c engine/job/list_state.h \
	engine/job/long_keys.c engine/job/long_keys.h \
	engine/job/notice.c engine/job/notice.h \
	engine/job/permit.c engine/job/permit.h \
	engine/job/precedence.c engine/job/precedence.h \
	engine/job/public_task.c engine/job/public_task.h \
	engine/job/record.c engine/job/record.h \
	engine/job/signal_format.c engine/job/signal_format.h \
	engine/job/size.c engine/job/size.h \
	engine/job/start_request.c engine/job/start_request.h \
	engine/job/stats.c engine/job/stats.h \
	engine/job/step_inputs.c engine/job/step_inputs.h \
	engine/job/step_request.c engine/job/step_request.h \
	engine/job/symbols.c engine/job/symbols.h \
	engine/job/ticket.c engine/job/ticket.h \
	engine/job/trace.c engine/job/trace.h \
	engine/job/workflow_history.c engine/job/workflow_history.h \
	engine/model/activity.c \
	engine/model/backoff.c engine/model/backoff.h \
	engine/model/compiler.h \
	engine/model/diagnostics.c engine/model/diagnostics.h \
	engine/model/diagram.c engine/model/diagram.h \
	engine/model/each.c \
	engine/model/escalation.c \
	engine/model/exclusion.c \
	engine/model/graph.c \
	engine/model/job_spec.c engine/model/job_spec.h \
	engine/model/join.c \
	engine/model/keys.c \
	engine/model/limit.c \
	engine/model/precedence.c engine/model/precedence.h \
	engine/model/topics.c \
	engine/model/loader.c engine/model/loader.h \
	engine/model/manifest.c \
	engine/model/mapping.c \
	engine/model/model.c engine/model/model.h \
	engine/model/notice_set.c \
	engine/model/node.c engine/model/node.h \
	engine/model/path_members.c \
	engine/model/paths.c \
	engine/model/reachability.c \
	engine/model/retry.c \
	engine/model/scalar.c \
	engine/model/schedule.c \
	engine/model/schema.c \
	engine/model/start_policy.c \
	engine/model/stats.c \
	engine/model/transition.c \
	engine/model/workflow.c \
	engine/model/yaml_reader.c \
	engine/queue/backlog.c engine/queue/backlog.h \
	engine/queue/backlog_report.c engine/queue/backlog_report.h \
	engine/queue/http_workers.c engine/queue/http_workers.h \
	engine/queue/leases.c engine/queue/leases.h \
	engine/queue/job_keys.h \
	engine/queue/progress.c engine/queue/progress.h \
	engine/queue/queue.c engine/queue/queue.h \
	engine/queue/releaser.c engine/queue/releaser.h \
	engine/queue/reply.c engine/queue/reply.h \
	engine/queue/reply_token.c engine/queue/reply_token.h \
	engine/queue/reply_writer.c engine/queue/reply_writer.h \
	engine/schema/equal.c \
	engine/schema/formats.c \
	engine/schema/schema.h \
	engine/schema/unevaluated.c \
	engine/schema/validate.c engine/schema/validator.h \
	engine/step/events.c engine/step/events.h \
	engine/step/inputs.c engine/step/inputs.h \
	engine/step/notices.c \
	engine/step/schedule.c \
	engine/step/spawn.c \
	engine/step/step.c engine/step/step.h \
	engine/step/trigger.c engine/step/trigger.h \
	engine/step/core/commands.c \
	engine/step/core/event_buffer.c engine/step/core/event_buffer.h \
	engine/step/core/idempotency.c engine/step/core/idempotency.h \
	engine/step/core/job_maps.c \
	engine/step/core/job_type.h \
	engine/step/core/journal.c \
	engine/step/core/open_runs.c \
	engine/step/core/response.c engine/step/core/response.h \
	engine/step/core/retention.c engine/step/core/retention.h \
	engine/step/core/scope.c engine/step/core/scope.h \
	engine/step/core/spec.c engine/step/core/spec.h \
	engine/step/core/stuck.c engine/step/core/stuck.h \
	engine/step/core/turn.c engine/step/core/turn.h \
	engine/step/graph/activities.h \
	engine/step/graph/advance.c engine/step/graph/advance.h \
	engine/step/graph/cycle.c \
	engine/step/graph/each.c \
	engine/step/graph/enter.c \
	engine/step/graph/graph.c engine/step/graph/graph.h \
	engine/step/graph/hook.c \
	engine/step/graph/interrupt.c \
	engine/step/graph/join.c \
	engine/step/graph/race.c \
	engine/step/graph/retry.c \
	engine/step/graph/signal.c \
	engine/step/run/archive.c engine/step/run/archive.h \
	engine/step/run/admission.c engine/step/run/admission.h \
	engine/step/run/attempt.c engine/step/run/attempt.h \
	engine/step/run/backoff.c \
	engine/step/run/cancel.c engine/step/run/cancel.h \
	engine/step/run/child.c \
	engine/step/run/compensate.c engine/step/run/compensate.h \
	engine/step/run/dependents.c engine/step/run/dependents.h \
	engine/step/run/early_result.c engine/step/run/early_result.h \
	engine/step/run/ending.c engine/step/run/ending.h \
	engine/step/run/escalation.c \
	engine/step/run/finish.c engine/step/run/finish.h \
	engine/step/run/kept_signals.c engine/step/run/kept_signals.h \
	engine/step/run/limit.c engine/step/run/limit.h \
	engine/step/run/outcome.c engine/step/run/outcome.h \
	engine/step/run/pause.c engine/step/run/pause.h \
	engine/step/run/reply.c \
	engine/step/run/retry.c engine/step/run/retry.h \
	engine/step/run/precedence.c engine/step/run/precedence.h \
	engine/step/run/size_limit.c \
	engine/step/run/task.c \
	engine/step/run/timeouts.c engine/step/run/timeouts.h \
	engine/step/run/wait.c engine/step/run/wait.h \
	engine/step/run/wake.c \
	engine/step/run/withdraw.c \
	engine/step/workflow/cancel.c \
	engine/step/workflow/continuation.c \
	engine/step/workflow/entity.c \
	engine/step/workflow/function.c \
	engine/step/workflow/hooks.c \
	engine/step/workflow/move.c engine/step/workflow/move.h \
	engine/step/workflow/outcomes.c \
	engine/step/workflow/outward.c \
	engine/step/workflow/policy.c \
	engine/step/workflow/retry.c \
	engine/step/workflow/steps.c \
	engine/step/workflow/unseen_signals.c \
	engine/step/workflow/workflow.c engine/step/workflow/workflow.h \
	engine/store/archive.c engine/store/archive.h \
	engine/store/builds.c engine/store/builds.h \
	engine/store/builds_read.c \
	engine/store/catalog.c engine/store/catalog.h \
	engine/store/channels.c engine/store/channels.h \
	engine/store/engine_role.h \
	engine/store/handlers.h \
	engine/store/keys.c engine/store/keys.h \
	engine/store/limit_queue.c engine/store/limit_queue.h \
	engine/store/load.c engine/store/load.h \
	engine/store/load_history.c engine/store/load_history.h \
	engine/store/measures.c engine/store/measures.h \
	engine/store/plan.c engine/store/plan.h \
	engine/store/prune.c engine/store/prune.h \
	engine/store/register.c engine/store/register.h \
	engine/store/schedule_state.c engine/store/schedule_state.h \
	engine/store/ticket_queue.c engine/store/ticket_queue.h \
	engine/store/waits.c engine/store/waits.h \
	engine/store/worker_settings.c engine/store/worker_settings.h \
	engine/store/worker_topics.c engine/store/worker_topics.h \
	engine/telemetry/meter.c engine/telemetry/meter.h \
	engine/telemetry/observer.c engine/telemetry/observer.h \
	engine/telemetry/resource.c \
	engine/telemetry/spans.c \
	engine/telemetry/trend.c engine/telemetry/trend.h

engine_lua = \
	engine/quarantine.lua \
	engine/client/call_key.lua \
	engine/client/send.lua \
	engine/client/start_conflict.lua \
	engine/client/start.lua \
	engine/doctor/running_counts.lua \
	engine/doctor/schedule.lua \
	engine/health/accepts.lua \
	engine/health/denied.lua \
	engine/queue/admit_suspect.lua \
	engine/queue/backlog.lua \
	engine/queue/backlog_report.lua \
	engine/queue/delete_consumer.lua \
	engine/queue/extend_lease.lua \
	engine/queue/give_back.lua \
	engine/queue/http_beat.lua \
	engine/queue/lanes.lua \
	engine/queue/list_http_worker.lua \
	engine/queue/outbox_ops.lua \
	engine/queue/read_throttled.lua \
	engine/queue/progress_read.lua \
	engine/queue/progress_store.lua \
	engine/queue/release.lua \
	engine/queue/remove.lua \
	engine/queue/reply.lua \
	engine/queue/task_secret.lua \
	engine/queue/topic_limits.lua \
	engine/store/builds.lua \
	engine/store/builds_count.lua \
	engine/store/deploy.lua \
	engine/store/escalation_events.lua \
	engine/store/prune.lua \
	engine/store/register.lua \
	engine/store/tasks.lua \
	engine/store/worker_settings.lua \
	engine/telemetry/meter.lua \
	engine/telemetry/span_batch.lua \
	engine/telemetry/trend.lua
BUILT_SOURCES += $(engine_lua:.lua=.inc)
EXTRA_DIST += $(engine_lua)

engine_sql = \
	engine/health/postgres_probe.sql
BUILT_SOURCES += $(engine_sql:.sql=.inc)
EXTRA_DIST += $(engine_sql)
