import { merge, pause, remove, resume, rewind, skip, verify } from "./actions.js";
import { connector, get, topic } from "./api.js";
import { deadLetters } from "./dead.js";
import { badge, empty, figures, h, link, notice, panel, poll, refresh, table } from "./dom.js";
import { age, count, moment, span, until } from "./format.js";
import { cutover, liveMeasures, liveTables, recopy } from "./live.js";
import { plot } from "./plot.js";
import { backfill, cancel, jobMeasures, runHistory, start } from "./runs.js";

/** @typedef {import("./overview.js").Status} Status */

/** @param {Status} s */
const hasGap = (s) => s.partitions.some((p) => Number(p.sync_point) < Number(p.first));

/** @param {Status} s */
function notices(s) {
  const since = s.since ? ` since ${moment(s.since)} (${age(s.since)})` : "", tone = { blocked: "bad", paused: "warn" }[s.state] ?? "quiet";
  return [
    s.cause && notice(tone, s.state[0].toUpperCase() + s.state.slice(1) + since, s.cause),
    s.stale && notice("warn", "The brokers gave no figures", s.measured_at ? `Those below are from ${moment(s.measured_at)}.` : "Lag is not known."),
    s.last_error && s.last_error.cause !== s.cause && notice("quiet", `Last error, ${moment(s.last_error.time)}`, s.last_error.cause),
    s.merge?.cause && notice("bad", "The last merge failed", s.merge.cause),
    s.notes?.map((note) => notice("info", "Note", note)),
  ];
}

/** @param {Status} s */
function measures(s) {
  const left = s.retention?.seconds_left, t = s.totals;
  return figures([
    ["Lag", count(s.lag), s.lag > 0 && s.lag_seconds != null && `${span(s.lag_seconds)} behind`],
    ["Delivered", count(t.delivered), `of ${count(t.read)} read, ${count(t.filtered)} filtered`],
    ["In flight", count(t.in_flight), s.next_flush && `next flush in ${until(s.next_flush)}`],
    ["Dead letters", count(s.dead), `${count(t.dead)} since it last started`],
    ["Done up to", s.done_time ? `${age(s.done_time)} ago` : "–", s.done_time && moment(s.done_time)],
    ["Time before retention", left == null ? "–" : span(left), s.retention?.by_size && "or less: it also has a size limit"],
    ...(s.merge ? [["Last merge", s.merge.last ? `${age(s.merge.last)} ago` : "never", s.merge.next && `next in ${until(s.merge.next)}`]] : []),
  ]);
}

/** @param {Status} s */
const partitions = (s) => panel("Partitions", null, s.partitions.length
  ? table(["Partition", "#First", "#Sync point", "#Read point", "#End", "#Lag", "#Oldest waiting", "Node"], s.partitions.map((p) =>
    [p.partition, ...[p.first, p.sync_point, p.read_point, p.end, p.lag].map((n) => count(n)), p.oldest ? moment(p.oldest) : "–", p.node ?? "–"]))
  : empty("It reads no partition."));

/** @param {Status} s */
const nodes = (s) => s.nodes?.length > 1 && panel("Nodes", null, table(["Node", "#Partitions", "#Delivered", "#In flight", "Cause"], s.nodes.map((n) =>
  [n.name, count(n.partitions.length), count(n.totals.delivered), count(n.totals.in_flight), h("div.cause", null, n.cause)])));

/** @type {import("./app.js").Page} */
export function connectorPage(signal, name) {
  const problem = h("div.stack.outage"), title = h("div.row", null, h("h1", null, name)), tools = h("div.row.end");
  const summary = h("div.stack", null, empty("Loading…")), plots = h("div.halves"), plotProblem = h("div.stack"), places = h("div.stack"), runs = h("div.stack");
  /** @type {Status} */
  let status;
  const button = (label, act, spec = "button", key = label) => h(spec, { "data-key": key, onclick: () => act(status).then(() => signal.aborted || reload()) }, label);
  const reload = poll(signal, problem, async () => {
    const s = (status = await get(connector(name))), defined = s.state !== "stopped";
    refresh(title, h("h1", null, name), badge(s.state), h("span.quiet", null, s.topic && link(topic(s.topic), s.topic), s.sink && ` → ${s.sink}`, s.owner && ` · owned by ${s.owner}`));
    refresh(tools,
      defined && [s.state === "paused" ? button("Resume", resume, "button.primary", "run") : button("Pause", pause, "button", "run"), link(`${connector(name)}/edit`, "Edit", "a.button")],
      defined && s.job && [button("Run now", start), button("Backfill", backfill), s.job.queued > 0 && button("Cancel queued", cancel)],
      defined && (s.topic || s.job) && button("Verify", verify), s.merge && button("Merge", merge), s.topic && button("Rewind", rewind),
      defined && s.live && [button("Copy again", recopy), button("Cut over", cutover)],
      hasGap(s) && !s.live && button("Skip the gap", skip), button("Delete", remove, "button.bad"));
    refresh(summary, notices(s), s.live && liveMeasures(s), s.job ? jobMeasures(s) : measures(s));
    if (s.job && !runs.firstChild) runs.append(runHistory(signal, name));
    refresh(places, s.live && liveTables(s), nodes(s), !s.job && partitions(s));
  });
  poll(signal, plotProblem, async () => {
    const { points } = await get(`${connector(name)}/history`);
    const series = (key) => (points ?? []).filter((point) => point[key] != null).map((point) => [Date.parse(point.time), Number(point[key])]);
    refresh(plots, plot("Throughput", "rows/s", "info", series("delivered")), plot("Lag", "records", "warn", series("lag")));
  }, 5);
  return [h("div.row", null, title, tools), problem, summary, runs, plotProblem, plots, deadLetters(signal, name, reload), places];
}
