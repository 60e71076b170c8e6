// Keeping the keyboard's place. A browser drops the focus when the control that has it is removed, moved, hidden or disabled.

const controls = 'a[href], button, input, select, textarea, summary';

/**
 * A trail is the element that last had the focus, followed by its ancestors at that time. The page has one, and so has each
 * dialog, so that the page's still holds when a dialog closes.
 * @type {WeakMap<Element, HTMLElement[]>}
 */
const trails = new WeakMap();

/** layer is what can have the focus now: the topmost dialog, or else the page. */
const layer = () => [...document.querySelectorAll('dialog[open]')].at(-1) ?? document.body;

/** @param {Element} element */
const isUsable = (element) => element.checkVisibility() && !element.matches(':disabled');

/** @param {FocusEvent} event */
function noteTrail({ target }) {
  if (!(target instanceof HTMLElement)) return;
  const trail = [target];
  for (let parent = target.parentElement; parent; parent = parent.parentElement) trail.push(parent);
  trails.set(target.closest('dialog') ?? document.body, trail);
}

/**
 * forgetTrail lets a user put the focus away by pressing on something else.
 * @param {PointerEvent} event
 */
function forgetTrail({ target }) {
  const focused = trails.get(layer())?.[0];
  if (target instanceof Node && !focused?.contains(target)) trails.delete(layer());
}

/**
 * successor is the element itself if it can still be used. Otherwise it is the only control left in its table cell, or else its
 * nearest ancestor, from which Tab goes on. A control further away is never picked, as a second Enter would act on something else.
 * @param {HTMLElement[]} trail
 */
function successor(trail) {
  const nearest = trail.find(isUsable);
  if (!nearest || nearest === trail[0]) return nearest;
  const left = [...nearest.querySelectorAll(controls)].filter(isUsable);
  if (nearest.closest('td') && left.length === 1 && left[0] instanceof HTMLElement) return left[0];
  nearest.tabIndex = -1;
  return nearest;
}

function restore() {
  const focused = document.activeElement;
  if (focused && focused !== document.body && isUsable(focused)) return;
  const trail = trails.get(layer());
  if (trail) successor(trail)?.focus({ preventScroll: true });
}

/** keepFocus gives the focus a place nearby whenever a change to the page takes it away. */
export function keepFocus() {
  addEventListener('focusin', noteTrail);
  addEventListener('pointerdown', forgetTrail);
  new MutationObserver(restore).observe(document.body, { subtree: true, childList: true, attributeFilter: ['disabled', 'hidden', 'open'] });
}
