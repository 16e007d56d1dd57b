// Every experiment and map, with the stage of those that are under way.

import { get, itemPath } from "../api.js";
import { h } from "../dom.js";
import { listing } from "../listing.js";
import { badge, empty, message, page, progress } from "../parts.js";
import { hasEnded } from "../polling.js";
import { headlineAuc } from "../result/scores.js";
import { capitalised, counted, moment, titleOf } from "../words.js";
import { cancelButton } from "./job.js";

/** The title and the outcome of each job, by id and status. A whole item is too large to poll. */
const summaries = new Map();

export function jobsView({ signal }) {
  const start = () => h("a.button.primary.writes", { href: "#/new" }, "New map");
  return page(
    "Maps",
    "Experiments train and compare models; maps apply one again.",
    start(),
    listing({
      path: "v1/jobs",
      query: { kind: "experiment,map,analysis" },
      headings: ["Name", "Status", "Outcome", ""],
      row: (job) => row(job, signal),
      whenEmpty: () =>
        empty(
          "No maps yet",
          "An elevation model and a list of past landslides are enough for the first one.",
          start(),
        ),
      signal,
    }),
  );
}

async function row(job, signal) {
  const key = `${job.id} ${job.status}`;
  if (!summaries.has(key)) summaries.set(key, await summarise(job, signal));
  const summary = summaries.get(key);
  if (!summary) return null;
  const outcome = job.error ? message(job.error) : summary.outcome;
  return h(
    "tr",
    h(
      "td.name",
      h("a", { href: `#/jobs/${job.id}` }, summary.title),
      h("small", `${capitalised(job.kind)} · ${moment(job.created_at)}`),
    ),
    h("td", badge(job.status)),
    h("td.wide", hasEnded(job) ? h("p.clamped", outcome) : progress(job.stage, job.progress)),
    h("td.end", !hasEnded(job) && cancelButton(job)),
  );
}

/** Returns nothing for a job that was deleted a moment ago. */
async function summarise(job, signal) {
  const item = await get(itemPath(job), signal).catch((error) => {
    if (error.status !== 404) throw error;
  });
  if (!item) return;
  const { scores } = item;
  const facts = scores && [
    `Held-out AUC ${headlineAuc(scores).toFixed(2)}`,
    scores.mapped,
    scores.landslides && counted(scores.landslides.used, "landslide"),
  ];
  return { title: titleOf(job.kind, item), outcome: facts?.filter(Boolean).join(" · ") };
}
