// JSON that keeps every digit. JavaScript would round an integer past 2^53, such as a 19-digit id.

function keepDigits(key, value, context) {
  if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
  if (!JSON.rawJSON) throw new RangeError("This browser would round a long number. Update it, then try again.");
  return JSON.rawJSON(context.source);
}

/** `JSON.stringify` writes such a number back as it came. */
export const parseJson = (text) => JSON.parse(text, keepDigits);

/** True for an object or array that is not empty. A kept number has no prototype, so it is neither. */
export const hasMembers = (value) => value instanceof Object && Object.keys(value).length > 0;
