// A dialog's sequence diagram. Each step is a row of a grid with two columns for each participant,
// so that its lifeline runs between them, and the browser wraps the labels.
import { number } from '../api.js';
import { folded } from '../content.js';
import { h } from '../dom.js';
import { count } from '../format.js';
import { name } from '../names.js';
import { badge, card, dialogLink, heading, link, notice, pager, rest, tone, when } from '../parts.js';
import { here } from '../route.js';
import { endpointTable } from './dialogs.js';
import { factDetails } from './log.js';

const shownLinks = 8;

function drawStep(step, key, lane, first) {
  const to = lane(step.to);
  const from = step.from === undefined ? to : lane(step.from);
  const shape = from === to ? 'note' : from < to ? 'right' : 'left';
  const label = step.from === step.to ? `to itself: ${step.label}` : step.label;
  const drawn = folded(`step.${shape}.${tone(step.fact.kind)}`,
    [h('span.aloud', step.from ? `${step.from} to ${step.to}: ` : `At ${step.to}: `), label], factDetails(step.fact));
  drawn.style.gridColumn = shape === 'note' ? `${2 * to + 2} / span 2`
    : `${2 * Math.min(from, to) + 3} / ${2 * Math.max(from, to) + 3}`;
  return h('li', { class: first && 'first', 'data-key': key }, first ? when(step) : h('span'), drawn);
}

function diagram({ dialog: id, participants }, steps, skipped) {
  const lane = (participant) => participants.indexOf(participant);
  const drawn = h('div.sequence',
    h('div.lanes', { 'aria-hidden': 'true' }, participants.map((each) => h('div', h('span', name(each))))),
    h('ol',
      steps.map((step, i) => drawStep(step, `${id} ${skipped + i}`, lane, step.position !== steps[i - 1]?.position))));
  drawn.style.setProperty('--lanes', participants.length);
  return h('div.scroll', { tabindex: 0 }, drawn);
}

const related = (label, ids = []) => ids.length > 0 && h('span.row.tight.muted', label,
  ids.slice(0, shownLinks).map(dialogLink), ids.length > shownLinks && `and ${count(ids.length - shownLinks)} more`);

function stepPager(steps, skipped) {
  const { items, more = 0, at_least: atLeast } = steps;
  const end = skipped + items.length;
  const remark = items.length > 0
    && [`Steps ${count(skipped + 1)} to ${count(end)}`, rest(steps)].filter(Boolean).join(' · ');
  const lastPage = !atLeast && more > items.length && end + more - items.length;
  return pager({ next: more > 0 && end, remark },
    lastPage && h('a.button', { href: here({ after: lastPage }) }, 'Last page'));
}

export async function dialog({ ask, params, now, broker }) {
  const { trace, steps, sides } = await ask('trace', { dialog: params.dialog, skip: number(params.after) });
  const skipped = Number(params.after ?? 0);
  const effects = steps.at_least ? [] : trace.open?.filter((id) => id !== trace.dialog);
  const elsewhere = trace.unreached?.map((other) => other.broker).join(', ');
  const state = sides.length ? badge('open', 'still open') : badge('ended', elsewhere ? 'no side here' : 'ended');
  return [
    heading([link('dialogs', {}, 'Dialogs')], `Dialog ${trace.dialog}`,
      state, link('log', { dialog: trace.dialog }, 'Log')),
    h('div.row.related', related('Caused by', trace.caused_by),
      related('It caused these, which are still open:', effects),
      trace.topic && related(['Topic ', name(trace.topic), ' also posted'], trace.copies)),
    trace.trimmed_at && notice('warn', steps.items.length || skipped ? 'It began' : 'All its steps so far were',
      ` before position ${trace.trimmed_at.position}, the oldest that is kept.`),
    elsewhere
      && notice('info', `This is the part on ${broker}. It leads to ${elsewhere}, and parley trace joins the parts.`),
    sides.length > 0 && card('Sides that have not ended', endpointTable(sides, now)),
    (steps.items.length > 0 || skipped > 0) && card('The conversation, and all that it caused',
      diagram(trace, steps.items, skipped), stepPager(steps, skipped)),
  ];
}
