import { Icon } from '../ui/icon.tsx';

const THEME_ITEM = 'quadrille.theme';
const { dataset } = document.documentElement;

dataset.theme = localStorage.getItem(THEME_ITEM) ?? '';

/** Switching back to what the system prefers follows the system again. */
function switchTheme(): void {
  const opposite = matchMedia('(prefers-color-scheme: dark)').matches ? 'light' : 'dark';
  dataset.theme = dataset.theme === opposite ? '' : opposite;
  localStorage.setItem(THEME_ITEM, dataset.theme);
}

export const ThemeSwitch = () => (
  <button type="button" class="quiet" title="Light or dark" aria-label="Light or dark" onClick={switchTheme}>
    <Icon name="theme" />
  </button>
);
