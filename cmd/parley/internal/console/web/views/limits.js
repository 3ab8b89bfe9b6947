import { h } from '../dom.js';
import { count, wait } from '../format.js';
import { card, figure, heading, link, notice, pager, serviceLink, table } from '../parts.js';
import { groupTable } from './groups.js';

const heldBack = ({ name: service, limited }) =>
  (limited ? link('groups', { service, status: 'limited' }, count(limited)) : figure());

const ifHere = (cell) => ({ service }) => !service.elsewhere && cell(service);

export async function limits({ ask, params: { after }, live, now }) {
  const [all, waiting] = await Promise.all([ask('limits'), live && ask('groups', { status: 'limited', after })]);
  return [
    heading([], 'Limits'),
    !live && all.length > 0 && notice('calm', 'Only a running broker knows which groups wait for a limit.'),
    card('Limits on deliveries', table(all, (row) => row.service.name, {
      Service: (row) => serviceLink(row.service.name),
      '+Limits': ({ limits: own, service }) =>
        [own.map((limit) => h('div', limit)), service.whereabouts && h('div.muted', service.whereabouts)],
      ...live && {
        '#At work': ifHere((service) => figure(service.locked)),
        '#Held back': ifHere(heldBack),
        '#Ready': ifHere((service) => figure(service.ready)),
      },
      '#Depth': ifHere((service) => figure(service.depth)),
      '#Oldest': (row) => wait(row.service.oldest_wait),
    }, 'No service has a limit.')),
    live && all.length > 0
      && card('Held back', groupTable(waiting.items, now, live, 'No group waits for a limit.'), pager(waiting)),
  ];
}
