/* Matches a test's signals with its conditions, and keeps the escalations that those raise. */
import { Code } from '../base/failures';
import type { Data, Fields } from '../base/types';
import type { Clock } from './clock';
import { copy, type Job, type Outcome, runnerOf, type Step } from './state';

interface Signal {
  id: string;
  data: Data;
  /** Only this job and its descendants may take it. */
  job?: Job;
  expires: number;
}

/** The main columns of an escalation's row. */
export interface TestEscalation extends Fields {
  id: string;
  signal_key: string;
  workflow_id: string;
  role: string | null;
  type: string | null;
  metadata: Fields | null;
}

const COLUMNS = ['role', 'type', 'subtype', 'priority', 'description', 'metadata', 'envelope'];

function reaches({ id, job }: Signal, [step, waitId]: [Step, string]): boolean {
  let owner: Job | undefined = step.owner.job;
  while (job && owner && owner !== job) owner = owner.parent;
  return id === waitId && !!owner;
}

export class Signals {
  readonly rows = new Map<string, { row: TestEscalation; step: Step }>();
  /** The rows that `onEscalation` has not been given yet. */
  readonly newRows: TestEscalation[] = [];
  /** The oldest first. */
  private readonly waits = new Map<Step, string>();
  private readonly replaced = new Set<Step>();
  private readonly taken = new WeakMap<Step, Signal>();
  private kept: Signal[] = [];
  private rowCount = 0;

  constructor(private readonly clock: Clock) {}

  send(id: string, data: Data, job?: Job, seconds = Infinity): void {
    const expires = this.clock.now + seconds * 1000;
    this.offer({ id, data: copy(data), job: job && runnerOf(job), expires });
  }

  /** Gives the kept signals of a job that has been merged to the job that runs. */
  forward(merged: Job): void {
    const signals = this.kept.filter(({ job }) => job === merged);
    this.kept = this.kept.filter(({ job }) => job !== merged);
    for (const signal of signals) this.offer({ ...signal, job: runnerOf(merged) });
  }

  /** `replaces` has the conditions whose signals move to this one. */
  open(step: Step, id: string, replaces: Step[] = []): void {
    const { timeout, shield: _, ...escalation } = step.request.options ?? {};
    if (timeout != null) {
      const error = { code: Code.TIMEOUT, message: `condition "${id}" timed out` };
      step.stops.push(step.owner.job.pause.timeout(timeout, () => this.settle(step, { error })));
    }
    if (step.request.kind === 'condition' && Object.keys(escalation).length) {
      this.raise(step, id, escalation);
    }

    const moved = replaces.flatMap((old) => {
      this.waits.delete(old);
      this.replaced.add(old);
      return this.takeBack(old) ?? [];
    });
    this.kept.unshift(...moved.map((signal) => ({ ...signal, job: step.owner.job })));
    this.file(step, id);
  }

  /** A replaced condition takes signals again once it is awaited. */
  refile(step: Step): void {
    if (this.replaced.delete(step) && !step.record.order) this.file(step, step.request.name ?? '');
  }

  /** Offers a signal to other conditions, because its function has ended without seeing it. */
  giveBack(step: Step): void {
    const signal = this.takeBack(step);
    if (signal) this.offer(signal);
  }

  /** With no answer, it cancels the row. */
  answer(rowId: string, value?: Data): void {
    const { step } = this.rows.get(rowId) ?? {};
    if (!step) throw new Error(`no pending escalation has the id "${rowId}"`);
    this.settle(step, value !== undefined ? { value: copy(value) }
      : { error: { code: Code.WITHDRAWN, message: 'its escalation was cancelled' } });
  }

  private raise(step: Step, id: string, options: Fields): void {
    const row = {
      id: `escalation-${++this.rowCount}`, signal_key: id, workflow_id: step.owner.job.info.id,
      workflow_type: options.workflowType, task_queue: options.taskQueue ?? null,
      ...Object.fromEntries(COLUMNS.map((name) => [name, options[name] ?? null])),
    } as unknown as TestEscalation;
    this.rows.set(row.id, { row, step });
    this.newRows.push(row);
    step.stops.push(() => this.rows.delete(row.id));
  }

  private file(step: Step, id: string): void {
    this.kept = this.kept.filter((signal) => signal.expires >= this.clock.now);
    this.waits.set(step, id);
    step.stops.push(() => this.waits.delete(step));

    const index = this.kept.findIndex((signal) => reaches(signal, [step, id]));
    if (index >= 0) this.deliver(this.kept.splice(index, 1)[0] as Signal, step);
  }

  private offer(signal: Signal): void {
    const waits = [...this.waits].filter((wait) => reaches(signal, wait));
    const [step] = waits.find(([each]) => each.owner.job === signal.job) ?? waits[0] ?? [];
    if (step) this.deliver(signal, step);
    else this.kept.push(signal);
  }

  private deliver(signal: Signal, step: Step): void {
    const signalled = step.request.kind === 'condition';
    if (signalled) this.taken.set(step, { ...signal, expires: Infinity });
    this.settle(step, { value: signal.data, signalled });
  }

  private takeBack(step: Step): Signal | undefined {
    const signal = this.taken.get(step);
    if (this.taken.delete(step)) step.owner.reopen(step);
    return signal;
  }

  private settle(step: Step, outcome: Outcome): void {
    step.owner.settle(step, outcome, this.clock.now);
  }
}
