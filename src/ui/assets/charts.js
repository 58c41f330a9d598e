// A chart's columns and a heat map's cells tell their values, the arrow keys move among them, and a drag takes several.

import { localTime } from './times.js';

/** A drag's address is that of its first cell, with these parameters from the cells at its far sides. */
const SIDES = {
  columns: { right: 'to' },
  heat: { right: 'until', bottom: 'least', top: 'below' },
};
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export function enlivenChart(chart) {
  const [plot, readout] = chart.querySelectorAll('svg, .readout');
  const cells = [...plot.querySelectorAll('a:not(.dot)')].map(link => {
    const { x, y } = link.firstElementChild;
    return { link, x: x.baseVal.value, y: y.baseVal.value };
  });
  const isHeat = chart.classList.contains('heat');
  const cellOf = event => cells.find(cell => cell.link === event.target.closest('a'));
  const address = cell => new URL(cell.link.getAttribute('href'), location);
  const least = (some, rank) => some.reduce((best, cell) => (rank(cell) < rank(best) ? cell : best));
  let anchor;
  let swept = [];

  /** In the plot's own units. A heat map has gaps, in which a drag may begin or end. */
  function placeOf(event) {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(plot.getScreenCTM().inverse());
    return { x: Math.floor(x), y: isHeat ? Math.floor(y) : 0 };
  }
  function sweep(place) {
    const isWithin = cell => ['x', 'y'].every(axis => (cell[axis] - anchor[axis]) * (cell[axis] - place[axis]) <= 0);
    swept = anchor ? cells.filter(isWithin) : [];
    const marked = new Set(swept);
    for (const cell of cells) cell.link.classList.toggle('swept', marked.has(cell));
  }
  function point(event) {
    const cell = cellOf(event);
    readout.hidden = !cell;
    if (!cell) return;
    const [start, ...values] = cell.link.getAttribute('aria-label').split(' ');
    readout.textContent = `${localTime(start)} · ${values.join(' ') || 'nothing'}`;
  }
  function leave() {
    anchor = undefined;
    readout.hidden = true;
    sweep();
  }

  for (const name of ['pointerover', 'focusin']) plot.addEventListener(name, point);
  for (const name of ['pointercancel', 'focusout']) plot.addEventListener(name, leave);
  chart.addEventListener('pointerleave', leave);
  plot.addEventListener('mousedown', event => {
    event.preventDefault();
    anchor = event.button === 0 ? placeOf(event) : undefined;
  });
  chart.addEventListener('mousemove', event => anchor && sweep(placeOf(event)));
  chart.addEventListener('mouseup', event => {
    const place = placeOf(event);
    const hasMoved = anchor && (anchor.x !== place.x || anchor.y !== place.y);
    anchor = undefined;
    if (!hasMoved || swept.length === 0) return;
    const range = address(least(swept, cell => cell.x));
    const farthest = { right: least(swept, cell => -cell.x), top: least(swept, cell => cell.y), bottom: least(swept, cell => -cell.y) };
    for (const [side, name] of Object.entries(isHeat ? SIDES.heat : SIDES.columns)) {
      range.searchParams.set(name, address(farthest[side]).searchParams.get(name) ?? '');
    }
    location.assign(range);
  });
  plot.addEventListener('keydown', event => {
    const [from, [right, down] = []] = [cellOf(event), ARROWS[event.key]];
    const ahead = cells.filter(cell => from && (cell.x - from.x) * right + (cell.y - from.y) * down > 0);
    if (ahead.length === 0) return;
    event.preventDefault();
    least(ahead, cell => Math.hypot(cell.x - from.x, cell.y - from.y)).link.focus();
  });
}
