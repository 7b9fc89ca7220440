/* Runs one attempt of an activity. */
import { Code, toFailure } from '../base/failures';
import { stringify } from '../base/json';
import { withinTrace } from '../base/tracing';
import type { AnyFunction, Data, Fields } from '../base/types';
import { messageOf, optionalSeconds } from '../base/util';
import {
  DurableFatalError, DurableMaxedError, DurableRetryError, DurableTimeoutError,
} from '../errors';
import { scopes } from '../replay/scope';
import { type Answer, dataAnswer, errorAnswer, type Task } from '../tasks/task';
import { intercepted, interceptors } from './interceptors';
import { encode, readInput } from './payloads';
import type { ActivityContext } from './types';

interface Attempt {
  task: Task;
  name: string;
  input: Fields & { $args: Data[] };
  context?: ActivityContext;
}

/** On a queue's topic the input names the activity. Any other topic is the activity's name. */
export async function runActivity(task: Task, known: Map<string, AnyFunction>): Promise<Answer> {
  const { message } = task;
  const input = readInput(message.data);
  const name: string = input.$activity ?? message.topic;
  const fn = known.get(name);
  let result;

  task.subject = `activity "${name}"`;
  try {
    if (!fn) throw new Error(`no activity named "${name}" is registered in this worker`);
    result = await scopes.run({ context: { task, name, input } satisfies Attempt }, () =>
      withinTrace(message, () => intercepted(interceptors.activity,
        (interceptor, next) => interceptor.execute(name, input.$args, next),
        () => fn(...input.$args))));
  } catch (error) {
    return thrownAnswer(error);
  }
  try {
    return dataAnswer(stringify(encode(result)));
  } catch (error) {
    // The work has been done, and another attempt would end in the same way.
    return errorAnswer({ code: Code.FATAL, type: 'DurableFatalError',
      message: `the result of activity "${name}" cannot be stored: ${messageOf(error)}` });
  }
}

function thrownAnswer(error: unknown): Answer {
  if (error instanceof DurableFatalError || error instanceof DurableMaxedError
    || error instanceof DurableTimeoutError) return errorAnswer(toFailure(error, error.code));

  return errorAnswer({
    ...toFailure(error, Code.RETRY),
    retry_after: error instanceof DurableRetryError ? optionalSeconds(error.retryAfter) : undefined,
  });
}

function contextOf({ task, name, input }: Attempt): ActivityContext {
  const { key, attempt, checkpoint, metadata, topic, traceparent, tracestate } = task.message;
  return {
    activityName: name,
    arguments: input.$args,
    headers: input.$headers ?? {},
    workflowId: `-${metadata.jid}-$${name}${input.$step ?? `-${key}`}`,
    workflowTopic: topic,
    jobId: metadata.jid,
    key,
    attempt,
    checkpoint,
    traceparent,
    tracestate,
    get signal() {
      return task.signal;
    },
    progress: (value) => task.progress(value),
  };
}

/** Describes the running activity. It throws anywhere else. */
export function getContext(): ActivityContext {
  const scope = scopes.getStore();
  if (!scope || scope.run) throw new Error('getContext() works only inside an activity');

  const attempt = scope.context as Attempt;
  return attempt.context ??= contextOf(attempt);
}
