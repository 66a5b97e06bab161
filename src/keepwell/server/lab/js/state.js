// What the page knows. Views draw from it with `watch`; everything else changes it with `update`.

export const state = {
  me: null,
  view: "chat",
  threads: [],
  threadLimit: 50,
  moreThreads: false,
  // The open thread. It does not exist on the server until its first message.
  thread: { id: "", private: false, exists: false },
  // Each is a user's message with what answered it: see `newTurn`.
  turns: [],
  window: { summary: "", messages: [] },
  memories: [],
  recalled: new Set(),
  saved: new Set(),
  // Those of the open thread, and those of any thread that wait for the user.
  actions: [],
  inbox: [],
  // The id of the action that the user came for, from the inbox or by its link.
  chosen: null,
  running: false,
};

export const newTurn = (text, more) => ({ text, parts: [], sources: [], notices: [], recalled: 0, ...more });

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
