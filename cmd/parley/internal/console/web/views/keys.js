import { block, brief, folded, withheld } from '../content.js';
import { h } from '../dom.js';
import { count, instant, relative } from '../format.js';
import { name, spelled, wholeName } from '../names.js';
import {
  badge, card, details, empty, filters, heading, link, olderPager, pager, positionLink, table, tabs,
} from '../parts.js';
import { factDetails } from './log.js';

export const keyFields = { scope: 'Any caller’s scope', prefix: 'Key starts with' };
const shownScopes = 8;
const scopeName = (scope) => (scope ? `Scope of ${spelled(scope)}` : 'Global scope');
const versionLink = ({ version, position = version }) => positionLink(position, JSON.stringify(version));

export async function keys({ ask, params: { scope, prefix, after }, now }) {
  const [indexes, listed] = await Promise.all([ask('indexes'), ask('keys', { scope, prefix, after })]);
  const services = Object.keys(indexes);
  const scopes = services.slice(0, shownScopes).map((each) => [each, name(each)]);
  const others = services.length - shownScopes;
  return [
    heading([], 'Keys'),
    h('div.row', tabs('scope', scope, [[undefined, 'Global'], ...scopes]),
      others > 0 && h('span.muted', `and ${count(others)} more, which the filter reaches`)),
    filters(keyFields),
    card(scopeName(scope), table(listed.items, (row) => row.key, {
      Key: (row) => link('key', { scope, key: row.key }, name(row.key)),
      '+Value': (row) => withheld(row) || brief(row.content),
      Expires: (row) => relative(row.expires_at, now) ?? 'never',
      '#Version': versionLink,
    }, 'No key matches.'), pager(listed)),
  ];
}

const changeWords = { key_set: 'set', key_extended: 'new TTL', key_removed: 'removed', key_expired: 'expired' };
const identity = ({ parts: [value] }) => value && (value.digest ?? value.text);

// describe numbers the changes of one position, and finds the writes that left the value as it was.
function describe(changes) {
  let before = {};
  let nth = 0;
  return changes.toReversed().map((row, i, all) => {
    const { change } = row;
    nth = all[i - 1]?.position === row.position ? nth + 1 : 0;
    const value = change.kind === 'key_extended' ? before.value : identity(change);
    const onlyTTL = change.kind === 'key_set' && value !== undefined && value === before.value
      && change.due !== before.due;
    before = { value, due: change.due };
    return { ...row, key: `${row.position}.${nth}`, kind: onlyTTL ? 'key_extended' : change.kind };
  }).reverse();
}

function messages({ on = [], consumed }) {
  const told = (message) => [`message ${message.message}`, message.type && [': ', name(message.type)],
    message.timer && [' ', name(message.timer)], message.peer && [' from ', name(message.peer)]];
  return [
    on.map((message) => folded('value', ['on ', told(message)], factDetails(message))),
    consumed > on.length && h('div.muted', `and ${count(consumed - on.length)} more`),
  ];
}

const lasts = ({ kind, due }) =>
  ['key_set', 'key_extended'].includes(kind) && (due ? h('time', instant(due)) : 'never');

export async function key({ ask, params: { scope, key: own, after }, now }) {
  const place = { scope, key: own };
  const [current, changes] = await Promise.all([ask('key', place), ask('changes', place, after)]);
  return [
    heading([link('keys', {}, 'Keys'), link('keys', { scope }, scopeName(scope))], wholeName(own),
      link('log', { key: own }, 'Log')),
    card('Value', current ? details({
      Value: withheld(current) || block(current.content),
      Expires: relative(current.expires_at, now) ?? 'never',
      Version: versionLink(current),
    }) : empty('The key is absent.')),
    card('History', table(describe(changes.items), (row) => row.key, {
      When: (row) => [h('time', instant(row.time)), h('div', h('span.muted', 'position '), positionLink(row.position))],
      Change: (row) => badge(row.kind, changeWords[row.kind]),
      '+Value': ({ change }) => change.kind === 'key_set' && (withheld(change) || brief(change.parts[0])),
      Expires: ({ change }) => lasts(change),
      '+By': (row) => [row.text, messages(row)],
    }, 'No change of it is kept.'), olderPager(changes)),
  ];
}
