// The views by name, each with the section that it is in and the fields of its filters.
import { capital } from './format.js';
import { filters, heading, notice } from './parts.js';
import { dead, deadFields, letter } from './views/dead.js';
import { dialog } from './views/dialog.js';
import { dialogFields, dialogs } from './views/dialogs.js';
import { group } from './views/group.js';
import { groupFields, groups } from './views/groups.js';
import { key, keyFields, keys } from './views/keys.js';
import { limits } from './views/limits.js';
import { entry, log, logFields } from './views/log.js';
import { routes } from './views/routes.js';
import { schedules } from './views/schedules.js';
import { services } from './views/services.js';
import { stateFields, states } from './views/states.js';
import { topics } from './views/topics.js';

const views = new Map(Object.entries({
  services: [services, 'Services'],
  groups: [groups, 'Groups', groupFields],
  group: [group, 'Groups', { service: 'Service', group: 'Group' }],
  states: [states, 'State', stateFields],
  dialogs: [dialogs, 'Dialogs', dialogFields],
  dialog: [dialog, 'Dialogs', { dialog: 'Dialog' }],
  keys: [keys, 'Keys', keyFields],
  key: [key, 'Keys', { scope: 'Scope', key: 'Key' }],
  dead: [dead, 'Dead letters', deadFields],
  letter: [letter, 'Dead letters', { id: 'Id' }],
  schedules: [schedules, 'Schedules'],
  topics: [topics, 'Topics'],
  limits: [limits, 'Limits'],
  routes: [routes, 'Routes'],
  log: [log, 'Log', logFields],
  entry: [entry, 'Log', { position: 'Position' }],
}));

export const sectionOf = (view) => views.get(view)?.[1];

export async function draw(view, page) {
  if (!views.has(view)) throw new Error('There is no such page.');
  return views.get(view)[0](page);
}

// refused has a field for every parameter, since the mistake may be in any.
export function refused({ view, params: { at, after, exact, ...given } }, error) {
  const [, section = 'Not found', usual] = views.get(view) ?? [];
  const others = Object.keys(given).map((name) => [name, capital(name.replace('where.', '') || name)]);
  const fields = { ...usual, ...Object.fromEntries(others), ...usual };
  return [
    heading([], section),
    (after || Object.keys(fields).length > 0) && filters(fields),
    // The bar tells of an outage.
    error.outage ? notice('calm', 'This page will load when the broker answers.') : notice('bad', error.message),
  ];
}
