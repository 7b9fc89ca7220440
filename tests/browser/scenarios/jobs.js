// Finding jobs, and acting on them.

import assert from "node:assert/strict";
import {
  agree, box, bulk, dialog, follow, gone, menu, press, region, sees, stateIs, toastSays, visit,
} from "../page.js";

export async function retry(page, { app }) {
  await page.getByRole("combobox", { name: "App" }).selectOption(app);
  await follow(menu(page), "Jobs");
  await follow(page.getByRole("navigation", { name: "State" }), "Failed");
  await page.getByRole("link", { name: "fine" }).waitFor({ state: "detached" });
  await sees(page.getByRole("table"), "503 the bank is away");
  await follow(page, "broken");
  await sees(page.getByRole("alert"), "Failed at “charge”, with code 503");
  await sees(page.getByRole("alert"), "the bank is away");
  await box(page, "charge: failed").waitFor();
  await box(page, "ship: not reached").waitFor();
  await sees(region(page, "The chosen run"), '"cents": 1999');
  await press(page, "Retry");
  await agree(page, "Retry the job");
  await box(page, "charge: retrying").waitFor();
  await sees(region(page, "Waiting for"), /worker on charge/i);
  await region(page, "Actions").getByRole("row", { name: "Retry admin" }).waitFor();

  await page.reload();
  await follow(page.getByRole("main"), "Jobs");
  await sees(page, "No jobs match");
  assert.match(page.url(), /state=failed/);
}

export async function paging(page, { app }) {
  const rows = page.locator("tbody tr");

  await visit(page, "jobs", { app });
  await rows.nth(49).waitFor();
  assert.equal(await rows.count(), 50);
  await follow(page, "Older");
  await page.waitForFunction(() => document.querySelectorAll("tbody tr").length === 3);
  await follow(page, "Newer");
  await rows.nth(49).waitFor();
}

export async function search(page, { app }) {
  const form = page.getByRole("form", { name: "Search history" });
  async function finds(filters, ids) {
    for (const [label, text] of Object.entries(filters)) await form.getByLabel(label).fill(text);
    await press(form, "Search");
    await sees(page, new RegExp(`^${ids.length} jobs? found`));
    assert.deepEqual((await page.locator("td.name").allTextContents()).sort(), ids);
    await follow(form, "Clear");
    await gone(page, /jobs? found/);
    await page.getByText("Search history").click();
  }

  await visit(page, "jobs", { app });
  await page.getByText("Search history").click();
  await finds({ "Input contains": '{"n": 12345678901234567891}' }, ["1001"]);
  await finds({ "Error has the text": "404040", "Started since": "1h" }, ["1001"]);
  await finds({ "Id starts with": "100", "Started before": "2999-01-01" }, ["1001", "1002"]);
  await finds({ "Search fields": '{"zip": 1234}', "Data contains": "{}" }, ["1002"]);
  await finds({ "Child of the job": "parent" }, ["kid"]);
  await finds({
    "Entity label": "plan", "Entity contains": '{"tier": "gold"}',
    "Entity passes": '{"age": {"$gte": 18}}',
  }, ["parent"]);

  await form.getByLabel("Input contains").fill("{");
  await press(form, "Search");
  await sees(page.getByRole("alert"), 'The filter "input"');
}

export async function actOnMany(page, { app, startAnother }) {
  await visit(page, "jobs", { app, state: "running", "id-prefix": "trial" });
  await press(bulk(page), "Pause all");
  await sees(dialog(page), "This touches 3 jobs");
  await startAnother();
  await agree(page, "Pause them");
  await toastSays(page, "3 jobs are paused");

  await visit(page, "jobs", { app, state: "paused" });
  await press(bulk(page), "Cancel all");
  await sees(dialog(page), "This touches 3 jobs");
  await dialog(page).getByLabel("Reason").fill("the trial is over");
  await agree(page, "Cancel them");
  await toastSays(page, "3 jobs are being cancelled");

  await visit(page, "jobs", { app, state: "failed" });
  await press(bulk(page), "Delete all");
  await sees(dialog(page), "This touches 2 jobs");
  await agree(page, "Delete them");
  await sees(page, "No jobs match");
}

export async function steer(page, { app }) {
  await visit(page, "job", { app, id: "held" });
  await press(page, "Pause");
  await agree(page, "Pause the job");
  await stateIs(page, "Paused");
  await press(page, "Resume");
  await agree(page, "Resume the job");
  await stateIs(page, "Running");
  await press(page, "Cancel");
  await page.getByLabel("Reason").fill("not needed");
  await agree(page, "Cancel the job");
  await sees(page.getByRole("alert"), "not needed");
  assert.deepEqual(await region(page, "Actions").locator("td.name").allTextContents(),
    ["Pause", "Resume", "Cancel"]);
  await press(page, "Delete");
  await agree(page, "Delete the job");
  await sees(page, "There is no such job");

  await visit(page, "job", { app, id: "reserved" });
  await stateIs(page, "Pending");
  await press(page, "Interrupt");
  await agree(page, "Interrupt the job");
  await page.getByRole("heading", { name: "Pending" }).waitFor({ state: "detached" });

  await visit(page, "job", { app, id: "late" });
  await box(page, "charge: done").click();
  await sees(region(page, "The chosen run"), '"cents": 5');
  await press(page, "Retry from here");
  await agree(page, "Retry the job");
  await box(page, "charge: running").waitFor();
}

export async function signal(page, { app }) {
  const data = dialog(page).getByLabel("Data");

  await visit(page, "job", { app, id: "second" });
  await box(page, "listen: waiting").waitFor();
  await press(page, "Signal");
  await data.fill('{"order": {"id": "mistyped"}}');
  await agree(page, "Send the signal");
  await toastSays(page, "Nothing has woken");
  await press(page, "Signal");
  await agree(page, "Send the signal");
  await toastSays(page, "The job has taken the signal");
  await stateIs(page, "Done");

  await visit(page, "job", { app, id: "claimed" });
  await press(page, "Signal");
  await press(dialog(page), "Send the signal");
  await sees(dialog(page), "Ada has claimed its escalation");
}

export async function oddIds(page, { app, ids }) {
  for (const id of ids) {
    await visit(page, "jobs", { app });
    await page.getByRole("link", { name: id, exact: true }).click();
    await sees(region(page, "Input"), `"I am ${id}"`);
    await press(page, "Pause");
    await agree(page, "Pause the job");
    await stateIs(page, "Paused");
  }
}
