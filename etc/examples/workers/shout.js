#!/usr/bin/env node
// Protocol "lines" with many tasks at once: each is answered when it is done, in any order.
'use strict';

const readline = require('node:readline');

async function shout({ text }) {
  if (typeof text !== 'string') {
    throw Object.assign(new Error('text is missing'), { code: 400 });
  }
  return { text: text.toUpperCase() };
}

readline.createInterface({ input: process.stdin }).on('line', async (line) => {
  const { id, data } = JSON.parse(line);
  const reply = await shout(data).then(
    (result) => ({ id, data: result }),
    (error) => ({ id, error: { code: error.code, message: error.message } }),
  );
  console.log(JSON.stringify(reply));
});
