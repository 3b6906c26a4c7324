"""`text:file.py:ask`: a `TextAgent` round a function in the user's own code."""

from dataclasses import dataclass
from typing import Any

from baselines.models.python import import_object, is_python_file
from uttt_env.agents.base import Origin, set_origin
from uttt_env.agents.specs import parameters_of, read_options, write_spec
from uttt_env.agents.text import TextAgent
from uttt_env.errors import InputError


@dataclass
class _Rebuild:
    """Not a `partial`, whose every option would count as a part of who the player is."""

    target: str
    options: dict[str, Any]

    def __call__(self) -> TextAgent:
        return import_text_agent(self.target, **self.options)


def import_text_agent(target: str, **options: Any) -> TextAgent:
    """A function from a prompt to a reply, such as a call to a language model. This runs its code.

    target: file.py:name or module:name
    options: those of TextAgent, as in text:mine.py:ask,retries=1; prompt= names some text or a
        function in the same file
    """
    source, _, function = target.rpartition(":")
    if not source or not function or is_python_file(target):
        raise InputError("It needs a file and a function, as in text:my_model.py:ask.")
    arguments = read_options(options, dict(list(parameters_of(TextAgent).items())[1:]))
    if "name" not in arguments:
        # How many games run at once changes no move, so a log resumes with any number.
        in_name = {key: value for key, value in arguments.items() if key != "concurrency"}
        arguments["name"] = write_spec("text", target, **in_name)
    if str(arguments.get("prompt", "")).isidentifier():
        arguments["prompt"] = import_object(f"{source}:{arguments['prompt']}")
    agent = TextAgent(import_object(target), **arguments)
    set_origin(agent, Origin(_Rebuild(target, options), agent.name))
    return agent
