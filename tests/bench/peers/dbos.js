// The workflow and its steps run in the caller's process. Each step's result is committed before
// the next begins.
'use strict';
const { DBOS } = require('@dbos-inc/dbos-sdk');

module.exports = async ({ server, step }) => {
  const durable = DBOS.registerStep(async (input) => step(input), { name: 'step' });
  const chain3 = DBOS.registerWorkflow(
    async (input) => durable(await durable(await durable(input))), { name: 'chain3' });

  DBOS.setConfig({
    name: 'bench',
    logLevel: 'error',
    enableOTLP: false,
    tracingEnabled: false,
    systemDatabaseUrl: `postgresql://postgres@127.0.0.1:${server.port}/postgres?sslmode=disable`,
    systemDatabasePoolSize: 10,
  });
  await DBOS.launch();
  return { run: (input) => chain3(input) };
};
