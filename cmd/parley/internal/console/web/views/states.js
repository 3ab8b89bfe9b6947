import { brief, withheld } from '../content.js';
import { h } from '../dom.js';
import { relative } from '../format.js';
import { name, spelled, wholeName } from '../names.js';
import { badge, card, figure, filters, groupLink, heading, link, pager, shareNotice, table } from '../parts.js';

export const stateFields = { service: 'Service', prefix: 'Name starts with' };
// The parameter where.plan has the value for the index plan.
const wherePrefix = 'where.';

function chooseService(indexes) {
  const indexed = (service) => Object.entries(indexes[service]);
  const all = Object.keys(indexes).sort((a, b) => Boolean(indexed(b).length) - Boolean(indexed(a).length));
  return [
    heading([], 'State'),
    card('Choose a service', table(all, (service) => service, {
      Service: (service) => link('states', { service }, name(service)),
      '+Indexes': (service) => h('span.row', indexed(service).map(([index, pointer]) =>
        h('span', name(index), ' ', h('code.muted', pointer)))),
    }, 'No service has been declared.')),
  ];
}

// A postal code, say, reads as a number.
const none = (where) => (Object.values(where).some((value) => /^(-?\d[\d.]*|true|false)$/.test(value))
  ? 'No group matches. If the states have the value as text, put it in double quotes.' : 'No group matches.');

export async function states({ ask, params, now, broker }) {
  const { service, prefix, after } = params;
  const indexes = await ask('indexes');
  if (!service) return chooseService(indexes);
  const where = Object.fromEntries(Object.entries(params).filter(([parameter]) => parameter.startsWith(wherePrefix))
    .map(([parameter, value]) => [parameter.slice(wherePrefix.length), value]));
  const listed = await ask('states', { service, prefix, where, after });
  const [declared] = (await ask('outline', { service })).services;
  const own = Object.keys(indexes[service] ?? {}).map((index) => [wherePrefix + index, `${spelled(index)} is`]);
  return [
    heading([link('states', {}, 'State')], wholeName(service), link('groups', { service }, 'Groups')),
    shareNotice(declared, broker),
    filters({ prefix: stateFields.prefix, ...Object.fromEntries(own) }),
    card('Groups and their states', table(listed.items, (row) => row.group, {
      Group: (row) => groupLink(service, row.group),
      '+State': (row) => withheld(row) || brief(row.content) || h('span.muted', 'none'),
      ...listed.items.some((row) => row.run) && { Run: (row) => row.run && badge(row.run) },
      Status: (row) => badge(row.status),
      Expires: (row) => relative(row.expires_at, now),
      '#Depth': (row) => figure(row.depth),
    }, none(where)), pager(listed)),
  ];
}
