// A job's files. They are fetched with the key in a header, and then handed to the browser.

import { relative, request } from "../api.js";
import { fill, h } from "../dom.js";
import { action } from "../parts.js";
import { counted, percent } from "../words.js";
import { section } from "./scores.js";

const MAIN_FILES = {
  "susceptibility.tif": "The index, for a GIS",
  "classes.tif": "The classes, for a GIS",
  "map.png": "A picture of the map",
  "report.html": "The report, to print or send",
};
const SAVING_MS = 60_000;

/** `job` may also be a schedule's version. */
export function downloads(job) {
  const names = Object.keys(job.files);
  const main = Object.keys(MAIN_FILES).filter((name) => names.includes(name));
  const others = names.filter((name) => !main.includes(name));
  const list = (some) =>
    h(
      "ul.files",
      some.map((name) => h("li", entry(job, name))),
    );
  const more = h("details", h("summary", counted(others.length, "more file")), list(others));
  return section("Downloads", null, main.length ? [list(main), more] : list(others));
}

function entry(job, name) {
  const state = h("small", MAIN_FILES[name]);
  return action("button", [h("span", name), state], async () => {
    const onProgress = (share) => fill(state, percent(share));
    try {
      await save(job, name, onProgress);
    } finally {
      fill(state, MAIN_FILES[name]);
    }
  });
}

export const mapButton = (job) =>
  "susceptibility.tif" in job.files &&
  action("button", "Download map", async (button) => {
    const onProgress = (share) => fill(button, `Downloading ${percent(share)}`);
    await save(job, "susceptibility.tif", onProgress).finally(() => fill(button, "Download map"));
  });

/** A tab with an opener inherits this one's session storage, and with it a pasted key. */
export const reportLink = (job) =>
  "report.html" in job.files &&
  h(
    "a.button.primary",
    { href: `report#${job.id}`, target: "_blank", rel: "opener" },
    "Read the report",
  );

/** The bytes never enter the script: the browser holds the blob, on disk if it is large. */
async function save(job, name, onProgress) {
  const blob = await request("GET", relative(job.files[name]), { type: "blob", onProgress });
  // Retyped, so that a file with users' text in it can never open as a page of this origin.
  const href = URL.createObjectURL(blob.slice(0, blob.size, "application/octet-stream"));
  h("a", { href, download: name.replaceAll("/", "-") }).click();
  setTimeout(() => URL.revokeObjectURL(href), SAVING_MS);
}
