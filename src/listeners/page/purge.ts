// The dialog that confirms a purge, and takes the admin token for it.

import { post } from "./api.ts";
import { button, byId, onClickOf, onSubmit, show } from "./dom.ts";
import { moment } from "./format.ts";

/** To purge an app-owned cache takes a scan of Redis. */
const TIMEOUT_MS = 300_000;
/** How long the page shows how a purge has ended. */
const OUTCOME_MS = 30_000;

type Target = { readonly cache: string } | { readonly key: string };

const dialog = byId<HTMLDialogElement>("purge");
const confirmButton = byId<HTMLButtonElement>("purge-confirm");
let target: Target | undefined;
let isPossible = false;
let outcomeTimer: ReturnType<typeof setTimeout> | undefined;

export function setPurgePossible(canPurge: boolean): void {
  isPossible = canPurge;
}

export function purgeButton(of: Target): HTMLElement {
  return button("purge", "key" in of ? "Purge this key" : "Purge", of);
}

function nameOf(of: Target): string {
  return "key" in of ? `the key ${of.key}` : `all of the cache ${of.cache}`;
}

onClickOf("purge", ({ dataset: { cache = "", key } }) => {
  target = key === undefined ? { cache } : { key };
  show("purge-question", `Purge ${nameOf(target)}?`);
  show(
    "purge-effect",
    "key" in target ? "Its next read goes to MySQL." : "Reads of this cache go to MySQL until it has filled again.",
  );
  show("purge-result", isPossible ? "" : "The config has no http.adminToken. Set one, or use cachetail purge.");
  byId("purge-token").hidden = !isPossible;
  confirmButton.disabled = !isPossible;
  dialog.showModal();
});

byId("purge-cancel").addEventListener("click", () => dialog.close());

onSubmit("purge-form", () => {
  if (target) void purge(target);
});

async function purge(of: Target): Promise<void> {
  confirmButton.disabled = true;
  show("purge-result", "Purging");
  const reply = await post("v1/purge", of, byId<HTMLInputElement>("admin-token").value, TIMEOUT_MS);
  const failure =
    reply.outcome !== "data" &&
    `${reply.outcome === "silent" ? "It may or may not be purged" : "Not purged"}: ${reply.message}`;
  // The dialog may have been closed, or opened for another target, meanwhile.
  const isAsked = dialog.open && of === target;
  if (of === target) confirmButton.disabled = false;
  if (failure && isAsked) return show("purge-result", failure);
  if (isAsked) dialog.close();
  show("purged", failure || `Purged ${nameOf(of)} at ${moment(Date.now())}.`);
  clearTimeout(outcomeTimer);
  outcomeTimer = setTimeout(() => show("purged"), OUTCOME_MS);
}
