import { connector, post } from "./api.js";
import { ask } from "./dialog.js";
import { empty, field, figures, h, notice, panel, select, table } from "./dom.js";
import { count, counted, span } from "./format.js";

/** @typedef {import("./overview.js").Status} Status */

/** @param {number} size */
function bytes(size) {
  const power = Math.min(Math.floor(Math.log2(Math.max(Number(size), 1)) / 10), 4);
  return `${(Number(size) / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {Status} s */
export const liveMeasures = ({ live }) => figures([
  ["Stage", live.stage, live.expected > 0 && `${count(live.done)} of about ${counted(live.expected, "row")}`],
  ...live.logs.flatMap((log) => [
    ["Log not captured", log.behind_bytes == null ? "–" : bytes(log.behind_bytes), log.cause ?? log.name],
    ...(log.holder ? [["Log held at the source", bytes(log.held_bytes), log.holder]] : []),
  ]),
]);

/** @param {Status} s */
export const liveTables = ({ live }) => panel("Tables", null, live.tables.length
  ? h("div", null, table(["Table", "Stage", "#Pending", "#Delay"], live.tables.map((t) => [t.name, t.stage, count(t.pending), t.delay_seconds == null ? "–" : span(t.delay_seconds)])),
    live.uncounted > 0 && h("small", null, `The last ${counted(live.uncounted, "record")} are not counted by table yet.`))
  : empty("It knows no table yet."));

/** @type {import("./actions.js").Action} */
export function recopy({ name, live }) {
  const which = select(null, [["", "All"], ...live.tables.map((t) => t.name).sort()]), rows = select(null, [["", "Are removed first"], ["keep", "Are written over"]]);
  return ask(`Copy ${name} again`, async () => {
    const path = `${connector(name)}/recopy`, wanted = { tables: which.value ? [which.value] : [], keep_rows: !!rows.value }, plan = await post(path, wanted);
    return {
      shows: [
        plan.emptied.length > 0 && notice("warn", "Emptied at the target", plan.emptied.join(", ")),
        notice("info", "Copied from the source", plan.tables.join(", ")), plan.notes.map((note) => h("small", null, note)),
      ],
      label: "Copy again", loses: plan.emptied.length > 0,
      run: async () => `${counted((await post(path, { ...wanted, apply: true })).tables.length, "table")} will be copied.`,
    };
  }, [field("Table", which), field("The target's rows", rows)]);
}

/** @param {object} report see Cutover in the OpenAPI document */
const describe = (report) => [
  notice(report.safe ? "good" : "bad", report.safe ? "It is safe to switch" : "It is not safe to switch",
    report.verified && `Rows that match: ${count(report.verified.matched)}. `, report.reasons.map((reason) => h("div", null, reason))),
  report.counters.length > 0 && table(["Table", "Counter", "#Next"], report.counters.map((c) => [c.table, c.column + (c.made ? " (new)" : ""), c.next])),
  report.lacking.length > 0 && [h("h3", null, "The target still lacks"),
    h("pre", { tabindex: 0 }, report.lacking.map((lack) => `-- ${lack.table}: ${lack.what}\n${lack.statement ?? ""}`.trim()).join("\n"))],
];

/** @type {import("./actions.js").Action} */
export const cutover = ({ name }) => ask(`Cut ${name} over`, () => ({
  shows: h("p", null, "Stop the application's writes first. This waits for the target to catch up, copies again what is not followed, compares every row, and sets the target's counters."),
  label: "Cut over", run: async () => ({ shows: describe(await post(`${connector(name)}/cutover`, {})) }),
}));
