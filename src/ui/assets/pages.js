// What the pages gain from a script. It writes no markup: the server renders and escapes all of that.

import { enlivenChart } from './charts.js';
import { loadParts, poll } from './parts.js';
import { enlivenQuery } from './query.js';
import { enlivenPeriod, showTimes } from './times.js';
import { enlivenWaterfall } from './waterfall.js';

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function enliven(within) {
  showTimes(within);
  all('.chart', within).forEach(enlivenChart);
  loadParts(within);
}

// Empty fields stay out of the address, which people share.
document.addEventListener('formdata', ({ formData }) => {
  const filled = [...formData].filter(([, value]) => value !== '');
  for (const name of new Set(formData.keys())) formData.delete(name);
  for (const [name, value] of filled) formData.append(name, value);
}, true);

document.addEventListener('click', event => {
  for (const popover of all('.popover[open]')) popover.open = popover.contains(event.target);
  if (event.target.closest('a, summary, input') || !getSelection().isCollapsed) return;
  event.target.closest('tr')?.querySelector('.row-link')?.dispatchEvent(new MouseEvent('click', event));
});

document.addEventListener('keydown', event => {
  if (event.key === 'Escape') for (const popover of all('.popover[open]')) popover.open = false;
  if (event.key !== '/' || event.target.matches('input, select, textarea') || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const box = document.querySelector('#find [type=search]') ?? document.querySelector('.jump input');
  box.focus();
  box.select();
});

// Two traces can be compared. A third takes the place of the one that was picked first.
const picked = [];
document.addEventListener('change', ({ target }) => {
  if (!target.matches('.traces [type=checkbox]')) return;
  picked.splice(0, Infinity, ...picked.filter(box => box.checked), ...(target.checked ? [target] : []));
  if (picked.length > 2) picked.shift().checked = false;
  target.form.querySelector('.picked').classList.toggle('ready', picked.length === 2);
});

document.addEventListener('filled', event => enliven(event.target));
enliven(document);
all('.waterfall').forEach(enlivenWaterfall);
all('.query').forEach(enlivenQuery);
all('.heading:has(.period, .views)').forEach(enlivenPeriod);
all('[data-poll]').forEach(poll);
document.querySelector('.logs > [aria-current]')?.scrollIntoView({ block: 'center' });
