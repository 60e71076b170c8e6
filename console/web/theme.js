// A classic script, so that a chosen theme applies before the first paint. Without a choice the system's preference holds.
{
  const root = document.documentElement;
  const system = matchMedia('(prefers-color-scheme: dark)');
  const isDark = () => (root.dataset.theme ? root.dataset.theme === 'dark' : system.matches);
  // A browser that blocks site data throws on any use of storage. The choice then lasts as long as the page.
  const withStorage = (use) => { try { use(localStorage); } catch { /* see above */ } };
  withStorage((storage) => { if (storage.getItem('kserve.theme')) root.dataset.theme = storage.getItem('kserve.theme'); });

  addEventListener('DOMContentLoaded', () => {
    const toggle = document.getElementById('theme');
    const show = () => toggle.setAttribute('aria-pressed', isDark());
    toggle.addEventListener('click', () => {
      root.dataset.theme = isDark() ? 'light' : 'dark';
      withStorage((storage) => storage.setItem('kserve.theme', root.dataset.theme));
      show();
    });
    system.addEventListener('change', show);
    show();
  });
}
