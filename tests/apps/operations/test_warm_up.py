"""What a web process keeps out of its garbage collections."""

import gc
import sys
from types import ModuleType

from apps.operations.warm_up import ImportFreezer


def test_objects_are_frozen_once_after_an_import_and_by_no_other_collection(monkeypatch):
    frozen = []
    monkeypatch.setattr(gc, "freeze", lambda: frozen.append(True))
    gc.callbacks.append(freezer := ImportFreezer())
    try:
        gc.collect()
        monkeypatch.setitem(sys.modules, "imported_on_first_use", ModuleType("imported_on_first_use"))
        gc.collect(1)
        assert not frozen
        gc.collect()
        gc.collect()
    finally:
        gc.callbacks.remove(freezer)
    assert len(frozen) == 1
