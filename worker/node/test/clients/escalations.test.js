// What the client adds to the operations. The recorded scenarios check the operations themselves.
'use strict';

const assert = require('node:assert/strict');
const { after, test } = require('node:test');
const { Escalations } = require('../../dist/escalations');
const { recorder, relay, unique } = require('../support');

after(() => Escalations.shutdown());

function listening(connection) {
  const heard = recorder();
  return { heard, client: new Escalations.Client({ connection, events: heard }) };
}

test('a client needs a connection or the environment', (t) => {
  const { HOTMESH_URL } = process.env;
  t.after(() => Object.assign(process.env, { HOTMESH_URL }));
  delete process.env.HOTMESH_URL;
  assert.throws(() => new Escalations.Client({}), /connection/);
  assert.throws(() => new Escalations.Client(), /HOTMESH_URL/);
});

test('the connection of HotMesh for Node is accepted', async () => {
  const { Client } = Escalations;
  const client = new Client({ connection: { class: class {}, options: { host: 'unused' } } });
  assert.equal(await client.count({ role: unique() }), 0);
  assert.ok(Array.isArray(await client.list()));
});

test('only the times of the row itself become Dates', async () => {
  const client = new Escalations.Client();
  const expiresAt = new Date('2031-03-04T09:00:00.123Z');
  const metadata = { created_at: 'then', entry: { updated_at: 'now' }, big: 2n ** 70n };
  const { id } = await client.create({ expiresAt, metadata });
  const row = await client.appendMilestones({ id, milestones: [{ name: 'seen', value: 1 }] });

  assert.deepEqual([row.expires_at, row.resolved_at, row.metadata], [expiresAt, null, metadata]);
  assert.ok(row.created_at instanceof Date);
  assert.equal(typeof row.milestones[0].created_at, 'string');
});

test('bad input rejects with 400, and changes nothing', async () => {
  const client = new Escalations.Client();
  const row = await client.create({ expiresAt: new Date() });

  await assert.rejects(client.get('not-a-uuid'), { code: 400 });
  await assert.rejects(client.list('manager'), { code: 400, message: /must be an object/ });
  await assert.rejects(client.list({ priority: NaN }), { code: 400, message: /priority/ });
  await assert.rejects(client.update({ id: row.id, expiresAt: new Date('soon') }),
    { code: 400, message: /expiresAt/ });
  assert.deepEqual(await client.get(row.id), row);
});

test('the namespace in the parameters wins', async () => {
  const client = new Escalations.Client();
  const namespace = unique();
  const { id } = await client.create({ namespace });

  assert.deepEqual(await client.resolve({ id }, 'other'), { ok: false, reason: 'not-found' });
  assert.equal((await client.resolve({ id, namespace }, 'other')).ok, true);
});

test('a claim with no assignee is for the empty name', async () => {
  const client = new Escalations.Client();
  const { id } = await client.create({});
  assert.equal((await client.claim({ id })).entry.assigned_to, '');
});

test('a change has published its event when it resolves', async () => {
  const { client, heard } = listening();
  const row = await client.create({ role: 'a', workflowId: 'w-1', appId: 'shop' });
  const { id } = row;
  const [{ event_id, ts, ...event }] = heard.events;

  assert.deepEqual(event, { type: `system.escalation.${id}.created`, namespace: 'hmsh',
    app_id: 'shop', workflow_id: 'w-1', data: row });
  assert.ok(event_id.startsWith(`${id}:created:`) && Date.parse(ts));

  await client.claim({ id, assignee: 'ada' });
  await client.release({ id });
  await client.escalateToRole({ id, targetRole: 'b' });
  const { entry } = await client.resolve({ id });
  assert.deepEqual(heard.verbs(), ['created', 'claimed', 'released', 'reassigned', 'resolved']);
  assert.deepEqual(heard.events.at(-1).data, entry);
});

test('reads, refusals, updates and other clients publish nothing', async () => {
  const { client, heard } = listening();
  const other = new Escalations.Client();
  const { id } = await other.create({ signalKey: unique() });

  assert.equal((await client.update({ id, priority: 1 })).priority, 1);
  assert.equal(await client.create({ signalKey: (await client.get(id)).signal_key }), null);
  await other.cancel(id);
  assert.deepEqual(await client.cancel(id), { ok: false, reason: 'already-terminal' });
  assert.deepEqual(heard.events, []);
});

test('an operation that only counts its rows publishes each of them', async () => {
  const { client, heard } = listening();
  const other = new Escalations.Client();
  const rows = [await other.create({}), await other.create({}),
    await other.create({ assignee: 'bob', durationMinutes: 5 })];
  const ids = rows.map((row) => row.id);

  assert.deepEqual(await client.claimMany({ ids, assignee: 'ada' }), { claimed: 2, skipped: 1 });
  assert.deepEqual(heard.events.map((event) => event.data.id).sort(), ids.slice(0, 2).sort());
  assert.equal(await client.escalateManyToRole({ ids, targetRole: 'b' }), 3);
  assert.deepEqual(heard.verbs().slice(2), Array(3).fill('reassigned'));
});

test('a row born assigned, and a reciprocal, have events of their own', async () => {
  const { client, heard } = listening();
  const box = await client.create({ accumulate: {}, assignee: 'ada' });
  const member = await client.create({ accumulate: { max: 1 } });

  await client.accumulateItem({ id: box.id, itemKey: 'k', reciprocal: { id: member.id } });
  assert.deepEqual(heard.verbs().slice(0, 3), ['created', 'claimed', 'created']);
  assert.equal(heard.events[1].assigned_at_creation, true);
  assert.deepEqual(heard.verbs().slice(3).sort(), ['accumulated', 'resolved']);
});

test('a sink that fails or hangs does not affect the operation', async () => {
  for (const publish of [() => assert.fail(), () => Promise.reject(new Error('no')),
    () => new Promise(() => {})]) {
    const client = new Escalations.Client({ events: { publish } });
    assert.equal((await client.create({})).status, 'pending');
  }
});

test('a change whose answer is lost is made once, and keeps its result and event', async (t) => {
  const path = await relay(t);
  const { client, heard } = listening(path.connection);
  const role = unique();

  path.answersToLose = 1;
  const { id } = await client.create({ role });
  path.answersToLose = 1;
  assert.equal((await client.resolve({ id })).ok, true);
  assert.equal(path.answersToLose, 0);
  assert.equal(await client.count({ role }), 1);
  assert.deepEqual(heard.verbs(), ['created', 'resolved']);
});

test('a client works again after a shutdown', async () => {
  const client = new Escalations.Client();
  const { id } = await client.create({});
  await Escalations.shutdown();
  assert.equal((await client.get(id)).id, id);
});

test('the roles are listed', async () => {
  assert.deepEqual(await new Escalations.Client().roles(), []);
});
