// A dialog's sequence diagram. Each step is a row of a grid with two columns for each participant,
// so that its lifeline runs between them, and the browser wraps the labels.
import { h } from '../dom.js';
import { clock, instant } from '../format.js';
import { badge, card, dialogLink, heading, link, notice, positionLink, tone } from '../parts.js';
import { factDetails } from './log.js';

function drawStep(step, lane, first) {
  const to = lane(step.to);
  const from = step.from === undefined ? to : lane(step.from);
  const shape = from === to ? 'note' : from < to ? 'right' : 'left';
  const label = step.from === step.to ? `to itself: ${step.label}` : step.label;
  const drawn = h(`details.step.${shape}.${tone(step.fact.kind)}`,
    h('summary', h('span.aloud', step.from ? `${step.from} to ${step.to}: ` : `At ${step.to}: `), label), h('div.unfolded', factDetails(step.fact)));
  drawn.style.gridColumn = shape === 'note' ? `${2 * to + 2} / span 2` : `${2 * Math.min(from, to) + 3} / ${2 * Math.max(from, to) + 3}`;
  return h('li', { class: first && 'first' },
    h('span.when', first && [h('time', { title: instant(step.time) }, clock(step.time)), ' ', positionLink(step.position)]), drawn);
}

function diagram({ participants, steps }) {
  const lane = (name) => participants.indexOf(name);
  const drawn = h('div.sequence',
    h('div.lanes', { 'aria-hidden': 'true' }, participants.map((name) => h('div', h('span', name)))),
    h('ol', steps.map((step, i) => drawStep(step, lane, step.position !== steps[i - 1]?.position))));
  drawn.style.setProperty('--lanes', participants.length);
  return h('div.scroll', { tabindex: 0 }, drawn);
}

export async function dialog({ ask, params }) {
  const trace = await ask('trace', { dialog: params.dialog });
  return [
    heading([link('dialogs', {}, 'Dialogs')], `Dialog ${trace.dialog}`,
      trace.caused_by && h('span.row.muted', 'Caused by', trace.caused_by.map(dialogLink)),
      trace.open ? [badge('open', 'still open'), trace.open.map(dialogLink)] : !trace.cut && badge('ended'), link('log', { dialog: trace.dialog }, 'Log')),
    trace.trimmed_at && notice('warn', `It began before position ${trace.trimmed_at.position}, the oldest that is kept.`),
    card('The conversation, and all that it caused', diagram(trace)),
    trace.cut && notice('warn', `These are its first ${trace.steps.length} steps. The log has the rest.`),
  ];
}
