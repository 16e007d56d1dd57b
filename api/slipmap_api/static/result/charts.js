// Marks that fit in a table's cell. Positions run from 0, at its left, to 1.

import { h } from "../dom.js";

const along = (position) => `${100 * Math.min(Math.max(position, 0), 1)}%`;

const span = (selector, from, to) =>
  h(selector, { style: { left: along(Math.min(from, to)), right: along(1 - Math.max(from, to)) } });

export const bar = (from, to) => h("div", span("i.origin", from, from), span("i.bar", from, to));

export const interval = (origin, low, middle, high) =>
  h(
    "div",
    span("i.origin", origin, origin),
    span("i.interval", low, high),
    span("i.point", middle, middle),
  );
