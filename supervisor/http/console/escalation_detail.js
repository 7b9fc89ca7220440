// One escalation: its details, its claim, the form for its answer, and its history.

import { actionNamed } from "./actions.js";
import { now } from "./api.js";
import { h, submitted } from "./dom.js";
import {
  assigneeOf, callOrThrow, callerFields, itemsOf, ownEntries, priorityOf, progressOf, titleOf,
} from "./escalation.js";
import { historyOf } from "./escalation_history.js";
import { AnswerForm } from "./form.js";
import { duration, isObject, plain, pretty, words } from "./format.js";
import { icon } from "./icons.js";
import { json } from "./json.js";
import { mayChange, readsJobs } from "./rights.js";
import { jobHref, route } from "./route.js";
import {
  askForPriority, askToCancel, askToReassign, claimButton, extendButton, mayRelease, releaseButton,
} from "./escalation_commands.js";
import { badge, button, facts, field, link, muted, time } from "./widgets.js";

/** By escalation id, so that input survives opening another one. @type {Map<string, AnswerForm>} */
const forms = new Map();

/** @param {Escalation} row */
function formOf({ id, envelope }) {
  const schema = envelope?.answer_schema, kept = forms.get(id);
  const form = kept && pretty(kept.schema) === pretty(schema) ? kept : new AnswerForm(schema);

  forms.set(id, form);
  return form;
}

/** @param {Json} value */
function readable(value) {
  if (typeof value === "boolean") return value ? "Yes" : "No";
  if (Array.isArray(value) && value.length && value.every((item) => typeof item === "string"))
    return h("ul.bullets", null, value.map((item) => h("li", null, item)));
  return isObject(value) || Array.isArray(value) ? json(value) : plain(value ?? "") || "–";
}

/** @param {[string, Json][]} entries */
const pairs = (entries) => facts(entries.map(([key, value]) => [words(key), readable(value)]));

/** @param {Json} value */
const entriesOf = (value) => isObject(value) ? Object.entries(value)
  : value === null ? [] : [/** @type {[string, Json]} */ (["content", value])];

/** @param {string} title @param {View} body @param {View} [aside] */
const part = (title, body, aside) =>
  h("section", { "aria-label": title }, h("header", null, h("h3", null, title), aside), body);

/** @param {Caller} me @param {Escalation} row */
function claimBar(me, row) {
  const holder = assigneeOf(row), mine = holder === me.name;
  const leftMs = Date.parse(row.assigned_until ?? "") - now();

  return h("div.claim", { class: mine && "mine" },
    h("span", null, holder
      ? [h("strong", null, mine ? "Yours" : `${holder} has it`), ` for another ${duration(leftMs)}`]
      : row.assigned_to && !row.assigned_until ? `Assigned to ${row.assigned_to}`
        : row.assigned_to === me.name ? "Your claim has run out" : "Nobody has claimed this"),
    mayChange(me, row) && h("div.actions", null,
      mine ? extendButton(me, row) : !holder && claimButton(me, [row], "primary"),
      mayRelease(me, row) && releaseButton(me, [row]),
      button("Reassign", () => askToReassign(me, [row]), "small"),
      button("Priority", () => askForPriority(me, [row]), "small"),
      button("Cancel", () => askToCancel([row]), "small")));
}

/** @param {Escalation} row */
function itemList(row) {
  const items = itemsOf(row);
  const title = items?.batch ? "Batch" : "Items";

  return items && part(title, h("ul.items", null, items.keys.map((key) => {
    const tone = items.missing.includes(key) ? "idle" : "good";

    return h("li", { class: tone }, icon(tone), h("span", null, key));
  })), progressOf(row));
}

/** @param {Escalation} row */
const answerAction = ({ id }) => actionNamed(`answer ${id}`);

/** @param {Caller} me @param {Escalation} row @param {Record<string, string>} values */
function sendAnswer(me, row, { operation, itemKey }) {
  const form = formOf(row);

  answerAction(row).run(async (send) => {
    form.showError();

    const answer = operation === "resolve" ? { resolverPayload: form.answer() }
      : { itemKey, payload: form.answer() };
    const { entry } =
      await callOrThrow(send, operation, { id: row.id, ...answer, ...callerFields(me) });
    if (entry.status === "pending") forms.delete(row.id);
    return entry.status === "pending" ? `${itemKey} is added` : "Resolved";
  }, (error) => {
    const refusal = /** @type {Error} */ (error);

    // After any other error the form may disappear, as when someone else resolved it first.
    if (/\banswer\b/.test(refusal.message) && route().query.id === row.id) {
      form.showError(refusal);
      return true;
    }
    refusal.message = `“${titleOf(row)}”: ${refusal.message}`;
    return false;
  });
}

/** @param {Caller} me @param {Escalation} row */
function answerForm(me, row) {
  const items = itemsOf(row), holder = assigneeOf(row), locked = !!holder && holder !== me.name;
  /** @param {string} title @param {string} operation @param {Fields} [props] */
  const submit = (title, operation, props = { class: "primary" }) => h("button.button", {
    name: "operation", value: operation, disabled: locked, "aria-disabled": answerAction(row).busy,
    ...props,
  }, title);
  const onsubmit = submitted((values) => sendAnswer(me, row, values));

  return part("Your answer", h("form", { onsubmit },
    items && field("Item", items.batch
      ? h("select", { name: "itemKey", required: true }, h("option", { value: "" }, "Choose…"),
        items.missing.map((key) => h("option", { key, value: key }, key)))
      : h("input", { name: "itemKey", required: true, maxlength: 128 })),
    formOf(row).view(),
    h("div.actions", null,
      !items ? submit("Resolve", "resolve")
        : items.batch ? submit("Submit the item", "resolveBatchItem")
          : [submit("Add the item", "accumulateItem"),
            submit("Resolve with these", "resolve", { formnovalidate: true })],
      locked && muted(`Only ${holder} can answer while the claim lasts.`))));
}

/** @param {Caller} me @param {Escalation} row */
export function escalationDetail(me, row) {
  const pending = row.status === "pending", job = row.workflow_id;
  const details = [...entriesOf(row.escalation_payload), ...ownEntries(row.metadata),
    ...ownEntries(row.envelope)];

  if (!pending) forms.delete(row.id);
  return h("article.escalation", { key: row.id, tabindex: -1, "aria-label": "The escalation" },
    h("header", null, h("h2", null, titleOf(row)),
      badge(!pending ? row.status : assigneeOf(row) ? "claimed" : "open")),
    facts([
      ["Priority", priorityOf(row)],
      ["Role", row.role],
      ["Type", [row.type, row.subtype].filter(Boolean).join(" / ")],
      ["Due", pending && row.expires_at && time(row.expires_at)],
      ["Job", job && (readsJobs(me) ? link(jobHref(row.app_id, job), job) : job)],
    ], "inline"),
    pending && claimBar(me, row),
    details.length > 0 && part("Details", pairs(details)),
    itemList(row),
    pending && mayChange(me, row) && answerForm(me, row),
    row.resolver_payload && part("Answer", pairs(entriesOf(row.resolver_payload))),
    part("History", historyOf(row)));
}
