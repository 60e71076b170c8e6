// The only way that pages make elements. Strings become text nodes or attribute values, and are never parsed as markup.

/**
 * Extras are what an element has besides its attributes.
 * @typedef {{on: Record<string, unknown>, style: Record<string, string | number>}} Extras
 */

const svgTags = new Set(['svg', 'g', 'path', 'line', 'rect', 'circle', 'text']);
/** @type {WeakMap<EventTarget, Extras>} */
const extras = new WeakMap();

/**
 * @this {EventTarget}
 * @param {Event} event
 */
function dispatch(event) {
  const handler = extras.get(this)?.on[event.type];
  if (typeof handler === 'function') handler(event);
}

/**
 * @param {HTMLElement | SVGElement} element
 * @param {Extras} next
 */
function setExtras(element, next = { on: {}, style: {} }) {
  for (const name in extras.get(element)?.style) {
    if (!(name in next.style)) element.style.removeProperty(name);
  }
  for (const name in next.style) element.style.setProperty(name, String(next.style[name]));
  for (const type in next.on) element.addEventListener(type, dispatch);
  extras.set(element, next);
}

/**
 * @param {Child} child
 * @returns {Node[]}
 */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child == null || child === false || child === '') return [];
  return [child instanceof Node ? child : document.createTextNode(String(child))];
}

/**
 * @param {Attributes | Child} value
 * @returns {value is Attributes}
 */
const isAttributes = (value) => value?.constructor === Object;

/**
 * @param {Node} node
 * @returns {node is HTMLElement | SVGElement}
 */
const isElement = (node) => node.nodeType === Node.ELEMENT_NODE;

/**
 * h('td.num.muted', {title: 'x', onclick}, 'text', [more]) makes an element. The attributes may be left out. One that is
 * false or null is not set, and so is such a child. `style` is an object, and `key` names an element for render.
 * @template {string} Selector
 * @param {Selector} selector
 * @param {Attributes | Child} [first]
 * @param {Child[]} children
 * @returns {ElementOf<Selector>}
 */
export function h(selector, first, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = svgTags.has(tag) ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
  const { style = {}, key, class: more, ...attributes } = isAttributes(first) ? first : {};
  /** @type {Extras['on']} */
  const on = {};
  if (more) classes.push(more);
  if (classes.length) element.setAttribute('class', classes.join(' '));
  if (key != null) element.dataset.key = String(key);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith('on')) on[name.slice(2)] = value;
    else if (name.startsWith('aria-') && value != null) element.setAttribute(name, String(value));
    else if (value != null && value !== false) element.setAttribute(name, value === true ? '' : String(value));
  }
  setExtras(element, { on, style });
  element.append(...nodes(isAttributes(first) ? children : [first, children]));
  return /** @type {ElementOf<Selector>} */ (element);
}

/**
 * byId returns one of the elements of index.html.
 * @param {string} id
 */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no element #${id}`);
  return element;
}

// These attributes record what the user or the browser did, so a new rendering leaves them alone.
const kept = new Set(['style', 'open', 'data-busy']);

/**
 * @param {Node} old
 * @param {Node} next
 */
function patch(old, next) {
  if (!isElement(old) || !isElement(next)) {
    if (old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!kept.has(name) && !next.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (!kept.has(name) && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  setExtras(old, extras.get(next));
  render(old, [...next.childNodes]);
}

/** @param {Node} node */
const kindOf = (node) => `${node.nodeName} ${isElement(node) ? node.dataset.key ?? '' : ''}`;

/**
 * render makes parent's children look like the given ones, by changing those that are there. Focus, selection, scrolling
 * and a click under way therefore survive. The given nodes serve as a pattern and may be thrown away: keep no reference to them.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function render(parent, ...children) {
  const spare = Map.groupBy([...parent.childNodes].reverse(), kindOf);
  const wanted = nodes(children).map((next) => {
    const old = spare.get(kindOf(next))?.pop();
    if (old && old !== next) patch(old, next);
    return old ?? next;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  let at = parent.firstChild;
  for (const node of wanted) {
    if (node === at) at = at.nextSibling;
    else parent.insertBefore(node, at);
  }
}
