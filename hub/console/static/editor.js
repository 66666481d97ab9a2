import { connector, get, post } from "./api.js";
import { ColumnsForm } from "./columns.js";
import { ask } from "./dialog.js";
import { empty, failure, field, fill, h, notice, panel, table } from "./dom.js";
import { Draft } from "./draft.js";
import { SettingsForm } from "./settings.js";

const blank = 'name: ""\nsource:\n  type: topic\n', shownRows = 8;
const levels = { ok: ["span.good", "ok"], warn: ["span.warn", "warning"], FAIL: ["span.bad.name", "failed"] };

/** Unapplied text by connector, so that it outlasts a look at another page, or signing in again. @type {Map<string, {base: string, text: string}>} */
export const unapplied = new Map();
addEventListener("beforeunload", (event) => unapplied.size && event.preventDefault());

/** @param {{findings: {level: string, text: string, fix?: string}[], rows: object[], refused: object[]}} report a check's, whose values are all text */
function preview({ findings, rows, refused }) {
  const last = rows.slice(-shownRows), columns = [...new Set(last.flatMap((row) => row.cells.map((cell) => cell.column)))];
  const cell = (row, column) => {
    const value = row.cells.find((one) => one.column === column)?.value;
    return value == null ? h("span.quiet", null, value === null ? "NULL" : "absent") : h("code.name", null, value);
  };
  const place = (row) => h("span.quiet", null, `${row.partition}@${row.offset}`, row.delete && " delete");
  return [
    h("div.padded", null, findings.filter(({ text }) => !/^(row|refused): /.test(text)).map(({ level, text, fix }) =>
      h("div.finding", null, h(levels[level][0], null, levels[level][1]), fix ? h("div", null, text, h("pre", { tabindex: 0 }, fix)) : text))),
    refused.length > 0 && table(["Would be refused", "Why"], refused.slice(0, shownRows).map((row) =>
      [place(row), [h("div", null, h("span.bad", null, [row.cause, row.column].filter(Boolean).join(", ")), ` ${row.detail}`), h("code", null, row.record)]])),
    last.length > 0 && table(["Would be stored", ...(columns.length ? columns.map((name) => ` ${name}`) : ["Record"])],
      last.map((row) => [place(row), ...(columns.length ? columns.map((column) => cell(row, column)) : [h("code", null, row.record)])])),
  ];
}

/** @param {string} text a unified diff */
const diff = (text) => h("pre", { tabindex: 0 }, text.split("\n").map((line) => h({ "+": "span.good", "-": "span.bad", "@": "span.quiet" }[line[0]] ?? "span", null, `${line}\n`)));

/** @param {string} name empty for a new connector @param {{file?: string, text: string}[]} documents @param {number} [revision] the one that was edited */
const review = (name, documents, revision) => ask("Review the change", async () => {
  const changes = await post("connectors", { documents, dry_run: true }), now = name && (await get(`${connector(name)}/definition`));
  const run = async () => {
    await post("connectors", { documents });
    unapplied.delete(name);
    location.hash = `#/${connector(changes[0].name)}`;
    return `Applied ${changes.map((one) => one.name).join(", ")}.`;
  };
  return {
    shows: changes.map((one) => [
      h("h3", null, `${one.name}: ${one.change === "unchanged" ? "no change" : `will be ${one.change}`}`),
      one.name === name && now.revision !== revision && notice("warn", `${now.changed_by} changed it while you were editing`, "Applying undoes that change, as the difference shows."),
      one.name !== name && one.change === "changed" && notice("warn", "This name is taken", "Applying replaces that connector's definition."),
      name && one.change === "created" && notice("warn", "This is not a rename", `${name} keeps running, and ${one.name} starts without its progress.`),
      one.note && notice("info", "Note", one.note), one.diff && diff(one.diff),
    ]),
    label: "Apply", run: changes.some((one) => one.change !== "unchanged") && run,
  };
});

/** @type {import("./app.js").Page} */
export async function editorPage(_, name) {
  const [schema, topics, stored] = await Promise.all([get("schema"), get("topics"), name ? get(`${connector(name)}/definition`) : { text: blank }]);
  const kept = unapplied.get(name)?.base === stored.text && unapplied.get(name).text;
  const yaml = h("textarea", { "aria-label": "The definition as YAML", spellcheck: "false", "data-key": "yaml" }, kept || stored.text);
  const draft = new Draft(yaml), settings = new SettingsForm(draft, schema, topics.map((one) => one.name)), columns = new ColumnsForm(draft);
  const form = h("fieldset.stack"), mapping = h("div"), problem = h("div.stack"), stale = h("span.warn");
  const results = h("div.results", { "aria-live": "polite" }, empty("Check converts recent records against the real target, and writes nothing."));
  const documents = () => [{ file: stored.file, text: yaml.value }];
  let checked, typing;

  const check = async () => {
    await draft.settled;
    const text = (checked = yaml.value);
    fill(stale);
    fill(results, empty("Checking…"));
    try {
      const reports = await post("check", { documents: documents() });
      if (text !== checked) return;
      columns.fields = reports[0].fields;
      columns.columns = reports[0].tables?.[0]?.columns.filter((column) => !column.generated) ?? [];
      fill(results, reports.map(preview));
      fill(mapping, columns.draw());
    } catch (error) {
      if (text === checked) fill(results, h("div.padded", null, failure("The definition is not valid", error)));
    }
  };
  draft.addEventListener("edited", ({ detail }) => {
    fill(problem, detail && failure("The form cannot follow", detail));
    fill(stale, checked && checked !== yaml.value && "Changed since this check");
    if (yaml.value === stored.text) unapplied.delete(name);
    else unapplied.set(name, { base: stored.text, text: yaml.value });
  });
  draft.addEventListener("reshaped", () => {
    const general = ["batch", "dead_letters"].flatMap((key) => settings.controls([key], schema.properties[key]));
    const focused = document.activeElement.dataset.key;
    fill(mapping, columns.draw());
    fill(form, panel("Connector", null, settings.group("general", general, field("name (required)", settings.control(["name"], {})))),
      panel("Source", null, settings.typed("source")), panel("Sink", null, settings.typed("sink")), panel("Columns", null, mapping));
    if (focused) form.querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  });
  yaml.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(() => draft.edit([], true), 400);
  });
  await draft.edit([], true);
  if (name) check();
  return [
    h("div.row", null, h("h1", null, name ? `Edit ${name}` : "New connector"),
      h("a.button.plain.end", { href: `#/${name && connector(name)}`, onclick: () => unapplied.delete(name) }, "Discard changes"),
      h("button.primary", { onclick: () => draft.settled.then(() => review(name, documents(), stored.revision)) }, "Review and apply")),
    stored.watched && notice("info", "This connector comes from a file", `The next change to ${stored.file} replaces what you apply here.`),
    h("div.halves", null, form, h("div.stack.sticky", null, problem, panel("YAML", h("span.quiet", null, "*** stands for a stored secret"), yaml),
      panel("Preview", [stale, h("button", { onclick: check }, "Check")], results))),
  ];
}
