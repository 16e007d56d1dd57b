// What the colours and the dots mean.

import { h } from "../dom.js";
import { label, whole } from "../words.js";

const GUIDES = {
  susceptibility: "A ranking of the ground, not a probability.",
  uncertainty: "How much the model's members disagree.",
  applicability: "Outside it, the ground is unlike any that the model learned from.",
};

export const swatch = (colour) => h("i.swatch", { style: { background: colour } });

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
export function landslideKey(landslides, map) {
  const { features, total } = landslides;
  const radius = features.length > 1000 ? 1.6 : 2.6;
  const dot = ({ properties: { used } }, place) => {
    const [fillColor, color] = used ? ["#1b2127", "#fff"] : ["#fff", "#1b2127"];
    const style = { radius, fillColor, color, fillOpacity: 1, weight: 0.8, interactive: false };
    return L.circleMarker(place, style);
  };
  const dots = L.geoJSON(landslides, { pointToLayer: dot }).addTo(map);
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
