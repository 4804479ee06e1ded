/** The form that takes an operator token. */

import { forgetToken, keepToken, messageOf, Refusal } from "./lib/api.js";
import { h, swap } from "./lib/dom.js";
import { brand } from "./shell.js";
import { field } from "./ui/controls.js";
import { code, notice } from "./ui/parts.js";

const WRONG = "That is not an operator token of this router.";

/**
 * @param {() => Promise<void>} enter Fails if the token does not work.
 * @param {string} reason
 */
export function showSignIn(enter, reason) {
  const token = h("input", { id: "token", type: "password", required: true, autocomplete: "current-password" });
  const problem = h("div", "", reason && notice("warn", reason));
  /** @param {Event} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    // A header cannot carry any other character.
    if (!/^[ -~]+$/.test(token.value.trim())) return swap(problem, notice("bad", WRONG));
    keepToken(token.value.trim());
    await enter().catch((error) => {
      forgetToken();
      const isWrong = error instanceof Refusal && [401, 403].includes(error.status);
      swap(problem, notice("bad", isWrong ? WRONG : messageOf(error)));
      token.select();
    });
  };
  const where = ["The first is in ", code("admin-token"), " in the state folder, or in ", code("TURNOUT_ADMIN_TOKEN")];
  const form = h(
    "form",
    { class: "card padded stack", onsubmit },
    brand(),
    h("h1", "", "Sign in"),
    field("Operator token", token),
    problem,
    h("button", { id: "sign-in", class: "button primary" }, "Sign in"),
    h("p", "muted", where, ". Make more with ", code("turnout tokens create"), "."),
  );
  document.title = "Sign in · turnout";
  swap(document.body, h("main", "sign-in", form));
  token.focus();
}
