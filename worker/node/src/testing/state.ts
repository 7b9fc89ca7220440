/* The jobs of a test, with their functions and steps. They stand for what the server stores. */
import { parse, stringify } from '../base/json';
import type { Data, Failure, Fields } from '../base/types';
import {
  MODULUS, type FunctionTask, type JobInfo, type StepRecord, type StepRequest,
} from '../replay/protocol';
import type { Pause } from './pause';

const PAYLOAD_LIMIT = 1 << 20;

export type Outcome = { value?: Data; error?: Failure; signalled?: boolean };

export interface Job {
  info: JobInfo;
  input: Data;
  parent?: Job;
  /** The job that runs in place of this one, because of a debounce or a singleton. */
  mergedInto?: Job;
  /** The server's name for what happens to hooks. */
  hooks: string;
  entity: Data;
  search: Map<string, string>;
  functions: Invocation[];
  pause: Pause;
  /** Set when the main function has ended. Hooks may go on. */
  outcome?: Outcome;
  stuck?: string;
  cancelReason?: string;
  onEnd: ((outcome: Outcome) => void)[];
}

export interface Step {
  owner: Invocation;
  request: StepRequest;
  record: StepRecord;
  /** Each undoes something that the open step has started, such as a timer. */
  stops: (() => void)[];
  /** Asks the step to end early. Without it, a cancel ends the step at once. */
  cancel?(): void;
}

export function runnerOf(job: Job): Job {
  return job.mergedInto ? runnerOf(job.mergedInto) : job;
}

export function copy<T>(value: T): T {
  return value === undefined ? value : parse(stringify(value));
}

/** A function of a job: the main one, a hook, or a later generation of either. */
export class Invocation {
  readonly steps: Step[] = [];
  readonly number: number;
  open = true;
  /** It needs a task. */
  due = true;
  awaits: number[] | 'any' = [];
  failures = 0;
  cancelled?: { order: number; at: number };
  /** The conditions whose signals it has not seen. */
  unseen = new Set<Step>();
  /** Where an `exec_hook` step waits for it. */
  caller?: Step;
  private seen = 0;
  private marks = 0;
  private checksum = 0;
  private readonly changed = new Set<Step>();

  constructor(readonly job: Job, readonly workflow: string, readonly isHook: boolean,
    private readonly seed: string, input: Data, at: number) {
    this.number = job.functions.push(this) - 1;
    this.write(this.add({ kind: 'start' }), { at, value: input });
  }

  add(request: StepRequest): Step {
    const record = { step: this.steps.length, kind: request.kind, name: request.name, mark: 0 };
    const step = { owner: this, request, record, stops: [] };
    this.steps.push(step);
    this.write(step, {});
    return step;
  }

  openSteps(): Step[] {
    return this.steps.filter(({ record }) => record.step && !record.order);
  }

  settle(step: Step, outcome: Outcome, at: number): void {
    if (step.record.order) return;
    for (const stop of step.stops.splice(0)) stop();
    this.write(step, { ...outcome, at, order: ++this.seen });
    if (outcome.signalled) this.unseen.add(step);
    this.due ||= this.awaits === 'any' || this.awaits.includes(step.record.step);
  }

  reopen(step: Step): void {
    this.unseen.delete(step);
    this.write(step, {});
  }

  cancel(at: number): void {
    this.cancelled ??= { order: this.seen + 1, at };
    this.due = true;
  }

  /** Whether a step has ended since the last task. */
  get hasNews(): boolean {
    return [...this.changed].some((step) => step.record.order);
  }

  /** With no indexes, it gives all. */
  records(indexes?: number[]): StepRecord[] {
    return copy((indexes?.map((i) => this.steps[i] as Step) ?? this.steps).map((s) => s.record));
  }

  /** The task has the steps that have changed since the last one. */
  nextTask(): FunctionTask {
    const steps = this.records([...this.changed].map((step) => step.record.step));
    this.changed.clear();
    this.due = false;
    this.awaits = [];
    return this.task(steps);
  }

  task(steps: StepRecord[]): FunctionTask {
    return {
      workflow: this.workflow, function: this.number, history: `test ${this.seed}`, steps,
      count: this.steps.length - 1, checksum: this.checksum, seed: this.seed, hook: this.isHook,
      cancelled: this.cancelled?.order, cancelledAt: this.cancelled?.at,
      attempt: this.failures + 1, job: this.job.info, limit: PAYLOAD_LIMIT,
    };
  }

  private write(step: Step, members: Fields): void {
    const { step: index, kind, name, mark: old } = step.record;
    const mark = ++this.marks * 2654435761 % MODULUS;
    this.checksum = (this.checksum + MODULUS - old + mark) % MODULUS;
    step.record = { step: index, kind, name, mark, ...members };
    this.changed.add(step);
  }
}
