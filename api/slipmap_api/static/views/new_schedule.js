// Keep an experiment's map up to date: when to look, and which layer names to follow.

import { get, list, post } from "../api.js";
import { fill, h } from "../dom.js";
import { action, field, page, select, showError } from "../parts.js";
import { moment, titleOf } from "../words.js";

const STORED_LAYERS = 2000;

export async function newScheduleView({ id, signal }) {
  const experiment = await get(`v1/experiments/${id}`, signal);
  const [stored, ...layers] = await Promise.all([
    list("v1/layers", { status: "succeeded" }, STORED_LAYERS, signal),
    ...Object.keys(experiment.layer_names).map((layer) => get(`v1/layers/${layer}`, signal)),
  ]);
  const names = stored.items.flatMap(({ name }) => name ?? []).sort();
  const pickers = layers.map((layer) => {
    const own = experiment.layer_names[layer.id];
    const first = ["", own ? `Follow “${own}”` : "Keep this file"];
    const others = names.filter((name) => name !== own).map((name) => [name, `Follow “${name}”`]);
    return [layer, select({}, [first, ...others])];
  });

  const name = h("input", { value: experiment.spec.title, maxlength: 200 });
  const cron = h("input", { value: "0 6 * * MON", onchange: preview });
  const zone = h("input", {
    value: Intl.DateTimeFormat().resolvedOptions().timeZone,
    onchange: preview,
  });
  const [next, state] = [h("div.note.whole", { role: "status" }), h("div.outcome")];
  const times = () => ({ cron: cron.value.trim(), timezone: zone.value.trim() });

  async function preview() {
    try {
      const asked = times();
      const ticks = await get(`v1/schedules/next-runs?${new URLSearchParams(asked)}`, signal);
      const runs = ticks.next_runs.slice(0, 3).map((time) => moment(time, asked.timezone));
      fill(next, `${ticks.cron_in_words}. Next: ${runs.join("; ")}.`);
    } catch (error) {
      showError(next, error);
    }
  }

  async function create() {
    const followed = pickers.filter(([, picker]) => picker.value);
    const replace = Object.fromEntries(followed.map(([layer, picker]) => [layer.id, picker.value]));
    const spec = { ...times(), name: name.value.trim() || null, map: { experiment: id, replace } };
    try {
      location.hash = `#/schedules/${(await post("v1/schedules", spec)).id}`;
    } catch (error) {
      showError(state, error);
    }
  }

  await preview();
  const when = h(
    "div.fields",
    field("Name", name),
    field("Cron line", cron, "Minute, hour, day of the month, month and weekday."),
    field("Time zone", zone),
    next,
  );
  const advice =
    "A schedule follows names. On the Layers page, upload a file under a name and choose that " +
    "name here. Each later upload under it makes a new version.";
  const follows = h(
    "div.fields",
    pickers.map(([layer, picker]) => field(layer.filename, picker)),
  );
  return page(
    "Keep up to date",
    `Apply the model of “${titleOf("experiment", experiment)}” again whenever its layers change.`,
    null,
    h(
      "div.compose",
      h("section.card", h("h2", "When"), when),
      h("section.card", h("h2", "Layers"), follows),
      h(
        "footer",
        state,
        h("p.note", advice),
        action("button.primary", "Create the schedule", create),
      ),
    ),
  );
}
