import { h, svg } from './dom.js';
import { href } from './route.js';
import { sectionOf } from './views.js';

const sections = [
  ['services', 'M3 3h6v6H3zM11 3h6v6h-6zM3 11h6v6H3zM11 11h6v6h-6z'],
  ['groups', 'M10 3l7 3.5-7 3.5-7-3.5zM3 10l7 3.5 7-3.5M3 13.5l7 3.5 7-3.5'],
  ['states', 'M14 9a5 5 0 1 1-10 0 5 5 0 0 1 10 0zM13 13l4 4'],
  ['dialogs', 'M3 7h13l-3-3M17 13H4l3 3'],
  ['keys', 'M9 11l8-8M14 6l2.5 2.5M10 13.5a3.5 3.5 0 1 1-7 0 3.5 3.5 0 0 1 7 0z'],
  ['dead', 'M3 5h14v11H3zM3 6l7 5 7-5'],
  ['schedules', 'M17 10a7 7 0 1 1-14 0 7 7 0 0 1 14 0zM10 6v4l3 2'],
  ['topics', 'M3 10h14M7 10c4 0 3-6 10-6M7 10c4 0 3 6 10 6'],
  ['limits', 'M3 4h14l-5.5 6.5V16l-3-1.5v-4z'],
  ['routes', 'M3 13h4v4H3zM13 3h4v4h-4zM5 13v-3h10V7'],
  ['log', 'M3 5h14M3 10h14M3 15h9'],
];

function switchTheme() {
  const preferred = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  const dark = (localStorage.theme ?? preferred) === 'dark';
  document.documentElement.dataset.theme = localStorage.theme = dark ? 'light' : 'dark';
}
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;

const icon = (d) => svg('svg.icon', { viewBox: '0 0 20 20', 'aria-hidden': 'true' }, svg('path', { d }));

export const side = (view, broker) => [
  h('button.skip', { onclick: () => document.getElementById('main').focus() }, 'Skip to the content'),
  h('a.brand', { href: href('services') }, h('img', { src: 'icon.svg', alt: '' }), 'Parley', h('span.muted', broker)),
  h('nav', { 'aria-label': 'Sections' }, sections.map(([first, drawing]) =>
    h('a', { href: href(first), 'aria-current': sectionOf(first) === sectionOf(view) && 'page' },
      icon(drawing), sectionOf(first)))),
  h('button.theme', { onclick: switchTheme }, icon('M16.5 11.5A7 7 0 0 1 8.5 3.5a7 7 0 1 0 8 8z'),
    h('span', 'Light or dark')),
];
