// A number that JavaScript would round or respell stays as it was written.
const exact = (_, value, { source }) => (typeof value === 'number' && String(value) !== source ? JSON.rawJSON(source) : value);

async function request(path, options) {
  const response = await fetch(new URL(path, location.origin + location.pathname), options).catch((error) => {
    throw error.name === 'AbortError' ? error : new Error('Parley does not answer.');
  });
  const text = await response.text();
  if (response.headers.get('Content-Type') !== 'application/json') throw new Error(text);
  if (!JSON.rawJSON) throw new Error('This browser would round large numbers. Use a newer one.');
  // The samples of charts are the console's own, and are reckoned with.
  const reply = JSON.parse(text, path.startsWith('api/charts') ? undefined : exact);
  if (!response.ok) throw Object.assign(new Error(reply.error.message), { code: reply.error.code });
  return reply;
}

export const command = (name, body) => request(`api/${name}`, { method: 'POST', body: JSON.stringify(body) });

// asker asks every question of one rendering about the same moment.
export function asker(at, signal) {
  const ask = (name, query = {}, moment = at) =>
    request(`api/${name}?${new URLSearchParams({ q: JSON.stringify(query), at: moment ?? '' })}`, { signal });

  // The broker may give an empty page that has a next.
  ask.list = async (name, field, query) => {
    let page = await ask(name, query);
    while (!page[field].length && page.next) page = await ask(name, { ...query, after: page.next });
    return { items: page[field], next: page.next };
  };
  return ask;
}
