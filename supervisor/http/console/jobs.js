// The list of jobs.

import { appPath } from "./api.js";
import { ask } from "./dialog.js";
import { h, submitted } from "./dom.js";
import { absolute, capitalize, count, duration, errorSummary, parse, shorten } from "./format.js";
import { bulkButtons } from "./job_bulk.js";
import { searchForm, searchOf } from "./job_search.js";
import { nameOf } from "./job_state.js";
import { watchPath } from "./live.js";
import { can, hasHistory } from "./rights.js";
import { go, here, href, jobHref, rememberAddress } from "./route.js";
import {
  badge, button, cursorPager, empty, field, filter, heading, link, loaded, notice, table, tabs,
  time,
} from "./widgets.js";

const STATES = ["running", "paused", "failed", "done", "interrupted", "stuck", "pending"];
const PAGE_SIZE = 50;
const ERROR_LENGTH = 100;

/** @param {string} app @param {string[]} topics @param {string} [topic] */
const askToStart = (app, topics, topic) => ask({
  title: "Start a job",
  verb: "Start",
  body: () => [
    field("Topic", h("input", { name: "topic", list: "topics", required: true, initial: topic })),
    h("datalist", { id: "topics" }, topics.map((value) => h("option", { value }))),
    field("Data", h("textarea.code", { name: "data", rows: 7, spellcheck: "false" }, "{}")),
    field("Id", h("input", { name: "id" }), "Leave it empty, and the job is given one."),
  ],
  async act(send, { topic: chosen, data, id }, isOpen) {
    const { jid } =
      await send.post(appPath(app, "start/{topic}", chosen), { id }, parse(data, "the data"));

    if (isOpen()) go(jobHref(app, jid));
    return `The job ${jid} has started`;
  },
});

/** @param {JobRow} row */
export const errorCell = ({ error }) => error && [
  `${error.code} ${shorten(errorSummary(error), ERROR_LENGTH)}`,
  error.activity && h("small", null, `at ${nameOf({ activity: error.activity })}`),
  error.uncompensated && h("small.bad", null, "Some work was not undone"),
];

/** @param {{partial?: boolean}} answer */
export const partialNotice = ({ partial }) => partial && notice("warn", "Some jobs are missing",
  h("p", null, "History is unavailable, so this covers only the jobs that Redis has."));

/** @param {string} app @param {JobRow[]} rows */
export const jobTable = (app, rows) => table(rows, ({ jid, created }) => `${created} ${jid}`, [
  ["Job", ({ jid }) => link(jobHref(app, jid), jid), "name"],
  ["State", (row) => badge(row.state)],
  ["Topic", (row) => row.topic],
  ["Started", ({ created }) => [time(created), h("small.wide-only", null, absolute(created))]],
  ["Took", ({ created, ended }) => ended && duration(Date.parse(ended) - Date.parse(created)),
    "number"],
  ["Error", errorCell, "text"],
]);

/** @param {Context} context @param {Query} filters @param {JobPage} page */
function list({ me, app, query: { after } }, filters, page) {
  const matches = page.count !== undefined &&
    h("strong", null, `${page.count_capped ? "Over " : ""}${count(page.count, "job")} found`);

  return [
    partialNotice(page),
    page.jobs.length ? [
      (matches || can(me, "operate")) && h("div.results", null, matches || h("span"),
        can(me, "operate") && bulkButtons(app, filters)),
      jobTable(app, page.jobs),
    ] : after || Object.values(filters).some(Boolean)
      ? empty("No jobs match", link(href("jobs", { app }), "Show all jobs"))
      : empty("No jobs yet", "A job is listed from its start until its retention ends."),
    cursorPager(page.next),
  ];
}

/** @param {Context} context */
export function jobs(context) {
  const { me, app, query } = context, { state = "", topic, after } = query;
  const search = searchOf(query), searching = Object.keys(search).length > 0;
  const filters = { state, topic, ...search };
  /** @type {Counts | undefined} */
  const counts = watchPath(appPath(app, "counts")).value;
  const tally = counts && !counts.partial && !searching &&
    (topic ? counts.topics[topic] ?? {} : counts.states);
  const topics = Object.keys(counts?.topics ?? {}).sort();
  const open = submitted(({ id }) => go(jobHref(app, id.trim())));
  /** @param {string} name */
  const countOf = (name) => !tally ? undefined
    : name ? tally[name] ?? 0 : STATES.reduce((sum, each) => sum + (tally[each] ?? 0), 0);

  rememberAddress(app);
  return [
    heading("Jobs",
      can(me, "start") && button("Start a job", () => askToStart(app, topics, topic))),
    h("div.card", null,
      h("div.toolbar", null,
        tabs("State", ["", ...STATES].map((name) => ({
          title: capitalize(name || "all"), to: here({ state: name, after: "" }),
          on: name === state, n: countOf(name),
        }))),
        h("div.filters", null,
          filter("Topic", topic, [["", "All topics"], ...topics.map((name) => [name])],
            (name) => ({ topic: name, after: "" })),
          h("form", { role: "search", onsubmit: open },
            h("input", {
              type: "search", name: "id", required: true, placeholder: "Go to a job’s id",
              "aria-label": "Go to a job’s id",
            })))),
      hasHistory(me) && searchForm(search),
      loaded(watchPath(appPath(app, "jobs"), { ...filters, after, limit: PAGE_SIZE },
        searching ? 15_000 : 3000), (page) => list(context, filters, page))),
  ];
}
