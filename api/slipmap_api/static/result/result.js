// A finished job: its map, and beside it what was found.

import { h } from "../dom.js";
import { downloads, mapButton, reportLink } from "./files.js";
import { mapView } from "./map.js";
import { cautions, change, details, summary } from "./scores.js";
import { shares } from "./shares.js";

export async function resultView({ job, item, title, lead, deletion, signal }) {
  const { scores } = item;
  const isExperiment = job.kind === "experiment";
  const map = await mapView({ job, signal });
  return beside(
    map,
    title,
    lead,
    scores && summary(scores),
    cautions(job.warnings),
    h("div.actions", reportLink(job), mapButton(job)),
    scores && details(scores),
    item.result?.moves && change(item.result, "Change"),
    downloads(job),
    map && shares({ job: job.id }, signal),
    h(
      "footer.actions",
      isExperiment && h("a.button.writes", { href: `#/new/${job.id}` }, "Change and run again"),
      isExperiment &&
        "classes.tif" in job.files &&
        h("a.button.writes", { href: `#/schedules/new/${job.id}` }, "Keep up to date"),
      deletion,
    ),
  );
}

/** Lay out a panel beside a map, or alone if there is none. */
export function beside(map, title, lead, ...content) {
  document.title = `${title} · slipmap`;
  const panel = h("div.panel", h("header", h("p.eyebrow", lead), h("h1", title)), content);
  return h("div.result", { class: !map && "mapless" }, map, panel);
}
