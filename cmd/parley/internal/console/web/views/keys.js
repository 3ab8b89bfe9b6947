import { h } from '../dom.js';
import { briefValue, fullValue, instant, relative } from '../format.js';
import { badge, card, details, dialogLink, empty, filters, heading, link, pager, positionLink, table, tabs } from '../parts.js';

const shownScopes = 8;
const scoped = (scope) => (scope ? { name: scope } : { global: true });
const scopeName = (scope) => (scope ? `Scope of ${scope}` : 'Global scope');
const versionLink = ({ version, position = version }) => positionLink(position, version);

export async function keys({ ask, params: { scope, prefix, after } }) {
  const [status, listed] = await Promise.all([ask('outline', { limit: shownScopes }), ask.list('keys', 'keys', { ...scoped(scope), prefix, after })]);
  return [
    heading([], 'Keys'),
    h('div.toolbar', tabs('scope', scope, [[undefined, 'Global'], ...status.services.map(({ name }) => [name, name])]),
      filters({ scope: 'Any caller’s scope', prefix: 'Key starts with' })),
    card(scopeName(scope), table(listed.items, (row) => row.key, {
      Key: (row) => link('key', { scope, key: row.key }, row.key),
      Value: briefValue,
      Expires: (row) => relative(row.expires_at, status.time) ?? 'never',
      '#Version': (row) => versionLink(row),
    }, 'No key matches.'), pager(listed.next)),
  ];
}

export async function key({ ask, params: { scope, key: name, after } }) {
  const [status, current, changes] = await Promise.all([
    ask('outline', { limit: 1 }), ask('key', { scope, key: name }), ask('changes', { scope, key: name }, after)]);
  return [
    heading([link('keys', {}, 'Keys'), link('keys', { scope }, scopeName(scope))], name, link('log', { key: name }, 'Log')),
    card('Value', current ? details({
      Value: fullValue(current), Expires: relative(current.expires_at, status.time) ?? 'never', Version: versionLink(current),
    }) : empty('The key is absent.')),
    card('History', table(changes.items.map((row, i) => ({ ...row, nth: changes.items.slice(0, i).filter((before) => before.position === row.position).length })),
      (row) => `${row.position}.${row.nth}`, {
        Position: (row) => positionLink(row.position),
        Time: (row) => h('time', instant(row.time)),
        Change: ({ change }) => badge(change.kind, change.kind.replace('key_', '')),
        Value: ({ change }) => change.kind === 'key_set' && briefValue(change),
        By: (row) => row.text,
        'On message': (row) => row.on?.map((message) => h('div', message.type, ' ', dialogLink(message.dialog))),
      }, 'No change of it is kept.'), pager(changes.older, 'Older')),
  ];
}
