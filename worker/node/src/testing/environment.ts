/* Runs workflows in a test, with no server and on a clock of their own. */
import { toError } from '../base/failures';
import type { AnyFunction, Data, Duration, Fields } from '../base/types';
import { ignore, retention, seconds } from '../base/util';
import { type Functions, workflowsOf, workflowTopicOf } from '../durable/names';
import { decode, encode, inputOf } from '../durable/payloads';
import { hooksMode, serverPolicy } from '../durable/policy';
import { fileActivities } from '../durable/registry';
import type { Call, ResultOf, StartOptions, WorkflowSettings } from '../durable/types';
import { HotMeshError } from '../errors';
import { checkControl } from '../graphs/parameters';
import type { JobInterruptOptions } from '../graphs/types';
import { describeStep, type FunctionTask } from '../replay/protocol';
import type { RecordedCall } from './activities';
import { Admission } from './admission';
import { Clock } from './clock';
import { Engine } from './engine';
import type { TestEscalation } from './signals';
import { copy, type Job, runnerOf } from './state';

/** After so many timers, `result` takes the workflow for one that never ends. */
const MOST_TIMERS = 100_000;

export interface TestOptions {
  /** The children and hooks that the tested workflow names. */
  workflows?: Functions;
  /** Only these run. The activities that the process has registered do not. */
  activities?: Functions;
  /** A worker's settings. `debounce` and `singleton` apply to the jobs that the test starts. */
  settings?: WorkflowSettings;
  /** Gives the answer to a new escalation, `null` to cancel it, or nothing to leave it open. */
  onEscalation?(row: TestEscalation): Data;
  /** When the clock starts. The default is the real time. */
  now?: Date | number;
  /** Chooses the values of `random` and `uuid4`. */
  seed?: string | number;
  /** With `false`, every step replays its function from the top, as on a new worker. */
  cache?: boolean;
}

export class TestEnvironment {
  readonly #clock: Clock;
  readonly #engine: Engine;
  readonly #admission: Admission;
  readonly #onEscalation: TestOptions['onEscalation'];
  #turn: Promise<unknown> = Promise.resolve();

  constructor(options: TestOptions = {}) {
    const activities = new Map<string, AnyFunction>();
    fileActivities(activities, options.activities);
    this.#clock = new Clock(Number(options.now ?? Date.now()));
    this.#engine = new Engine(this.#clock, workflowsOf(options.workflows), activities,
      String(options.seed ?? 0), options.cache !== false);
    this.#admission = new Admission(this.#engine, this.#clock, options.settings ?? {});
    this.#onEscalation = options.onEscalation;
  }

  /** The milliseconds since 1970 on the test's clock. */
  get now(): number {
    return this.#clock.now;
  }

  /** Every attempt of an activity so far. */
  get calls(): readonly RecordedCall[] {
    return this.#engine.activities.calls;
  }

  /** What `workflow.emit` has published. */
  get emitted(): readonly { topic: string; message: Data }[] {
    return this.#engine.emitted;
  }

  /** Runs a workflow to its end, and skips the time that it waits. */
  async run<F extends AnyFunction>(workflow: F, ...args: Parameters<F>): Promise<ResultOf<F>> {
    return this.start<AnyFunction>({ workflow, args }).result();
  }

  /** Takes the options of `client.workflow.start`. The job runs when the test next waits. */
  start<F extends AnyFunction>(options: StartOptions & Call<F>): TestHandle<ResultOf<F>> {
    const { workflow, args, taskQueue, workflowId, config, search, signalIn, expire } = options;
    checkControl(options);

    const topic = this.#topicOf(workflow, taskQueue);
    const old = this.#engine.reuse(topic, workflowId, options);
    const job = old ?? this.#engine.create(topic, inputOf(args), {
      ...serverPolicy(config), workflowId, search: search?.data, hooks: hooksMode(signalIn),
      expire: retention(expire),
    });
    if (!old) this.#admission.submit(job);

    const handle = new TestHandle<ResultOf<F>>(this, this.#engine, job, !!old);
    if (options.signal) handle.signal(options.signal.id, options.signal.data);
    return handle;
  }

  /** Also finds a child, once it has started. */
  getHandle<Result = Data>(workflowId: string): TestHandle<Result> {
    const job = this.#engine.jobs.get(workflowId);
    if (!job) throw new Error(`the test has no job "${workflowId}"`);
    return new TestHandle(this, this.#engine, job);
  }

  /** Signals whichever job waits for the id. */
  signal(signalId: string, data: Data = {}): void {
    this.#engine.signals.send(signalId, encode(data));
  }

  /** Starts a hook function in the job `workflowId`. */
  hook<F extends AnyFunction>(options: { workflowId: string; taskQueue?: string } & Call<F>): void {
    const { workflowId, workflow, taskQueue, args } = options;
    this.#engine.hook(this.#engine.jobs.get(workflowId), this.#topicOf(workflow, taskQueue),
      inputOf(args));
  }

  /** Runs all jobs until they wait, and then moves the clock by that much. */
  advance(duration: Duration = 0): Promise<void> {
    return this.#inTurn(async () => {
      const until = this.now + Math.round(seconds(duration) * 1000);
      do await this.#settle();
      while (this.#clock.fireNext(until));
      this.#clock.now = until;
    });
  }

  /** For a replaced activity that must take time. It rejects if the activity is stopped. */
  async delay(duration: Duration): Promise<void> {
    return this.#engine.activities.delay(seconds(duration));
  }

  /** Runs all jobs until they wait, and gives the pending escalations that have these columns. */
  async escalations(columns: Fields = {}): Promise<TestEscalation[]> {
    await this.advance();
    return [...this.#engine.signals.rows.values()].map(({ row }) => copy(row))
      .filter((row) => Object.entries(columns).every(([name, value]) => row[name] === value));
  }

  resolveEscalation(id: string, answer: Data = {}): void {
    this.#engine.signals.answer(id, answer ?? {});
  }

  cancelEscalation(id: string): void {
    this.#engine.signals.answer(id);
  }

  /** @internal Skips time until the job has ended, is stuck, or can never go on. */
  finish(job: Job): Promise<void> {
    return this.#inTurn(async () => {
      for (let timers = 0; timers < MOST_TIMERS; timers++) {
        await this.#settle();
        if (job.outcome || job.stuck || !this.#clock.fireNext()) return;
      }
      throw new Error(`job "${job.info.id}" has not ended after ${MOST_TIMERS} timers`);
    });
  }

  #topicOf(workflow: AnyFunction, taskQueue?: string): string {
    const name = workflow.name || 'workflow';
    this.#engine.workflows.set(name, workflow);
    return workflowTopicOf(taskQueue, name);
  }

  #inTurn(body: () => Promise<void>): Promise<void> {
    const turn = this.#turn.then(body);
    this.#turn = turn.catch(ignore);
    return turn;
  }

  async #settle(): Promise<void> {
    const { signals } = this.#engine;
    while (await this.#engine.work()) {
      for (const row of signals.newRows.splice(0)) {
        const answer = signals.rows.has(row.id) ? await this.#onEscalation?.(copy(row)) : undefined;
        if (answer !== undefined) signals.answer(row.id, answer ?? undefined);
      }
    }
  }
}

export class TestHandle<Result = Data> {
  readonly workflowId: string;
  /** The start found this job, and made none. */
  readonly existing: boolean;
  readonly #environment: TestEnvironment;
  readonly #engine: Engine;
  readonly #job: Job;

  /** @internal */
  constructor(environment: TestEnvironment, engine: Engine, job: Job, existing = false) {
    this.existing = existing;
    this.workflowId = job.info.id;
    this.#environment = environment;
    this.#engine = engine;
    this.#job = job;
  }

  get done(): boolean {
    return !!this.#job.outcome;
  }

  get entity(): Data {
    return copy(this.#job.entity);
  }

  get search(): Record<string, string> {
    return Object.fromEntries(this.#job.search);
  }

  /** Skips time until the job ends. It rejects if the job fails, is stuck, or can never go on. */
  async result(): Promise<Result> {
    const job = this.#job;
    await this.#environment.finish(job);
    if (job.outcome?.error) throw toError(job.outcome.error);
    if (job.outcome) return decode(copy(job.outcome.value));

    const stuck = [job, ...this.#engine.jobs.values()].find((each) => each.stuck);
    if (stuck) throw new Error(`job "${stuck.info.id}" is stuck: ${stuck.stuck}`);

    const paused = [job, ...this.#engine.jobs.values()].find((each) => each.pause.active);
    if (paused) throw new Error(`job "${paused.info.id}" is paused; call resume() before result()`);

    const open =
      runnerOf(job).functions.flatMap((each) => each.openSteps()).map((step) => step.record);
    throw new Error(`job "${job.info.id}" waits for ${open.map(describeStep).join(' and ')}, and `
      + 'no timer is left; send a signal or answer its escalation before calling result()');
  }

  /** Signals this job or one of its descendants. */
  signal(signalId: string, data: Data = {}): void {
    this.#engine.signals.send(signalId, encode(data), this.#job);
  }

  cancel(): void {
    this.#engine.cancel(this.#job);
  }

  /** Holds the job: it starts nothing, and its timeouts stop counting. */
  pause(): void {
    if (this.done) throw new HotMeshError(409, `job "${this.workflowId}" has ended`);
    this.#job.pause.begin();
  }

  resume(): void {
    this.#job.pause.end();
  }

  terminate(options: JobInterruptOptions = {}): void {
    this.#engine.interrupt(this.#job, { ...options, noThrow: options.throw === false });
  }

  /** Gives the job's history so far, for `checkHistory`. */
  exportHistory(): { history: FunctionTask[] } {
    return copy({ history: this.#job.functions.map((each) => each.task(each.records())) });
  }
}
