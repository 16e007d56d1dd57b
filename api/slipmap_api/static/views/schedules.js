// Every schedule, and whether its published map is current.

import { h } from "../dom.js";
import { listing } from "../listing.js";
import { badge, empty, message, page } from "../parts.js";
import { moment } from "../words.js";

export const scheduleTitle = (schedule) => schedule.name ?? "Unnamed schedule";

export const timetable = ({ cron_in_words, timezone }) => `${cron_in_words} (${timezone})`;

export const nextRun = ({ paused, next_runs: [next], timezone }) =>
  paused || !next ? "Paused" : `Next run ${moment(next, timezone)}`;

export function schedulesView({ signal }) {
  return page(
    "Schedules",
    "Published maps that follow their layers. A doubtful version waits for your review.",
    null,
    listing({
      path: "v1/schedules",
      headings: ["Name", "Status", "Published"],
      row,
      whenEmpty: () =>
        empty(
          "No schedules yet",
          "Open a finished experiment and choose “Keep up to date”. Its map is then made again " +
            "whenever newer layers arrive.",
          h("a.button", { href: "#/" }, "See the maps"),
        ),
      signal,
    }),
  );
}

function row(schedule) {
  const { id, published_version: version, stale_reason: reason } = schedule;
  return h(
    "tr",
    h(
      "td.name",
      h("a", { href: `#/schedules/${id}` }, scheduleTitle(schedule)),
      h("small", timetable(schedule)),
    ),
    h("td", badge(statusOf(schedule))),
    h(
      "td.wide",
      `${version ? `Version ${version}` : "Nothing yet"} · ${nextRun(schedule)}`,
      reason && h("p.clamped", message(reason)),
    ),
  );
}

function statusOf({ last_run: last, stale, paused, published_version: version }) {
  if (last?.status === "running" || last?.status === "held") return last.status;
  if (stale) return "stale";
  if (paused) return "paused";
  return version ? "published" : "waiting";
}
