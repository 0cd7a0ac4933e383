"""Locks that survive a fork.

A forked child has only the thread that forked, so nobody there releases what the others held.
"""

import functools
import os
import threading
from typing import Any, Self, TypeVar, overload

Value = TypeVar("Value")


def wait_before_fork(lock: Any) -> None:
    """Make every fork wait for `lock`, so that the child finds it free and what it guards whole.

    A fork takes the locks from the newest to the oldest. Nest them only in that order, which
    follows by itself for locks made when their modules are imported.
    """
    if hasattr(os, "register_at_fork"):  # Windows cannot fork
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )


def fork_safe_lock() -> threading.RLock:
    """Return a lock for the life of the process. It is reentrant, so that its holder may fork."""
    lock = threading.RLock()
    wait_before_fork(lock)
    return lock


class cached_property(functools.cached_property[Value]):
    """Without the lock that Python 3.11 holds while it computes a value.

    Threads that race may each compute one, but they all get the first that was stored.
    """

    @overload
    def __get__(self, instance: None, owner: Any = None) -> Self: ...

    @overload
    def __get__(self, instance: object, owner: Any = None) -> Value: ...

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        return vars(instance).setdefault(self.attrname, self.func(instance))
