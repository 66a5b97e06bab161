// Where a feature's module adds to the page. Each is a list of functions that give nodes, or nothing.

export const slots = {
  /** `(turn)`: beside the user's message. */
  messageTools: [],
  /** `(turn)`: above the reply, after what was recalled. */
  turnNotes: [],
  /** `(turn, part)`: beside Copy, under a stored reply. */
  replyTools: [],
  /** `(action)`: in place of a waiting action's arguments, what `editableArguments` gives. */
  cardEditors: [],
  /** `()`: a `section.setting` in the account's dialog. */
  account: [],
  /** `()`: a section of the inbox's dialog. */
  inbox: [],
};

export const fromSlot = (name, ...args) => slots[name].map((give) => give(...args));
