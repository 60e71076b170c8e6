// A classic script, so that a chosen theme applies before the first paint. Without a choice the system's preference holds.
{
  const root = document.documentElement;
  const system = matchMedia('(prefers-color-scheme: dark)');
  const isDark = () => (root.dataset.theme ? root.dataset.theme === 'dark' : system.matches);

  /** @param {(storage: Storage) => void} use */
  const withStorage = (use) => {
    try {
      use(localStorage);
    } catch {
      // A browser that blocks site data throws on any use of storage. The choice then lasts as long as the page.
    }
  };

  withStorage((storage) => {
    const chosen = storage.getItem('kserve.theme');
    if (chosen) root.dataset.theme = chosen;
  });

  addEventListener('DOMContentLoaded', () => {
    const toggle = /** @type {HTMLElement} */ (document.getElementById('theme'));
    const show = () => toggle.setAttribute('aria-pressed', String(isDark()));
    toggle.addEventListener('click', () => {
      const chosen = isDark() ? 'light' : 'dark';
      root.dataset.theme = chosen;
      withStorage((storage) => storage.setItem('kserve.theme', chosen));
      show();
    });
    system.addEventListener('change', show);
    show();
  });
}
