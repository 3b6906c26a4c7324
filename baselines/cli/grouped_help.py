"""The list of commands in `uttt --help`, under headings."""

from typing import Any

from typer.core import TyperGroup

COMMANDS_BY_HEADING = {
    "Play": ("play", "agents"),
    "Measure strength": ("match", "rate", "tournament", "standings", "compare", "ladder"),
    "Find mistakes": ("diagnose", "exploit", "endgames", "analyze", "replay"),
    "Train": ("train", "dataset"),
    "Use with other programs": ("export", "engine", "convert"),
    "Set up": ("compile",),
}


class GroupedHelp(TyperGroup):
    """Typer's own headings need its rich markup, and this command prints plain text."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for heading, names in COMMANDS_BY_HEADING.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), self._summary(name)) for name in names])

    def _summary(self, name: str) -> str:
        """The first sentence of a command's help, which a narrow terminal wraps and never cuts."""
        return self.commands[name].get_short_help_str(limit=1000)
