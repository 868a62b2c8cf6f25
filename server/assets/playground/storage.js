// What a tab keeps across reloads. Servers behind one proxy share an origin, so names include the
// page's path. If the browser's storage is off or full, values last until the reload.

/** @type {Map<string, string | null>} */
const values = new Map();

/** @param {string} name */
export const storedName = name => `gradserve ${location.pathname} ${name}`;

/** @param {string} name */
export function recall(name) {
  try {
    return values.has(name) ? values.get(name) ?? null : sessionStorage.getItem(storedName(name));
  } catch {
    return null;
  }
}

/**
 * @param {string} name
 * @param {string | null} value
 * @returns {boolean} Whether it will outlast a reload.
 */
export function remember(name, value) {
  values.set(name, value);
  try {
    sessionStorage.removeItem(storedName(name));
    if (value !== null) sessionStorage.setItem(storedName(name), value);
    return true;
  } catch {
    return false;
  }
}
