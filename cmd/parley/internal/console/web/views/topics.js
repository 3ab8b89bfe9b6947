import { count, wait } from '../format.js';
import { name, spelled } from '../names.js';
import { card, empty, figure, heading, link, serviceLink, table } from '../parts.js';
import { condition } from './services.js';

const topicCard = (topic, live) => card(spelled(topic.name), table(topic.subscribers, (row) => row.name, {
  Subscriber: (row) => (row.condition ? serviceLink(row.name) : name(row.name)),
  '+State': (row) => (row.condition ? condition(row, live) : 'On another broker'),
  '#Depth': (row) => row.condition && figure(row.depth),
  '#Oldest': (row) => wait(row.oldest_wait),
  '#Dead letters': (row) => row.condition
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
