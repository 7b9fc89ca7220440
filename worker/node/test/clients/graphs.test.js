'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const { after, test } = require('node:test');
const { deferred } = require('../../dist/base/util');
const { DuplicateJobError, GetStateError } = require('../../dist/errors');
const { Escalations } = require('../../dist/escalations');
const { HotMesh } = require('../../dist/graphs');
const { eventually, recorder, relay, unique } = require('../support');

const MANIFEST_FILE = `${__dirname}/graphs.yaml`;
const manifestOf = (appId) => fs.readFileSync(MANIFEST_FILE, 'utf8').replace('APP', appId);

after(() => HotMesh.stop());

/** A client of a new app. The callback serves the graph `work`. */
async function deployed(t, callback, options) {
  const workers = callback && [{ topic: 'task', callback }];
  const hotMesh = await HotMesh.init({ appId: unique(), workers, ...options });
  t.after(() => hotMesh.stop());
  await hotMesh.deploy(manifestOf(hotMesh.appId), { activate: true });
  return hotMesh;
}

test('a manifest is a file, text or an object, and runs once it is activated', async () => {
  const hotMesh = await HotMesh.init({ appId: 'APP', engine: { connection: { class: Object } } });
  const graphs = [{ subscribes: 'echo', activities: { e: { type: 'trigger' } } }];

  assert.equal((await hotMesh.plan(MANIFEST_FILE)).app, 'APP');
  assert.equal((await hotMesh.deploy(MANIFEST_FILE)).active, false);
  await assert.rejects(hotMesh.pub('echo', {}), { code: 404 });
  await hotMesh.deploy({ app: { id: 'APP', version: '2', graphs } });
  assert.equal(await hotMesh.activate(2), true);
  assert.equal((await hotMesh.pubsub('echo', {})).metadata.vrs, '2');
  assert.deepEqual((await hotMesh.versions()).map((row) => [row.version, row.active]),
    [['2', true], ['1', false]]);
  await assert.rejects(hotMesh.deploy(manifestOf('APP').replace('type: worker', 'type: wroker')),
    (error) => error.code === 400 && error.details[0].line > 1);
});

test('init names what is wrong with its options', async () => {
  await assert.rejects(HotMesh.init({}), /appId/);
  await assert.rejects(HotMesh.init({ appId: 'a', workers: [{ topic: 't' }] }), /callback/);
  await assert.rejects(HotMesh.init({ appId: 'a', connection: { token: 'not-the-right-token' },
    workers: [{ topic: 't', callback() {} }] }), { code: 401 });
});

test('a job is started with options, read, signalled and deleted', async (t) => {
  const hotMesh = await deployed(t);
  const id = 'invoice/7 é';

  assert.equal(await hotMesh.pub('hold', {}, { id }, { search: { city: 'Oslo' } }), id);
  await assert.rejects(hotMesh.pub('hold', {}, { id }), DuplicateJobError);
  assert.ok(await hotMesh.getStatus(id) > 0);
  assert.deepEqual(await hotMesh.getQueryState(id, ['city', 'none']), { city: 'Oslo', none: null });
  await eventually(async () => (await hotMesh.describe(id)).open[0]?.activity === 'h');
  assert.deepEqual((await hotMesh.jobs({ state: 'running' })).jobs.map((job) => job.jid), [id]);

  assert.equal(typeof await hotMesh.signal('go', { id, say: 2n ** 70n }), 'string');
  assert.deepEqual((await hotMesh.wait(id)).data, { heard: 2n ** 70n });
  assert.deepEqual(await hotMesh.getState('hold', id), await hotMesh.getState(id));
  assert.ok((await hotMesh.export(id)).timeline.length);

  await hotMesh.scrub(id);
  for (const call of ['getState', 'wait', 'scrub', 'interrupt', 'cancel', 'retry']) {
    await assert.rejects(hotMesh[call](id), GetStateError, call);
  }
});

test('stats find jobs, and signal them all', async (t) => {
  const hotMesh = await deployed(t);
  const ids = await Promise.all(['a', 'a', 'b'].map((tag) => hotMesh.pub('hold', { tag })));

  assert.equal((await hotMesh.getStats('hold', { data: {} })).count, 3);
  assert.deepEqual((await hotMesh.getIds('hold', { data: {} }, ['tag:a'])).counts,
    [{ facet: 'tag:a', count: 2 }]);
  await hotMesh.hookAll('go', { say: 'all' }, { data: {} }, ['tag:a']);
  for (const id of ids.slice(0, 2)) assert.equal((await hotMesh.wait(id)).data.heard, 'all');
  assert.ok(await hotMesh.getStatus(ids[2]) > 0);
});

test('a timeout ends only its own wait', async (t) => {
  const hotMesh = await deployed(t);
  const timed = assert.rejects(hotMesh.pubsub('hold', {}, { id: 'j' }, 300),
    { code: 504, job_id: 'j' });

  await eventually(() => hotMesh.getStatus('j').catch(() => false));
  const untimed = hotMesh.wait('j');
  await timed;
  await hotMesh.hook('go', { id: 'j', say: 'late' });
  assert.equal((await untimed).data.heard, 'late');
});

test('subscribers hear their topic, job or pattern, also from before the deploy', async (t) => {
  const hotMesh = await HotMesh.init({ appId: unique() });
  const heard = { all: [], one: [], glob: [], none: [] };
  const into = (name) => (topic, job) => heard[name].push(`${topic} ${job.data.n}`);

  t.after(() => hotMesh.stop());
  await Promise.all([hotMesh.sub('echoed', into('all')), hotMesh.sub('echoed.b', into('one')),
    hotMesh.psub('ech*', into('glob')), hotMesh.sub('ech*d', into('none'))]);
  await hotMesh.deploy(manifestOf(hotMesh.appId), { activate: true });
  await hotMesh.pubsub('echo', { n: 1 }, { id: 'a' });
  await eventually(() => heard.all.length);
  await hotMesh.unsub('echoed');
  await hotMesh.pub('echo', { n: 2 }, { id: 'b' });
  await eventually(() => heard.one.length && heard.glob.length === 2);
  assert.deepEqual(heard,
    { all: ['echoed 1'], one: ['echoed 2'], glob: ['echoed 1', 'echoed 2'], none: [] });
});

test('a subscription reconnects', async (t) => {
  const path = await relay(t);
  const hotMesh = await deployed(t, undefined, { connection: path.connection });
  let heard = false;

  await hotMesh.sub('echoed', () => heard = true);
  path.cut();
  await eventually(async () => await hotMesh.pubsub('echo', {}) && heard);
});

test('a worker answers many jobs, within its concurrency', async (t) => {
  let running = 0;
  let most = 0;
  const callback = async ({ metadata, data }) => {
    most = Math.max(most, ++running);
    await new Promise(setImmediate);
    running--;
    return { metadata, data: { n: data.n * 2 } };
  };
  const hotMesh = await deployed(t, undefined,
    { workers: [{ topic: 'task', callback, concurrency: 3 }] });
  const numbers = [...Array(50).keys()];
  const jobs = await Promise.all(numbers.map((n) => hotMesh.pubsub('work', { n })));

  assert.deepEqual(jobs.map((job) => job.data.out.n), numbers.map((n) => n * 2));
  assert.ok(most <= 3, `${most} at once`);
});

test('each way of failing reaches the caller, and retry reopens the job', async (t) => {
  class Declined extends Error {}
  const circular = {};
  circular.self = circular;
  const ways = [
    [() => ({ status: 'error', code: 402, data: { message: 'no funds' } }),
      { code: 402, message: 'no funds' }],
    [() => Promise.reject(Object.assign(new Declined('no'), { code: 'ENOENT', details: [1] })),
      (error) => error.code === 500 && error.cause.type === 'Declined' && error.details[0] === 1],
    [() => ({ receipt: 'r-9' }), { code: 500, message: /"data"/ }],
    [() => ({ data: circular }), { code: 500, message: /circular/ }],
  ];
  let fixed = false;
  const hotMesh = await deployed(t, ({ data }) => fixed ? undefined : ways[data.n][0]());

  for (const [n, [, expected]] of ways.entries()) {
    await assert.rejects(hotMesh.pubsub('work', { n }, { id: `j${n}` }), expected);
  }
  await assert.rejects(hotMesh.wait('j0'), { job_id: 'j0' });
  fixed = true;
  await hotMesh.retry('j0');
  assert.deepEqual((await hotMesh.wait('j0')).data, { out: {} });
});

test('a later attempt has the same key, and the checkpoint', async (t) => {
  const keys = new Set();
  const hotMesh = await deployed(t, async (_, { key, attempt, checkpoint, progress }) => {
    keys.add(key);
    if (attempt > 1) return { data: { attempt, checkpoint } };
    await progress({ page: 7 });
    throw Object.assign(new Error('busy'), { code: 503 });
  });

  assert.deepEqual((await hotMesh.pubsub('work', {})).data.out,
    { attempt: 2, checkpoint: { page: 7 } });
  assert.equal(keys.size, 1);
});

test('progress is followed to the end of the job, across a broken connection', async (t) => {
  const path = await relay(t);
  const proceed = deferred();
  const hotMesh = await deployed(t, async (_, { progress }) => {
    await progress(1);
    await proceed.promise;
    await progress(2);
  });
  const follower = await HotMesh.init({ appId: hotMesh.appId, connection: path.connection });
  const id = await hotMesh.pub('work', {});
  const seen = [];

  for await (const { activity, progress } of follower.progress(id)) {
    if (seen.push([activity, progress]) > 1) continue;
    path.cut();
    proceed.resolve();
  }
  assert.deepEqual(seen, [['w', 1], ['w', 2]]);
  await assert.rejects(follower.progress('none').next(), GetStateError);
  await assert.rejects(
    follower.progress(await hotMesh.pub('hold', {}), { signal: AbortSignal.timeout(20) }).next(),
    { name: 'TimeoutError' });
});

test('a pending task is answered later', async (t) => {
  const taken = deferred();
  const hotMesh = await deployed(t, ({ metadata }) => {
    taken.resolve(metadata);
    return { status: 'pending' };
  });
  const job = hotMesh.pubsub('work', {});

  await hotMesh.add({ metadata: await taken.promise, data: { late: true } });
  assert.deepEqual((await job).data.out, { late: true });
});

test('cancel aborts the running task', async (t) => {
  const taken = deferred();
  const hotMesh = await deployed(t, async (_, { signal }) => {
    taken.resolve(signal);
    await once(signal, 'abort');
    throw signal.reason;
  });
  const id = await hotMesh.pub('work', {});
  const signal = await taken.promise;

  await hotMesh.cancel(id, { reason: 'not needed' });
  await assert.rejects(hotMesh.wait(id), { code: 410, message: 'not needed' });
  await eventually(() => signal.aborted);
});

test('stop lets a running task finish, and takes no more', async (t) => {
  const taken = deferred();
  const proceed = deferred();
  const hotMesh = await deployed(t, async () => {
    taken.resolve();
    await proceed.promise;
    return { data: { done: true } };
  });
  const first = await hotMesh.pub('work', {});

  await taken.promise;
  const stopped = hotMesh.stop();
  proceed.resolve();
  await stopped;
  assert.deepEqual((await hotMesh.wait(first)).data.out, { done: true });
  await hotMesh.pub('work', {});
  await eventually(async () => (await hotMesh.queues())[0].backlog === 1);
});

test('interrupt takes its options', async (t) => {
  const hotMesh = await deployed(t);
  const [loud, quiet] = await Promise.all([hotMesh.pub('hold', {}), hotMesh.pub('hold', {})]);

  await hotMesh.interrupt('hold', loud, { reason: 'lost', code: 499, stack: 'here', expire: 60 });
  await assert.rejects(hotMesh.wait(loud), { code: 499, message: 'lost', stack: 'here' });
  assert.ok(Date.parse((await hotMesh.describe(loud)).expires) < Date.now() + 61_000);
  await assert.rejects(hotMesh.interrupt(loud), { message: `Job ${loud} already completed` });
  await hotMesh.interrupt(loud, { suppress: true });
  await hotMesh.interrupt(quiet, { throw: false });
  assert.equal((await hotMesh.wait(quiet)).error, undefined);
});

test('an escalation is announced, and wakes its job or is cancelled with it', async (t) => {
  const heard = recorder();
  const hotMesh = await deployed(t, undefined, { events: heard });
  const escalations = new Escalations.Client();
  const raise = async (id) => {
    await hotMesh.pub('approve', {}, { id });
    return (await eventually(() => heard.events.find((event) => event.workflow_id === id))).data;
  };

  await escalations.create({ appId: hotMesh.appId });
  await escalations.resolve({ id: (await raise('a')).id, resolverPayload: { approved: true } });
  assert.deepEqual((await hotMesh.wait('a')).data, { approved: true });

  const { id } = await raise('b');
  await hotMesh.interrupt('b');
  assert.deepEqual(heard.verbs(), ['created', 'created', 'cancelled']);
  assert.deepEqual(heard.events[2].data, await escalations.get(id));
  assert.equal(heard.events[2].data.status, 'cancelled');
  assert.deepEqual(Object.keys(heard.events[2]).sort(), Object.keys(heard.events[1]).sort());
});

test('a throttle stops a topic until it is lifted', async (t) => {
  const hotMesh = await deployed(t, () => ({ data: { ran: true } }));
  const worker = async () => (await hotMesh.rollCall()).find((row) => row.worker_topic === 'task');

  await hotMesh.throttle({ throttle: -1, topic: 'task' });
  await eventually(async () => (await worker())?.throttle === 2 ** 31 - 1);
  const job = hotMesh.pubsub('work', {});
  await eventually(async () => (await hotMesh.queues())[0].backlog === 1);
  await hotMesh.throttle({ throttle: 0, topic: 'task' });
  assert.deepEqual((await job).data.out, { ran: true });
});

test('the trend counts jobs, and dead letters are listed, resent and dismissed', async (t) => {
  const hotMesh = await deployed(t, () => ({}));
  const { deadLetters } = hotMesh;
  await hotMesh.pubsub('work', {});
  await eventually(async () => (await hotMesh.trend()).points.some(({ done }) => done === 1));
  assert.equal((await hotMesh.trend({ period: 3 * 3_600_000 })).step_ms, 900_000);

  await hotMesh.signal('go', { lacks: 'an id' });
  const newest = () => eventually(async () => (await deadLetters.list({ limit: 1 }))[0]);
  const first = await newest();
  assert.deepEqual(await deadLetters.list({ text: 'nothing like it' }), []);
  await deadLetters.resend(first.id);
  await assert.rejects(deadLetters.dismiss(first.id), { code: 404 });
  await deadLetters.dismiss((await newest()).id);
  assert.deepEqual(await deadLetters.list(), []);
});

test('a schedule is paused, triggered and resumed', async (t) => {
  const { schedules } = await deployed(t);

  await eventually(async () => (await schedules.list()).length);
  assert.equal((await schedules.pause('yearly')).paused, true);
  assert.match((await schedules.trigger('yearly')).jid, /^yearly-/);
  assert.equal((await schedules.resume('yearly')).paused, false);
  await assert.rejects(schedules.pause('none'), { code: 404 });
});

test('jobs move between builds, and an old build is forgotten', async () => {
  const hotMesh = await HotMesh.init({ appId: process.env.APP_WITH_BUILDS });
  const { builds } = hotMesh;
  const buildOf = async (id) => (await hotMesh.describe(id)).build;

  await builds.activate('v1');
  const [first, second] = [await hotMesh.pub('idle', {}), await hotMesh.pub('idle', {})];
  await builds.activate('v2');
  await hotMesh.move(first);
  assert.deepEqual([await buildOf(first), await buildOf(second)], ['v2', 'v1']);
  assert.equal((await builds.move('v1', { topic: 'idle' })).moved, 1);
  await eventually(() => builds.forget('v1').catch(() => false));
  assert.deepEqual([...new Set((await builds.list()).map((row) => row.build))], ['v2']);
});
