/* Writes the reply to a function task, from a run that has gone as far as it can. */
import { Code, isFinalCode } from '../base/failures';
import { stringify } from '../base/json';
import type { Failure } from '../base/types';
import { describeStep, MOST_NEW_STEPS } from './protocol';
import type { Ending, Run } from './run';
import type { Step } from './step';

/** Beyond this many awaited steps, a reply asks to be woken by any step. */
const MOST_AWAITS = 32;

export interface FunctionReply {
  /** The reply's `data`, as JSON. */
  text: string;
  /** Whether the run can take the function's next task. */
  suspended: boolean;
  /** The function's error, if the job's retry policy applies to it. */
  retryable?: Failure;
}

export function divergedReply(reason: string): FunctionReply {
  return { text: stringify({ diverged: reason }), suspended: false };
}

/** Gives nothing if the function waits, but for no step. */
export function replyOf(run: Run): FunctionReply | undefined {
  if (run.diverged) return divergedReply(run.diverged);

  const steps = newSteps(run);
  const reply = (members: string, suspended: boolean) => {
    const unseen = [...run.unseen].map((step) => step.index).sort((a, b) => a - b);
    const parts = [steps.length && `"steps":[${steps}]`, unseen.length && `"unseen":[${unseen}]`,
      members];
    return { text: `{${parts.filter(Boolean).join(',')}}`, suspended };
  };
  const tooBig = (what: string) => reply(membersOf({ final: true, error: { code: Code.TOO_BIG,
    message: `${what} is larger than the limit of ${run.task.limit} bytes` } }), false);
  const next = run.unrecorded[steps.length];

  if (next && steps.length) return reply('"awaits":[]', true);
  if (next) return tooBig(`the input of ${describeStep(next)}`);
  if (run.fatal) return reply(membersOf({ error: run.fatal, final: true }), false);
  if (!run.ending) {
    const awaits = awaitsOf(run);
    return awaits ? reply(awaits, true) : undefined;
  }

  const open = openActivities(run, run.ending);
  if (open) return reply(open, true);

  const last = reply(endingOf(run, run.ending), false);
  const error = 'error' in run.ending ? run.ending.error : undefined;
  if (fits(last.text, run.task.limit)) {
    return error && !isFinal(run, error) ? { ...last, retryable: error } : last;
  }
  return steps.length ? reply('"awaits":[]', true) : tooBig('the workflow\'s result');
}

function membersOf(object: object): string {
  return stringify(object).slice(1, -1);
}

function fits(text: string, bytes: number): boolean {
  return text.length * 3 <= bytes || Buffer.byteLength(text) <= bytes;
}

/** The first unrecorded steps that fit in a reply. Only a lone step may take more than half. */
function newSteps(run: Run): string[] {
  const { limit } = run.task;
  const texts: string[] = [];
  let bytes = 0;

  for (const step of run.unrecorded) {
    const text = step.text as string;
    bytes += Buffer.byteLength(text) + 20;
    if (texts.length === MOST_NEW_STEPS || bytes > (texts.length ? limit / 2 : limit - 64)) break;
    texts.push(run.cancelOrder && step.beforeCancel && step.kind !== 'patched'
      ? `${text.slice(0, -1)},"cancelled":true}` : text);
  }
  return texts;
}

function awaitsOf(run: Run): string | undefined {
  const indexes = [];
  for (const step of run.awaited) {
    if (!step.isAwaited) {
      run.awaited.delete(step);
    } else if (indexes.push(step.index) > MOST_AWAITS) {
      // A replaced condition takes signals again only if it is named.
      const revived = [...run.revived].filter((each) => each.isAwaited).map((each) => each.index);
      return `"awaits":[${[...new Set([...indexes, ...revived])]}],"any":true`;
    }
  }
  return indexes.length ? `"awaits":[${indexes}]` : undefined;
}

function isUnhandled(run: Run, ending: Ending): boolean {
  const met = run.cancelGiven || run.outlastedCancel;
  return !!run.cancelOrder && (!met || ('error' in ending && !!ending.byCancel));
}

/** An error that a step gave is final, because a replay would give the same. */
function isFinal(run: Run, { code }: Failure): boolean {
  return isFinalCode(code)
    || [...run.steps.values()].some((step) => step.given?.record.error?.code === code);
}

/** A function that has ended still waits for its activities. The newest is likely to end last. */
function openActivities(run: Run, ending: Ending): string | undefined {
  let newest;
  for (const step of run.steps.values()) {
    if (step.kind === 'activity' && !run.outcomeOf(step)) newest = step;
  }
  if (!newest) return undefined;

  const returned = !('error' in ending) || isUnhandled(run, ending) || isFinal(run, ending.error);
  return membersOf({ awaits: [newest.index], returned: returned || undefined });
}

/** The step's error, unless it was only cancelled. */
function failureOf(run: Run, step: Step): Failure | undefined {
  const error = run.outcomeOf(step)?.error;
  return error?.code === Code.WITHDRAWN ? undefined : error;
}

function endingOf(run: Run, ending: Ending): string {
  const unhandled = isUnhandled(run, ending) || undefined;
  const failWith = (error: Failure, final: boolean) =>
    membersOf({ unhandled, error, final, resume: resumeOf(run, error) });

  if ('error' in ending) return failWith(ending.error, isFinal(run, ending.error));
  for (const step of run.steps.values()) {
    const error = step.kind === 'activity' && !step.everAwaited && failureOf(run, step);
    if (!error) continue;
    const message = `${describeStep(step)}, which was not awaited, failed: ${error.message}`;
    return failWith({ ...error, message }, true);
  }

  const result = 'continue' in ending ? `"continue":${ending.continue},"heeded":${run.cancelGiven}`
    : ending.value && `"value":${ending.value}`;
  return [unhandled && '"unhandled":true', result].filter(Boolean).join(',');
}

/** Says where `retry` continues: at the error that the function failed with, or else at the end. */
function resumeOf(run: Run, error: Failure): { after: number; steps: number[] } {
  const steps = [...run.steps.values()];
  // A function that passes on a step's error may add to the message, or cut it short.
  const cause = steps.findLast((step) => {
    const message = step.given?.record.error?.message;
    return message && error.message.includes(message.slice(0, 100));
  });
  const after = cause?.given?.position ?? Math.max(run.position, run.history.count);
  const failed = steps.filter((step) =>
    step === cause || (failureOf(run, step) && (step.given?.position ?? after) >= after));
  return { after, steps: failed.map((step) => step.index) };
}
