"""What the widgets share. Python draws every picture; the scripts show it and report clicks.

A widget lasts only as long as its kernel. So it is displayed with a second output, a still picture
that follows it, and that is what a saved notebook shows. A running widget hides its still.
"""

import threading
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import anywidget
import traitlets
from IPython.display import display, update_display

from baselines.reports import page, viewer
from baselines.reports.report import Board, Report
from uttt_env.render.canvas import Canvas

# Where a widget's kernel has gone, JupyterLab writes a bare line of text: "model not found".
_HIDE_MISSING_WIDGET = (
    "<style>.jp-OutputArea-child:has(+ * .uttt-still) > .jupyter-widgets:not(:has(*))"
    "{display:none}</style>"
)


def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def script(name: str) -> str:
    """A widget's module, with the scripts that it builds on."""
    return "\n".join([viewer.asset("viewer.js"), _asset("widget.js"), _asset(name)])


class WidgetWithStill(anywidget.AnyWidget):
    _css = viewer.asset("viewer.css") + _asset("widget.css")
    widget_id = traitlets.Unicode().tag(sync=True)
    still: Any = traitlets.Dict().tag(sync=True)  # the second output, for a page that was reloaded

    def __init__(self, **traits: Any) -> None:
        super().__init__(**traits)
        self.widget_id = self.model_id or uuid.uuid4().hex
        self._is_displayed = False
        self._guard = threading.RLock()  # for whatever changes on another thread

    def _still(self) -> tuple[Sequence[Canvas], str]:
        """The pictures to keep, and what to say under them."""
        raise NotImplementedError

    def _still_output(self) -> dict[str, str]:
        pictures, caption = self._still()
        title, boards = "A still picture. Run the cell to use it.", [Board(p, "") for p in pictures]
        block = page.notebook_block(Report(title=title, verdict=[caption], notes=boards))
        classes = f"uttt-still uttt-still-{self.widget_id}"
        return {
            "text/html": f'<div class="{classes}">{block}</div>{_HIDE_MISSING_WIDGET}',
            "text/plain": caption,
        }

    def _update_still(self) -> None:
        if self._is_displayed:
            self.still = self._still_output()
            update_display(self.still, raw=True, display_id=self.widget_id)

    def _ipython_display_(self) -> None:
        data, metadata = self._repr_mimebundle_() or ({}, {})
        with self._guard:
            self.still = self._still_output()
            display({**data, "text/plain": ""}, metadata=metadata, raw=True)
            display(self.still, raw=True, display_id=self.widget_id)
            self._is_displayed = True

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._still()[1]}>"
