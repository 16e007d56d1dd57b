// The form that starts an experiment: files, then settings, then one button.

import { get, post } from "../api.js";
import { LayerList } from "../compose/layer_list.js";
import { settingsForm } from "../compose/settings.js";
import { fill, h } from "../dom.js";
import { action, notice, page, progress, showError } from "../parts.js";
import { ask } from "../polling.js";
import { counted, whole } from "../words.js";

/** The form outlives a visit to another page, so its uploads go on and its choices are kept. */
let draft;

/** With an `id`, it starts from that experiment's layers and settings. */
export async function newMapView({ id, signal }) {
  if (id) {
    draft = await form((await get(`v1/experiments/${id}`, signal)).spec, signal);
    history.replaceState(null, "", "#/new");
  }
  draft ??= await form(undefined, signal);
  await draft.layers.offerStored(signal);
  const lead = "An elevation model and past landslides are enough. Further factors are optional.";
  return page("New map", lead, null, draft.element);
}

async function form(earlier, signal) {
  const settings = await settingsForm(earlier, signal);
  const [hint, state] = [h("p.note", { role: "status" }), h("div.outcome")];
  const layers = new LayerList(() => {
    fill(hint, layers.lack() ?? "Ready. Nothing else is needed.");
    fill(state);
  });
  await layers.start(earlier, signal);

  /** Run `work` on the spec, and show beside the button whatever stops it. */
  const attempt = (work) => async () => {
    try {
      if (layers.lack()) throw new Error(layers.lack());
      if (!element.reportValidity()) return;
      const [chosen, given] = [settings.read(), layers.read()];
      await work({ ...chosen, ...given, factors: [...chosen.factors, ...given.factors] });
    } catch (error) {
      showError(state, error);
    }
  };
  const check = attempt(async (experiment) => {
    const show = (job) => fill(state, progress("Checking", job?.progress));
    show();
    fill(state, findings(await ask({ kind: "check", experiment }, undefined, show)));
  });
  const start = attempt(async (spec) => {
    const job = await post("v1/experiments", spec);
    draft = undefined;
    location.hash = `#/jobs/${job.id}`;
  });

  const element = h(
    "form.compose",
    { onsubmit: (event) => event.preventDefault() },
    h("section.card", h("h2", "Files"), layers.element),
    h("section.card", h("h2", "Settings"), settings.element),
    h(
      "footer",
      state,
      hint,
      action("button", "Check first", check),
      action("button.primary", "Make the map", start),
    ),
  );
  return { element, layers };
}

function findings({ problems, warnings, landslides, factors, models, grid }) {
  if (problems.length) return notice("poor", "This would not run", ...problems);
  const facts = [
    `${whole(landslides.used)} of ${counted(landslides.read, "landslide")} can be used`,
    counted(factors.length, "factor"),
    counted(models.length, "model"),
    grid && `a grid of ${whole(grid.columns)} × ${whole(grid.rows)} cells`,
  ];
  const tone = warnings.length ? "fair" : "good";
  return notice(tone, "This will run", facts.filter(Boolean).join("; "), ...warnings);
}
