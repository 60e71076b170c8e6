// Addresses within the console. They live in the fragment, so the server has one page to serve.

/** withQuery appends the parameters that have a value. */
export function withQuery(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== false);
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

/** path`/topics/${name}` escapes what is put into it. */
export const path = (parts, ...values) => String.raw({ raw: parts }, ...values.map(encodeURIComponent));

export const href = (to, query) => `#${withQuery(to, query)}`;
export const topicHref = (topic, tab, query) => href(path`/topics/${topic}` + (tab ? `/${tab}` : ''), query);

export function go(address) {
  location.hash = address;
}

export function current() {
  const [, at, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  return { at: at || '/', query: new URLSearchParams(query) };
}

/** remember puts a page's filters in its address without loading it again. Empty ones are left out. */
export function remember(query) {
  history.replaceState(null, '', href(current().at, Object.fromEntries(Object.entries(query).filter(([, value]) => value !== ''))));
}
