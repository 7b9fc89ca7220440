// What applies to a whole process, so that these tests must take turns.
'use strict';

const assert = require('node:assert/strict');
const { afterEach, test } = require('node:test');
const { Durable, HotMesh } = require('../..');
const { Executor } = require('../../dist/replay/executor');
const { programOf } = require('../../dist/durable/workflow/program');
const { interpret, randomProgram, workWith } = require('../programs');
const { eventually, relay, unique } = require('../support');
const { client, QUICK, run, start } = require('./rig');

const { condition, proxyActivities, sleep } = Durable.workflow;
const { getContext } = Durable.activity;
const { echo } = proxyActivities({ activities: { echo: (...args) => args } });

afterEach(() => {
  Durable.clearInterceptors();
  Durable.registerCodec(null);
  Durable.registerLogger(null);
});

test('inbound interceptors nest, take steps, and replace the outcome', async () => {
  for (const name of ['outer', 'inner']) {
    Durable.registerInboundInterceptor({ async execute(context, next) {
      await sleep(0);
      const inside = await next().catch((error) => error.message);
      return [name, context.get('workflowName'), typeof context.get('replay'), ...await echo(inside)];
    } });
  }
  assert.deepEqual(await run(function wrapped() {
    throw new Error('thrown');
  }), ['outer', 'wrapped', 'object', ['inner', 'wrapped', 'object', 'thrown']]);
});

test('outbound and activity interceptors change a call', async () => {
  const { headers } = proxyActivities({ retry: QUICK, headers: { own: 1 },
    activities: { headers: (...args) => [getContext().headers, args] } });
  Durable.registerOutboundInterceptor({ async execute(call, context, next) {
    if (call.activityName !== 'headers') return `${await next()}!`;
    call.args = [...call.args, await echo('audit')];
    call.options.headers[context.get('workflowName')] = true;
    return next();
  } });
  Durable.registerActivityInboundInterceptor({ async execute(name, args, next) {
    if (name === 'headers') args.push(getContext().attempt);
    if (name === 'headers' && getContext().attempt === 1) throw new Error('again');
    return next();
  } });
  const calling = () => headers(0);
  assert.deepEqual(await run(calling), [{ own: 1, calling: true }, [0, 'audit!', 2]]);

  Durable.clearOutboundInterceptors();
  assert.deepEqual(await run(calling), [{ own: 1 }, [0, 2]]);
  Durable.clearActivityInboundInterceptors();
  assert.deepEqual(await run(calling), [{ own: 1 }, [0]]);
});

test('a codec hides arguments, results and signals from the server', async () => {
  Durable.registerCodec({ encode: (json) => Buffer.from(json).toString('hex'),
    decode: (hex) => Buffer.from(hex, 'hex').toString() });
  const inner = (value) => echo(value);
  const handle = await start([async function outer(value) {
    return [await Durable.workflow.executeChild({ workflow: inner, args: [value] }), await condition('s')];
  }, inner], { args: [{ card: 'secret' }] });

  await handle.signal('s', 'secret');
  assert.deepEqual(await handle.result(), [[{ card: 'secret' }], 'secret']);
  assert.doesNotMatch(JSON.stringify(await handle.exportHistory()), /secret/);
  assert.equal((await handle.state()).response[1], 'secret');
  Durable.registerCodec(null);
  await assert.rejects(handle.result(), /stored with a codec/);
});

test('each failed attempt is logged in one line, on standard error or by a logger', async (t) => {
  const lines = [];
  const logged = () => lines.splice(0).map((line) => line.replace(/, at .*wide.test.js.*/, ', here'));
  const { flaky } = proxyActivities({ retry: QUICK, activities: { flaky() {
    if (getContext().attempt < 3) throw new RangeError('down\nagain');
  } } });
  async function fragile() {
    await flaky();
    if (Durable.workflow.workflowInfo().attempt === 1) throw new Error('a bug');
  }
  const expected = (id) => [
    `activity "flaky" of job "${id}" failed on attempt 1: RangeError: down\\x0aagain, here`,
    `activity "flaky" of job "${id}" failed on attempt 2: RangeError: down\\x0aagain, here`,
    `workflow "fragile" of job "${id}" failed on attempt 1: Error: a bug, here`];

  const write = t.mock.method(process.stderr, 'write', (line) => lines.push(line));
  await run(fragile, { workflowId: 'logged-1', config: QUICK });
  assert.deepEqual(logged(), expected('logged-1').map((line) => `hotmesh: ${line}\n`));

  Durable.registerLogger({ warn: (line) => lines.push(line) });
  await run(fragile, { workflowId: 'logged-2', config: QUICK });
  assert.deepEqual([logged(), write.mock.callCount()], [expected('logged-2'), 3]);

  const hotMesh = await HotMesh.init({ appId: 'APP',
    workers: [{ topic: 'task', callback: () => Promise.reject(new Error('no')) }] });
  await hotMesh.deploy(`${__dirname}/../clients/graphs.yaml`, { activate: true });
  await hotMesh.pub('work', {}, { id: 'logged-3' });
  await eventually(() => lines.length);
  await hotMesh.stop();
  assert.equal(logged()[0], 'task "task" of job "logged-3" failed on attempt 1: Error: no, here');
  assert.throws(() => Durable.registerLogger(console.warn), /warn method/);
});

test('a job whose answers are lost starts once, and its worker goes on', async (context) => {
  const link = await relay(context);
  const taskQueue = unique();
  let calls = 0;
  const { counted } = proxyActivities({ activities: { counted() {
    link.answersToLose += 2;
    return ++calls;
  } } });
  const worker = await Durable.Worker.create({ connection: link.connection, taskQueue,
    workflow: async function steady() {
      return [await counted(), await counted()];
    } });

  link.answersToLose = 1;
  const handle = await new Durable.Client(link).workflow.start({ taskQueue, workflowName: 'steady' });
  assert.deepEqual(await handle.result(), [1, 2]);
  await worker.stop();
});

test('a long history is completed by a worker that has never seen it', async () => {
  const taskQueue = unique();
  async function long() {
    const parts = await Promise.all([...Array(300).keys()].map((n) => echo(n)));
    return parts.flat().reduce((a, b) => a + b) + await condition('last');
  }
  const first = await Durable.Worker.create({ taskQueue, workflow: long });
  const handle = await client.workflow.start({ taskQueue, workflow: long });
  await eventually(async () => /last/.test((await handle.describe()).open[0]?.waiting_for));
  await first.stop();
  await Durable.Worker.create({ taskQueue, workflow: long });
  await handle.signal('last', 1);
  assert.equal(await handle.result(), 44851);
});

test('random programs that ran from the cache give the same result in a replay', async () => {
  const taskQueue = unique();
  const seeds = Number(process.env.SEEDS ?? 25);
  const work = workWith((ms) => new Promise((resolve) => setTimeout(resolve, ms)), getContext);
  await Durable.Worker.create({ taskQueue, workflow: interpret, activities: { work } });

  await Promise.all([...Array(seeds).keys()].map(async (seed) => {
    const handle = await client.workflow.start(
      { taskQueue, workflow: interpret, args: [randomProgram(seed).node] });
    const result = await handle.result();
    const task = (await handle.exportHistory()).history[0];
    const reply = await new Executor(false).execute({ ...task, limit: Infinity }, async () => task.steps,
      programOf({ fn: interpret, name: 'interpret', taskQueue }));
    assert.deepEqual(JSON.parse(reply).value, result, `seed ${seed}: ${reply}`);
  }));
});

test('a shutdown ends the waits, and the client works again afterwards', async () => {
  const handle = await start(function nap() {
    return sleep('1h');
  });
  handle.result();
  const waited = assert.rejects(handle.result(), /shutdown/);
  await Durable.shutdown();
  await waited;
  assert.equal((await handle.state()).done, false);
});
