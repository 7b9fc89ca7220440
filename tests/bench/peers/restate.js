// The steps are ctx.run blocks, Restate's usual form, so they run inside the workflow's process.
'use strict';
const { once } = require('events');
const http = require('http');
const http2 = require('http2');

// The SDK expects Node 22, for this one function.
if (!Promise.withResolvers) {
  Promise.withResolvers = () => {
    const parts = {};
    parts.promise = new Promise((resolve, reject) => Object.assign(parts, { resolve, reject }));
    return parts;
  };
}
process.env.RESTATE_LOGGING = 'ERROR';
const restate = require('@restatedev/restate-sdk');

const host = '127.0.0.1';
const agent = new http.Agent({ keepAlive: true });
const headers = { 'content-type': 'application/json' };

const post = (port, path, body) => new Promise((resolve, reject) => {
  http.request({ host, port, path, agent, headers, method: 'POST' }, (response) => {
    let text = '';
    response.on('data', (chunk) => { text += chunk; }).on('end', () => {
      if (response.statusCode < 300) resolve(JSON.parse(text));
      else reject(new Error(`${response.statusCode} ${text}`));
    });
  }).on('error', reject).end(JSON.stringify(body));
});

module.exports = async ({ server, step }) => {
  const run = async (ctx, input) => {
    const first = await ctx.run('step1', () => step(input));
    const second = await ctx.run('step2', () => step(first));
    return ctx.run('step3', () => step(second));
  };
  const services = [restate.workflow({ name: 'chain3', handlers: { run } })];
  const endpoint = http2.createServer(restate.createEndpointHandler({ services })).listen(0, host);

  await once(endpoint, 'listening');
  await post(server.admin, '/deployments', { uri: `http://${host}:${endpoint.address().port}` });
  return { run: (input) => post(server.ingress, `/chain3/job${input.n}/run`, input) };
};
