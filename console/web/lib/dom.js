// The only way that pages make elements. Strings become text nodes or attribute values, and are never parsed as markup.

const svgTags = new Set(['svg', 'g', 'path', 'line', 'rect', 'circle', 'text']);
const extras = new WeakMap(); // element -> {on: {type: handler}, style: {property: value}}

function dispatch(event) {
  extras.get(event.currentTarget).on[event.type]?.(event);
}

function setExtras(element, next) {
  for (const name in extras.get(element)?.style) if (!(name in next.style)) element.style.removeProperty(name);
  for (const name in next.style) element.style.setProperty(name, next.style[name]);
  for (const type in next.on) element.addEventListener(type, dispatch);
  extras.set(element, next);
}

function nodes(children) {
  return children.flat(Infinity).filter((c) => c != null && c !== false && c !== '')
    .map((c) => (c instanceof Node ? c : document.createTextNode(c)));
}

/**
 * h('td.num.muted', {title: 'x', onclick}, 'text', [more]) makes an element. The attributes may be left out. One that is
 * false or null is not set, and so is such a child. `style` is an object, and `key` names an element for render.
 */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = svgTags.has(tag) ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
  const { style = {}, key, class: more, ...attributes } = children[0]?.constructor === Object ? children.shift() : {};
  const on = {};
  if (more) classes.push(more);
  if (classes.length) element.setAttribute('class', classes.join(' '));
  if (key != null) element.dataset.key = key;
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith('on')) on[name.slice(2)] = value;
    else if (name.startsWith('aria-') && value != null) element.setAttribute(name, value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? '' : value);
  }
  setExtras(element, { on, style });
  element.append(...nodes(children));
  return element;
}

// These attributes record what the user or the browser did, so a new rendering leaves them alone.
const kept = new Set(['style', 'open', 'data-busy']);

function patch(old, next) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== next.data) old.data = next.data;
    return;
  }
  for (const name of old.getAttributeNames()) if (!kept.has(name) && !next.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of next.attributes) if (!kept.has(name) && old.getAttribute(name) !== value) old.setAttribute(name, value);
  setExtras(old, extras.get(next));
  render(old, [...next.childNodes]);
}

const kindOf = (node) => `${node.nodeName} ${node.dataset?.key ?? ''}`;

/**
 * render makes parent's children look like the given ones, by changing those that are there. Focus, selection, scrolling
 * and a click under way therefore survive. The given nodes serve as a pattern and may be thrown away: keep no reference to them.
 */
export function render(parent, ...children) {
  const spare = Map.groupBy([...parent.childNodes].reverse(), kindOf);
  const wanted = nodes(children).map((next) => {
    const old = spare.get(kindOf(next))?.pop();
    if (old && old !== next) patch(old, next);
    return old ?? next;
  });
  for (const unused of spare.values()) for (const node of unused) node.remove();
  let at = parent.firstChild;
  for (const node of wanted) {
    if (node === at) at = at.nextSibling;
    else parent.insertBefore(node, at);
  }
}
