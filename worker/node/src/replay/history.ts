/* A worker's copy of one function's history. A task brings only a few steps, and a checksum. */
import { type FunctionTask, MODULUS, type StepRecord } from './protocol';

/** Gives those steps of the task's history, or all of them. */
export type FetchSteps = (indexes?: number[]) => Promise<StepRecord[]>;

export class History {
  readonly steps: StepRecord[] = [];
  /** The indexes of the steps that are new or have changed. The run empties this list. */
  changed: number[] = [];
  private readonly open = new Set<number>();
  /** The steps whose outcome this worker has filled in itself. They have no mark yet. */
  private readonly provisional = new Set<number>();
  private size = 0;
  private sum = 0;

  constructor(steps: StepRecord[]) {
    this.merge(steps);
  }

  get count(): number {
    return this.steps.length - 1;
  }

  get isProvisional(): boolean {
    return this.provisional.size > 0;
  }

  matches({ count, checksum }: FunctionTask): boolean {
    return this.count === count && this.size === count + 1 && this.sum === checksum
      && !this.isProvisional;
  }

  assume(record: Omit<StepRecord, 'mark'>): void {
    this.merge([{ ...record, mark: 0 }]);
    this.provisional.add(record.step);
  }

  merge(records: StepRecord[]): void {
    for (const record of records) {
      const old = this.steps[record.step];
      if (old?.mark === record.mark) continue;
      this.sum = (this.sum + MODULUS - (old?.mark ?? 0) + record.mark) % MODULUS;
      if (!old) this.size++;
      if (old && this.provisional.delete(record.step)
        && old.order === record.order && old.at === record.at && !record.error) {
        old.mark = record.mark;
        continue;
      }
      this.steps[record.step] = record;
      this.changed.push(record.step);
      if (record.order || !record.step) this.open.delete(record.step);
      else this.open.add(record.step);
    }
  }

  /**
   * Fetches the steps that are missing, the `doubtful` ones, and ever more of the open ones from
   * both ends, until the copy matches the task. Gives false if it never does.
   */
  async complete(task: FunctionTask, fetch: FetchSteps, doubtful: number[]): Promise<boolean> {
    if (this.count > task.count) return false;

    const open = [...this.open];
    let wanted = [...doubtful, ...this.provisional];
    for (let i = task.count, lacking = i + 1 - this.size; lacking; i--) {
      if (!this.steps[i] && lacking--) wanted.push(i);
    }
    for (let width = 32; wanted.length || open.length; width *= 4, wanted = []) {
      wanted.push(...open.splice(0, width), ...open.splice(-width));
      this.merge(await fetch([...new Set(wanted)]));
      if (this.matches(task)) return true;
    }
    return false;
  }
}
