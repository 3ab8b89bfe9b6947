// Keeps the reader's place, which a new page or a row that goes would lose.
import { differences } from './route.js';

const main = document.getElementById('main');
const bar = document.getElementById('timeline');

// last tells what in main had the focus, and where that was.
let last;

addEventListener('focusin', ({ target }) => {
  if (target.closest('dialog')) return;
  const row = target.closest('tr');
  last = main.contains(target) && {
    target, card: target.closest('.card')?.dataset.key, row: row?.sectionRowIndex, field: target.name,
  };
});

// The bar covers the top of the page, and its height changes with its notice.
new ResizeObserver(() => document.documentElement.style.setProperty('--bar', `${bar.offsetHeight}px`)).observe(bar);

function successor({ card, row, field }) {
  const section = [...main.querySelectorAll('.card')].find((each) => each.dataset.key === card);
  const rows = section?.querySelectorAll('tbody tr') ?? [];
  return (field && main.querySelector(`[name="${CSS.escape(field)}"]`))
    || rows[Math.min(row, rows.length - 1)]?.querySelector('a, button') || section?.querySelector('h2') || main;
}

// keepFocus gives it to what is nearest, if what had it has left the page.
export function keepFocus() {
  if (last && !last.target.isConnected && document.activeElement === document.body) {
    successor(last).focus({ preventScroll: true });
  }
}

// arrive puts the reader at the start of what is new. One who is choosing a filter or a moment stays there.
export function arrive(before, after) {
  const changed = differences(before, after);
  const paged = main.querySelector('.pager')?.closest('.card');
  const choosing = document.activeElement.closest('.filters, .tabs, #timeline') && !changed.includes('view');
  const onlyMoment = changed.includes('at') && changed.every((name) => ['at', 'after'].includes(name));
  if (choosing || onlyMoment || !changed.length) return;
  if (changed.join() === 'after' && paged) {
    paged.querySelector('h2').focus({ preventScroll: true });
    paged.querySelector('.scroll')?.scrollTo(0, 0);
    paged.scrollIntoView();
  } else {
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
}
