/* Everything that this file exports is a member of `Types`. */
export type { Logger } from '../base/log';
export type { Duration, EventSink, Failure, SystemEvent } from '../base/types';
export type { WorkflowClient } from '../durable/client';
export type { Match, Page } from '../durable/entity-queries';
export type { Execution, ExecutionEvent, ExecutionOptions } from '../durable/execution';
export type {
  ActivityCall, ActivityInboundCallsInterceptor, WorkflowInboundCallsInterceptor,
  WorkflowOutboundCallsInterceptor,
} from '../durable/interceptors';
export type { PayloadCodec } from '../durable/payloads';
export type {
  ExportOptions, JobExport, JobHistory, JobState, TimelineEntry,
} from '../durable/timeline';
export type * from '../durable/types';
export type * from '../escalations/types';
export type {
  BulkCommand, BulkOptions, BulkResult, DeadLetter, HotMeshConfig, HotMeshWorker, JobCounts,
  JobDescription, JobFilter, JobInterruptOptions, JobListOptions, JobMessageCallback, JobOutput,
  JobPage, JobStateName, JobSummary, Precedence, ProgressReport, Schedule, StartControl, StreamData,
  StreamDataResponse, TaskContext, Trend, WorkerCallback,
} from '../graphs/types';
export { StreamStatus } from '../graphs/types';
export type { ConnectionConfig } from '../transport/connection';
