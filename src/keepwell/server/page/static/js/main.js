// Each module draws its own part of the page from the state.

import "./frame.js";
import "./account.js";
import "./chat.js";
import "./cards.js";
import "./feedback.js";
import "./importing.js";
import "./inbox.js";
import "./memories.js";
import "./mentions.js";
import "./rack.js";
import "./threads.js";
import "./tidying.js";
import "./window.js";
import { keepRefreshing } from "./refresh.js";
import { signedIn } from "./sign-in.js";
import { followAddress } from "./thread.js";

await signedIn();
addEventListener("popstate", followAddress);
followAddress().finally(keepRefreshing);
