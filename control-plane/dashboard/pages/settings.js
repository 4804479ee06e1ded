/** Editing the configuration. Every control changes the draft, and nothing is written until it is saved. */

import * as draft from "../draft.js";
import { choice } from "../lib/place.js";
import { segments } from "../ui/controls.js";
import { heading, notice } from "../ui/parts.js";
import { warning } from "../ui/routing.js";
import { accountsTab } from "./settings/accounts.js";
import { fallbackTab } from "./settings/fallback.js";
import { historyTab } from "./settings/history.js";
import { offloadTab } from "./settings/offload.js";
import { routesTab } from "./settings/routes.js";
import { smartTab } from "./settings/smart.js";

const TITLES = {
  routes: "Routes",
  accounts: "Accounts",
  fallback: "Fallback",
  offload: "Offload",
  smart: "Smart routing",
  history: "History",
};
const TABS = {
  routes: routesTab,
  accounts: accountsTab,
  fallback: fallbackTab,
  offload: offloadTab,
  smart: smartTab,
  history: historyTab,
};
const WARNINGS_SHOWN = 3;

export async function settingsPage() {
  await draft.loadUnlessFresh();
  const content = await TABS[choice("tab", TABS)]();
  const [obstacle, { warnings }] = [draft.obstacle(), draft.live()];
  return [
    heading("Settings", "Changes stay a draft until you save. The files keep their comments."),
    obstacle && notice("", `${obstacle} You can still preview and replay changes.`),
    warnings.slice(0, WARNINGS_SHOWN).map(warning),
    warnings.length > WARNINGS_SHOWN && notice("warn", `turnout check lists all ${warnings.length} warnings.`),
    segments("Sections", "tab", TITLES, "tabs"),
    content,
  ];
}
