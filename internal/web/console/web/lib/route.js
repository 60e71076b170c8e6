// Addresses within the console. They live in the fragment, so the server has one page to serve.

/**
 * withQuery appends the parameters that have a value.
 * @param {string} path
 * @param {object} [query]
 */
export function withQuery(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== false);
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

/**
 * path`/topics/${name}` escapes what is put into it.
 * @param {TemplateStringsArray} parts
 * @param {(string | number)[]} values
 */
export const path = (parts, ...values) => String.raw({ raw: parts }, ...values.map(encodeURIComponent));

/**
 * @param {string} to
 * @param {object} [query]
 */
export const href = (to, query) => `#${withQuery(to, query)}`;

/**
 * @param {string} topic
 * @param {string | null} [tab]
 * @param {object} [query]
 */
export const topicHref = (topic, tab, query) => href(path`/topics/${topic}` + (tab ? `/${tab}` : ''), query);

/** @param {string} address */
export function go(address) {
  location.hash = address;
}

export function current() {
  const [at, ...query] = location.hash.slice(1).split('?');
  return { at: at || '/', query: new URLSearchParams(query.join('?')) };
}

/**
 * remember puts a page's filters in its address without loading it again. Empty ones are left out.
 * @param {object} query
 */
export function remember(query) {
  const given = Object.entries(query).filter(([, value]) => value !== '');
  history.replaceState(null, '', href(current().at, Object.fromEntries(given)));
}
