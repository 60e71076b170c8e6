// Finds things on a page by what they are called.

const squeeze = (text) => (text ?? '').replace(/\s+/g, ' ').trim();

const shows = (selector, ...texts) => [...document.querySelectorAll(selector)]
  .some((e) => texts.every((text) => squeeze(e.innerText ?? e.textContent).includes(squeeze(text))));

// A field's label may also hold a hint, after its first child.
const namesOf = (e) => [e.ariaLabel, e.innerText, ...[...e.labels ?? []].flatMap((l) => [l.innerText, l.firstChild.textContent])].map(squeeze);

const named = (name, kinds = 'a, button, summary, input, select, textarea') =>
  [...([...document.querySelectorAll('dialog[open]')].at(-1) ?? document).querySelectorAll(kinds)]
    .find((e) => e.checkVisibility() && !e.disabled && e.ariaDisabled !== 'true' && !('busy' in e.dataset) && namesOf(e).includes(name));

const focusIsOn = (name) => document.activeElement !== document.body && namesOf(document.activeElement).includes(name);

const aim = (name) => {
  const e = named(name);
  if (!e) return null;
  e.scrollIntoView({ block: 'center', inline: 'nearest' });
  const box = e.getClientRects()[0];
  const at = { X: box.x + box.width / 2, Y: box.y + box.height / 2 };
  return e.contains(document.elementFromPoint(at.X, at.Y)) ? at : null;
};

// prepare selects a field's text, for typing to replace. A control that takes no plain typing is set at once.
const prepare = (label, text) => {
  const e = named(label, 'input, select, textarea');
  if (!e) return false;
  e.focus();
  if (e.options) {
    const option = [...e.options].find((o) => o.text === text || o.value === text);
    if (!option) return false;
    option.selected = true;
  } else if (e.type === 'datetime-local') {
    e.value = text;
  } else {
    e.select();
    return true;
  }
  for (const type of ['input', 'change']) e.dispatchEvent(new Event(type, { bubbles: true }));
  return true;
};
