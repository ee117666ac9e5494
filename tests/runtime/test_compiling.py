import errno
import runpy

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

from textprior.runtime.compiling import jit


@pytest.fixture
def function(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "source.py").write_text("def successor(x):\n    return x + 1\n")
    return runpy.run_path(str(tmp_path / "source.py"), run_name=__name__)["successor"]


@pytest.mark.parametrize("signature", [None, (numba.int64,)])
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("share_left", [0, 0.5])
def test_a_cut_off_file_in_the_cache_is_replaced(function, tmp_path, signature, suffix, share_left):
    assert jit(function, signature)(1) == 2
    [file] = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[: int(share_left * file.stat().st_size)])

    repairing = jit(function, signature)
    assert repairing(1) == 2
    assert not repairing.stats.cache_hits

    later = jit(function, signature)
    assert later(1) == 2
    assert later.stats.cache_hits


def test_a_full_disk_costs_only_the_cache(function, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", full)
    assert jit(function)(1) == 2


def test_a_function_compiles_where_there_is_nowhere_to_cache():
    function = eval("lambda x: x + 1")  # it has no file, so numba finds no cache folder for it
    with pytest.raises(RuntimeError, match="cannot cache"):
        numba.njit(cache=True)(function)
    assert jit(function)(1) == 2
