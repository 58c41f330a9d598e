// Times in the browser's zone: as the pages show them, and as people type them back.

const MONTHS = ['Jan', 'Feb', 'Mar', 'Apr', 'May', 'Jun', 'Jul', 'Aug', 'Sep', 'Oct', 'Nov', 'Dec'];
const NUMERIC_DAY = /(?<year>\d{4})-(?<month>\d\d)-(?<day>\d\d)/;
const SHOWN_DAY = /(?<name>[a-z]{3}) (?<nameDay>\d\d?)(?:,? (?<nameYear>\d{4}))?/;
const CLOCK = /(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d)(?<fraction>\.\d+)?)?/;
const WITHOUT_ZONE = new RegExp(`^(?:${NUMERIC_DAY.source}|${SHOWN_DAY.source})?[T, ]*(?:${CLOCK.source})?$`, 'i');

const two = number => String(number).padStart(2, '0');

/** In one form in every locale, so that it can be typed. */
export function localTime(text, isFine = false) {
  const time = new Date(text);
  const year = time.getFullYear() === new Date().getFullYear() ? '' : `${time.getFullYear()}, `;
  const clock = [time.getHours(), time.getMinutes(), time.getSeconds()].map(two).join(':');
  const millis = isFine ? `.${String(time.getMilliseconds()).padStart(3, '0')}` : '';
  return `${MONTHS[time.getMonth()]} ${time.getDate()}, ${year}${clock}${millis}`;
}

/** A time without a zone gets the browser's. Anything else is left for the server to read, or to refuse. */
export function withZone(text) {
  const typed = WITHOUT_ZONE.exec(text.trim().replace(/\s+/g, ' '))?.groups;
  if (!typed || !(typed.day ?? typed.nameDay ?? typed.hour)) return text;
  const today = new Date();
  const named = typed.name && MONTHS.findIndex(name => name.toLowerCase() === typed.name.toLowerCase());
  const month = typed.month ? typed.month - 1 : named ?? today.getMonth();
  const day = Number(typed.day ?? typed.nameDay ?? today.getDate());
  const [hour, minute, second] = [typed.hour, typed.minute, typed.second].map(digits => Number(digits ?? 0));
  const year = typed.year ?? typed.nameYear ?? today.getFullYear();
  const time = new Date(year, month, day, hour, minute, second, Math.round(1000 * (typed.fraction ?? 0)));
  const exists = time.getMonth() === month && time.getDate() === day && minute < 60 && second < 60;
  return exists ? time.toISOString().replace('.000', '') : text;
}

export function showTimes(within) {
  for (const time of within.querySelectorAll('time')) {
    time.title = time.dateTime;
    time.textContent = localTime(time.dateTime, time.closest('.fine') !== null);
  }
}

/** The control for the time range. It and the views beside it keep the filters that are typed but not yet sent. */
export function enlivenPeriod(heading) {
  const filters = document.querySelector('form.filters');
  const custom = heading.querySelector('.period form');

  /** `changes` has the parameters that the control sets. */
  function go(event, changes) {
    event.preventDefault();
    const address = new URL(location.pathname, location);
    address.search = new URLSearchParams(new FormData(filters ?? custom));
    for (const [name, value] of changes) {
      if (value) address.searchParams.set(name, value);
      else address.searchParams.delete(name);
    }
    location.assign(address.href.replaceAll('%3A', ':'));
  }

  heading.addEventListener('click', event => {
    const link = event.target.closest('.period > a, .views > a');
    if (!link || !filters || event.ctrlKey || event.metaKey || event.shiftKey) return;
    const { searchParams } = new URL(link.href);
    go(event, ['from', 'to', 'view'].map(name => [name, searchParams.get(name)]));
  });
  if (!custom) return;

  custom.querySelector('.zone').textContent = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const ends = [custom.elements.from, custom.elements.to].map(field => {
    const sent = field.value;
    if (/^\d{4}-.*T.*Z$/.test(sent) && Date.parse(sent)) field.value = localTime(sent, sent.includes('.'));
    const shown = field.value;
    // What was not changed is sent as it came, since an hour may come twice in a night.
    return () => [field.name, field.value === shown ? sent : withZone(field.value)];
  });
  custom.addEventListener('submit', event => go(event, ends.map(read => read())));
}
