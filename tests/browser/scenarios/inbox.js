// Working the inbox.

import assert from "node:assert/strict";
import {
  agree, api, at, bulk, dialog, follow, gone, menu, phone, press, queue, region, sees, stateIs,
  ticket, toastSays, visit,
} from "../page.js";

export async function approve(page, { app, jid, role }) {
  await follow(menu(page), "Inbox");
  await page.getByLabel("Role").selectOption(role);
  await queue(page).filter({ hasText: jid }).waitFor();
  await page.getByRole("heading", { name: "Inbox" }).click();
  await page.keyboard.press("j");
  await press(ticket(page), "Claim");
  await sees(ticket(page), "Yours for another 30 min");
  await press(ticket(page), "Extend");
  await sees(ticket(page), /Yours for another (60 min|1 h)/);

  await page.getByLabel("Yes").check();
  await page.getByLabel("Discount").fill("15");
  await page.getByLabel("gift").check();
  await page.getByLabel("Cost centre").pressSequentially("no");
  await api(page, "v1/escalations/create", { role, description: "A newcomer" });
  await queue(page).filter({ hasText: "A newcomer" }).waitFor();
  await page.keyboard.type("ne");
  assert.equal(await page.getByLabel("Cost centre").inputValue(), "none");

  await page.keyboard.press("Enter");
  await sees(page.getByRole("alert"), /^Cost centre must/);
  await press(page, "Edit as JSON");
  const source = page.getByLabel("Answer as JSON");
  await source.fill((await source.inputValue()).replace("none", "CC-7"));
  await press(page, "Use the form");
  await press(ticket(page), "Resolve");
  await sees(region(page, "Answer"), "CC-7");

  await follow(ticket(page), jid);
  await stateIs(page, "Done");
  assert(page.url().includes(app));
  await sees(region(page, "Result"), '"discount": 15');
}

export async function confined(page, { role }) {
  assert.match(await menu(page).textContent(), /^Inbox\d*$/);
  await queue(page).nth(4).waitFor();
  assert.deepEqual(await queue(page).locator("strong").allTextContents(),
    ["urgent", "first", "second", "batch", "basket"]);

  await follow(queue(page), "batch");
  await sees(region(page, "Batch"), "0 of 2");
  await page.getByRole("combobox", { name: "Item" }).selectOption("a");
  await page.getByLabel("Answer as JSON").fill("{");
  await press(page, "Submit the item");
  await sees(page.getByRole("alert"), "The answer is not JSON");
  await page.getByLabel("Answer as JSON").fill('{"n": 1}');
  await press(page, "Submit the item");
  await sees(region(page, "Batch"), "1 of 2");

  await page.getByLabel("Select first").check();
  await page.getByLabel("Select second").check();
  await press(bulk(page), "Claim");
  await sees(page, "Claimed 2 escalations");
  await press(bulk(page), "Release");
  await sees(page, "Released 2 escalations");
  await press(bulk(page), "Resolve");
  await dialog(page).getByLabel("Answer as JSON").fill('{"seen": true}');
  await agree(page, "Resolve all");

  await follow(queue(page), "basket");
  await page.getByRole("textbox", { name: "Item" }).fill("tea");
  await press(page, "Add the item");
  await sees(region(page, "Items"), "1 so far");
  await press(page, "Resolve with these");
  await sees(region(page, "History"), /Resolved by user/);

  await follow(queue(page), "urgent");
  await press(ticket(page), "Reassign");
  await page.getByLabel("To the role").fill(`${role}-board`);
  await page.getByLabel("The spelling is right").check();
  await agree(page, "Reassign");
  await sees(page, "This escalation is not in your inbox");
  await page.goto(at(page, "#/jobs"));
  await sees(page, "There is no such page");
}

export async function changes(page, { id, role }) {
  await visit(page, "inbox", { id });
  await sees(region(page, "Details"), "Batch number");
  await press(ticket(page), "Claim");
  await press(ticket(page), "Release");
  await sees(region(page, "History"), "The claim of admin was released by admin");
  await press(ticket(page), "Priority");
  await dialog(page).getByRole("spinbutton").fill("2");
  await agree(page, "Set the priority");
  await sees(region(page, "History"), "Priority changed from 5 to 2 by admin");

  await press(ticket(page), "Reassign");
  for (const [typed, refusal] of [[" ", "Give the role"], [`${role}-bord`, "No token, group or"]]) {
    await page.getByLabel("To the role").fill(typed);
    await press(dialog(page), "Reassign");
    await sees(dialog(page).getByRole("alert"), refusal);
  }
  await page.getByLabel("To the role").fill(`${role}-board`);
  await agree(page, "Reassign");
  await sees(region(page, "History"), `Reassigned from ${role} to ${role}-board by admin`);
}

export async function digits(page, { role }) {
  await visit(page, "inbox", { role });
  await page.getByRole("searchbox").fill("order=1042");
  await page.keyboard.press("Enter");
  await gone(page, "another order");
  await queue(page).nth(1).waitFor();
  assert.deepEqual(await queue(page).locator("strong").allTextContents(), ["as text", "as number"]);
}

export async function ticksAcrossPages(page, { role }) {
  await visit(page, "inbox", { role });
  await page.getByLabel("Select row 0", { exact: true }).check();
  await follow(page, "Next");
  await page.getByLabel("Select row 51", { exact: true }).check();
  await sees(page, "2 selected, 1 on other pages");
  await press(bulk(page), "Cancel");
  await agree(page, "Yes, cancel");
  await toastSays(page, "Cancelled 2 escalations");
  await sees(page, "Select this page");
}

/** On a phone, and with the keyboard alone. */
export async function keyboard(page, { role }) {
  const focusIs = (selector) =>
    page.waitForFunction((wanted) => document.activeElement.matches(wanted), selector);

  await phone(page);
  await visit(page, "inbox", { role });
  await page.keyboard.press("j");
  await focusIs(".pane");
  await sees(region(page, "Details"), "teapot");
  await sees(region(page, "Details"), "c-1");
  await page.keyboard.press("Escape");
  await focusIs(".queue li > a");
  await page.keyboard.press("Enter");
  await sees(ticket(page), "Nobody has claimed this");
  await page.keyboard.press("c");
  await sees(ticket(page), "Yours for another");
  for (const key of ["a", "Space", "Enter"]) await page.keyboard.press(key);
  await sees(region(page, "Answer"), "Yes");
  await focusIs(".escalation");
}
