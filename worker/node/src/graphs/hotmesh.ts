/*
 * The client of one app. Its calls on jobs work for graphs and workflows alike. Some take a topic
 * before the job's id, as in HotMesh for Node, and ignore it.
 */
import { readFile } from 'node:fs/promises';
import { hasCode } from '../base/failures';
import { stringify } from '../base/json';
import { outgoingTrace } from '../base/tracing';
import type { Data, Duration, EventSink, Fields } from '../base/types';
import { guid, optionalSeconds, retention } from '../base/util';
import { GetStateError, HotMeshError } from '../errors';
import { cancellingWaits, hearNewWaits } from '../escalations/waits';
import { ServiceGroup, shutdown } from '../tasks/serving';
import { shortForm } from '../transport/connection';
import { type App, Link, segment } from '../transport/server';
import { Builds, DeadLetters, Schedules } from './admin';
import { runBulk } from './bulk';
import { controlOf, filterOf, interruptionOf } from './parameters';
import { followProgress } from './progress';
import { resultOf } from './results';
import { literal, Subscriptions } from './subscriptions';
import type {
  BulkCommand, BulkOptions, BulkResult, Deployment, HotMeshConfig, JobCounts, JobDescription,
  JobFilter, JobInterruptOptions, JobListOptions, JobMessageCallback, JobOutput, JobPage,
  ProgressReport, RunOptions, StartOptions, StatsQuery, StreamDataResponse, StreamStatus,
  ThrottleOptions, Trend,
} from './types';
import { serviceOf } from './workers';

function connectionOf({ connection, engine, workers }: HotMeshConfig) {
  return connection ?? engine?.connection ?? workers?.[0]?.connection;
}

/** A manifest is given as its text, as the path of its file, or as an object. */
async function manifestText(manifest: string | Fields): Promise<string> {
  if (typeof manifest !== 'string') return stringify(manifest);
  return /^[^\n]*\.(ya?ml|json)$/i.test(manifest) ? readFile(manifest, 'utf8') : manifest;
}

export class HotMesh {
  static guid = guid;
  /** Stops every client and worker of the process. */
  static stop = shutdown;

  /** Resolves once the `workers` are taking tasks. */
  static async init(config: HotMeshConfig): Promise<HotMesh> {
    const hotMesh = new HotMesh(config);
    try {
      await hotMesh.#start(config);
    } catch (error) {
      await hotMesh.stop();
      throw error;
    }
    return hotMesh;
  }

  readonly appId: string;
  readonly guid: string;
  readonly schedules = new Schedules(() => this.#app);
  readonly builds = new Builds(() => this.#app);
  readonly deadLetters = new DeadLetters(() => this.#app);
  readonly #link: Link;
  readonly #events?: EventSink;
  readonly #stops: (() => unknown)[] = [];
  #subscriptions?: Subscriptions;

  /** Makes a client that opens nothing yet. Only `init` starts `workers`. */
  constructor(config: HotMeshConfig) {
    if (!config?.appId) throw new TypeError('a HotMesh client needs an appId');
    this.appId = config.appId;
    this.guid = config.guid ?? guid();
    this.#link = new Link(connectionOf(config));
    this.#events = config.events;
  }

  /** Ends this client's subscriptions, and resolves when its workers have drained. */
  async stop(): Promise<void> {
    this.#subscriptions?.close();
    await Promise.all(this.#stops.splice(0).map((stop) => stop()));
  }

  /** @internal */
  onStop(callback: () => unknown): void {
    this.#stops.push(callback);
  }

  /* Versions */

  /** Checks a manifest. A refusal has every mistake in its `details`. */
  async plan(manifest: string | Fields): Promise<Deployment> {
    return this.#app.http.retried({ path: '/v1/check', body: await manifestText(manifest) });
  }

  async deploy(manifest: string | Fields, options?: { activate?: boolean }): Promise<Deployment> {
    const { http, path } = this.#app;
    const body = await manifestText(manifest);
    return this.#subscribed.across(() =>
      http.change({ path: `${path}/versions`, query: { activate: options?.activate }, body }));
  }

  /** Starts new jobs on this version. `_delay` is ignored. */
  async activate(version: string | number, _delay?: number): Promise<boolean> {
    await this.#post(`versions/${segment(version)}/activate`);
    return true;
  }

  async versions(): Promise<Fields[]> {
    return (await this.#get('versions')).filter((row: Fields) => 'version' in row);
  }

  /* Starting jobs */

  /** Resolves to the job's id once the job is stored. The last two arguments are merged. */
  async pub(topic: string, data: Data = {}, options?: StartOptions | null,
    extended?: StartOptions): Promise<string> {
    const given = { ...options, ...extended };
    const { jid } = await this.#app.starts.start({
      topic, data, id: given.id, search: given.search, marker: given.marker,
      expire: retention(given.expire), pending: retention(given.pending), ...outgoingTrace(given),
      ...controlOf(given),
    });
    return jid;
  }

  /** Starts a job, and waits as `wait` does. By default there is no timeout. */
  async pubsub(topic: string, data: Data = {}, options?: RunOptions | null,
    timeout: Duration | undefined = options?.timeout): Promise<JobOutput> {
    const timeoutMs = Math.round((optionalSeconds(timeout) ?? 0) * 1000);
    const app = this.#app;
    return resultOf(app, await this.pub(topic, data, options), timeoutMs);
  }

  /** Resolves when the job has ended. A failure rejects, with `code`, `job_id` and the `job`. */
  async wait(jobId: string): Promise<JobOutput> {
    return resultOf(this.#app, jobId);
  }

  /* Subscriptions */

  /** Hears what jobs publish on `TOPIC`, or with `TOPIC.JOB` what one job does. */
  async sub(topic: string, callback: JobMessageCallback): Promise<void> {
    return this.psub(literal(topic), callback);
  }

  async unsub(topic: string, callback?: JobMessageCallback): Promise<void> {
    return this.punsub(literal(topic), callback);
  }

  /** The pattern is a glob, which must match `TOPIC` or `TOPIC.JOB`. */
  async psub(pattern: string, callback: JobMessageCallback): Promise<void> {
    return this.#subscribed.add(pattern, callback);
  }

  async punsub(pattern: string, callback?: JobMessageCallback): Promise<void> {
    this.#subscriptions?.remove(pattern, callback);
  }

  /* Reading jobs */

  getState(jobId: string): Promise<JobOutput>;
  getState(topic: string, jobId: string): Promise<JobOutput>;
  async getState(first: string, jobId = first): Promise<JobOutput> {
    return this.#app.read(jobId);
  }

  /** Above 0 while the job runs, 0 after its end, -1 while pending, and lower if interrupted. */
  async getStatus(jobId: string): Promise<number> {
    return (await this.#app.read(jobId, '/status')).status;
  }

  async getRaw(jobId: string): Promise<Record<string, string>> {
    return this.#app.read(jobId, '/raw');
  }

  /** Gives search fields, and marker fields, whose names start with `-`. A missing one is null. */
  async getQueryState(jobId: string, fields: string[]): Promise<Record<string, string | null>> {
    const raw = await this.getRaw(jobId);
    return Object.fromEntries(
      fields.map((name) => [name, raw[name.startsWith('-') ? name : `_${name}`] ?? null]));
  }

  async export(jobId: string): Promise<Fields> {
    return this.#app.read(jobId, '/export');
  }

  /** Says what the job is waiting for. */
  async describe(jobId: string): Promise<JobDescription> {
    return this.#app.read(jobId, '/describe');
  }

  /** Gives a page of jobs, newest first. */
  async jobs(filter: JobFilter & JobListOptions = {}): Promise<JobPage> {
    return this.#get('jobs', filterOf(filter));
  }

  /** Counts all the jobs that match. */
  async count(filter: JobFilter = {}): Promise<number> {
    return (await this.jobs({ ...filter, count: true, limit: 1 })).count as number;
  }

  /** Counts the jobs by state and by topic. */
  async counts(): Promise<JobCounts> {
    return this.#get('counts');
  }

  /** Gives the reports of the job's tasks, until the job ends. */
  progress(jobId: string, options?: { signal?: AbortSignal }): AsyncIterable<ProgressReport> {
    return followProgress(this.#app, jobId, options?.signal);
  }

  async getStats(topic: string, query: StatsQuery): Promise<Fields> {
    return this.#query(`stats/${segment(topic)}`, query);
  }

  async getIds(topic: string, query: StatsQuery, facets: string[] = []): Promise<Fields> {
    return this.#query(`ids/${segment(topic)}`, query, { facet: facets });
  }

  /* Steering jobs */

  /** Signals a hook, and resolves to the message's id. The status `pending` leaves it open. */
  async signal(topic: string, data: Data, status?: StreamStatus, code?: number,
    options?: { job?: string }): Promise<string> {
    const query = { status, code, job: options?.job };
    return (await this.#post(`signal/${segment(topic)}`, data, query)).id;
  }

  /** Signals every job that a stats query finds. */
  async signalAll(topic: string, data: Data, query: StatsQuery,
    facets: string[] = []): Promise<string[]> {
    const route = `signal-all/${segment(topic)}`;
    return (await this.#post(route, data, { query, facet: facets })).batches;
  }

  /** The older name of `signal`. */
  hook(...args: Parameters<HotMesh['signal']>): Promise<string> {
    return this.signal(...args);
  }

  /** The older name of `signalAll`. */
  hookAll(...args: Parameters<HotMesh['signalAll']>): Promise<string[]> {
    return this.signalAll(...args);
  }

  /** Replies to a task that its worker left pending. It needs the task's whole `metadata`. */
  async add({ metadata, data, status, code }: StreamDataResponse): Promise<string> {
    return (await this.#post('reply', data, { metadata, status, code })).id;
  }

  /** Ends the job at once. Resolves to its id, once its escalations are cancelled too. */
  interrupt(jobId: string, options?: JobInterruptOptions): Promise<string>;
  interrupt(topic: string, jobId: string, options?: JobInterruptOptions): Promise<string>;
  async interrupt(first: string, second?: string | JobInterruptOptions,
    third?: JobInterruptOptions): Promise<string> {
    const [jobId, options = {}] = typeof second === 'string' ? [second, third] : [first, second];
    const query = interruptionOf(options);
    const app = this.#app;

    try {
      await cancellingWaits(app, jobId, this.#events, () => app.command(jobId, 'interrupt', query));
    } catch (error) {
      if (options.suppress && hasCode(error, 404, 409)) return jobId;
      throw hasCode(error, 409) ? new HotMeshError(409, `Job ${jobId} already completed`) : error;
    }
    return jobId;
  }

  /** Stops new work, runs the compensations, and ends the job. Resolves once that has begun. */
  async cancel(jobId: string, { reason }: { reason?: string } = {}): Promise<void> {
    await this.#app.command(jobId, 'cancel', { reason });
  }

  /** Reopens a failed job at what failed, or `from` an earlier step. Or resumes a stuck job. */
  async retry(jobId: string, { from }: { from?: string | number } = {}): Promise<void> {
    await this.#app.command(jobId, 'retry', { from });
  }

  /** Holds the job: it starts nothing, and its timeouts stop counting. */
  async pause(jobId: string): Promise<void> {
    await this.#app.command(jobId, 'pause');
  }

  async resume(jobId: string): Promise<void> {
    await this.#app.command(jobId, 'resume');
  }

  /** Gives a command to every job that the filters match. A job that refuses has an `error`. */
  async bulk(command: BulkCommand, options: BulkOptions): Promise<BulkResult[]> {
    return runBulk(this.#app, command, options);
  }

  /** Moves a workflow's running job to another build, by default the current one. */
  async move(jobId: string, { to }: { to?: string } = {}): Promise<void> {
    await this.#post(`jobs/${segment(jobId)}/move`, undefined, { to });
  }

  /** Deletes the job, running or not. */
  async scrub(jobId: string): Promise<void> {
    const app = this.#app;
    try {
      await app.http.change({ method: 'DELETE', path: app.jobPath(jobId) });
    } catch (error) {
      throw hasCode(error, 404) ? new GetStateError(jobId) : error;
    }
  }

  /* The app as a whole */

  async throttle({ throttle, topic, guid: process }: ThrottleOptions): Promise<boolean> {
    await this.#post('throttle', undefined, { ms: throttle, topic, guid: process });
    return true;
  }

  /** Lists the engines and workers that answer. `_delay` is ignored. */
  async rollCall(_delay?: number): Promise<Fields[]> {
    return this.#get('rollcall');
  }

  /** Lists each worker topic's backlog and workers. */
  async queues(): Promise<Fields[]> {
    return this.#get('queues');
  }

  /** Counts the jobs that started and ended over time, by default in the last hour. */
  async trend({ period }: { period?: Duration } = {}): Promise<Trend> {
    return this.#get('trend', { period: optionalSeconds(period) });
  }

  get #app(): App {
    return this.#link.server.app(this.appId);
  }

  /** A shutdown ends the streams, so the client then begins with no subscriptions. */
  get #subscribed(): Subscriptions {
    const app = this.#app;
    if (this.#subscriptions?.app !== app) this.#subscriptions = new Subscriptions(app);
    return this.#subscriptions;
  }

  #get(route: string, query?: Fields): Promise<Data> {
    const { http, path } = this.#app;
    return http.get(`${path}/${route}`, query);
  }

  #query(route: string, body: unknown, query?: Fields): Promise<Data> {
    const { http, path } = this.#app;
    return http.retried({ path: `${path}/${route}`, body: stringify(body ?? {}), query });
  }

  #post(route: string, body?: unknown, query?: Fields): Promise<Data> {
    const { http, path } = this.#app;
    return http.post(`${path}/${route}`, body, query);
  }

  async #start(config: HotMeshConfig): Promise<void> {
    const { server } = this.#link;
    const workers = (config.workers ?? []).map((worker) =>
      ({ service: serviceOf(worker), connection: worker.connection ?? connectionOf(config) }));

    if (this.#events) {
      this.#stops.push(
        await hearNewWaits(server, this.#events, (row) => row.app_id === this.appId));
    }
    await Promise.all(workers.map(async ({ service, connection }) => {
      if (shortForm(connection).readonly) return;

      const group = new ServiceGroup(new Link(connection).server.app(this.appId), config);
      this.#stops.push(() => group.stop());
      await group.start([service]);
    }));
  }
}
