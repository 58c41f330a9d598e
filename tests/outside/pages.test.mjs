// Our own pages, in Chromium. All share one server.

// It begins with an empty store, and the others add to the demo's data.
import './pages/demo.mjs';
import './pages/explore.mjs';
import './pages/waterfall.mjs';
import './pages/markup.mjs';
import './pages/callers.mjs';
