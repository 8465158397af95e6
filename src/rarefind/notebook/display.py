"""What a notebook shows for a project. It needs no extra until then."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from rarefind.errors import InputError
from rarefind.extras import require
from rarefind.project.view import ProjectView

if TYPE_CHECKING:
    from rarefind.notebook.widget import PageWidget


class NotebookPage:
    """One widget for a project, however often it is shown. The page holds `lock` whenever it uses the project."""

    def __init__(self, project: ProjectView, lock: AbstractContextManager[Any]) -> None:
        self._project = project
        self._lock = lock
        self._widget: PageWidget | None = None

    def mimebundle(self, text: str) -> Any:
        """For `_repr_mimebundle_`. `text` is what a console shows instead."""
        try:
            require("anywidget", extra="notebook", purpose="the labelling page in a notebook")
        except InputError as error:
            return {"text/plain": f"{text}\n{error}"}
        from rarefind.notebook.widget import PageWidget

        if self._widget is None or self._widget.comm is None:
            self._widget = PageWidget(self._project, self._lock)
        data, metadata = self._widget._repr_mimebundle_()  # type: ignore[misc]  # None only without a view
        return data | {"text/plain": text}, metadata

    def close(self) -> None:
        """Take the page off the notebook, as when its row numbers are about to mean other rows."""
        if self._widget is not None:
            self._widget.close()
            self._project.release()
