import { parse, stringify } from '../base/json';
import type { Data, Failure, Fields } from '../base/types';
import { ignore } from '../base/util';

/** A task as the server sends it. */
export interface TaskMessage {
  id: string;
  topic: string;
  data: Data;
  key: string;
  attempt: number;
  metadata: Fields;
  checkpoint?: Data;
  traceparent?: string;
  tracestate?: string;
}

/** The members of a reply besides its `id`, as JSON text. */
export type Answer = string;

export const RELEASE: Answer = '"release":true';

export function dataAnswer(json: string): Answer {
  return `"data":${json}`;
}

/** The JSON of a successful answer. */
export function dataOf(answer: Answer): string | undefined {
  return answer.startsWith('"data":') ? answer.slice('"data":'.length) : undefined;
}

export function errorAnswer(error: Failure): Answer {
  return `"error":${stringify(error)}`;
}

export function failureOf(answer: Answer): Failure | undefined {
  return answer.startsWith('"error":') ? parse(`{${answer}}`).error : undefined;
}

export type TaskHandler = (task: Task) => Promise<Answer>;

/** A task that this process is running. */
export class Task {
  cancelled = false;
  /** What the log calls the task, if its topic does not say what it runs. */
  subject?: string;
  /** Settles when the latest progress has been sent. */
  reporting?: Promise<void>;
  private unsentProgress?: string;
  private controller?: AbortController;

  constructor(readonly message: TaskMessage,
    private readonly store: (taskId: string, answer: Answer) => Promise<void>) {}

  /** Made on demand, because most tasks never ask for it. */
  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    return this.controller.signal;
  }

  cancel(reason: string): void {
    this.cancelled = true;
    (this.controller ??= new AbortController()).abort(new Error(reason));
  }

  /** Reports are sent in order. One that is still waiting for its turn is replaced by the next. */
  progress(value: unknown): Promise<void> {
    const waiting = this.unsentProgress !== undefined;
    this.unsentProgress = `"progress":${stringify(value)}`;
    if (waiting) return this.reporting as Promise<void>;

    this.reporting = Promise.resolve(this.reporting).catch(ignore).then(() => {
      const answer = this.unsentProgress as Answer;
      this.unsentProgress = undefined;
      return this.store(this.message.id, answer);
    });
    this.reporting.catch(ignore);
    return this.reporting;
  }
}
