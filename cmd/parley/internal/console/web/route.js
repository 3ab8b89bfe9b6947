// A view's URL is #/VIEW?NAME=VALUE. The parameter at, the moment shown, carries over to every link.

export function route() {
  const [path, query] = location.hash.slice(2).split('?');
  return { view: path || 'services', params: Object.fromEntries(new URLSearchParams(query)) };
}

export function href(view, params = {}) {
  const kept = Object.entries({ at: route().params.at, ...params }).filter(([, value]) => value !== undefined && value !== '');
  return `#/${view}${kept.length ? '?' + new URLSearchParams(kept) : ''}`;
}

// here is this view with some parameters changed, from its first page.
export const here = (changes) => href(route().view, { ...route().params, after: undefined, ...changes });

export const go = (url) => location.assign(url);
