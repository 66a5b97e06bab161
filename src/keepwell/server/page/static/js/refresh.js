// Keeps the page up to date with the server, which other tabs, devices and clients change too.

import { api, tabs } from "./api.js";
import { state, updateIfChanged, watch } from "./state.js";

const POLL_MS = 10_000;
const RECONNECT_MS = 2000;
const loaders = [];
let threadLimit = 50;
let timer;

/**
 * Makes a function that fetches changes to the state, and calls it at each refresh.
 * Answers can arrive out of order, so only the newest request's is used.
 */
export function loader(fetchChanges) {
  let newest = 0;
  async function load() {
    const mine = ++newest;
    const changes = await fetchChanges();
    if (changes && mine === newest) updateIfChanged(changes);
  }
  return onRefresh(load);
}

export function onRefresh(load) {
  loaders.push(load);
  return load;
}

export const refresh = () => Promise.all(loaders.map((load) => load()));

export const loadOverview = loader(async () => {
  const { threads, more_threads, inbox } = await api("GET", `page/overview?limit=${threadLimit}`);
  return { threads, moreThreads: more_threads, inbox };
});

export function loadOlderThreads() {
  threadLimit += 200;
  return loadOverview();
}

function pollLater() {
  clearTimeout(timer);
  timer = setTimeout(poll, state.offline ? RECONNECT_MS : POLL_MS);
}

function poll() {
  if (!document.hidden) refresh().catch(() => {});
  pollLater();
}

export function keepRefreshing() {
  tabs.onmessage = ononline = document.onvisibilitychange = poll;
  addEventListener("changed", poll);
  watch(["offline"], pollLater);
  poll();
}
