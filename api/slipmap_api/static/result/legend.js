// What the colours and the dots mean.

import { h } from "../dom.js";
import { label, whole } from "../words.js";

const GUIDES = {
  susceptibility: "A ranking of the ground, not a probability.",
  uncertainty: "How much the model's members disagree.",
  applicability: "Outside it, the ground is unlike any that the model learned from.",
};

const swatch = (colour) => h("i.swatch", { style: { background: colour } });

export function legend(name, { title, continuous, swatches }) {
  const colours = swatches.map(({ colour }) => colour);
  const ramp = () => [
    h("div.ramp", { style: { background: `linear-gradient(90deg, ${colours})` } }),
    h("div.ends", h("span", swatches[0].label), h("span", swatches.at(-1).label)),
  ];
  const entry = (one) => h("li", swatch(one.colour), label(one.label), h("small", one.detail));
  return [
    h("h2", title),
    continuous ? ramp() : h("ul", swatches.toReversed().map(entry)),
    GUIDES[name] && h("p.note", GUIDES[name]),
  ];
}

/** Put the landslides on the map, and return the tick box that hides them. */
export function landslideKey(landslides, map, bounds) {
  const { features, total } = landslides;
  const dots = L.geoJSON(landslides, {
    pointToLayer: (_, place) => L.circleMarker(place, { interactive: false, fillOpacity: 1 }),
    style: ({ properties: { used } }) =>
      used ? { fillColor: "#1b2127", color: "#fff" } : { fillColor: "#fff", color: "#1b2127" },
  }).addTo(map);
  // Dots shrink where they are crowded, or they would hide the map.
  map.on("zoomend", () => {
    const side = map.project(bounds.getNorthWest()).distanceTo(map.project(bounds.getSouthEast()));
    const radius = Math.min(Math.max(side / Math.sqrt(features.length) / 22, 1), 3.5);
    dots.setStyle({ radius, weight: radius / 3 });
  });
  const onchange = ({ target }) => (target.checked ? dots.addTo(map) : dots.remove());
  const count =
    features.length < total ? `${whole(features.length)} of ${whole(total)}` : whole(total);
  const hasUnused = features.some(({ properties }) => !properties.used);
  return h(
    "div.landslides",
    h(
      "label",
      h("input", { type: "checkbox", checked: true, onchange }),
      h("i.dot"),
      "Landslides",
      h("small", count),
    ),
    hasUnused && h("p.note", "White dots were not used."),
  );
}
