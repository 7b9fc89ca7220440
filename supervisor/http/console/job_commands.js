// The commands on jobs, and the buttons that give them to one job. job_bulk.js gives them to many.

import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { askToSignal, maySignal } from "./job_signal.js";
import { isItemOrUndo, jobPath, nameOf } from "./job_state.js";
import { can } from "./rights.js";
import { button, field } from "./widgets.js";

/**
 * @typedef {object} Command
 * @property {string} verb
 * @property {string} done Completes "The job is".
 * @property {string} [route] The last part of its path. Deleting has none.
 * @property {string[]} states Of the jobs that take it.
 * @property {string} effect
 * @property {boolean} [danger]
 * @property {() => View} [fields] Their values are the command's options.
 */

const reason = () => field("Reason", h("input", { name: "reason" }));

/** @type {Command[]} */
export const COMMANDS = [{
  verb: "Retry", done: "retried", route: "retry", states: ["failed", "stuck"],
  effect: "A job goes on from where it failed or stopped. What has succeeded is not repeated.",
}, {
  verb: "Pause", done: "paused", route: "pause", states: ["running"],
  effect: "A paused job starts nothing, its queued tasks wait, and its timeouts stop.",
}, {
  verb: "Resume", done: "resumed", route: "resume", states: ["paused"],
  effect: "A resumed job handles the replies, signals and timers that were kept for it.",
}, {
  verb: "Cancel", done: "being cancelled", route: "cancel",
  states: ["running", "paused", "pending"],
  effect: "A cancelled job starts no new work, runs its compensations, and ends with error 410.",
  danger: true, fields: reason,
}, {
  verb: "Interrupt", done: "interrupted", route: "interrupt",
  states: ["running", "paused", "stuck", "pending"],
  effect: "An interrupted job ends at once with error 410, and nothing is compensated.",
  danger: true,
  fields: () => [reason(), h("label.choice", null,
    h("input", { type: "checkbox", name: "descend", initial: "true" }), "Interrupt children too")],
}, {
  verb: "Delete", done: "deleted", states: ["done", "failed", "interrupted", "stuck"],
  effect: "A deleted job is erased, with its history and its escalations’ data. This is final.",
  danger: true,
}];

const [RETRY] = COMMANDS;

/** @param {Sender} send @param {Command} command @param {string} path @param {Query} options */
export const sendCommand = (send, { route }, path, options) =>
  route ? send.post(path, options) : send.delete(path, options);

/** @param {Job} job @param {Command} command */
const askFor = ({ app, about }, command) => ask({
  title: `${command.verb} “${about.jid}”?`,
  verb: `${command.verb} the job`,
  danger: command.danger,
  body: () => [h("p", null, command.effect), command.fields?.()],
  act: (send, options) =>
    sendCommand(send, command, jobPath(app, about.jid, command.route), options)
      .then(() => `The job is ${command.done}`),
});

/** The activities that lead to a failed run. @param {Graph} graph @param {Step[]} steps */
function leadingToFailures({ edges }, steps) {
  const found = new Set(steps.filter(({ error }) => error).map(({ activity }) => activity));

  for (const activity of found)
    for (const { from, to, kind } of edges)
      if (to === activity && kind !== "cycle") found.add(from);
  return found;
}

/** What `retry` may begin at, as its option `from` and a title. @param {Job} job */
function retryPoints({ graph, steps, main }) {
  if (!graph)
    return new Map(steps.filter((each) => each.function === main && each.step)
      .map((each) => [String(each.step), `Step ${each.step}: ${nameOf(each)}`]));

  const earlier = leadingToFailures(graph, steps);
  return new Map(steps.filter(({ activity, type }) => type !== "trigger" && earlier.has(activity))
    .map(({ activity }) => [activity, activity]));
}

/** @param {Job} job @param {string} [chosen] */
function askToRetry(job, chosen) {
  const points = job.about.state === "failed" ? [...retryPoints(job)] : [];

  askFor(job, {
    ...RETRY,
    fields: () => points.length > 0 && field("Begin at", h("select", { name: "from" },
      h("option", { value: "" }, "Where it failed"),
      points.map(([value, title]) => h("option", { value, selected: value === chosen }, title))),
    "That step and all after it run again, with new idempotency keys. Earlier steps do not."),
  });
}

/** @param {Job} job @param {Command} command */
function takes({ about: { state, phase, merged_into: leader }, steps }, command) {
  if (command === RETRY && state === "running")
    return steps.some((step) => step.type === "function" && step.state === "retrying");
  if (command === RETRY && state === "failed")
    return !leader && !steps.some((step) => step.compensation);
  if (command.route === "cancel" && (phase === "cancelling" || phase === "compensating"))
    return false;
  return command.states.includes(state);
}

/** @param {Caller} me @param {Job} job @param {Step} step */
export function retryFromButton(me, job, step) {
  const from = job.graph ? step.activity : step.function === job.main ? String(step.step) : "";

  return can(me, "operate") && job.about.state === "failed" && takes(job, RETRY) &&
    !isItemOrUndo(step) && retryPoints(job).has(from) &&
    h("div", null, button("Retry from here", () => askToRetry(job, from), "small"));
}

/** @param {Caller} me @param {Job} job @param {Step} [chosen] */
export function jobButtons(me, job, chosen) {
  const listener = [chosen ?? [], job.steps].flat().find((step) => maySignal(me, step));

  return [
    listener && button("Signal", () => askToSignal(me, job, listener)),
    can(me, "operate") && COMMANDS.map((command) => takes(job, command) && button(command.verb,
      () => command === RETRY ? askToRetry(job) : askFor(job, command),
      command === RETRY || command.route === "resume" ? "primary" : undefined)),
  ];
}
