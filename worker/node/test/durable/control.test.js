// Searches, commands on many jobs, and the control of starts and queues, against a server.
'use strict';

const assert = require('node:assert/strict');
const { describe, test } = require('node:test');
const { Durable, DuplicateJobError, DurableFatalError, Entity, HotMesh } = require('../..');
const { deferred } = require('../../dist/base/util');
const { eventually, unique } = require('../support');
const { client, start } = require('./rig');

const { condition, entity, executeChild, proxyActivities } = Durable.workflow;
const { list, count, bulk } = client.workflow;
const idsOf = ({ jobs }) => jobs.map((job) => job.jid);
const stateOf = async (handle) => (await handle.describe()).state;

/** Serves the functions in a new namespace. `begin` starts the first of them. */
async function served(workflows, options) {
  const namespace = unique();
  const [workflow] = [workflows].flat();
  const serve = () =>
    Durable.Worker.create({ namespace, taskQueue: 'q', workflow: workflows, ...options });
  const worker = await serve();
  const begin = (input, more) =>
    client.workflow.start({ namespace, taskQueue: 'q', workflow, args: [input], ...more });
  return { namespace, begin, worker, serve, hotMesh: await client.getHotMeshClient(null, namespace) };
}

async function order(input) {
  await (await entity()).set(input);
  if (input.fails) throw new DurableFatalError('The card was declined');
  return input.waits ? condition('go') : input;
}

describe('searches', { concurrency: 4 }, () => {
  test('each filter finds running and ended jobs', async () => {
    const parent = (input) => executeChild({ workflow: order, workflowId: 'kid', args: [input] });
    const { namespace, begin, hotMesh } = await served([order, parent]);
    await (await begin({ who: 'ada', n: 2n ** 70n }, { workflowId: 'a-1' })).result();
    await (await begin({ who: 'bo', fails: true }, { workflowId: 'a-2' })).result().catch(() => {});
    await begin({ who: 'ada', waits: true },
      { workflowId: 'b-1', entity: 'big', search: { data: { city: 'Oslo' } } });
    await (await begin({ who: 'cy' }, { workflow: parent, workflowId: 'p' })).result();

    for (const [filter, expected] of [
      [{ input: { who: 'ada' } }, ['b-1', 'a-1']], [{ input: { n: 2n ** 70n } }, ['a-1']],
      [{ input: { n: 2n ** 70n + 1n } }, []], [{ data: { response: { who: 'ada' } } }, ['a-1']],
      [{ entity: { who: 'bo' } }, ['a-2']], [{ where: { who: { $gt: 'b' } } }, ['kid', 'a-2']],
      [{ search: { city: 'Oslo' } }, ['b-1']], [{ label: 'big' }, ['b-1']],
      [{ error: 'DECLINED' }, ['a-2']], [{ idPrefix: 'a-' }, ['a-2', 'a-1']],
      [{ parent: 'p' }, ['kid']], [{ state: 'running' }, ['b-1']],
      [{ taskQueue: 'q', workflow: parent }, ['p']], [{ since: '1h', idPrefix: 'p' }, ['p']],
      [{ until: new Date(0) }, []],
    ]) {
      assert.deepEqual(idsOf(await list({ namespace, ...filter })), expected, Object.keys(filter)[0]);
      assert.equal(await count({ namespace, ...filter }), expected.length);
    }

    const first = await hotMesh.jobs({ input: { who: 'ada' }, limit: 1 });
    assert.deepEqual([idsOf(first), first.count], [['b-1'], 2]);
    assert.deepEqual(idsOf(await hotMesh.jobs({ input: { who: 'ada' }, after: first.next })), ['a-1']);
    assert.equal(await hotMesh.count(), 5);
    assert.equal((await hotMesh.counts()).topics['q-order'].failed, 1);
    await assert.rejects(hotMesh.jobs({ inptu: {} }), { code: 400, message: /inptu/ });
    await assert.rejects(hotMesh.jobs({ since: new Date(NaN) }), /since is not a valid time/);
  });

  test('entities are found by their members', async () => {
    const { begin, hotMesh } = await served(order);
    const users = [{ name: 'ada', age: 36, vip: true }, { name: 'al', age: 17, vip: false },
      { name: 'bo', age: 52, tags: ['x'], home: { city: 'Oslo' } }];
    const store = async (user, more) =>
      (await begin(user, { entity: 'user', workflowId: user.name, ...more })).result();
    for (const user of users) await store(user);
    await store({ name: 'cy', age: 36 }, { entity: 'robot' });

    const names = async (matches) => (await matches).map((match) => match.context.name).join();
    const find = (conditions, page) => names(Entity.find('user', conditions, hotMesh, page));
    const by = (...given) => names(Entity.findByCondition('user', ...given, hotMesh));
    assert.deepEqual(await Promise.all([
      find({}), find({}, { limit: 1, offset: 1 }), find({ age: 36 }), find({ vip: false }),
      find({ age: { $gte: 18, $lt: 50 } }), find({ name: { $in: ['al', 'bo', 'cy'] } }),
      find({ tags: ['x'], home: { city: 'Oslo' } }), find({ 'home.city': { $ne: 'Rome' } }),
      by('age', 18, '>'), by('name', 'a%', 'LIKE'), by('age', [17], 'IN'), by('name', 'al', '!='),
    ]), ['bo,al,ada', 'al', 'ada', 'al', 'ada', 'bo,al', 'bo', 'bo', 'bo,ada', 'al,ada', 'al', 'bo,ada']);

    const [match] = await Entity.find('user', { name: 'ada' }, hotMesh);
    assert.deepEqual([match.key.endsWith(':ada'), match.context, match.status], [true, users[0], 0]);
    await assert.rejects(find({ age: { $near: 1 } }), { code: 400, message: /\$near/ });
    await assert.rejects(find({ age: undefined }), /age/);
  });

  test('a command reaches the jobs that match, and a dry run none', async () => {
    const { namespace, begin, hotMesh } = await served(order);
    const [a, b, c] = await Promise.all(['a', 'b', 'c'].map((who) =>
      begin({ who, waits: true }, { workflowId: who })));
    const failed = await begin({ fails: true }, { workflowId: 'f' });
    await failed.result().catch(() => {});
    const act = (command, options) => bulk(command, { namespace, ...options });

    assert.deepEqual(await act('scrub', { state: 'failed', dryRun: true }), [{ jid: 'f' }]);
    assert.deepEqual(await act('retry', { error: 'declined' }), [{ jid: 'f' }]);
    await failed.result().catch(() => {});

    const progress = [];
    await act('pause', { taskQueue: 'q', workflow: order, onProgress: (n) => progress.push(n) });
    assert.deepEqual([progress, await count({ namespace, state: 'paused' })], [[3], 3]);
    assert.equal((await act('resume', { state: 'paused' })).length, 3);

    await act('cancel', { input: { who: 'a' } });
    await assert.rejects(a.result(), { code: 598, name: 'CancelledFailure' });
    await hotMesh.bulk('interrupt', { input: { who: 'b' }, throw: false, expire: '1h' });
    assert.equal(await b.result(), undefined);
    assert.equal((await act('pause', { idPrefix: 'b', state: await stateOf(b) }))[0].error.code, 409);
    await act('scrub', { idPrefix: 'f', state: 'failed' });
    await assert.rejects(failed.state(), { code: 404 });

    for (const filter of [{ input: { who: undefined } }, { idPrefix: '' }, { parent: undefined },
      { workflowName: undefined }]) {
      await assert.rejects(act('interrupt', { state: 'running', ...filter }), /has no value/);
    }
    await assert.rejects(act('cancel', {}), { code: 400 });
    await assert.rejects(act('delete', { state: 'done' }), /is not one of/);
    assert.equal(await stateOf(c), 'running');
  });

  test('an export has the input of each step', async () => {
    const { add } = proxyActivities({ activities: { add: (a, b) => a + b } });
    const handle = await start([async function adding() {
      return executeChild({ workflow: order, args: [{ sum: await add(1, 2) }] });
    }, order]);
    await handle.result();

    const { timeline } = await handle.export();
    assert.deepEqual(timeline.map(({ value }) => value.input), [[1, 2], [{ sum: 3 }]]);
    assert.equal('input' in (await handle.export({ values: false })).timeline[0].value, false);
  });
});

describe('starts and queues', { concurrency: 4 }, () => {
  test('ifExists uses or replaces the job that has the id', async () => {
    const { begin } = await served(order);
    const again = (n, ifExists) => begin({ n }, { workflowId: 'j', ifExists });
    const first = await again(1, 'use');
    assert.deepEqual([first.existing, await first.result()], [false, { n: 1 }]);

    const used = await again(2, 'use');
    assert.deepEqual([used.existing, await used.result()], [true, { n: 1 }]);
    assert.deepEqual(await (await again(3, 'replace')).result(), { n: 3 });
    await assert.rejects(again(4), DuplicateJobError);
  });

  test('starts that carry signals make one job, which gets each', async () => {
    const { begin } = await served(async function cart() {
      return [await condition('add'), await condition('add'), await condition('add')];
    });
    const handles = await Promise.all([{ sku: 'a' }, 'text', null].map((data) =>
      begin({}, { workflowId: 'cart', signal: { id: 'add', data } })));
    assert.deepEqual(handles.map((handle) => handle.existing), [false, true, true]);
    assert.deepEqual(await handles[2].result(), [{ sku: 'a' }, 'text', null]);
  });

  test('debounced starts share the result of the last', async () => {
    const { begin } = await served(order,
      { settings: { debounce: { key: '{$input.who}', period: '300ms' } } });
    const handles = await Promise.all([{ who: 'a', n: 1 }, { who: 'b', n: 2 }, { who: 'a', n: 3 }]
      .map((input) => begin(input)));
    assert.deepEqual(await Promise.all(handles.map(async (each) => (await each.result()).n)), [3, 2, 3]);
    assert.equal((await handles[0].state()).response.n, 3);
  });

  test('a singleton skips a start, or cancels the job that runs', async () => {
    for (const conflict of ['skip', 'cancel']) {
      const { begin } = await served(order, { settings: { singleton: { conflict } } });
      const first = await begin({ waits: true });
      await eventually(async () => await stateOf(first) === 'running');
      const second = await begin({ waits: true });

      if (conflict === 'cancel') await assert.rejects(first.result(), { code: 410 });
      else await eventually(async () => (await second.describe()).merged_into);
      await second.signal('go', conflict);
      assert.equal(await second.result(), conflict);
    }
  });

  test('a paused job keeps its signal until it is resumed', async () => {
    const handle = await start(order, { args: [{ waits: true }] });
    await eventually(async () => /go/.test((await handle.describe()).open[0]?.waiting_for));
    await handle.pause();
    await handle.signal('go', 1);
    await eventually(async () => /kept/.test((await handle.describe()).open[0].waiting_for));
    assert.deepEqual([await stateOf(handle), (await handle.state()).done], ['paused', false]);
    await handle.resume();
    assert.equal(await handle.result(), 1);
  });

  test('activities wait by the priority and the fairness key of their jobs or steps', async () => {
    const ran = [];
    const { namespace, begin, hotMesh } = await served(({ queued: ({ name, step }) =>
      proxyActivities({ taskQueue: 'slow', ...step }).noted(name) }).queued);
    const bulky = { fairness: { key: 'bulk' } };
    const handles = [];
    for (const [name, job, step] of [['last', { priority: 5 }], ['b1', bulky], ['b2', bulky],
      ['b3', bulky], ['other', {}, { fairness: { key: 'other', weight: 2 } }],
      ['second', { priority: 2 }], ['first', { priority: 5 }, { priority: 1 }]]) {
      handles.push(await begin({ name, step }, job));
    }
    await eventually(async () =>
      (await hotMesh.queues()).find((row) => row.topic === 'slow-activity')?.backlog === 7);

    await Durable.registerActivityWorker({ namespace, taskQueue: 'slow', concurrency: 1 },
      { noted: (name) => ran.push(name) });
    await Promise.all(handles.map((handle) => handle.result()));
    assert.deepEqual([ran[0], ran[1], ran[6]], ['first', 'second', 'last']);
    assert.ok(ran.slice(2, 4).includes('other'), `two bulk tasks came before the other: ${ran}`);
  });

  test('a limit on a topic holds back the activities of functions', async () => {
    const proceed = deferred();
    let running = 0;
    const { limited } = proxyActivities({ activities: { limited: () => (running++, proceed.promise) } });
    const { namespace, begin, hotMesh } = await served(function limiting() {
      return limited();
    });
    await hotMesh.deploy({ app: { id: namespace, version: '1',
      topics: [{ name: 'q-activity', concurrency: 2 }] } }, { activate: true });

    const handles = await Promise.all([1, 2, 3, 4, 5].map((n) => begin(n)));
    await eventually(async () => running >= 2
      && (await hotMesh.queues()).find((row) => row.topic === 'q-activity').backlog === 3);
    assert.equal(running, 2);
    proceed.resolve();
    await Promise.all(handles.map((handle) => handle.result()));
  });

  test('a graph takes the same options', async () => {
    const appId = unique();
    const hotMesh = await HotMesh.init({ appId });
    await hotMesh.deploy(require('node:fs').readFileSync(`${__dirname}/../clients/graphs.yaml`, 'utf8')
      .replace('APP', appId), { activate: true });

    await hotMesh.pub('hold', {}, { id: 'j', priority: 1, fairness: { key: 'k', weight: 3 } });
    const { priority, fairness } = await hotMesh.describe('j');
    assert.deepEqual([priority, fairness], [1, { key: 'k', weight: 3 }]);
    assert.equal(await hotMesh.pub('hold', {}, { id: 'j', ifExists: 'use' }), 'j');
    await hotMesh.pause('j');
    assert.equal(await hotMesh.count({ state: 'paused' }), 1);
    await hotMesh.resume('j');
    for (const id of ['j', 'new']) {
      const job = await hotMesh.pubsub('hold', {}, { id, signal: { id: 'go', data: { id, say: id } } });
      assert.equal(job.data.heard, id);
    }
  });

  test('an option that would do nothing is refused', async () => {
    const begin = (options) => client.workflow.start({ workflow: order, args: [{}], ...options });
    await assert.rejects(begin({ debounce: { period: '1s' } }), /worker's settings/);
    await assert.rejects(begin({ fairness: 'acme' }), /fairness must be/);
    await assert.rejects(begin({ ifExists: 'skip' }), /ifExists must be/);
    await assert.rejects(begin({ priority: 6 }), { code: 400, message: /priority/ });
    await assert.rejects(Durable.Worker.create({ workflow: order, singleton: {} }), /in settings/);
  });
});
