// Show the report of the job in the address. It holds users' text, so no script runs in its frame.

import { request } from "./api.js";
import { fill, h } from "./dom.js";
import { action, empty, loading } from "./parts.js";
import { sentence } from "./words.js";

fill(document.body, loading());
try {
  const path = `v1/jobs/${encodeURIComponent(location.hash.slice(1))}/files/report.html`;
  const srcdoc = await (await request("GET", path, { type: "blob" })).text();
  const sandbox = "allow-same-origin allow-modals"; // Both are needed to print it.
  const frame = h("iframe.report", { title: "Report", sandbox, srcdoc });
  fill(
    document.body,
    frame,
    action("button.print", "Print", () => frame.contentWindow.print()),
  );
} catch (error) {
  const back = h("a.button", { href: "./" }, "Open the dashboard");
  fill(document.body, empty("The report could not be shown", sentence(error.message), back));
}
