/*
 * One execution of a workflow function against its history.
 *
 * The function is given one outcome at a time: of the steps that it waits for, the one that ended
 * first. It then runs until all its branches wait. An outcome that arrives later has a higher
 * order, so a run that continues from the cache makes the same choices as a replay.
 *
 * A suspended function is only a pending promise. A run that is dropped is garbage, and none of
 * its code runs again.
 */
import { Code } from '../base/failures';
import { stringify } from '../base/json';
import { warn } from '../base/log';
import type { Failure } from '../base/types';
import { obtain } from '../base/util';
import { CancelledFailure } from '../errors';
import type { History } from './history';
import { runUntilIdle } from './microtasks';
import {
  describeStep, type FunctionTask, MOST_STEPS, type StepRecord, type StepRequest,
} from './protocol';
import { Random } from './random';
import { type Scope, scopes } from './scope';
import { Step } from './step';

/** How the function has ended. Values are JSON text. */
export type Ending =
  | { value?: string }
  | { continue: string }
  | { error: Failure; byCancel?: boolean };

export interface Program {
  /** What the function's calls find in their scope. */
  context: unknown;
  /** The function is never given the job's cancel. */
  ignoresCancel?: boolean;
  /** Must not reject. */
  main(input: unknown): Promise<Ending>;
}

export type ProgramFactory = (run: Run) => Program;

export class Run {
  /** The index of the last step or marker that the function has requested. */
  position = 0;
  /** The function's clock, in milliseconds since 1970. */
  now: number;
  cancelGiven = false;
  /** The function has waited through the cancel for a shielded step, and so may end as it likes. */
  outlastedCancel = false;
  ending?: Ending;
  /** Why the function does not fit its history. */
  diverged?: string;
  /** A failure that ends the function at once, whatever is still open. */
  fatal?: Failure;
  /** The function was woken by something that is not a step. */
  strayed = false;

  /** By index. Markers are not included. */
  readonly steps = new Map<number, Step>();
  /** The steps and markers that the history does not have yet. */
  unrecorded: Step[] = [];
  /** The steps that the function may be waiting for. */
  readonly awaited = new Set<Step>();
  /** The conditions that have a signal which the function has not been given. */
  readonly unseen = new Set<Step>();
  /** The replaced conditions that the function has awaited again. */
  readonly revived = new Set<Step>();

  /** The awaited steps that have ended, with the lowest order last. */
  private readonly ready: { step: Step; record: StepRecord }[] = [];
  /** By signal id, the conditions that a newer one may replace. */
  private readonly conditions = new Map<string, Set<Step>>();
  /** The conditions whose signal a new one is taking. */
  private readonly emptied: Step[] = [];
  private readonly patches = new Map<string, boolean>();
  private readonly program: Program;
  private readonly scope: Scope;
  private generator?: Random;
  private started = false;
  private active = false;

  constructor(public task: FunctionTask, readonly history: History, makeProgram: ProgramFactory) {
    history.changed = [];
    this.now = history.steps[0]?.at ?? 0;
    this.program = makeProgram(this);
    this.scope = { run: this, context: this.program.context };
  }

  get random(): Random {
    return this.generator ??= new Random(this.task.seed);
  }

  /** The order of the job's cancel, or 0. */
  get cancelOrder(): number {
    return this.program.ignoresCancel ? 0 : this.task.cancelled ?? 0;
  }

  private get stopped(): boolean {
    return !!(this.ending || this.diverged || this.fatal);
  }

  /** The step's record, if it has ended. */
  outcomeOf(step: Step): StepRecord | undefined {
    const record = step.text === undefined ? this.history.steps[step.index] : undefined;
    return record && (record.order ?? 0) > (step.replacedOrder ?? 0) ? record : undefined;
  }

  /** The indexes of ended conditions that may be open again, because their signal has moved. */
  movedSignals(): number[] {
    return [...this.unseen, ...this.emptied.splice(0)].map((step) => step.index);
  }

  /** Runs the function as far as its history allows. */
  async advance(): Promise<void> {
    this.active = true;
    for (let move; !this.stopped && (move = this.nextMove());) {
      await runUntilIdle(scopes.run.bind(scopes, this.scope, move));
    }
    this.active = false;
  }

  /** Takes a newer task, whose steps are in the history. Gives false if a replay is needed. */
  resume(task: FunctionTask): boolean {
    const { history } = this;
    const changed = new Set(history.changed);
    if (this.cancelGiven && task.cancelled !== this.task.cancelled) return false;
    this.task = task;
    history.changed = [];

    for (const step of this.unrecorded) {
      const record = history.steps[step.index];
      if (!record || record.kind === 'retried') continue;
      if (!isSameStep(record, step)) return false;
      step.text = undefined;
    }
    this.unrecorded = this.unrecorded.filter((step) => step.text !== undefined);

    for (const index of changed) {
      const step = this.steps.get(index);
      if (!index) return false;
      if (!step || step.text !== undefined) continue;
      if (step.given || !isSameStep(history.steps[index] as StepRecord, step)) return false;
      this.notice(step);
    }
    return true;
  }

  /** Requests a step. Gives nothing if the run has stopped. Throws if the request is not JSON. */
  request(request: StepRequest): Step | undefined {
    const text = stringify(request);
    if (!this.mayGoOn()) return undefined;

    const recorded = this.nextRecorded();
    const isNew = !recorded || recorded.kind === 'retried';
    if (!isNew && !isSameStep(recorded, request)) {
      this.diverge(recorded,
        recorded.kind === request.kind ? `"${request.name}"` : describeStep(request));
      return undefined;
    }

    const step = this.addStep(request, recorded?.step);
    if (!step) return undefined;
    this.steps.set(step.index, step);

    const replaces = step.isCondition ? this.replaceLosers(step, isNew) : [];
    if (isNew) {
      this.queueForReply(step, text.slice(0, -1) + (recorded ? `,"step":${step.index}` : '')
        + (replaces.length ? `,"replaces":[${replaces}]}` : '}'));
    } else {
      this.notice(step);
    }
    return step;
  }

  patched(id: string): boolean {
    return obtain(this.patches, id, () => this.mayGoOn() && this.findPatch(id));
  }

  end(ending: Ending): void {
    if (!this.mayGoOn()) return;

    const skipped = this.nextRecorded();
    if (!skipped || skipped.kind === 'retried') this.ending = ending;
    else if ('continue' in ending) this.diverge(skipped, 'continue_as_new');
    else if (!('error' in ending)) this.diverge(skipped, 'the function returns before it');
    else this.diverge(skipped, `the function fails before it: ${ending.error.message}`);
  }

  private mayGoOn(): boolean {
    if (!this.active && !this.stopped && !this.strayed) {
      this.strayed = true;
      warn(`workflow "${this.task.workflow}" of job "${this.task.job.id}" was woken by a timer or `
        + 'I/O that is not a step, and cannot go on from there; use sleep() or an activity');
    }
    return this.active && !this.stopped;
  }

  private nextMove(): (() => void) | undefined {
    if (!this.started) {
      this.started = true;
      return () => void this.program.main(this.history.steps[0]?.value).then((e) => this.end(e));
    }

    let next;
    while ((next = this.ready.at(-1))
      && !(next.step.isAwaited && this.outcomeOf(next.step) === next.record)) this.ready.pop();

    if (this.cancelOrder && !this.cancelGiven
      && (next?.record.order ?? Infinity) >= this.cancelOrder
      && [...this.awaited].some((step) => step.cancellable && step.isAwaited)) {
      return () => this.giveCancel();
    }
    if (!next) return undefined;

    const { step, record } = next;
    return () => {
      this.now = Math.max(this.now, record.at ?? 0);
      this.outlastedCancel ||=
        step.shielded && (record.order ?? 0) >= (this.cancelOrder || Infinity);
      this.awaited.delete(step);
      if (step.isCondition) this.retire(step);
      step.give(record, this.position);
    };
  }

  /** An activity or a child that nothing awaits yet still gets its real outcome. */
  private giveCancel(): void {
    this.cancelGiven = true;
    this.now = Math.max(this.now, this.task.cancelledAt ?? 0);
    for (const step of this.steps.values()) {
      const endedBefore = (this.outcomeOf(step)?.order ?? Infinity) < this.cancelOrder;
      const onlyWaits = step.isCondition || step.kind === 'sleep';
      if (step.cancellable && !endedBefore && (onlyWaits || step.isAwaited)) {
        step.reject(new CancelledFailure());
      }
    }
  }

  private readonly onWait = (step: Step): void => {
    this.awaited.add(step);
    if (step.replacedOrder !== undefined) {
      this.revived.add(step);
      this.conditionsOn(step).add(step);
    }
    this.notice(step);
  };

  /** Called when the step's record has changed, or the function has begun to wait for it. */
  private notice(step: Step): void {
    const record = this.outcomeOf(step);
    if (step.isCondition && !step.given) {
      if (record?.signalled) this.unseen.add(step);
      else this.unseen.delete(step);
    }
    if (!record || !this.awaited.has(step)) return;

    let low = 0;
    for (let high = this.ready.length; low < high;) {
      const middle = (low + high) >> 1;
      if ((this.ready[middle]?.record.order as number) > (record.order as number)) low = middle + 1;
      else high = middle;
    }
    if (this.ready[low]?.record !== record) this.ready.splice(low, 0, { step, record });
  }

  private conditionsOn({ name = '' }: Step): Set<Step> {
    return obtain(this.conditions, name, () => new Set());
  }

  private retire(condition: Step): void {
    this.unseen.delete(condition);
    this.revived.delete(condition);
    this.conditionsOn(condition).delete(condition);
  }

  /** Gives the indexes of the conditions on the same id that the function has stopped awaiting. */
  private replaceLosers(condition: Step, isNew: boolean): number[] {
    const others = this.conditionsOn(condition);
    const losers = [...others].filter((old) => old.everAwaited && !old.isAwaited && !old.given
      && (this.outcomeOf(old)?.signalled ?? !this.outcomeOf(old)));

    for (const old of losers) {
      // In a replay the engine has moved the signal already, and any that is there now is newer.
      const moved = isNew ? this.outcomeOf(old) : undefined;
      if (moved) this.emptied.push(old);
      old.replacedOrder = moved?.order ?? old.replacedOrder ?? 0;
      this.retire(old);
      this.notice(old);
    }
    others.add(condition);
    return losers.map((old) => old.index).sort((a, b) => a - b);
  }

  /** Skips markers, so that code can drop an old `patched` call. */
  private nextRecorded(): StepRecord | undefined {
    const { steps } = this.history;
    let index = this.position + 1;
    while (steps[index]?.kind === 'patched') index++;
    return steps[index];
  }

  private findPatch(id: string): boolean {
    const { steps, count } = this.history;
    for (let index = this.position + 1; steps[index]?.kind === 'patched'; index++) {
      if (steps[index]?.name !== id) continue;
      this.position = index;
      return true;
    }

    const request = { kind: 'patched', name: id };
    const marker = this.position >= count && this.addStep(request);
    if (marker) this.queueForReply(marker, stringify(request));
    return !!marker;
  }

  private addStep(request: StepRequest,
    index = Math.max(this.position, this.history.count) + 1): Step | undefined {
    if (index > MOST_STEPS) {
      this.fatal = { code: Code.FATAL, message: `the workflow has made ${MOST_STEPS} steps, which `
        + 'is the limit; a long one must start afresh with continueAsNew' };
      return undefined;
    }
    this.position = index;
    return new Step(index, request, this.onWait);
  }

  private queueForReply(step: Step, text: string): void {
    step.text = text;
    step.beforeCancel = !this.cancelGiven;
    this.unrecorded.push(step);
  }

  private diverge(recorded: StepRecord, now: string): void {
    const where = this.task.function ? `, in "${this.task.workflow}"` : '';
    this.diverged = `step ${recorded.step} was ${describeStep(recorded)}, now ${now}${where}`;
  }
}

function isSameStep(record: StepRecord, { kind, name }: { kind: string; name?: string }): boolean {
  return record.kind === kind && (record.name ?? '') === (name ?? '');
}
