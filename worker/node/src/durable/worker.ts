/* Serves workflow functions and activities. */
import { hasCode } from '../base/failures';
import { warn, warnOfFailure } from '../base/log';
import type { AnyFunction, Fields } from '../base/types';
import { ignore, messageOf, obtain, publish } from '../base/util';
import { HotMesh } from '../graphs';
import { continueFunction, Executor } from '../replay/executor';
import { outsideScope } from '../replay/scope';
import type { Service } from '../tasks/poller';
import { ServiceGroup, shutdown } from '../tasks/serving';
import { type Answer, dataAnswer, dataOf, RELEASE, type Task } from '../tasks/task';
import { shortForm } from '../transport/connection';
import { isOutage, ShutDownError } from '../transport/http';
import { type App, Link } from '../transport/server';
import { runActivity } from './activity';
import { hearWorkflows, workerEvent } from './events';
import {
  activityTopicOf, DEFAULT_NAMESPACE, type Functions, workflowsOf, workflowTopicOf,
} from './names';
import { activities, registerActivities, registryWatchers } from './registry';
import type { ActivityWorkerConfig, WorkerConfig } from './types';
import type { Definition } from './workflow/context';
import { programOf } from './workflow/program';

const DEFAULT_ACTIVITY_QUEUE = 'durable-activities';
const SETTINGS = ['debounce', 'singleton', 'priority', 'fairness', 'rate', 'schedule'];

async function runFunction(app: App, executor: Executor, definition: Definition,
  { message }: Task): Promise<Answer> {
  const fetch = async (steps?: number[]) => (await app.http.retried(
    { path: `${app.path}/tasks/history`, body: JSON.stringify({ id: message.id, steps }) })).steps;
  try {
    return dataAnswer(
      await executor.execute(message.data, fetch, programOf(definition, message.traceparent)));
  } catch (error) {
    // The task was withdrawn, or the server is away. Neither is a failure of the function.
    if (hasCode(error, 404) || isOutage(error) || error instanceof ShutDownError) return RELEASE;
    throw error;
  }
}

async function runActivityAndContinue(task: Task): Promise<Answer> {
  const taken = performance.now();
  const answer = await runActivity(task, activities);
  const offer = task.message.metadata.continuation;
  const result = offer && !task.cancelled && dataOf(answer);

  // If this fails, the function gets a task of its own, which reports the failure.
  const continuation = result && await continueFunction(offer, taken, result).catch(ignore);
  return continuation ? `${answer},"continuation":${continuation}` : answer;
}

export class Worker {
  static shutdown = shutdown;

  /** Resolves to a worker that is already taking tasks. */
  static async create(config: WorkerConfig): Promise<Worker> {
    const workflows = workflowsOf(config?.workflow);
    if (!workflows.size) throw new TypeError('a worker needs a function as its workflow');

    const misplaced = SETTINGS.find((name) => config[name] != null);
    if (misplaced) throw new TypeError(`a worker takes ${misplaced} in settings, not beside it`);
    registerActivities(config.activities);
    return Worker.start(config, workflows);
  }

  /** @internal */
  static async start(config: ActivityWorkerConfig, workflows: Map<string, AnyFunction>) {
    const worker = new Worker(config);
    if (shortForm(config.connection).readonly) return worker;
    try {
      await outsideScope(() => worker.#start(workflows));
    } catch (error) {
      await worker.stop();
      throw error;
    }
    return worker;
  }

  readonly #config: ActivityWorkerConfig;
  readonly #namespace: string;
  readonly #cleanUps: (() => unknown)[] = [];
  #group?: ServiceGroup;

  private constructor(config: ActivityWorkerConfig) {
    this.#config = config;
    this.#namespace = config.namespace || DEFAULT_NAMESPACE;
  }

  /** Resolves at once, because the worker is running already. */
  async run(): Promise<void> {}

  /** Stops taking tasks at once. Resolves when those that it has are done, and never rejects. */
  stop(): Promise<void> {
    this.#cleanUp();
    return this.#group?.stop() ?? Promise.resolve();
  }

  /** @internal */
  onStop(callback: () => unknown): void {
    this.#cleanUps.push(callback);
  }

  #cleanUp(): void {
    for (const cleanUp of this.#cleanUps.splice(0)) cleanUp();
  }

  async #start(workflows: Map<string, AnyFunction>): Promise<void> {
    const { connection, taskQueue, events } = this.#config;
    const { server } = new Link(connection);
    const app = server.app(this.#namespace);
    const names = [...workflows.keys()].map((name) => workflowTopicOf(taskQueue, name));

    if (events && names.length) this.onStop(await hearWorkflows(server, app.id, names, events));
    const services = names.length ? await this.#workflowServices(app, workflows, names) : [];
    this.#group = new ServiceGroup(app, this.#config, () => this.#cleanUp());
    await this.#group.start([...services, ...this.#activityServices(this.#group)]);

    publish(events, workerEvent(app.id, taskQueue ?? '', 'started'));
    this.onStop(() => publish(events, workerEvent(app.id, taskQueue ?? '', 'stopped')));
  }

  async #workflowServices(app: App, workflows: Map<string, AnyFunction>,
    names: string[]): Promise<Service[]> {
    const { connection, taskQueue, settings, build, cache } = this.#config;
    const register = (more?: Fields) => app.http.post(`${app.path}/workflows`,
      { workflows: names.map((name) => ({ name, settings })), build, ...more });
    const onReconnect = () => void register({ reconnect: true }).catch((error) => {
      if (!app.http.closed) warn(`"${names[0]}" was not registered again: ${messageOf(error)}`);
    });
    const { topics } = await register();

    return [...workflows].map(([name, fn], index) => {
      const definition = { fn, name, taskQueue, connection, namespace: app.id };
      const executor = new Executor(cache !== false, ({ job, attempt }, error) =>
        warnOfFailure(`workflow "${name}"`, job.id, attempt, error));
      this.onStop(() => executor.close());
      return { topic: topics[index], onReconnect: index ? undefined : onReconnect,
        handle: (task) => runFunction(app, executor, definition, task) };
    });
  }

  /** With no queue each activity has its own topic, also one that is registered later. */
  #activityServices(group: ServiceGroup): Service[] {
    const { taskQueue, concurrency } = this.#config;
    const serviceOf = (topic: string): Service =>
      ({ topic, concurrency, handle: runActivityAndContinue });
    if (taskQueue) return [serviceOf(activityTopicOf(taskQueue))];

    const watcher = (names: string[]) => void group.extend(names.map(serviceOf))
      .catch((error) => warn(`"${names[0]}" cannot be served: ${messageOf(error)}`));
    registryWatchers.add(watcher);
    this.onStop(() => registryWatchers.delete(watcher));
    return [...activities.keys()].map(serviceOf);
  }
}

const activityWorkers = new WeakMap<App, Map<string, Promise<HotMesh>>>();

/**
 * Serves activities alone. A second call for the same queue only adds functions. With the queue
 * `null`, each activity's name is its topic.
 */
export async function registerActivityWorker(config: ActivityWorkerConfig, functions: Functions,
  taskQueue: string | null = config?.taskQueue ?? DEFAULT_ACTIVITY_QUEUE): Promise<HotMesh> {
  const { connection, events } = config;
  const appId = config.namespace || DEFAULT_NAMESPACE;
  const hotMesh = new HotMesh({ appId, connection, events });

  registerActivities(functions);
  if (shortForm(connection).readonly) return hotMesh;

  const app = new Link(connection).server.app(appId);
  const running = activityWorkers.get(app) ?? new Map<string, Promise<HotMesh>>();
  const forget = () => running.delete(taskQueue ?? '');
  activityWorkers.set(app, running);

  return obtain(running, taskQueue ?? '', async () => {
    try {
      const worker =
        await Worker.start({ ...config, taskQueue: taskQueue ?? undefined }, new Map());
      worker.onStop(forget);
      hotMesh.onStop(() => worker.stop());
      return hotMesh;
    } catch (error) {
      forget();
      throw error;
    }
  });
}
