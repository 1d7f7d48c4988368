"""The learners of a sweep, with their arguments, in a form that travels to another process."""

import ast
import inspect
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from functools import partial
from importlib import invalidate_caches
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, cast

import numpy as np

from pplearn.offline.methods import function_name, method_names
from pplearn.sweeps.capturing.capture import Capture, capture
from pplearn.sweeps.capturing.fingerprints import digest, installation, own_code
from pplearn.sweeps.capturing.origins import (
    OWN_PACKAGES,
    importing_from_source,
    is_users,
    package_of,
)
from pplearn.sweeps.capturing.patches import undoing_patches
from pplearn.sweeps.capturing.values import ByName, Digester
from pplearn.sweeps.selection import gather

Method = str | Callable[..., object]
"""A method of ``fit``, ``module:function``, either followed by arguments, or a function."""
Arguments = Mapping[str, Any]
GivenLearner = Method | tuple[Method, Arguments]
GivenLearners = GivenLearner | Iterable[GivenLearner] | Mapping[str, GivenLearner]

CALL = re.compile(r"\s*([^\s(]+)\s*(\(.*)", re.DOTALL)
LONGEST_SHOWN = 60  # characters of an argument in a learner's name, which must fit in a legend


@dataclass(frozen=True)
class SweptLearner:
    """A learner with its arguments.

    Attributes:
        name: What the results call it.
        arguments: Its arguments as JSON, for the results.
        fingerprint: The digest of its code, state and arguments, and of the installed packages.
        library: The digest of the pplearn that started the sweep.
        packages: The packages of its own code, which are none for a built-in method.
        capture: The pair of its method and its arguments.
    """

    name: str
    arguments: str
    fingerprint: str
    library: str
    packages: tuple[str, ...]
    capture: Capture = field(compare=False, repr=False)

    def load(self) -> None:
        """Import the learner in this process, so that no fit is timed with its imports.

        Raises:
            ValueError: If the code here is not that which started the sweep.
        """
        if own_code() != self.library:
            raise ValueError("this worker's pplearn differs from the one that started the sweep")
        self.capture.restore()
        method, _ = self.method()
        if isinstance(method, str):
            resolve_name(function_name(method))

    def method(self) -> tuple[Method, Arguments]:
        """A fresh copy of what ``fit`` takes as its method and its options, after ``load``."""
        method, arguments = cast(tuple[Method, Arguments], self.capture.unpickle())
        if isinstance(method, str):
            return method, arguments
        return partial(method, **arguments), {}  # so that no argument is taken for one of fit's


def _parse(text: str) -> tuple[str, Arguments]:
    """Split ``name(key=value, ...)``, whose values are Python literals."""
    match = CALL.fullmatch(text)
    if match is None:
        return text, {}
    try:
        call = ast.parse(f"learner{match[2]}", mode="eval").body
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and not call.args:
            arguments = {str(each.arg): ast.literal_eval(each.value) for each in call.keywords}
            return match[1], arguments
    except (SyntaxError, ValueError, TypeError):
        pass
    raise ValueError(
        f"cannot read the learner {text}; write its arguments as name(rate=0.1, kind='text')"
    )


def _is_pair(given: object) -> bool:
    return isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], Mapping)


def _split(given: GivenLearner) -> tuple[Method, dict[str, Any]]:
    """The method and the arguments, in whichever way they were written."""
    method, arguments = cast(tuple[Method, Arguments], given if _is_pair(given) else (given, {}))
    written: Arguments = {}
    if isinstance(method, str):
        method, written = _parse(method)
    elif isinstance(method, partial) and not method.args:
        written = method.keywords
        method = method.func
    return method, {**written, **arguments}


@contextmanager
def _forgetting_imports() -> Iterator[set[str]]:
    """Let the current folder be imported from. Yields the names of the modules already imported.

    The user's modules that the block imports are forgotten after it, so that the next sweep reads
    their files again.
    """
    before = set(sys.modules)
    folder = os.getcwd()
    sys.path.insert(0, folder)
    invalidate_caches()
    try:
        with importing_from_source():
            yield before
    finally:
        sys.path.remove(folder)
        for name in sys.modules.keys() - before:
            if is_users(name):
                module = sys.modules.pop(name)
                parent, _, child = name.rpartition(".")
                if parent in before and vars(sys.modules[parent]).get(child) is module:
                    delattr(sys.modules[parent], child)


def _function(method: Method) -> Callable[..., object]:
    """The function behind a method."""
    function: object = method
    if isinstance(method, str):
        if ":" not in method and method not in method_names():
            choices = ", ".join(method_names())
            raise ValueError(
                f"unknown learner {method!r}; choose from {choices} or module:function"
            )
        module, _, name = method.partition(":")
        if module.endswith(".py") and os.path.isfile(module):
            raise ValueError(
                f"a learner is module:function, so run from the file's folder and write "
                f"{Path(module).stem}:{name}, not {method}"
            )
        try:
            with redirect_stdout(sys.stderr):
                function = resolve_name(function_name(method))
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {error}"
            raise ValueError(f"cannot import the learner {method}: {cause}") from None
    if not callable(function):
        raise ValueError(
            f"a learner is a function learner(data, player, seed), which {method!r} is not"
        )
    return function


def _is_built_in(method: Method) -> bool:
    return isinstance(method, str) and method in method_names()


def _misfit(method: Method, bind: Callable[..., object], arguments: Iterable[str]) -> str | None:
    """Why ``bind`` cannot fit these arguments and the sweep's own to a learner, or None."""
    passed = [None] * (1 if _is_built_in(method) else 3)  # the task, or the data, player and seed
    function = _function(method)
    try:
        bind(inspect.signature(function, follow_wrapped=False), *passed, **dict.fromkeys(arguments))
    except ValueError:  # compiled code may not say
        return None
    except TypeError as error:
        return str(error)
    return None


def _takes(method: Method, argument: str) -> bool:
    """Whether a learner has this argument, beyond those that the sweep passes by position."""
    if _is_built_in(method) and argument == "delta":  # which ``fit`` takes for all of them
        return True
    return _misfit(method, inspect.Signature.bind_partial, [argument]) is None


def _recorded(value: object) -> object:
    """An argument that JSON cannot hold: a small array as a list, and else as text."""
    if isinstance(value, np.ndarray | np.generic) and value.size <= LONGEST_SHOWN:
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    name = getattr(value, "__qualname__", type(value).__name__)
    text = repr(value)
    if " at 0x" in text or "..." in text or "\n" in text:  # an address or an excerpt says little
        return f"{name} {Digester().digest(value)[:8]}"
    return text


def _as_json(arguments: Arguments) -> str:
    recorded = {}
    for name, value in arguments.items():
        try:
            recorded[name] = json.loads(json.dumps(value, default=_recorded))
        except (TypeError, ValueError):  # such as a dictionary whose keys are tuples
            recorded[name] = _recorded(value)
    return json.dumps(recorded)


def _label(stem: str, arguments: str) -> str:
    """The learner as a call, from its arguments' JSON."""
    shown = []
    for name, value in json.loads(arguments).items():
        text = repr(value)
        if len(text) > LONGEST_SHOWN:
            text = f"<{digest(text)[:8]}>"
        shown.append(f"{name}={text}")
    return f"{stem}({', '.join(shown)})" if shown else stem


def _arguments(method: Method, own: Arguments, options: Arguments) -> Arguments:
    """A learner's own arguments, and those of the shared options that it takes, by name."""
    for argument in own:
        if not _takes(method, argument):
            raise ValueError(f"the learner {_name_of(method)} has no argument {argument!r}")
    shared = {name: value for name, value in options.items() if _takes(method, name)}
    arguments = dict(sorted({**shared, **own}.items()))
    misfit = None if _is_built_in(method) else _misfit(method, inspect.Signature.bind, arguments)
    if misfit:
        raise ValueError(
            f"{_name_of(method)} cannot be called as learner(data, player, seed): {misfit}"
        )
    return arguments


def _capture(method: Method, arguments: Arguments, untouched: set[str]) -> Capture:
    """Capture the pair of a method and its arguments. A method that has a name is sent by it."""
    if isinstance(method, str) and not method.startswith("__main__:"):
        home, _, dotted = function_name(method).partition(":")
        target = method if _is_built_in(method) else ByName(method)
        name = None if package_of(home) in OWN_PACKAGES else dotted.partition(".")[0]
        return capture((target, arguments), home, name, untouched)
    function = _function(method)
    defined = function.func if isinstance(function, partial) else function
    return capture((function, arguments), str(getattr(defined, "__module__", "")))


def _learner(name: str | None, given: GivenLearner, options: Arguments) -> SweptLearner:
    method, own = _split(given)
    # What one learner's module does to pplearn as it is imported must not reach the others.
    with _forgetting_imports() as imported_before, undoing_patches():
        _function(method)
        arguments = _arguments(method, own, options)
        try:
            captured = _capture(method, arguments, sys.modules.keys() - imported_before)
        except Exception as error:
            raise ValueError(
                f"the learner {name or _name_of(method)} cannot be sent to another process: {error}"
            ) from None

    recorded = _as_json(arguments)
    packages = {package_of(module.name) for module in captured.modules}
    if captured.libraries or not _is_built_in(method):
        packages.add("__main__")
    return SweptLearner(
        name=name or _label(_name_of(method), recorded),
        arguments=recorded,
        fingerprint=digest(captured.fingerprint, installation()),
        library=own_code(),
        packages=tuple(sorted(packages)),
        capture=captured,
    )


def _name_of(method: Method) -> str:
    if isinstance(method, str):
        return method
    function = method.func if isinstance(method, partial) else method
    return getattr(function, "__name__", type(function).__name__)


def as_learners(given: GivenLearners, options: Arguments | None = None) -> list[SweptLearner]:
    """The learners that a user listed, as they stand at this moment.

    Args:
        given: One learner, several, or a mapping from names to them.
        options: Arguments for every learner that takes them, unless it has its own value.

    Returns:
        One for each learner.

    Raises:
        ValueError: If a learner is unknown, cannot be sent to another process, shares another's
            name or cannot be called with its arguments, or if no learner takes an option.
    """
    shared = options or {}
    listed = [given] if _is_pair(given) else given
    learners = gather("learners", listed, lambda name, entry: [_learner(name, entry, shared)])
    for option in shared:
        if not any(option in json.loads(learner.arguments) for learner in learners):
            raise ValueError(f"none of the learners has an argument {option!r}")
    return learners
