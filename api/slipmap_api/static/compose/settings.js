// All of an experiment's settings but its layers.

import { get } from "../api.js";
import { h } from "../dom.js";
import { ROLES } from "./roles.js";
import { SchemaForm, several } from "./schema_form.js";

const FIRST = ["title", "preset"];

/** Return a control whose `factors` are those that no layer in the form stands for. */
export async function settingsForm(earlier, signal) {
  const [openapi, methods] = await Promise.all([
    get("openapi.json", signal),
    get("v1/methods", signal),
  ]);
  const { schemas } = openapi.components;
  const [form, spec] = [new SchemaForm(schemas), schemas.ExperimentSpec];
  const others = Object.keys(spec.properties).filter((name) => !FIRST.includes(name));
  const first = form.fields(spec, earlier, others);
  const rest = form.fields(spec, earlier, [...FIRST, ...Object.keys(ROLES), "factors"]);
  const terrain = several(
    { title: "Terrain factors", help: "Tick none for the usual set." },
    methods.factors.filter(({ settings }) => !settings.properties.layer).map(({ kind }) => kind),
    earlier?.factors.filter(({ kind }) => !ROLES[kind]),
  );
  const advanced = h(
    "details.advanced",
    h("summary", "Advanced settings"),
    terrain.element,
    rest.element,
  );
  // A browser cannot point at a faulty field while it is folded away.
  advanced.addEventListener("invalid", () => (advanced.open = true), true);
  return {
    element: h("div", first.element, advanced),
    read: () => ({ ...first.read(), ...rest.read(), factors: terrain.read() ?? [] }),
  };
}
