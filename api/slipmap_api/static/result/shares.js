// Read-only links for QGIS and web maps, which cannot send a key.

import { list, post, remove } from "../api.js";
import { fill, h } from "../dom.js";
import { action, dialog, field, showError } from "../parts.js";
import { moment } from "../words.js";
import { section } from "./scores.js";

const MOST_LINKS = 500;

/** The subject is `{job}` or `{schedule}`, with its id. */
export function shares(subject, signal) {
  const [links, fresh] = [h("ul.history"), h("div.fields")];

  async function refresh() {
    const { items } = await list("v1/shares", subject, MOST_LINKS, signal);
    fill(links, items.filter((share) => !share.revoked_at).map(row));
  }

  function row({ id, name, created_at }) {
    const revoke = action("button", "Revoke", async () => {
      if (!(await dialog("Revoke this link?", "Maps that use it go blank.", "Revoke"))) return;
      await remove(`v1/shares/${id}`);
      fill(fresh);
      await refresh();
    });
    return h("li", h("div", name ?? "Link", h("small", `Made ${moment(created_at)}`)), revoke);
  }

  const address = (value) =>
    h("input", { value, readonly: true, onfocus: ({ target }) => target.select() });
  const create = action("button", "Make a link", async () => {
    const { wmts_url, tiles_url } = await post("v1/shares", subject);
    fill(
      fresh,
      field("WMTS, for a GIS", address(wmts_url)),
      field("XYZ tiles, for a web map", address(tiles_url), "Copy them now: they are shown once."),
    );
    await refresh();
  });

  if (document.body.dataset.role === "read") return null;
  refresh().catch((error) => showError(fresh, error));
  const guide = "Anyone who has a link can read this map, until you revoke the link.";
  return section("Share", guide, links, fresh, create);
}
