import { connector, post } from "./api.js";
import { ask } from "./dialog.js";
import { field, figures, h, notice, select, table } from "./dom.js";
import { count, counted } from "./format.js";

const apart = {
  dead: "Dead letters, not expected", filtered: "Filtered, not expected", in_flight: "In flight, not judged",
  unjudged: "Of unknown version, not judged", unmentioned: "Rows that the source never mentions, not judged", repeats: "Repeats",
};

/** @param {{missing: number, different: number, wrongly_present: number}} report */
const wrong = (report) => report.missing + report.different + report.wrongly_present;

/** @param {object} report see Verified in the OpenAPI document @param {boolean} repaired */
const describe = (report, repaired) => [
  notice(report.equal ? "good" : "bad", `The target ${report.equal ? "equals" : "differs from"} the ${report.job ? "source" : "topic"}`,
    repaired ? `${counted(report.repaired, "key")} rewritten, ${count(report.remaining)} still wrong. Before the repair:` : `${counted(report.records, "record")} read.`),
  figures([["Match", count(report.matched)], ["Missing", count(report.missing)], ["Different", count(report.different)], ["Wrongly present", count(report.wrongly_present)]]),
  report.differences?.length > 0 && table(["Key", "Table", "Problem"], report.differences.map(({ key, table: name, problem, columns }) =>
    [h("code", null, key), name, [problem.replace("_", " "), h("small", null, columns?.join(", "))]])),
  h("div", null,
    wrong(report) > report.differences?.length && h("small", null, `${count(wrong(report) - report.differences.length)} more keys are wrong.`),
    report.job?.differing.map((chunk) => h("small", null, `Chunk ${chunk.number} differs in ${counted(chunk.rows, "row")}: ${chunk.name} ${chunk.bounds ?? ""}`)),
    Object.entries(apart).map(([key, label]) => report[key] > 0 && h("small", null, `${label}: ${count(report[key])}`)),
    report.notes?.map((note) => h("small", null, note))),
];

/** @type {import("./actions.js").Action} */
export function verify({ name, job: isJob, live }) {
  const job = isJob || live;
  const path = `${connector(name)}/verify`, sole = select(null, [["", "Are not judged"], ["yes", "Are wrong: nothing else writes here"]]);
  const run = async (repair) => {
    const report = await post(path, { repair, sole_writer: !!sole.value });
    return {
      shows: describe(report, repair), label: `Repair ${counted(wrong(report), "key")}`, loses: report.wrongly_present > 0,
      run: !repair && !job && wrong(report) > 0 && (() => run(true)),
    };
  };
  return ask(`Verify ${name}`, () => ({ shows: h("p", null, `This reads the whole ${job ? "source" : "topic"} and the whole target, and writes nothing.`), label: "Verify", run: () => run(false) }),
    !live && field(job ? "Rows that the run does not select" : "Rows that the topic never mentions", sole));
}
