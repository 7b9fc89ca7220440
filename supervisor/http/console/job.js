// One job: why it failed or what it waits for, its graph, its runs and its data.

import { now, appPath } from "./api.js";
import { h } from "./dom.js";
import { absolute, capitalize, duration, number } from "./format.js";
import { drawGraph } from "./graph.js";
import { jobButtons } from "./job_commands.js";
import { errorExtras, jobNotices } from "./job_notices.js";
import { progressText } from "./job_progress.js";
import { askToSignal, maySignal } from "./job_signal.js";
import { failedRun, isUnfinished, jobPath, loadJob, mostUrgent, nameOf } from "./job_state.js";
import { jobTable } from "./jobs.js";
import { json } from "./json.js";
import { watch, watchPath } from "./live.js";
import { hasHistory, hasInbox, readsWholeApps } from "./rights.js";
import { href, jobHref, lastHref } from "./route.js";
import { choose, runDetail } from "./run_detail.js";
import { timeline } from "./timeline.js";
import {
  badge, button, card, empty, facts, heading, link, loaded, muted, table, time,
} from "./widgets.js";

const MAX_WAITS = 10;

/** A function's conditions all wait on one internal topic. @param {Wait} wait */
const waitText = ({ waiting_for: text }) => text.replace(/ \S+\.wfs\.signal(?= with key )/, "");
const MAX_CHILDREN = 20;

/** @param {Caller} me @param {Job} job */
function summary(me, { app, about, metadata, hash }) {
  const running = isUnfinished(about), parent = metadata.pj ?? metadata.parent;
  /** @param {string | undefined} text @param {Query} [query] */
  const versionLink = (text, query) =>
    text && readsWholeApps(me) ? link(href("versions", { app, ...query }), text) : text;

  return facts([
    ["Topic", link(href("jobs", { app, topic: about.topic }), about.topic)],
    ["Version", hash && versionLink(about.version, { version: hash })],
    ["Build", versionLink(about.build)],
    ["Started", absolute(about.created)],
    [running ? "Running for" : "Took",
      duration((running ? now() : Date.parse(about.updated)) - Date.parse(about.created))],
    [running ? "Last step" : "Ended", time(about.updated)],
    ["Paused", about.paused && time(about.paused)],
    ["Times out", running && about.deadline && time(about.deadline)],
    ["Expires", about.expires && time(about.expires)],
    ["Priority", about.priority],
    ["Fairness key", about.fairness?.key],
    ["Entity label", about.entity],
    ["Parent", parent && link(jobHref(app, parent), parent)],
    ["Merged into", about.merged_into && link(jobHref(app, about.merged_into), about.merged_into)],
  ], "inline");
}

/** @param {Caller} me @param {Job} job */
function waits(me, job) {
  const { open } = job.about;
  /** @param {Wait} wait */
  const waitAction = ({ escalation, activity, item, waiting_for: text }) => {
    const step = job.steps.find((each) => each.open && each.item === item &&
      (each.activity === activity || each.topic === activity) &&
      text.includes(each.child ?? each.signal?.key ?? ""));

    if (escalation)
      return hasInbox(me) &&
        h("a.button.small", { href: href("inbox", { id: escalation }) }, "Open in the inbox");
    if (step?.child)
      return h("a.button.small", { href: jobHref(job.app, step.child) }, "Open the child");
    return step && maySignal(me, step) &&
      button("Send it", () => askToSignal(me, job, step), "small");
  };

  return open.length > 0 && card("Waiting for",
    table(open.slice(0, MAX_WAITS), (wait) => String(open.indexOf(wait)), [
      ["Activity", nameOf, "name"],
      ["Waits for", (wait) => [capitalize(waitText(wait)), wait.last_error &&
        h("small.bad", null, `Attempt ${wait.attempt}, after: ${wait.last_error}`),
      wait.error && errorExtras(wait.error), wait.progress !== undefined &&
        h("small", null, `Progress: ${progressText(wait.progress)}`)], "text"],
      ["Waited", (wait) => duration(wait.waited_ms), "number"],
      ["", waitAction, "number"],
    ]), open.length > MAX_WAITS && muted(`${MAX_WAITS} of ${number(open.length)}`));
}

/** Only history knows the children's states. @param {Caller} me @param {Job} job */
function children(me, { app, about, steps }) {
  const known = steps.filter(({ child, type }) => child && /^await$|child$/.test(type));

  if (!known.length) return undefined;
  if (!hasHistory(me))
    return card("Children", table(known.slice(0, MAX_CHILDREN), ({ run }) => String(run), [
      ["Job", ({ child = "" }) => link(jobHref(app, child), child), "name"],
      ["Started by", nameOf],
    ]), known.length > MAX_CHILDREN && muted(`The first ${MAX_CHILDREN}`));
  return card("Children",
    loaded(watchPath(appPath(app, "jobs"), { parent: about.jid, limit: MAX_CHILDREN }),
      ({ jobs }) => jobs.length ? jobTable(app, jobs) : empty("None is stored")),
    link(href("jobs", { app, parent: about.jid }), "See all"));
}

/** @param {JobAction[]} actions */
const actionTable = (actions) => table(actions, (row) => String(actions.indexOf(row)), [
  ["Action", ({ action }) => capitalize(action), "name"],
  ["By", ({ by }) => by],
  ["When", ({ at }) => time(at), "number"],
]);

/** @param {Context} context @param {Job} job */
function jobView(context, job) {
  const { me, app, query } = context, { about, steps, graph, total, activities } = job;
  const chosen = steps.find(({ run }) => String(run) === query.run) ?? failedRun(job) ??
    mostUrgent(steps.filter(({ type, state }) => type !== "function" || state === "retrying"));
  const runs = steps.length > 0 &&
    card(graph ? "Timeline" : "Steps", timeline(steps, chosen, choose),
      total > steps.length && muted(`${number(steps.length)} of ${number(total)} runs`));

  return [
    heading([h("span.id", null, about.jid), badge(about.phase ?? about.state)],
      h("a.button", { href: jobPath(app, about.jid, "export"), download: "export.json" }, "Export"),
      jobButtons(me, job, chosen)),
    summary(me, job), jobNotices(job), waits(me, job),
    h("div.split", null,
      !graph ? runs
        : card("Graph", drawGraph(graph, { steps, activities, chosen: chosen?.activity, choose })),
      chosen && runDetail(context, job, chosen)),
    graph && runs,
    children(me, job),
    about.actions && card("Actions", actionTable(about.actions)),
    h("div.columns", null,
      steps.length > 0 && card("Input", json(steps[0]?.replies[0]?.output)),
      card(about.state === "done" ? "Result" : isUnfinished(about) ? "Data so far" : "Data",
        json(job.data))),
  ];
}

/** @param {Context} context */
export function jobPage(context) {
  const { app, query: { id = "" } } = context;
  /** @type {Watched<Job | null>} */
  const watched = id ? watch(["job", app, id], (last) => loadJob(app, id, last), 1500)
    : { value: null };

  return [
    h("a.back", { href: lastHref("jobs", app) }, "Jobs"),
    loaded(watched, (found) => found ? jobView(context, found) : h("div.card", null,
      empty("There is no such job", [`The app ${app} has none with the id `, h("code", null, id),
        ". It may have expired, or been deleted."]))),
  ];
}
