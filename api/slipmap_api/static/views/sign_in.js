// Two ways in: the single-use link that the server prints, or a pasted key.

import { request, storeKey } from "../api.js";
import { h } from "../dom.js";
import { field, message, notice, showError } from "../parts.js";

/** Trade a token in the address for a key that expires. Returns the reason if it is refused. */
export async function redeem() {
  const token = location.hash.match(/^#token=(.+)$/)?.[1];
  if (!token) return;
  history.replaceState(null, "", "#/");
  try {
    const { secret } = await request("POST", "session", { body: { token }, key: "" });
    storeKey(secret, localStorage);
  } catch (error) {
    return error.message;
  }
}

export function signInView(refusal, onSignedIn) {
  document.title = "Sign in · slipmap";
  const input = h("input", {
    type: "password",
    required: true,
    autocomplete: "off",
  });
  const state = h("div", refusal && notice("poor", null, refusal));

  async function onsubmit(event) {
    event.preventDefault();
    const key = input.value.trim();
    try {
      if (!/^[ -~]+$/.test(key)) throw new Error("that is not an API key; copy it again");
      await request("GET", "v1/me", { key });
      storeKey(key, sessionStorage);
      onSignedIn();
    } catch (error) {
      showError(state, error);
    }
  }

  return h(
    "form.card.sign-in",
    { onsubmit },
    h("p.eyebrow", "Landslide susceptibility mapping"),
    h("h1", "Sign in"),
    h("p", message("Open the link that `slipmap sign-in` prints on the server, or paste a key.")),
    field("API key", input, "It is kept until you close this tab."),
    state,
    h("button.primary", "Sign in"),
  );
}
