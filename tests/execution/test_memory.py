import gc

import pytest

from splitbench.execution.memory import lasting_imports


def test_garbage_is_collected_again_after_an_import_that_fails():
    frozen = gc.get_freeze_count()
    with pytest.raises(ImportError), lasting_imports():
        assert not gc.isenabled()
        raise ImportError
    assert gc.isenabled()
    assert gc.get_freeze_count() <= frozen
