// The test kit, and what the replay does that needs no server.
'use strict';

const assert = require('node:assert/strict');
const { readFile } = require('node:fs/promises');
const { test } = require('node:test');
const { activity, DurableFatalError, DurableRetryError, Utils, workflow } = require('../..');
const { checkHistory, HistoryMismatchError, TestEnvironment } = require('hotmesh/testing');

const { condition, sleep, CancellationScope } = workflow;
const { charge, ship } = workflow.proxyActivities();
const DAY = 86_400_000;

async function order(total) {
  await charge(total);
  const answer = await condition(workflow.uuid4(), { role: 'manager', timeout: '30 days' });
  return answer ? ship(answer) : answer;
}
const activities = { charge: () => true, ship: ({ by }) => `shipped for ${by}` };

test('a sleep of 30 days moves only the clock of the test', async () => {
  const env = new TestEnvironment({ now: 0 });
  assert.equal(await env.run(async () => (await sleep('30 days'), workflow.now())), 30 * DAY);
  assert.equal(env.now, 30 * DAY);
});

test('an escalation is answered, cancelled, or left to expire', async () => {
  const answering = (answer) => new TestEnvironment({ activities, onEscalation: () => answer });
  assert.equal(await answering({ by: 'ada' }).run(order, 9), 'shipped for ada');
  assert.equal(await answering(null).run(order, 9), null);
  assert.equal(await answering(undefined).run(order, 9), false);

  const env = new TestEnvironment({ activities });
  const job = env.start({ workflow: order, args: [9] });
  assert.deepEqual(await env.escalations({ role: 'clerk' }), []);
  await env.advance('29 days');
  const [row] = await env.escalations({ role: 'manager', workflow_id: job.workflowId });
  env.resolveEscalation(row.id, { by: 'bob' });
  assert.equal(await job.result(), 'shipped for bob');
  assert.deepEqual(env.calls.map((call) => call.name), ['charge', 'ship']);
  assert.throws(() => env.resolveEscalation(row.id), /no pending escalation/);
});

test('retries wait as in HotMesh for Node, and take missing numbers from the job', async () => {
  async function times(config, retry) {
    const seen = [];
    const env = new TestEnvironment({ now: 0, activities: { flaky() {
      seen.push(env.now / 1000);
      throw new Error('busy');
    } } });
    const job = env.start({ config, workflow: () => workflow.proxyActivities({ retry }).flaky() });
    await assert.rejects(job.result(), { code: 598, message: 'busy' });
    return seen;
  }
  assert.deepEqual(await times(undefined, { maximumAttempts: 4 }), [0, 5, 30, 150, 270]);
  assert.deepEqual(await times(undefined, { maximumAttempts: 0 }), [0]);
  assert.deepEqual(await times({ maximumAttempts: 2, backoffCoefficient: 2 }), [0, 2, 6]);
  assert.deepEqual(await times({ maximumAttempts: 2, initialInterval: '3s' },
    { backoffCoefficient: 2 }), [0, 6, 18]);
  assert.deepEqual(await times({ backoffCoefficient: 3, maximumInterval: '10s' },
    { maximumAttempts: 2, initialInterval: '2s' }), [0, 6, 16]);
  assert.deepEqual(await times(undefined, { maximumAttempts: 1, initialInterval: '1h' }), [0, 120]);
  assert.equal((await times()).length, 51);
});

test('an activity resumes from its checkpoint, after the wait that its error asks for', async () => {
  const env = new TestEnvironment({ now: 0, activities: { async charge() {
    const { checkpoint, progress } = activity.getContext();
    if (checkpoint) return [checkpoint, env.now];
    await progress('half');
    throw Object.assign(new DurableRetryError('later'), { retryAfter: '7m' });
  } } });
  assert.deepEqual(await env.run(() => charge()), ['half', 420_000]);
});

test('a slow activity times out, and is told to stop', async () => {
  let signal;
  const env = new TestEnvironment({ activities: { charge() {
    ({ signal } = activity.getContext());
    return env.delay('1h');
  } } });
  await assert.rejects(env.run(() => workflow.proxyActivities({ startToCloseTimeout: '1m' }).charge()),
    { code: 596 });
  assert.ok(signal.aborted);
});

test('only the activities that the test gives can run', async () => {
  const { real } = workflow.proxyActivities({ activities: { real: assert.fail } });
  await assert.rejects(new TestEnvironment().run(() => real()), /no activity named "real"/);
});

test('a job that can never go on is reported', async () => {
  await assert.rejects(new TestEnvironment().run(() => condition('paid')),
    /waits for condition "paid"/);
});

test('a signal that comes after a lost race reaches the next condition', async () => {
  const env = new TestEnvironment({ activities: { charge: () => job.signal('paid', 'late') } });
  const job = env.start({ async workflow() {
    for (let round = 1; ; round++) {
      const paid = await Promise.race([condition('paid'), sleep('1d').then(() => false)]);
      if (paid) return [paid, round];
      await charge();
    }
  } });
  assert.deepEqual(await job.result(), ['late', 2]);
});

test('a suspension runs no catch and no finally', async () => {
  const seen = [];
  const env = new TestEnvironment({ cache: false });
  await env.run(async () => {
    try {
      await sleep('1d');
    } catch {
      seen.push('catch');
    } finally {
      seen.push('finally');
    }
  });
  assert.deepEqual(seen, ['finally']);
});

test('a cached function is entered once, however many steps it makes', async () => {
  for (const [cache, expected] of [[true, 1], [false, 21]]) {
    let entered = 0;
    await new TestEnvironment({ cache }).run(async () => {
      entered++;
      for (let i = 0; i < 20; i++) await sleep(1);
    });
    assert.equal(entered, expected);
  }
});

test('more steps than one reply holds are sent in parts', async () => {
  const env = new TestEnvironment({ activities: { charge: (n) => n } });
  const numbers = [...Array(600).keys()];
  assert.deepEqual(await env.run(() => Promise.all(numbers.map((n) => charge(n)))), numbers);
});

test('a loop that ignores its cancellation still ends', async () => {
  const env = new TestEnvironment();
  const job = env.start({ async workflow() {
    for (;;) await sleep('1d').catch(() => {});
  } });
  await env.advance('3d');
  job.cancel();
  await assert.rejects(job.result(), { name: 'CancelledFailure' });
});

test('a function that is shielded to its end keeps its result', async () => {
  const env = new TestEnvironment();
  const job = env.start({ workflow: () => CancellationScope.nonCancellable(() => sleep('1m')) });
  await env.advance('1s');
  job.cancel();
  assert.equal(await job.result(), 60);
});

test('a hook follows its own retry policy', async () => {
  const env = new TestEnvironment({ now: 0, workflows: [function broken() {
    throw new Error('no');
  }] });
  await assert.rejects(env.run(() => workflow.execHook(
    { workflowName: 'broken', config: { maximumAttempts: 2, backoffCoefficient: 2 } })),
  { code: 597, message: 'no' });
  assert.equal(env.now, 6000);
});

test('a timer or I/O that is not a step is named', async () => {
  const strays = [[() => new Promise((resolve) => setTimeout(resolve, 1)), 'a timer'],
    [() => readFile(__filename), 'file I/O']];
  for (const [stray, name] of strays) {
    await assert.rejects(new TestEnvironment().run(stray),
      new RegExp(`stuck: .* not a step: ${name}.*testing.test.js`));
  }
  assert.equal(await new TestEnvironment().run(() => Utils.sleepFor(DAY)), undefined);
});

test('a history is checked against changed code', async () => {
  const env = new TestEnvironment({ activities, onEscalation: () => ({ by: 'ada' }) });
  const job = env.start({ workflow: order, taskQueue: 'shop', args: [9] });
  await job.result();
  const text = JSON.stringify(job.exportHistory());
  const changed = (first) => ({ async order(total) {
    await first();
    return order(total);
  } });

  await checkHistory(text, order);
  await checkHistory(text, changed(async () => await workflow.patched('check') && ship()));
  await assert.rejects(checkHistory(text, changed(() => ship())), (error) =>
    error instanceof HistoryMismatchError && /step 1 was activity "charge", now "ship"/.test(error));
  await assert.rejects(checkHistory(text, { order() {
    throw new DurableFatalError('gone');
  } }), /fails before it: gone/);
  await assert.rejects(checkHistory(text, { other() {} }), /no workflow for "shop-order"/);
  await assert.rejects(checkHistory({ timeline: [] }, order), /not the history of a workflow/);
});

test('a call outside its place says so', async () => {
  await assert.rejects(sleep(1), /only inside a workflow/);
  await assert.rejects(charge(), /only inside a workflow/);
  assert.throws(workflow.random, /only inside a workflow/);
  assert.throws(activity.getContext, /only inside an activity/);
});

test('a start uses, replaces or signals the job that has its id', async () => {
  const env = new TestEnvironment();
  const cart = async (name) => [name, await condition('add'), await condition('add')];
  const start = (name, options) =>
    env.start({ workflow: cart, workflowId: 'c', args: [name], ...options });
  const add = (name, data) => start(name, { signal: { id: 'add', data } });

  assert.deepEqual([add('a', 1).existing, add('b', 2).existing], [false, true]);
  assert.deepEqual(await start('c', { ifExists: 'use' }).result(), ['a', 1, 2]);
  assert.throws(() => start('d'), { message: 'Duplicate job: c' });

  const replaced = add('e', 3);
  await env.advance();
  start('f', { ifExists: 'replace', signal: { id: 'add', data: 4 } });
  assert.deepEqual(await add('g', 5).result(), ['f', 4, 5]);
  await assert.rejects(replaced.result(), /was deleted/);
});

test('a pause stops timeouts and retries, and keeps what arrives', async () => {
  const env = new TestEnvironment({ now: 0, activities: { charge() {
    if (activity.getContext().attempt === 1) throw new Error('busy');
  } } });
  const job = env.start({ workflow: () =>
    Promise.all([condition('never', '2 days'), condition('kept'), charge(), sleep('1 day')]) });

  await env.advance('1s');
  job.pause();
  job.signal('kept', 1);
  await assert.rejects(job.result(), /is paused/);
  await env.advance('9 days');
  assert.equal(env.calls.length, 1);

  job.resume();
  assert.deepEqual(await job.result(), [false, 1, null, DAY / 1000]);
  assert.equal(env.now, 12 * DAY - 1000);
});

test('starts with one key are debounced, and all get the result of the last', async () => {
  const debounce = { key: '{$input.contact}', period: '5s', max: 8 };
  const env = new TestEnvironment({ now: 0, settings: { debounce, priority: 1, concurrency: 1 } });
  const sync = async ({ name }) => [name, workflow.now(), await condition('go')];
  const start = (contact, name) =>
    env.start({ workflow: sync, args: [{ contact, name }], priority: 2, fairness: { key: 'a' } });

  const [first, other] = [start(17, 'Ad'), start(18, 'Bo')];
  first.signal('go', 1);
  other.signal('go', 2);
  await env.advance('4s');
  const [last, cancelled] = [start(17, 'Ada'), start(17, 'Adam')];
  cancelled.cancel();
  assert.deepEqual(await Promise.all([first, last, other].map((job) => job.result())),
    [['Ada', 8000, 1], ['Ada', 8000, 1], ['Bo', 5000, 2]]);
  await assert.rejects(cancelled.result(), /cancelled/);
  assert.throws(() => new TestEnvironment({ settings: { singleton: { key: { '@pipe': [] } } } }),
    /evaluates only a path/);
});

test('a singleton skips a second start, or cancels the running job first', async () => {
  async function slow(n) {
    await sleep('1h').finally(() => CancellationScope.nonCancellable(() => sleep('1s')));
    return [n, workflow.now()];
  }
  const outcomes = async (singleton) => {
    const env = new TestEnvironment({ now: 0, settings: { singleton } });
    const jobs = [1, 2, 3].map((n) => env.start({ workflow: slow, args: [n] }));
    return [...await Promise.all(jobs.map((job) => job.result().catch((error) => error.code))),
      (await env.run(slow, 4))[0]];
  };
  assert.deepEqual(await outcomes({}), [...Array(3).fill([1, 3_601_000]), 4]);
  assert.deepEqual(await outcomes({ conflict: 'cancel' }), [410, 410, [3, 3_602_000], 4]);
});
