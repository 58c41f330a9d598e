// The box for TraceQL. The server says what could come at the caret.

import { fetchPart } from './parts.js';

const PAUSE_MILLIS = 120;

export function enlivenQuery(box) {
  const [input, list] = box.children;
  let request, pause;

  function close() {
    clearTimeout(pause);
    request?.abort();
    list.hidden = true;
    input.ariaExpanded = 'false';
    input.removeAttribute('aria-activedescendant');
  }

  async function suggest() {
    request = new AbortController();
    const typed = `${input.value.slice(0, input.selectionStart)}$`;
    // Without suggestions the box still works, and a search tells what is wrong with the server.
    list.innerHTML = await fetchPart(`/parts/completions?${new URLSearchParams({ typed })}`, request.signal).catch(() => '');
    list.hidden = list.childElementCount === 0;
    input.ariaExpanded = String(!list.hidden);
  }

  function changed() {
    close();
    pause = setTimeout(suggest, PAUSE_MILLIS);
  }

  function accept(option) {
    const caret = input.selectionStart;
    // A closing quote that was typed ahead is replaced too.
    const closes = option.dataset.typed.startsWith('"') && input.value[caret] === '"';
    input.setRangeText(option.textContent, caret - option.dataset.typed.length, caret + closes, 'end');
    close();
  }

  function move(by) {
    const options = [...list.children];
    const at = options.findIndex(option => option.ariaSelected);
    const next = options.at((at < 0 ? Math.min(by, 0) : at + by) % options.length);
    for (const option of options) option.ariaSelected = option === next ? 'true' : null;
    input.setAttribute('aria-activedescendant', next.id);
  }

  input.addEventListener('input', changed);
  input.addEventListener('blur', close);
  input.addEventListener('keydown', event => {
    if (list.hidden) return event.key === 'ArrowDown' && changed();
    const chosen = list.querySelector('[aria-selected]');
    if (['Escape', 'ArrowLeft', 'ArrowRight', 'Home', 'End'].includes(event.key)) return close();
    if (event.key === 'ArrowDown' || event.key === 'ArrowUp') move(event.key === 'ArrowDown' ? 1 : -1);
    else if (event.key === 'Tab' && !event.shiftKey) accept(chosen ?? list.firstElementChild);
    else if (event.key === 'Enter' && chosen) accept(chosen);
    else return;
    event.preventDefault();
  });
  input.addEventListener('click', close);
  list.addEventListener('mousedown', event => {
    event.preventDefault();
    const option = event.target.closest('[role=option]');
    if (option) accept(option);
  });

  const [before, word] = document.querySelector('.mistake')?.children ?? [];
  if (!before) return;
  input.focus();
  input.setSelectionRange(before.textContent.length, before.textContent.length + word.textContent.length);
}
