// What the widgets share: see widget.py.

// Like JupyterLab, these go by the key's code, which is the same in any alphabet.
const isUndoOrRedo = (event) => (event.ctrlKey || event.metaKey) && event.keyCode === 90; // Z
const isUndo = (event) => isUndoOrRedo(event) && !event.shiftKey && !event.altKey;
const isShortcut = (event) =>
  event.ctrlKey || event.metaKey || event.altKey || (event.shiftKey && event.key === "Enter");

// JupyterLab takes every key for itself: X cuts the cell, and Ctrl+Z undoes the typing of its code.
// It looks for a key's meaning from the focused element upwards, and stops at this attribute. So
// that element gets it before JupyterLab hears of a key, unless that is a shortcut such as Ctrl+S.
const NO_SHORTCUTS = "data-lm-suppress-shortcuts";
window.addEventListener(
  "keydown",
  (event) => {
    const widget = event.target.closest?.(".uttt-widget");
    if (!widget) return;
    for (const element of [widget, ...widget.querySelectorAll(`[${NO_SHORTCUTS}]`)]) {
      element.removeAttribute(NO_SHORTCUTS);
    }
    if (!isShortcut(event) || isUndoOrRedo(event)) event.target.setAttribute(NO_SHORTCUTS, "");
  },
  { capture: true },
);

// JupyterLab hears the kernel's updates of an output only in the page that ran its cell. So that
// they outlast a reload, the widget writes its still picture into the notebook too.
function keepStill(model) {
  const cells = model.widget_manager?.context?.model?.cells ?? [];
  const [mark, data] = [`uttt-still-${model.get("widget_id")}`, model.get("still")];
  for (const { outputs } of cells) {
    for (let index = 0; index < (outputs?.length ?? 0); index++) {
      const html = String(outputs.get(index).data["text/html"]);
      if (html.includes(mark) && html !== data["text/html"]) {
        outputs.set(index, { output_type: "display_data", data, metadata: {} });
      }
    }
  }
}

// Fills `el`, and hides the still picture that stands in for the widget.
function mountWidget(model, el, html) {
  const still = `.uttt-still-${model.get("widget_id")}`;
  el.innerHTML = `<style>${still}, .jp-OutputArea-child:has(${still}) { display: none; }</style>
    <div class="uttt-widget" tabindex="-1">${html}</div>`;
  // A browser presses the focused button on Shift+Enter too, which is meant for the notebook.
  const ignoreShortcut = (event) => {
    const isByKey = event.detail === 0;
    if (isByKey && (event.shiftKey || isShortcut(event))) event.stopPropagation();
  };
  const root = el.lastElementChild;
  root.addEventListener("click", ignoreShortcut, { capture: true });
  root.addEventListener("keydown", (event) => {
    if (event.key === "Escape") root.closest(".jp-Cell")?.focus({ preventScroll: true });
  });
  model.on("change:still", () => keepStill(model));
  keepStill(model);
  return root;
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
