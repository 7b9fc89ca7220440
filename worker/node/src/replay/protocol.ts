/* The messages of the function protocol, which docs/reference/workers.md specifies. */
import type { Data, Failure, Fields } from '../base/types';

export const MOST_STEPS = 10_000;
export const MOST_NEW_STEPS = 256;
/** A history's checksum is the sum of its steps' marks, modulo this. */
export const MODULUS = 2 ** 48;

export interface StepRequest {
  kind: string;
  name?: string;
  input?: unknown;
  options?: Fields;
}

export interface StepRecord {
  step: number;
  kind: string;
  name?: string;
  mark: number;
  order?: number;
  at?: number;
  value?: Data;
  error?: Failure;
  signalled?: boolean;
}

export interface JobInfo {
  id: string;
  topic: string;
  parent?: string;
  origin?: string;
  expire?: number;
  retry?: Fields;
}

export interface FunctionTask {
  workflow: string;
  function: number;
  history: string;
  count: number;
  steps: StepRecord[];
  checksum: number;
  cancelled?: number;
  cancelledAt?: number;
  seed: string;
  attempt: number;
  hook?: boolean;
  job: JobInfo;
  limit: number;
}

/** In an activity's task, it invites the worker that has the function to reply for that too. */
export interface ContinuationOffer {
  id: string;
  order: number;
  at: number;
}

/** Names a step in a message. */
export function describeStep({ kind, name }: { kind: string; name?: string }): string {
  return name ? `${kind} "${name}"` : kind;
}
