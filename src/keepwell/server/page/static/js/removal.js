// A forget, a deletion or an erase that is under way. It may wait long, cannot be stopped, and outlives a reload.

import { api } from "./api.js";
import { showDialog } from "./dialog.js";
import { el, newId } from "./dom.js";
import { showReceipt } from "./receipts.js";
import { startAfresh } from "./sign-in.js";

const RETRY_MS = 2000;
const WAITS = "This waits for any reply that is being written, and can no longer be stopped. It goes on if you close or reload this page. A receipt follows.";
const NO_RECEIPT = "The connection was lost, and no receipt was found. Check whether it is gone, and if not, try again.";

const withKey = ({ key }) => ({ headers: { "X-Keepwell-Receipt": key } });

/** Resolves to the receipt once it is shown under `title`, or to nothing once the failure is. */
export function remove(title, method, path, body) {
  const removal = { title, key: newId() + newId(), endsSignIn: path === "me" };
  sessionStorage.removal = JSON.stringify(removal);
  return follow(removal, api(method, path, body, withKey(removal)));
}

const collect = (removal) => api("GET", "page/receipt", undefined, withKey(removal));

async function follow(removal, answer) {
  showDialog("Removing…", el("p.notice", { role: "status" }, WAITS));
  try {
    const receipt = await answer;
    // While it is noted, a refused request does not reload the page from under the receipt.
    if (!removal.endsSignIn) delete sessionStorage.removal;
    showReceipt(removal.title, receipt, removal.endsSignIn && startAfresh);
    dispatchEvent(new Event("changed"));
    return receipt;
  } catch (error) {
    if (error.code === "unreachable") return follow(removal, new Promise((resolve) => setTimeout(resolve, RETRY_MS)).then(() => collect(removal)));
    delete sessionStorage.removal;
    showDialog("It did not finish", el("p.error", { role: "alert" }, error.code === "no_receipt" ? NO_RECEIPT : error.message));
  }
}

// After a reload the wait goes on. After an erase there is nobody to draw the page for, so it never starts.
const interrupted = JSON.parse(sessionStorage.removal ?? "null");
const resumed = interrupted && follow(interrupted, collect(interrupted));
if (interrupted?.endsSignIn && (await resumed)) await new Promise(() => {});
