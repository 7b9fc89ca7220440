// Formats numbers, times and names for display.

import { now } from "./api.js";
import { ExactNumber, parseJson, printJson } from "./exact_json.js";

/** @type {[string, number][]} */
const UNITS = [["d", 86_400_000], ["h", 3_600_000], ["min", 60_000], ["s", 1000]];

/** @param {number} n */
export const number = (n) => n.toLocaleString(undefined, { maximumFractionDigits: n < 10 ? 1 : 0 });

/** @param {number} n @param {string} noun */
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} ms @param {boolean} [rough] With no fraction. */
export function duration(ms, rough) {
  const [unit, size] = UNITS.find(([, least]) => ms >= least) ?? ["ms", 1];
  const amount = Math.max(ms, 0) / size;

  return `${number(rough || size === 1 ? Math.round(amount) : amount)} ${unit}`;
}

/** "5 min ago", or "in 2 h". @param {string | number} time */
export function relative(time) {
  const ms = now() - new Date(time).getTime();

  if (Math.abs(ms) < 5000) return ms < -1000 ? "in a moment" : "just now";
  return ms > 0 ? `${duration(ms, true)} ago` : `in ${duration(-ms, true)}`;
}

const DATES = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** @param {string | number} time */
export const absolute = (time) => DATES.format(new Date(time));

/** The server's messages are in lower case. @param {string} text */
export const capitalize = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** "refund_amount" and "refundAmount" are "Refund amount". @param {string} name */
export const words = (name) => capitalize(name.replace(/(?<=.)[_-]+/g, " ")
  .replace(/(?<=[a-z])[A-Z](?=[a-z])/g, (letter) => ` ${letter.toLowerCase()}`));

/** @param {string} text @param {number} most */
export function shorten(text, most) {
  const letters = [...text];

  return letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : text;
}

/** @param {Json} value */
export const plain = (value) => typeof value === "string" ? value : printJson(value);

const GENERIC_TYPE = /^(Error|Exception|Failure|ApplicationFailure|Durable.*)$/;

/** An error in one line, as hotmeshctl shows it. @param {Failure} error */
export function errorSummary({ type, message }) {
  const text = plain(message ?? ""), lines = text.split(/\r?\n/).filter((each) => each.trim());
  const cause = text.includes("Traceback (most recent call last):")
    ? /^\S/ : /^(?!\s)[^:]*(Error|Exception)[^:]*:/;
  const line = lines.findLast((each) => cause.test(each)) ?? lines[0] ?? "";

  return typeof type === "string" && !GENERIC_TYPE.test(type) && !line.startsWith(type)
    ? `${type}: ${line}` : line;
}

/** @param {Json} value */
export const pretty = (value) => printJson(value, 2);

/** @param {Json} value @returns {value is Fields} */
export const isObject = (value) =>
  typeof value === "object" && !!value && !Array.isArray(value) && !(value instanceof ExactNumber);

/** @param {string} text @param {string} what Its name in an error message. @returns {Json} */
export function parse(text, what) {
  try {
    return parseJson(text);
  } catch (cause) {
    throw new Error(`${what} is not JSON: ${/** @type {Error} */ (cause).message}`, { cause });
  }
}
