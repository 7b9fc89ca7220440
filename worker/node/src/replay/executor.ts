/* Answers function tasks: from a cached run where it can, and otherwise by a replay. */
import { randomBytes } from 'node:crypto';
import { parse } from '../base/json';
import type { Failure } from '../base/types';
import { History, type FetchSteps } from './history';
import type { ContinuationOffer, FunctionTask } from './protocol';
import { divergedReply, type FunctionReply, replyOf } from './reply';
import { type ProgramFactory, Run } from './run';
import { explainStrayWork } from './stray-work';

/** The limits of the process's cache. The runs that have waited longest are dropped first. */
const MOST_RUNS = 2000;
const MOST_CACHED_STEPS = 100_000;

/** The time of a continued step leaves out its wait in the queue, so that must be short. */
const LONGEST_QUEUE_WAIT_MS = 500;
const PROCESS_ID = randomBytes(6).toString('base64url');
const SECRET = randomBytes(12).toString('base64url');

interface Entry {
  run: Run;
  owner: Executor;
  steps: number;
  /** If it waits for one new activity: the id of its continuation, and when it replied. */
  waiting?: { id: string; since: number };
}

const cache = new Map<string, Entry>();
const byContinuation = new Map<string, Entry>();
let cachedSteps = 0;
let continuations = 0;

function evict(key: string): Entry | undefined {
  const entry = cache.get(key);
  cache.delete(key);
  if (entry?.waiting) byContinuation.delete(entry.waiting.id);
  cachedSteps -= entry?.steps ?? 0;
  return entry;
}

function store(key: string, entry: Entry): void {
  evict(key);
  cache.set(key, entry);
  if (entry.waiting) byContinuation.set(entry.waiting.id, entry);
  cachedSteps += entry.steps;
  while (cache.size > MOST_RUNS || cachedSteps > MOST_CACHED_STEPS) {
    evict(cache.keys().next().value as string);
  }
}

/** Runs the tasks of one workflow function. */
export class Executor {
  /** `onFailure` is called for each attempt that fails with an error that can be retried. */
  constructor(private caching = true,
    private readonly onFailure?: (task: FunctionTask, error: Failure) => void) {}

  /** Gives the reply's `data`, as JSON. */
  async execute(task: FunctionTask, fetch: FetchSteps, program: ProgramFactory): Promise<string> {
    const entry = evict(task.history);
    let run = entry?.owner === this ? entry.run : undefined;

    // A continuation that came too late may have seen its outcome before the cancel.
    if (task.cancelled && run?.history.isProvisional) run = undefined;
    if (run) {
      run.history.merge(task.steps);
      const complete = run.history.matches(task)
        || await run.history.complete(task, fetch, run.movedSignals());
      if (!complete || !run.resume(task)) run = undefined;
    }
    // A function may change the values that it is given, so a replay never reuses a history.
    run ??= new Run(task, await wholeHistory(task, fetch), program);
    if (!run.strayed) await run.advance();

    const reply = (run.strayed ? undefined : replyOf(run))
      ?? divergedReply(await explainStrayWork(new Run(task, new History(await fetch()), program)));
    return this.keep(run, reply);
  }

  /** Caches a run that is suspended. Gives the reply's text. */
  keep(run: Run, { text, suspended, retryable }: FunctionReply): string {
    if (retryable) this.onFailure?.(run.task, retryable);
    if (!suspended || !this.caching) return text;

    const { unrecorded, task } = run;
    const continues = unrecorded.length === 1 && unrecorded[0]?.kind === 'activity'
      && text.length * 4 < task.limit;
    const waiting = continues
      ? { id: PROCESS_ID + (continuations++).toString(36), since: performance.now() } : undefined;
    store(task.history, { run, owner: this, steps: run.position + 1, waiting });
    return waiting ? `${text.slice(0, -1)},"continuation":"${waiting.id}.${SECRET}"}` : text;
  }

  forget({ history }: FunctionTask): void {
    if (cache.get(history)?.owner === this) evict(history);
  }

  /** Drops the cached runs, and keeps no more. */
  close(): void {
    this.caching = false;
    for (const [key, entry] of cache) if (entry.owner === this) evict(key);
  }
}

/**
 * Gives an activity's result to its function, if this process has that cached. Resolves to the
 * `continuation` of the activity's reply, as JSON. `taken` is when the activity's task arrived.
 */
export async function continueFunction({ id, order, at }: ContinuationOffer, taken: number,
  result: string): Promise<string | undefined> {
  const entry = byContinuation.get(id);
  const step = entry?.run.unrecorded[0];
  if (!entry?.waiting || !step || taken - entry.waiting.since > LONGEST_QUEUE_WAIT_MS
    || result.length * 8 > entry.run.task.limit) return undefined;

  const { run, owner } = entry;
  evict(run.task.history);
  at += Math.floor(performance.now() - taken);
  run.history.assume(
    { step: step.index, kind: step.kind, name: step.name, order, at, value: parse(result) });
  if (!run.resume({ ...run.task, attempt: 1 }) || run.strayed) return undefined;
  await run.advance();

  const reply = run.strayed ? undefined : replyOf(run);
  return reply && `{"key":"${id}.${SECRET}","at":${at},"data":${owner.keep(run, reply)}}`;
}

async function wholeHistory(task: FunctionTask, fetch: FetchSteps): Promise<History> {
  let history = new History(task.steps);
  if (!history.matches(task)) history = new History(await fetch());
  if (!history.matches(task)) throw new Error('the history does not match its checksum');
  return history;
}
