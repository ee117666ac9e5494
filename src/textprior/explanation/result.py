"""Explanations as users receive them: they print, and show in a notebook."""

from typing import Any

from textprior.explanation.reasons import Reasons
from textprior.runtime.display import counted

_SHOWN_IN_A_LIST = 20


class Explanation(Reasons):
    """Why a row got its prediction."""

    def __str__(self) -> str:
        from textprior.explanation.terminal import plain_text, show_explanation

        return plain_text(show_explanation(self))

    def _repr_html_(self) -> str:
        return Explanations([self])._repr_html_()


class Explanations(list[Explanation]):
    """One explanation a row. Printing shows the first few."""

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return Explanations(found) if isinstance(index, slice) else found

    def __repr__(self) -> str:
        return "[" + ",\n ".join([*map(repr, self[:_SHOWN_IN_A_LIST]), *self._rest()]) + "]"

    def __str__(self) -> str:
        return "\n\n\n".join([*map(str, self[:_SHOWN_IN_A_LIST]), *self._rest()])

    def _repr_html_(self) -> str:
        from textprior.explanation.html import templates

        page = templates().get_template("notebook.html")
        return page.render(explanations=self[:_SHOWN_IN_A_LIST], rest=self._rest())

    def _rest(self) -> list[str]:
        left = len(self) - _SHOWN_IN_A_LIST
        return [f"… and {counted(left, 'more row')}"] if left > 0 else []
