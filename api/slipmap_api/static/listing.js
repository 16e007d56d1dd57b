// A table of a collection, which stays current and grows on request.

import { list } from "./api.js";
import { h, refill } from "./dom.js";
import { action, loading, showError, table } from "./parts.js";
import { poll } from "./polling.js";

const PAGE = 25;

/** `row` turns an item into a `tr`, or a promise of one. The element has a `refresh` method. */
export function listing({ path, query, headings, row, whenEmpty, signal }) {
  const element = h("div.listing", loading());
  let count = PAGE;
  let latest;

  element.refresh = async () => {
    const reading = (latest = list(path, query, count, signal));
    const { items, hasMore } = await reading;
    const rows = await Promise.all(items.map(row));
    if (reading !== latest) return;
    const more = action("button.more", "Show more", () => {
      count += PAGE;
      return element.refresh();
    });
    refill(element, rows.length ? table(headings, rows) : whenEmpty(), hasMore && more);
  };

  poll(element.refresh, signal, 2000).catch((error) => showError(element, error));
  return element;
}
