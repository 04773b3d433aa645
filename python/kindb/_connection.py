"""The sqlite3 module's connection and cursor, with kindb in them. They are subclasses, so pandas accepts them."""

from __future__ import annotations

import functools
import os
import sqlite3
import threading
import warnings
from collections.abc import Callable, Iterable
from types import TracebackType
from typing import Any, Literal, TypeVar

from ._loading import open_with_kindb

_T = TypeVar("_T")

# Genomes are named after files, whose names may be in any encoding.
_as_text = functools.partial(str, encoding="utf-8", errors="backslashreplace")


class KindbWarning(UserWarning):
    """A row of kindb_warnings, such as a genome that has no k-mers."""


class Cursor(sqlite3.Cursor):
    """Raises KeyboardInterrupt for Ctrl-C, and issues a finished statement's warnings."""

    connection: Connection

    def execute(self, sql: str, parameters: Any = (), /) -> Cursor:
        self._run(super().execute, sql, parameters)
        self.connection._issue_warnings()
        return self

    def executemany(self, sql: str, parameters: Iterable[Any], /) -> Cursor:
        self._run(super().executemany, sql, parameters)
        self.connection._issue_warnings()
        return self

    def executescript(self, script: str, /) -> Cursor:
        self._run(super().executescript, script)
        self.connection._issue_warnings()
        return self

    def fetchone(self) -> Any:
        return next(self, None)

    def fetchmany(self, size: int | None = None) -> list[Any]:
        rows = self._run(super().fetchmany, self.arraysize if size is None else size)
        self.connection._issue_warnings()
        return rows

    def fetchall(self) -> list[Any]:
        rows = self._run(super().fetchall)
        self.connection._issue_warnings()
        return rows

    def __next__(self) -> Any:
        try:
            return self._run(super().__next__)
        except StopIteration:
            self.connection._issue_warnings()
            raise

    # The sqlite3 module swallows the exception of a signal that arrives in a progress handler, and reports only that
    # the statement was interrupted, which `except Exception` would take for an ordinary failure.
    def _run(self, method: Callable[..., _T], *arguments: Any) -> _T:
        interrupts = self.connection._interrupts
        try:
            with self.connection._turn:
                return method(*arguments)
        except UnicodeDecodeError as error:
            if error.encoding != "utf-8" or error.__traceback__ is None or error.__traceback__.tb_next is not None:
                raise
            # SQLite's own message, which names a file in another encoding.
            raise sqlite3.OperationalError(_as_text(error.object)) from None
        except sqlite3.OperationalError as error:
            if str(error) == "interrupted" and self.connection._was_stopped_by_signal(interrupts):
                raise KeyboardInterrupt from None
            raise


@functools.cache
def _taking_turns(factory: type[sqlite3.Cursor]) -> type[Cursor]:
    """A kind of cursor that is both the user's and kindb's."""
    if issubclass(factory, Cursor):
        return factory
    return Cursor if factory is sqlite3.Cursor else type(factory.__name__, (factory, Cursor), {})


class Connection(sqlite3.Connection):
    """Takes the arguments of sqlite3.Connection."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        # The progress handler needs the GIL while its thread holds SQLite's mutex, and the sqlite3 module takes that
        # mutex while it holds the GIL. So threads take turns.
        self._turn = threading.RLock()
        self._is_shared = not options.get("check_same_thread", True)
        open_with_kindb(self, functools.partial(super().__init__, *arguments, **options))
        self.text_factory = _as_text
        self._interrupts = 0
        # Python handles signals only while it runs Python code, and only on the main thread.
        self._handles_signals = threading.current_thread() is threading.main_thread()
        if self._handles_signals:
            super().set_progress_handler(lambda: None, 1000)
        # Catalogues are passed around, so their views and triggers are not trusted.
        super().execute("PRAGMA trusted_schema = OFF")

    def cursor(self, factory: Any = Cursor) -> Any:
        if self._is_shared and isinstance(factory, type) and issubclass(factory, sqlite3.Cursor):
            factory = _taking_turns(factory)
        return super().cursor(factory)

    # The base class's shortcuts do not call cursor().
    def execute(self, sql: str, parameters: Any = (), /) -> Cursor:
        return self._cursor().execute(sql, parameters)

    def executemany(self, sql: str, parameters: Iterable[Any], /) -> Cursor:
        return self._cursor().executemany(sql, parameters)

    def executescript(self, script: str, /) -> Cursor:
        return self._cursor().executescript(script)

    def commit(self) -> None:
        with self._turn:
            super().commit()
        self._issue_warnings()

    def rollback(self) -> None:
        with self._turn:
            super().rollback()
        self._issue_warnings()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None, /
    ) -> Literal[False]:
        with self._turn:
            super().__exit__(kind, error, trace)
        self._issue_warnings()
        return False

    def interrupt(self) -> None:
        self._interrupts += 1
        super().interrupt()

    def set_progress_handler(self, progress_handler: Callable[[], int | None] | None, n: int) -> None:
        self._handles_signals = False
        with self._turn:
            super().set_progress_handler(progress_handler, n)

    def _cursor(self) -> Cursor:
        return super().cursor(Cursor)

    def _was_stopped_by_signal(self, interrupts_before: int) -> bool:
        return self._handles_signals and self._interrupts == interrupts_before

    # Within a transaction, reading would take a lock or a snapshot sooner than the user's own statements do.
    def _issue_warnings(self) -> None:
        if self.in_transaction:
            return
        cursor = Cursor(self)
        try:
            cursor._run(sqlite3.Cursor.execute, cursor, "SELECT CAST(message AS BLOB) FROM kindb_warnings")
            rows = cursor._run(sqlite3.Cursor.fetchall, cursor)
        except sqlite3.DatabaseError:
            return  # The user's statement has succeeded, and the warnings keep until the next.
        for (message,) in rows:
            warnings.warn(_as_text(message), KindbWarning, stacklevel=3)


def _in_turn(method: Callable[..., _T]) -> Callable[..., _T]:
    @functools.wraps(method)
    def call(self: Connection, /, *arguments: Any, **options: Any) -> _T:
        with self._turn:
            return method(self, *arguments, **options)

    return call


# Every other public method takes its turn too. Which ones there are depends on the version of Python.
for _name, _method in vars(sqlite3.Connection).items():
    if callable(_method) and not _name.startswith("_") and _name not in vars(Connection):
        setattr(Connection, _name, _in_turn(_method))


def connect(path: str | os.PathLike[str] = ":memory:", **options: Any) -> Connection:
    """Opens or creates a catalogue. The options are those of sqlite3.connect."""
    return Connection(path, **options)
