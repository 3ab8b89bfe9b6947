import { count, wait } from '../format.js';
import { spelled } from '../names.js';
import { card, empty, figure, heading, link, serviceLink, table } from '../parts.js';
import { condition } from './services.js';

const topicCard = (topic, live) => card(spelled(topic.name), table(topic.subscribers, (row) => row.name, {
  Subscriber: (row) => serviceLink(row.name),
  '+State': (row) => condition(row, live),
  '#Depth': (row) => !row.elsewhere && figure(row.depth),
  '#Oldest': (row) => wait(row.oldest_wait),
  '#Dead letters': (row) => !row.elsewhere
    && (row.dead_letters ? link('dead', { service: row.name }, count(row.dead_letters)) : figure()),
}, 'It has no subscriber.'));

export async function topics({ ask, live }) {
  const all = await ask('topics');
  return [
    heading([], 'Topics'),
    all.map((topic) => topicCard(topic, live)),
    !all.length && card('A post to a topic reaches each subscriber', empty('The catalog has no topic.')),
  ];
}
