// What the widgets share: see widget.py.

const OWN_KEYS = /^(Arrow.*|Home|End|Enter| )$/;
const isShortcut = (event) =>
  event.ctrlKey || event.metaKey || event.altKey || (event.shiftKey && event.key === "Enter");

// JupyterLab takes every key for itself, unless the widget has this attribute. So it gets it for
// its own keys alone, before JupyterLab hears of each.
window.addEventListener(
  "keydown",
  (event) => {
    const isOurs = OWN_KEYS.test(event.key) && !isShortcut(event);
    event.target.closest?.(".uttt-widget")?.toggleAttribute("data-lm-suppress-shortcuts", isOurs);
  },
  { capture: true },
);

// Fills `el`, and hides the still picture that stands in for the widget.
function mountWidget(model, el, html) {
  const still = `.uttt-still-${model.get("widget_id")}`;
  el.innerHTML = `<style>${still}, .jp-OutputArea-child:has(${still}) { display: none; }</style>
    <div class="uttt-widget">${html}</div>`;
  // A browser presses the focused button on Shift+Enter too, which is meant for the notebook.
  const ignoreShortcut = (event) => {
    const isByKey = event.detail === 0;
    if (isByKey && (event.shiftKey || isShortcut(event))) event.stopPropagation();
  };
  el.lastElementChild.addEventListener("click", ignoreShortcut, { capture: true });
  return el.lastElementChild;
}

// Tells `onChange` whether the widget's kernel is there: now, and whenever that may have changed.
function watchKernel(model, onChange) {
  // JupyterLab tells a widget of a restart, but not of a shutdown or a crash: its kernel does.
  const kernel = model.widget_manager?.kernel;
  let hasStopped = kernel === null || Boolean(kernel?.isDisposed);
  async function check() {
    const whole = await model.widget_manager?.get_model(model.get("widget_id")).catch(() => null);
    onChange(!hasStopped && (whole?.comm_live ?? true));
  }
  function stop() {
    hasStopped = true;
    check();
  }
  kernel?.disposed?.connect(stop);
  kernel?.statusChanged?.connect((_, status) => /dead|autorestarting/.test(status) && stop());
  model.on("comm_live_update", check);
  check();
}
