import { h, svg } from './dom.js';
import { href } from './route.js';

const sections = [
  ['Services', ['services'], 'M3 3h6v6H3zM11 3h6v6h-6zM3 11h6v6H3zM11 11h6v6h-6z'],
  ['Groups', ['groups', 'group'], 'M10 3l7 3.5-7 3.5-7-3.5zM3 10l7 3.5 7-3.5M3 13.5l7 3.5 7-3.5'],
  ['Dialogs', ['dialogs', 'dialog'], 'M3 7h13l-3-3M17 13H4l3 3'],
  ['Keys', ['keys', 'key'], 'M9 11l8-8M14 6l2.5 2.5M10 13.5a3.5 3.5 0 1 1-7 0 3.5 3.5 0 0 1 7 0z'],
  ['Dead letters', ['dead', 'letter'], 'M3 5h14v11H3zM3 6l7 5 7-5'],
  ['Log', ['log'], 'M3 5h14M3 10h14M3 15h9'],
];

function switchTheme() {
  const dark = (localStorage.theme ?? (matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light')) === 'dark';
  document.documentElement.dataset.theme = localStorage.theme = dark ? 'light' : 'dark';
}
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;

const icon = (d) => svg('svg.icon', { viewBox: '0 0 20 20', 'aria-hidden': 'true' }, svg('path', { d }));

export const side = (view, broker) => [
  h('button.skip', { onclick: () => document.getElementById('main').focus() }, 'Skip to the content'),
  h('a.brand', { href: href('services') }, h('img', { src: 'icon.svg', alt: '' }), 'Parley', h('span.muted', broker)),
  h('nav', { 'aria-label': 'Sections' }, sections.map(([label, views, drawing]) =>
    h('a', { href: href(views[0]), 'aria-current': views.includes(view) && 'page' }, icon(drawing), label))),
  h('button.theme', { onclick: switchTheme }, icon('M16.5 11.5A7 7 0 0 1 8.5 3.5a7 7 0 1 0 8 8z'), 'Light or dark'),
];
