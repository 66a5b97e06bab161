// What the page knows. Views draw from it with `watch`; everything else changes it with `update`.

export const state = {
  me: null,
  offline: false,
  // Which column a phone shows, and which panels are open.
  view: "chat",
  inspect: false,
  showMemory: false,
  threads: [],
  moreThreads: false,
  // What the search box found, if it has words in it.
  matches: null,
  inbox: [],
  // Other people's actions that wait for this user's approval.
  approvals: [],
  // `{ items, found, total }`, once their panel has been open.
  memories: null,
  // Those that may repeat or contradict each other.
  pairs: [],
  // The open thread. It does not exist on the server until its first message.
  thread: { id: "", private: false, exists: false },
  // Its model, as server/page/view.py gives it.
  turns: [],
  cards: [],
  window: { summary: "", messages: [] },
  // Its messages that the server is not known to have: `{ id, text, failure }`.
  unsent: [],
  // The id of the one that is on its way.
  sending: null,
  // The action or the message that the user came for.
  chosen: {},
  running: false,
};

const watchers = [];

export function watch(keys, draw) {
  watchers.push({ keys, draw });
}

export function update(changes) {
  Object.assign(state, changes);
  for (const { keys, draw } of watchers) {
    if (keys.some((key) => key in changes)) draw(state);
  }
}

/** For what is fetched again and again: an unchanged list keeps its focus and its scroll position. */
export function updateIfChanged(changes) {
  const differs = ([key, value]) => JSON.stringify(value) !== JSON.stringify(state[key]);
  update(Object.fromEntries(Object.entries(changes).filter(differs)));
}

/** Keeps a value through a reload of this tab. An empty one is dropped. */
export function keep(name, value) {
  const key = JSON.stringify([state.me.user, name]);
  if (value?.length) sessionStorage[key] = JSON.stringify(value);
  else delete sessionStorage[key];
}

export const kept = (name) => JSON.parse(sessionStorage[JSON.stringify([state.me.user, name])] ?? "null");
