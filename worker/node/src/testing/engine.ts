/* The server's side of the function protocol, in memory. Functions run through the real replay. */
import { createHash } from 'node:crypto';
import { CANCEL_MESSAGE, Code, isFinalCode } from '../base/failures';
import { parse } from '../base/json';
import type { AnyFunction, Data, Failure, Fields } from '../base/types';
import { messageOf } from '../base/util';
import { retryDelay } from '../durable/policy';
import { programOf } from '../durable/workflow/program';
import { DuplicateJobError } from '../errors';
import type { StartControl } from '../graphs/types';
import { Executor } from '../replay/executor';
import type { StepRequest } from '../replay/protocol';
import { Activities } from './activities';
import type { Clock } from './clock';
import { definitionOf } from './definitions';
import { actOnEntity, actOnSearch, setSearchFields } from './job-data';
import { Pause } from './pause';
import { Signals } from './signals';
import { copy, Invocation, type Job, type Outcome, type Step } from './state';

const WAITS = new Set(['sleep', 'condition', 'exec_hook']);
const STARTS_WORK = new Set(['activity', 'child', 'start_child', 'hook', 'exec_hook', 'interrupt']);
const POLICY = ['maximumAttempts', 'backoffCoefficient', 'initialInterval', 'maximumInterval'];
const WITHDRAWN = { error: { code: Code.WITHDRAWN, message: 'the step was cancelled' } };

type NewStep = StepRequest & { name: string; cancelled?: boolean; replaces?: number[] };

export class Engine {
  readonly jobs = new Map<string, Job>();
  readonly signals: Signals;
  readonly activities: Activities;
  readonly emitted: { topic: string; message: Data }[] = [];
  private readonly live = new Set<Invocation>();
  private readonly executor: Executor;

  constructor(private readonly clock: Clock, readonly workflows: Map<string, AnyFunction>,
    activities: Map<string, AnyFunction>, private readonly seed: string, cache: boolean) {
    this.signals = new Signals(clock);
    this.activities = new Activities(clock, activities);
    this.executor = new Executor(cache);
  }

  /** Stores a job, which runs after `admit`. `options` are those of a `child` step. */
  create(topic: string, input: Data, options: Fields, parent?: Job): Job {
    const { workflowId: id = `job-${this.jobs.size + 1}`, hooks, expire } = options;
    if (this.jobs.has(id)) throw new DuplicateJobError(id);
    definitionOf(this.workflows, topic);

    const info = { id, topic, expire, parent: parent?.info.id,
      origin: parent?.info.origin ?? parent?.info.id,
      retry: Object.fromEntries(POLICY.map((name) => [name, options[name]])) };
    const job = { info, input: copy(input), parent, hooks, entity: {}, search: new Map(),
      functions: [], pause: new Pause(this.clock), onEnd: [] };
    this.jobs.set(id, job);
    setSearchFields(job, options.search);
    return job;
  }

  admit(job: Job): void {
    this.invoke(job, job.info.topic, false, job.input);
  }

  /** The job never runs, and ends with the runner's outcome. */
  merge(job: Job, runner: Job): void {
    job.mergedInto = runner;
    runner.onEnd.push((outcome) => job.outcome || this.endJob(job, outcome));
    this.signals.forward(job);
  }

  /** Applies `ifExists` to a job that has the id. Gives that job if the start is to use it. */
  reuse(topic: string, id = '', { ifExists, signal }: StartControl): Job | undefined {
    const old = this.jobs.get(id);
    const rule = ifExists ?? (signal ? 'use' : 'fail');
    if (!old || old.info.topic !== topic || rule === 'fail') return undefined;
    if (rule === 'use' && !(signal && old.outcome)) return old;

    this.interrupt(old, { reason: `job "${id}" was deleted` });
    for (const each of old.functions) this.close(each);
    this.jobs.delete(id);
    return undefined;
  }

  hook(job: Job | undefined, topic: string, input: Data, search?: Fields): Invocation {
    const isOpen = !job?.outcome || job.hooks === 'open' || job.functions.some((f) => f.open);
    if (!job?.functions.length || !isOpen || job.hooks === 'none') {
      throw new Error('the job takes no hooks');
    }
    definitionOf(this.workflows, topic);
    setSearchFields(job, search);
    return this.invoke(job, topic, true, input);
  }

  cancel(job: Job, reason = CANCEL_MESSAGE): void {
    job.cancelReason ??= reason;
    if (!job.functions.length) this.interrupt(job, { reason });
    for (const each of job.functions.filter(({ open }) => open)) {
      each.cancel(this.clock.now);
      for (const step of each.openSteps()) {
        if (step.request.options?.shield || WAITS.has(step.request.kind)) continue;
        if (step.cancel) step.cancel();
        else this.settle(step, WITHDRAWN);
      }
    }
    job.pause.end();
  }

  /** Gives false if the job has ended. `options` are those of an `interrupt` step. */
  interrupt(job: Job | undefined, options: Fields): boolean {
    if (!job || job.outcome) return false;

    const { code = Code.INTERRUPTED, reason = `job [${job.info.id}] interrupted` } = options;
    for (const each of job.functions) this.close(each);
    this.endJob(job, options.noThrow ? {} : { error: { code, message: reason } });
    for (const child of this.jobs.values()) {
      if (options.descend && child.parent === job) this.interrupt(child, { descend: true });
    }
    return true;
  }

  /** Does one round of the work that needs no time to pass. Gives false if there was none. */
  async work(): Promise<boolean> {
    const answered = await this.activities.collect();
    const due = [...this.live].filter((each) => each.due && !each.job.pause.active);

    for (const each of due) {
      const program = programOf(definitionOf(this.workflows, each.workflow));
      const reply = each.open
        && await this.executor.execute(each.nextTask(), async (i) => each.records(i), program);
      if (reply && each.open) this.take(each, parse(reply));
    }
    return answered || due.length > 0;
  }

  private startChild(topic: string, input: Data, options: Fields, parent: Job): Job {
    const child = this.create(topic, input, options, parent);
    this.admit(child);
    return child;
  }

  private invoke(job: Job, topic: string, isHook: boolean, input: Data): Invocation {
    const seed = createHash('sha256').update(`${this.seed} ${job.functions.length} ${job.info.id}`)
      .digest('hex').slice(0, 16);
    const invocation = new Invocation(job, topic, isHook, seed, copy(input), this.clock.now);
    this.live.add(invocation);
    return invocation;
  }

  private take(owner: Invocation, reply: Fields): void {
    const { steps = [], unseen = [], awaits, error } = reply;
    if (reply.diverged) {
      owner.job.stuck = reply.diverged;
      return;
    }

    owner.unseen = new Set(unseen.map((index: number) => owner.steps[index]));
    if (steps.length) owner.failures = 0;
    for (const request of steps) this.begin(owner.add(request), request);
    if (!owner.open) return; // It has terminated its own job.

    const cancelled = { code: Code.INTERRUPTED, message: owner.job.cancelReason ?? CANCEL_MESSAGE };
    if (awaits) this.suspend(owner, reply);
    else if (error && !reply.final) this.retry(owner, error);
    else if ('continue' in reply) this.continueAsNew(owner, reply);
    else if (reply.unhandled) this.end(owner, { error: cancelled });
    else this.end(owner, error ? { error } : { value: reply.value });
  }

  private suspend(owner: Invocation, { awaits, any, returned }: Fields): void {
    const awaited: Step[] = awaits.map((index: number) => owner.steps[index]);
    if (returned) {
      for (const step of owner.openSteps()) {
        if (WAITS.has(step.request.kind)) this.settle(step, WITHDRAWN);
      }
    }
    owner.awaits = any ? 'any' : awaits;
    for (const step of awaited) this.signals.refile(step);
    owner.due ||= !awaits.length || awaited.some((step) => step.record.order)
      || (!!any && owner.hasNews);
  }

  private retry(owner: Invocation, error: Failure): void {
    const delay = retryDelay(owner.job.info.retry, ++owner.failures);
    if (isFinalCode(error.code)) this.end(owner, { error });
    else if (delay === undefined) this.end(owner, { error: { ...error, code: Code.MAXED } });
    else this.clock.after(error.retry_after ?? delay, () => owner.due = true);
  }

  private continueAsNew(old: Invocation, reply: Fields): void {
    const next = this.invoke(old.job, old.workflow, old.isHook, reply.continue);
    next.caller = old.caller;
    if (old.cancelled && !reply.heeded) next.cancel(old.cancelled.at);
    this.close(old);
  }

  private close(owner: Invocation): void {
    owner.open = false;
    this.live.delete(owner);
    this.executor.forget(owner.task([]));
    for (const step of owner.openSteps()) this.settle(step, WITHDRAWN);
    for (const step of [...owner.unseen]) this.signals.giveBack(step);
  }

  private end(owner: Invocation, outcome: Outcome): void {
    const { job, caller } = owner;
    this.close(owner);
    if (caller && outcome.error) this.settle(caller, outcome);
    if (owner.isHook) return;

    if (outcome.error) for (const each of job.functions) this.close(each);
    this.endJob(job, outcome);
  }

  private endJob(job: Job, outcome: Outcome): void {
    job.outcome = outcome;
    job.pause.end();
    for (const callback of job.onEnd.splice(0)) callback(outcome);
  }

  private begin(step: Step, request: NewStep): void {
    const { kind, name, options = {}, cancelled } = request;
    try {
      if (cancelled && !options.shield && STARTS_WORK.has(kind)) this.settle(step, WITHDRAWN);
      else if (!this.openStep(step, request)) this.settle(step, { value: this.act(step, request) });
    } catch (error) {
      const isTaken = error instanceof DuplicateJobError;
      this.settle(step, { error: isTaken
        ? { code: Code.FAILED, message: `job "${error.jobId}" already exists` }
        : { code: 400, message: `${kind} "${name}": ${messageOf(error)}` } });
    }
  }

  /** Starts a step that takes time. Gives false for any other kind. */
  private openStep(step: Step, { kind, name, input, options = {}, replaces = [] }: NewStep) {
    const { owner } = step;
    if (kind === 'activity') {
      this.activities.start(step);
    } else if (kind === 'sleep') {
      step.stops.push(this.clock.after(input as number, () => this.settle(step, { value: null })));
    } else if (kind === 'condition') {
      this.signals.open(step, name, replaces.map((index) => owner.steps[index] as Step));
    } else if (kind === 'exec_hook') {
      this.hook(owner.job, name, input).caller = step;
      this.signals.open(step, options.signalId);
    } else if (kind === 'child') {
      this.awaitChild(step, this.startChild(name, input, options, owner.job));
    } else {
      return false;
    }
    return true;
  }

  private awaitChild(step: Step, child: Job): void {
    const { scheduleToCloseTimeout: limit } = step.request.options ?? {};
    let cancelled = false;

    child.onEnd.push((outcome) => this.settle(step,
      cancelled && outcome.error?.code === Code.INTERRUPTED ? WITHDRAWN : outcome));
    step.cancel = () => {
      cancelled = true;
      this.cancel(child);
    };
    if (!limit) return;
    step.stops.push(step.owner.job.pause.timeout(limit, () => {
      this.settle(step, { error: { code: Code.TIMEOUT, message: 'the child timed out' } });
      this.cancel(child);
    }));
  }

  /** Does a step that ends at once, and gives its value. */
  private act({ owner: { job } }: Step, { kind, name, input, options = {} }: NewStep): Data {
    switch (kind) {
      case 'entity': return actOnEntity(job, name, input as Fields);
      case 'search': return actOnSearch(job, name, input as Fields);
      case 'start_child': return this.startChild(name, input, options, job).info.id;
      case 'interrupt': return this.interrupt(this.jobs.get(name), options);
      case 'signal': return this.signals.send(name, input, undefined, options.expire);
      case 'emit': return void this.emitted.push({ topic: name, message: input });
      case 'hook':
        return void this.hook(this.jobs.get(options.job ?? job.info.id), name, input,
          options.search);
      case 'trace': return false;
      default: return undefined;
    }
  }

  private settle(step: Step, outcome: Outcome): void {
    step.owner.settle(step, outcome, this.clock.now);
  }
}
