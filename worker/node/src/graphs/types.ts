/* The options and results of the HotMesh client. See docs/reference/hotmeshctl.md. */
import type { TraceContext } from '../base/tracing';
import type { Data, Duration, EventSink, Failure, Fields } from '../base/types';
import type { ServingOptions } from '../tasks/serving';
import type { ConnectionConfig } from '../transport/connection';
import type { JobOutput } from '../transport/results';

export type { JobOutput };

export interface HotMeshConfig extends Fields, ServingOptions {
  appId: string;
  connection?: ConnectionConfig;
  /** Only its `connection` is read, because the engine runs in the server. */
  engine?: Fields & { connection?: ConnectionConfig };
  workers?: HotMeshWorker[];
  /** Receives the escalations that the app's jobs raise, and those that `interrupt` cancels. */
  events?: EventSink;
  guid?: string;
}

/* Workers */

export interface HotMeshWorker extends Fields {
  topic: string;
  callback: WorkerCallback;
  connection?: ConnectionConfig;
  /** The most tasks of the topic that this process runs at once. */
  concurrency?: number;
}

export const StreamStatus = { SUCCESS: 'success', PENDING: 'pending', ERROR: 'error' } as const;
export type StreamStatus = typeof StreamStatus[keyof typeof StreamStatus];

/** A task. Its `metadata` has `jid`, the job's id, and `aid`, the activity's. */
export interface StreamData<T = Fields> {
  metadata: Fields;
  data: T;
}

/** A reply. That of an error has its `message` in `data`. */
export interface StreamDataResponse<T = Data> {
  metadata?: Fields;
  data?: T;
  status?: StreamStatus;
  code?: number;
}

export interface TaskContext {
  /** The idempotency key, which is the same in every attempt. */
  readonly key: string;
  /** Counts from 1. */
  readonly attempt: number;
  /** Aborts when the task times out, its job is stopped, or the worker gives the task up. */
  readonly signal: AbortSignal;
  /** The last progress of an earlier attempt. */
  readonly checkpoint: Data;
  progress(value: unknown): Promise<void>;
}

type Reply = StreamDataResponse | null | void;
export type WorkerCallback = (task: StreamData<Data>, context: TaskContext) =>
  Reply | Promise<Reply>;

/* Jobs */

/** Where a job's tasks stand among the others of their topic. */
export interface Precedence {
  /** From 1 (first) to 5. The default is 3. */
  priority?: number;
  /** The keys of one priority take turns, by weight. */
  fairness?: { key?: string; weight?: number };
}

/** What graphs and workflows alike take at their start. */
export interface StartControl extends Precedence {
  /** What to do if the id is in use. The default is `fail`, or with a `signal` it is `use`. */
  ifExists?: 'fail' | 'use' | 'replace';
  /** Signals the job, and starts it only if it is not running. */
  signal?: { id: string; data?: Data };
}

export interface StartOptions extends StartControl, TraceContext, Fields {
  id?: string;
  /** The seconds for which the ended job is kept, or text such as `"7d"`. -1 is for ever. */
  expire?: number | string;
  /** Only reserves the id, for that many seconds. */
  pending?: number | string;
  search?: Fields;
  /** Fields whose names start with `-`. */
  marker?: Fields;
}

export interface RunOptions extends StartOptions {
  /** Stops waiting after this time, with code 504. The job goes on. */
  timeout?: Duration;
}

export interface JobInterruptOptions extends Fields {
  /** The message of the job's error. */
  reason?: string;
  /** The default is 410. */
  code?: number;
  stack?: string;
  /** With `false` the job ends without an error. */
  throw?: boolean;
  /** Also interrupts the job's dependents. */
  descend?: boolean;
  /** Resolves even if the job has ended or is unknown. */
  suppress?: boolean;
  /** The seconds for which the job is kept. */
  expire?: number | string;
}

export type JobMessageCallback = (topic: string, job: JobOutput) => unknown;

export type JobStateName =
  'running' | 'done' | 'failed' | 'interrupted' | 'pending' | 'stuck' | 'paused';

export interface JobFilter {
  topic?: string;
  state?: JobStateName;
  /** These four match the jobs whose input, data, entity or search fields contain the value. */
  input?: Data;
  data?: Data;
  entity?: Data;
  search?: Fields;
  /** The `entity` label that the job was started with. */
  label?: string;
  /** Comparisons on the entity, such as `{'user.age': {$gte: 18}}`. */
  where?: Fields;
  /** A part of the error's message. */
  error?: string;
  idPrefix?: string;
  parent?: string;
  /** When the job started: a time, or a duration before now such as `"2h"`. */
  since?: Date | string;
  until?: Date | string;
}

export interface JobListOptions {
  /** Counts all the matches, and not only the first 10,000 of a search. */
  count?: boolean;
  /** The default is 50, and the most is 1,000. */
  limit?: number;
  /** The `next` of the previous page. */
  after?: string | null;
}

export interface JobSummary extends Fields {
  jid: string;
  topic: string;
  state: JobStateName;
  created: string;
  error?: Failure;
}

export interface JobPage {
  jobs: JobSummary[];
  next: string | null;
  /** The matches of a search, on all its pages. */
  count?: number;
  /** Counting has stopped at 10,000. */
  count_capped?: boolean;
  /** History is unavailable, so only the jobs in Redis are covered. */
  partial?: boolean;
}

type StateCounts = Partial<Record<JobStateName, number>>;

export interface JobCounts {
  states: StateCounts;
  topics: Record<string, StateCounts>;
  partial?: boolean;
}

export type BulkCommand = 'cancel' | 'retry' | 'interrupt' | 'scrub' | 'pause' | 'resume';

/** The filters, and the options of the single command. */
export interface BulkOptions extends JobFilter,
  Pick<JobInterruptOptions, 'reason' | 'code' | 'stack' | 'throw' | 'descend' | 'expire'> {
  /** For `retry`. */
  from?: string | number;
  /** Lists the jobs, and changes nothing. */
  dryRun?: boolean;
  /** Called after each page of up to 1,000 jobs, with the number of jobs so far. */
  onProgress?(done: number): unknown;
}

export interface BulkResult {
  jid: string;
  /** Why this job refused the command. A dry run leaves it out. */
  error?: Failure;
}

export interface JobDescription extends JobSummary {
  open: (Fields & { activity: string; attempt: number; waiting_for: string })[];
}

export interface ProgressReport extends Fields {
  activity: string;
  run: number;
  attempt: number;
  progress: Data;
  at: string;
}

/* The app as a whole */

export interface Deployment {
  app: string;
  version: string;
  active?: boolean;
  warnings?: string[];
}

export interface StatsQuery {
  /** A sample payload, from which the trigger's `stats.key` is computed. */
  data?: Fields;
  start?: string;
  end?: string;
  range?: string;
  sparse?: boolean;
}

export interface ThrottleOptions {
  /** The milliseconds to pause before each task or event. 0 lifts it, and -1 stops all work. */
  throttle: number;
  topic?: string;
  guid?: string;
}

export interface Schedule extends Fields {
  topic: string;
  cron: string;
  paused: boolean;
  next: string | null;
  last: string | null;
}

export interface BuildChange {
  app: string;
  build: string;
  workflows: string[];
  moved?: number;
}

export interface DeadLetter extends Fields {
  id: string;
  app: string;
  kind: string;
  reason: string;
  message: Data;
}

export interface Trend {
  step_ms: number;
  points: (Fields & { started: number; done: number; failed: number })[];
}
