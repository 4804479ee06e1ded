/** The frame around every page, and the way from one to the next. */

import * as draft from "./draft.js";
import { draftBar } from "./draft-bar.js";
import { forgetToken, messageOf } from "./lib/api.js";
import { h, svg, swap } from "./lib/dom.js";
import { plural } from "./lib/format.js";
import { address, pageName, param, redraw } from "./lib/place.js";
import { callsPage, judgePage } from "./pages/calls.js";
import { candidatesPage } from "./pages/candidates.js";
import { explainPage } from "./pages/explain.js";
import { flowPage } from "./pages/flow.js";
import { lanesPage } from "./pages/lanes.js";
import { routingPage } from "./pages/routing.js";
import { settingsPage } from "./pages/settings.js";
import { usagePage } from "./pages/usage.js";
import { themePicker } from "./theme.js";
import { button } from "./ui/controls.js";
import { notice } from "./ui/parts.js";
import { light } from "./ui/routing.js";
import { toasts } from "./ui/toast.js";

/** @typedef {[name: string, title: string, icon: string, draw: () => Promise<import("./lib/dom.js").Child>]} Page */

/** @type {[Page, ...Page[]]} */
const PAGES = [
  ["usage", "Usage", "M3 14V8M8 14V2M13 14V6", usagePage],
  ["flow", "Flow", "M2 12h12M3 12c5 0 5-8 10-8h1", flowPage],
  ["routing", "Routing", "M2 5h11l-3-3M14 11H3l3 3", routingPage],
  ["calls", "Calls", "M2 4h12M2 8h12M2 12h7", callsPage],
  ["judge", "Judge calls", "M8 2v12M5 14h6M2 4h12M3.5 4l-2 5h4zM12.5 4l-2 5h4z", judgePage],
  ["candidates", "Candidates", "M8 2l6 3-6 3-6-3zM2 8l6 3 6-3M2 11l6 3 6-3", candidatesPage],
  ["lanes", "Lanes", "M4 2v12M12 2v12M4 4.5h8M4 8h8M4 11.5h8", lanesPage],
  ["explain", "Explain", "M7 2a5 5 0 100 10A5 5 0 007 2zM14 14l-3.4-3.4", explainPage],
  ["settings", "Settings", "M2 4h12M2 12h12M5 2v4M11 10v4", settingsPage],
];

const main = h("main", { id: "page", class: "stack", tabindex: -1 });
const links = h("nav", { class: "pages", "aria-label": "Pages" });
/** Counts visits, so that a slow page cannot land on top of a later one. */
let visit = 0;

export const brand = () => h("div", "brand", h("img", { src: "/assets/icon.svg", alt: "" }), "turnout");

export function showShell() {
  const skip = button("Skip to the page", () => main.focus(), { class: "button skip" });
  const refresh = button("Refresh", () => draft.reload().then(showPage), { id: "refresh" });
  const actions = h("div", "actions", refresh, button("Sign out", signOut, { id: "sign-out" }), themePicker());
  const side = h("aside", "", brand(), links, draft.watch(standing, "standing"), actions);
  swap(
    document.body,
    skip,
    h("div", "shell", side, h("div", "content", draft.watch(alarms), main, draftBar())),
    toasts,
  );
  void showPage();
}

function signOut() {
  if (draft.isDirty() && !confirm("Sign out, and lose the unsaved changes?")) return;
  draft.discard();
  forgetToken();
  location.reload();
}

function standing() {
  const { configVersion, operator, runtime } = draft.live();
  const [all, serving] = [runtime.envoys, runtime.envoys.filter((envoy) => envoy.configVersion === configVersion)];
  const fleet =
    serving.length === all.length ? plural(all.length, "Envoy") : `${serving.length} of ${all.length} Envoys`;
  return [
    light(all.length ? [`${fleet} serving`, serving.length === all.length ? "good" : "warn"] : ["No Envoy", "bad"]),
    h("div", "muted", `Version ${configVersion}`),
    h("div", "muted", `Network: ${runtime.network}`),
    h("div", "muted", `Token: ${operator.name}${operator.role === "admin" ? "" : ` (${operator.role})`}`),
  ];
}

function alarms() {
  const { error } = draft.live();
  return (
    error && notice("bad", h("strong", "", "The files on disk were refused. The last good version serves.\n"), error)
  );
}

export async function showPage() {
  const [name, title, , draw] = PAGES.find(([it]) => it === pageName()) ?? PAGES[0];
  const own = ++visit;
  document.title = `${title} · turnout`;
  swap(
    links,
    PAGES.map((page) => link(page, name)),
  );
  main.ariaBusy = "true";
  const content = await draw().catch((error) => [
    notice("bad", `${title} could not be loaded: ${messageOf(error)}`),
    h("div", "row", button("Try again", redraw)),
  ]);
  if (own !== visit) return;
  if (main.dataset.page !== name) scrollTo(0, 0);
  [main.ariaBusy, main.dataset.page] = [null, name];
  swap(main, content);
}

/**
 * @param {Page} page
 * @param {string} current
 */
function link([name, title, icon], current) {
  const href = address(name, { period: param("period") });
  const picture = svg("svg", { viewBox: "0 0 16 16", "aria-hidden": true }, svg("path", { d: icon }));
  return h("a", { id: `to-${name}`, href, "aria-current": name === current && "page" }, picture, title);
}
