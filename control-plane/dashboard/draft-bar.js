/** The bar that follows unsaved changes from page to page. */

import * as draft from "./draft.js";
import { h } from "./lib/dom.js";
import { plural } from "./lib/format.js";
import { redraw } from "./lib/place.js";
import { announce, review } from "./review.js";
import { button } from "./ui/controls.js";
import { twoLines } from "./ui/parts.js";

/** @param {string} note */
async function save(note) {
  try {
    return await draft.save(note);
  } finally {
    redraw();
  }
}

function discard() {
  draft.discard();
  redraw();
}

function summary() {
  const { preview, problem, isChecking } = draft.status();
  if (problem && !isChecking)
    return twoLines(h("strong", "", "This draft is not valid"), h("span", "problem", problem));
  const changes = preview?.changes ?? [];
  const title = isChecking ? "Checking the draft…" : plural(changes.length, "unsaved change");
  return twoLines(h("strong", "", title), h("span", "clipped", draft.obstacle() ?? changes.slice(0, 8).join(", ")));
}

/** The buttons are made once: a click must not be lost to a redraw that the same click's blur began. */
export function draftBar() {
  const reviewDraft = () =>
    review({ title: "Review changes", action: "Save", request: draft.asRequest(), commit: save });
  const saveButton = button("Save", async () => announce(await save("")), { id: "save", class: "button primary" });
  const text = draft.watch(() => {
    saveButton.disabled = Boolean(draft.obstacle());
    return draft.isDirty() && summary();
  });
  text.role = "status";
  const buttons = [
    button("Discard", discard, { id: "discard" }),
    button("Review and replay", reviewDraft, { id: "review" }),
  ];
  return h("section", { id: "draft", "aria-label": "Unsaved changes" }, text, h("div", "row", buttons, saveButton));
}
