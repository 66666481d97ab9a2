import { connector, post, request } from "./api.js";
import { ask } from "./dialog.js";
import { field, h, notice, select, table } from "./dom.js";
import { count, counted } from "./format.js";

export { verify } from "./verify.js";

/** @typedef {(status: import("./overview.js").Status) => Promise<void>} Action */

/** @param {string} verb @param {string} effect @returns {Action} */
const toggle = (verb, effect) => ({ name }) => ask(`${verb} ${name}`, () => ({
  shows: h("p", null, effect), label: verb,
  run: async () => `${name} is ${(await post(`${connector(name)}/${verb.toLowerCase()}`)).state}.`,
}));

export const pause = toggle("Pause", "It writes what it holds and stops reading. Records wait in the topic for as long as retention keeps them.");
export const resume = toggle("Resume", "It goes on from its sync point.");

/** @type {Action} */
export function remove({ name, live }) {
  if (live) return removeLive(name);
  const progress = select(null, [["false", "Keep it"], ["true", "Forget it"]]);
  return ask(`Delete ${name}`, () => ({
    shows: h("p", null, "It stops, and its definition is removed. Its target and its dead letters stay. ",
      progress.value === "true" ? "A new connector of this name will start afresh." : "A new connector of this name will go on where this one stops."),
    label: "Delete", loses: true,
    run: async () => {
      const { note } = await request("DELETE", `api/v1/${connector(name)}?purge=${progress.value}`);
      location.hash = "#/";
      return `${name} is deleted: ${note}.`;
    },
  }), field("Its progress", progress));
}

/** @param {string} name */
function removeLive(name) {
  const unreachable = select(null, [["false", "Do not delete"], ["true", "Delete, and leave the slot to me"]]);
  return ask(`Delete ${name}`, () => ({
    shows: h("p", null, "It stops. Its slot at the source, its topic and its progress are removed, so a new connector of this name copies everything again. Its target and its dead letters stay."),
    label: "Delete", loses: true,
    run: async () => {
      const { note, left } = await request("DELETE", `api/v1/${connector(name)}?force=${unreachable.value}`);
      if (left) return { shows: [h("p", null, `${name} is deleted: ${note}.`), left.map((text) => notice("bad", "Left at the source", text))] };
      location.hash = "#/";
      return `${name} is deleted: ${note}.`;
    },
  }), field("If the source cannot be reached", unreachable));
}

/** @param {string} path @param {object} where @param {string} label @returns {Promise<import("./dialog.js").Plan>} */
async function planMove(path, where, label) {
  const plan = await post(path, where), outcome = (move) => `${counted(move.repeated, "record")} to read again, ${count(move.skipped)} skipped.`;
  return {
    shows: [
      table(["Partition", "#From", "#To"], plan.from.map((from, partition) => [partition, count(from), count(plan.to[partition])])),
      notice(plan.skipped > 0 ? "bad" : plan.repeats === "no" ? "info" : "warn", outcome(plan), plan.skipped > 0 && "Skipped records are never delivered. ", plan.effect),
    ],
    label, loses: plan.skipped > 0, run: async () => `Moved: ${outcome(await post(path, { ...where, apply: true }))}`,
  };
}

/** @type {Action} */
export function rewind({ name, partitions }) {
  const to = h("input", { value: "earliest", "data-key": "to" }), partition = select(null, [["", "All"], ...partitions.map((p) => String(p.partition))]);
  const where = () => ({ to: to.value.trim(), partition: partition.value ? Number(partition.value) : undefined });
  return ask(`Rewind ${name}`, () => planMove(`${connector(name)}/rewind`, where(), "Rewind"),
    [field("To", to, "earliest, latest, sync-point, a time such as 2025-06-01T00:00:00Z, or an offset in one partition"), field("Partition", partition)]);
}

/** @type {Action} */
export const skip = ({ name }) => ask(`Skip what retention took from ${name}`, () => planMove(`${connector(name)}/skip`, {}, "Skip"));

/** @type {Action} */
export const merge = ({ name }) => ask(`Merge ${name}`, async () => {
  const path = `${connector(name)}/merge`, tables = (await post(path, { dry_run: true })) ?? [];
  if (!tables.length) return { shows: h("p", null, "There is no table to merge yet.") };
  return {
    shows: tables.map((one) => [h("h3", null, one.table), h("pre", { tabindex: 0 }, one.sql?.join(";\n"))]),
    label: "Merge", run: async () => `Merged ${counted((await post(path))?.length ?? 0, "table")}.`,
  };
});
