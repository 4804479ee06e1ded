/** Shows the sign-in form or the dashboard, as the token allows. */

import * as draft from "./draft.js";
import { forgetToken, hasToken, messageOf } from "./lib/api.js";
import { showPage, showShell } from "./shell.js";
import { showSignIn } from "./sign-in.js";
import { applyTheme } from "./theme.js";

let isSignedIn = false;

async function enter() {
  await draft.reload();
  isSignedIn = true;
  showShell();
}

addEventListener("unauthorized", () => {
  forgetToken();
  if (isSignedIn) showSignIn(enter, "The router no longer accepts your token. Any unsaved changes are kept.");
  isSignedIn = false;
});
addEventListener("hashchange", () => isSignedIn && showPage());
addEventListener("beforeunload", (event) => draft.isDirty() && event.preventDefault());

applyTheme();
if (hasToken()) enter().catch((error) => showSignIn(enter, messageOf(error)));
else showSignIn(enter, "");
