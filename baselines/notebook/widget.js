// What the widgets share: see widget.py.

// Fills `el`, and hides the still picture that stands in for the widget.
function mountWidget(model, el, html) {
  const still = `.uttt-still-${model.get("widget_id")}`;
  el.innerHTML = `<style>${still}, .jp-OutputArea-child:has(${still}) { display: none; }</style>
    <div class="uttt-widget" data-lm-suppress-shortcuts="true">${html}</div>`;
  return el.lastElementChild;
}

// Tells `onChange` whether the widget's kernel is there: now, and whenever that may have changed.
function watchKernel(model, onChange) {
  async function check() {
    const whole = await model.widget_manager?.get_model(model.get("widget_id")).catch(() => null);
    onChange(whole?.comm_live ?? true);
  }
  model.on("comm_live_update", check);
  check();
}
