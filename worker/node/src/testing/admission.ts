/* Debounce and singletons in a test, as docs/guides/tenants.md describes them. */
import { stringify } from '../base/json';
import type { Data } from '../base/types';
import { isObject, obtain, retention } from '../base/util';
import type { WorkflowSettings } from '../durable/types';
import type { Clock } from './clock';
import type { Engine } from './engine';
import type { Job } from './state';

/** The starts with one key that are waiting for their debounce. */
interface Burst {
  began: number;
  jobs: Job[];
  removeTimer?(): void;
}

/** The members that lead to a key's value, or nothing for a constant. */
function pathOf(key: Data): string[] | undefined {
  if (!isObject(key) && !String(key).includes('{')) return undefined;

  const path = typeof key === 'string' && /^\{\$input((?:\.[^.{}]+)*)\}$/.exec(key);
  if (path) return path[1]?.split('.').slice(1);
  throw new TypeError(`a test cannot evaluate the key ${stringify(key)}; it evaluates only a path `
    + 'such as "{$input.customer}"');
}

function keyOf({ info, input }: Job, path: string[] | undefined): string {
  const value = path?.reduce((data, name) => data?.[name], input) ?? null;
  return stringify([info.topic, typeof value === 'string' ? value : stringify(value)]);
}

export class Admission {
  private readonly bursts = new Map<string, Burst>();
  /** By key: the running job, and then any that waits for it to end. */
  private readonly holders = new Map<string, Job[]>();
  private readonly debouncePath?: string[];
  private readonly singletonPath?: string[];

  constructor(private readonly engine: Engine, private readonly clock: Clock,
    private readonly settings: WorkflowSettings) {
    if (settings.debounce && settings.debounce.period == null) {
      throw new TypeError('debounce needs a period');
    }
    this.debouncePath = pathOf(settings.debounce?.key);
    this.singletonPath = pathOf(settings.singleton?.key);
  }

  /** Runs a new job now or later, or merges it into another. */
  submit(job: Job): void {
    const { clock, settings: { debounce } } = this;
    if (!debounce) return this.passSingleton(job);

    const key = keyOf(job, this.debouncePath);
    const burst = obtain(this.bursts, key, (): Burst => ({ began: clock.now, jobs: [] }));
    const left = (retention(debounce.max) ?? Infinity) - (clock.now - burst.began) / 1000;
    burst.jobs.push(job);
    burst.removeTimer?.();
    burst.removeTimer = clock.after(Math.min(retention(debounce.period) ?? 0, left), () => {
      const jobs = burst.jobs.filter((each) => !each.outcome);
      const last = jobs.pop();
      this.bursts.delete(key);
      if (!last) return;
      for (const earlier of jobs) this.engine.merge(earlier, last);
      this.passSingleton(last);
    });
  }

  private passSingleton(job: Job): void {
    const { engine, settings: { singleton } } = this;
    if (!singleton) return engine.admit(job);

    const holders = obtain(this.holders, keyOf(job, this.singletonPath), (): Job[] => []);
    const [running] = holders;
    if (running && singleton.conflict !== 'cancel') return engine.merge(job, running);

    for (const old of [...holders]) engine.cancel(old, `job "${job.info.id}" has taken its place`);
    holders.push(job);
    job.onEnd.push(() => {
      const place = holders.indexOf(job);
      holders.splice(place, 1);
      if (!place && holders[0]) engine.admit(holders[0]);
    });
    if (!running) engine.admit(job);
  }
}
