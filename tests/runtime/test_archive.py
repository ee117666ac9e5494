import errno
import json
import os
import pickle
import signal
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from textprior.runtime import archive, reading
from textprior.runtime.archive import read_archive, write_archive
from textprior.runtime.errors import InputError

STATE = {"words": ["a", "é"], "weights": np.arange(6.0).reshape(2, 3), "gap": float("inf")}
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)

any_array = arrays.arrays(
    st.sampled_from(["?", "u1", "i1", "i2", "u4", "i4", "i8", "u8", "f2", "f4", "f8"]),
    arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=3),
)
any_text = st.text(st.characters(exclude_categories=["Cs"]), max_size=5)
any_state = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | any_text | any_array,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(any_text, inner, max_size=4),
    max_leaves=10,
)


def exact(value):
    """A form in which equality also holds types, shapes, key order and NaN."""
    if isinstance(value, np.ndarray):
        return str(value.dtype), value.shape, value.tobytes()
    if isinstance(value, dict):
        return "dict", [(key, exact(item)) for key, item in value.items()]
    return [exact(item) for item in value] if isinstance(value, list) else repr(value)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("archive") / "scratch.tprior"


@pytest.fixture
def saved(tmp_path):
    write_archive(tmp_path / "m.tprior", STATE)
    return tmp_path / "m.tprior"


def members_of(path):
    with zipfile.ZipFile(path) as opened:
        return {name: opened.read(name) for name in opened.namelist()}


@seeded
@given(state=any_state)
def test_any_state_reads_back_exactly_and_saves_to_the_same_bytes(scratch, state):
    write_archive(scratch, state)
    first, loaded = scratch.read_bytes(), read_archive(scratch)
    assert exact(loaded) == exact(state)
    write_archive(scratch, loaded)
    assert scratch.read_bytes() == first


def test_views_keep_their_values_and_come_back_writable(scratch):
    grid = np.arange(12.0).reshape(3, 4)
    views = [grid.T, grid[:, ::2], grid[::-1], grid.astype(">f8"), np.broadcast_to(grid[0], (2, 4))]
    write_archive(scratch, views)
    for loaded, view in zip(read_archive(scratch), views, strict=True):
        np.testing.assert_array_equal(loaded, view)
        assert loaded.flags.writeable


def test_numpy_scalars_and_tuples_become_json_values(scratch):
    write_archive(scratch, (np.int64(2), np.float32("nan"), np.True_, np.str_("a"), "\ud800"))
    assert exact(read_archive(scratch)) == exact([2, float("nan"), True, "a", "\ud800"])


@pytest.mark.parametrize("value", [{1: "a"}, b"bytes", {"a"}, np.array(["a"]), np.array([None])])
def test_what_would_not_come_back_is_not_saved(saved, value):
    with pytest.raises(TypeError, match=r"at \['bad'\]"):
        write_archive(saved, {"bad": value})
    assert exact(read_archive(saved)) == exact(STATE)


def test_the_file_is_an_ordinary_zip_of_strict_json_and_safetensors(saved, tmp_path):
    members = members_of(saved)
    assert list(members) == ["manifest.json", "state.json", "arrays.safetensors"]
    assert json.loads(members["manifest.json"]) == {"format": "textprior", "version": 3}
    assert json.loads(members["state.json"], parse_constant=pytest.fail)["state"]["gap"] is None
    (tmp_path / "plain").touch()
    assert saved.stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_every_flipped_bit_and_every_cut_is_refused(saved):
    whole = saved.read_bytes()
    number = int.from_bytes(whole)
    flips = [(number ^ (1 << bit)).to_bytes(len(whole)) for bit in range(8 * len(whole))]
    cuts = [whole[:size] for size in range(len(whole))]
    with saved.open("r+b", buffering=0) as file:
        for content in [*flips, *cuts, whole + b"\n"]:
            file.seek(0)
            file.truncate(file.write(content))
            with pytest.raises(InputError, match=r"damaged|not a textprior model|Loading"):
                read_archive(saved)


def test_a_cut_file_is_called_damaged(saved):
    saved.write_bytes(saved.read_bytes()[:200])
    with pytest.raises(InputError, match="cut short"):
        read_archive(saved)


@seeded
@given(member=st.integers(0, 2), content=st.binary() | st.sampled_from([b"[]", b"{}", b"[" * 9999]))
def test_nonsense_under_a_valid_checksum_is_refused(scratch, member, content):
    write_archive(scratch, STATE)
    members = members_of(scratch)
    members[list(members)[member]] = content
    scratch.write_bytes(archive._sealed_zip(members))
    with pytest.raises(InputError):
        read_archive(scratch)


def test_other_files_are_not_models(tmp_path):
    (tmp_path / "table").write_text("text,label\nhi,a\n")
    (tmp_path / "pickle").write_bytes(pickle.dumps({"a": 1}))
    (tmp_path / "empty").touch()
    (tmp_path / "zip").write_bytes(archive._sealed_zip({"a.txt": b"a"}))
    (tmp_path / "plugin").write_bytes(archive._sealed_zip({"manifest.json": b'{"version": 3}'}))
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="is not a textprior model"):
            read_archive(path)
    for path in (tmp_path, tmp_path / "absent"):
        with pytest.raises(InputError, match="Cannot read the model"):
            read_archive(path)


def test_a_failing_disk_is_not_taken_for_damage(saved, monkeypatch):
    real = reading.retried

    def failing():
        raise OSError(errno.EIO, "Input/output error")

    def only_opening_works(read, path):
        monkeypatch.setattr(reading, "retried", lambda read, path: real(failing, path))
        return read()

    monkeypatch.setattr(reading, "_SECONDS_BEFORE_RETRIES", ())
    monkeypatch.setattr(reading, "retried", only_opening_works)
    with pytest.raises(reading.ReadFailed, match="Input/output error"):
        read_archive(saved)


def test_a_newer_format_asks_for_an_upgrade(saved, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(archive, "FORMAT_VERSION", 4)
        write_archive(saved, STATE)
    with pytest.raises(InputError, match=r"format 4.*up to 3\. Upgrade"):
        read_archive(saved)


def test_an_older_format_passes_through_each_migration(saved, monkeypatch):
    monkeypatch.setattr(archive, "FORMAT_VERSION", 5)
    monkeypatch.setattr(archive, "MIGRATIONS", {3: lambda state: state["words"], 4: "+".join})
    assert read_archive(saved) == "a+é"


def test_the_unpacked_size_has_a_limit(saved, monkeypatch):
    write_archive(saved, np.zeros(2_000_000, np.uint8))
    assert saved.stat().st_size < 50_000
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 1_000_000)
    with pytest.raises(InputError, match="unpacks to 2 MB, past the limit of 1 MB"):
        read_archive(saved)


SAVE_PAST_A_SIZE_LIMIT = """
import resource, signal, sys
import numpy as np
from textprior.runtime.archive import write_archive
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[2]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))
write_archive(sys.argv[1], np.random.default_rng(0).random(10_000))
"""


def save_past_a_size_limit(path, handler):
    command = [sys.executable, "-c", SAVE_PAST_A_SIZE_LIMIT, path, handler]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@pytest.mark.skipif(os.name != "posix", reason="needs resource limits")
def test_a_save_killed_halfway_leaves_the_earlier_file(saved):
    assert save_past_a_size_limit(saved, "SIG_DFL").returncode == -signal.SIGXFSZ
    assert [path.stat().st_size for path in saved.parent.glob(".*.partial")] == [40_000]
    assert exact(read_archive(saved)) == exact(STATE)


@pytest.mark.skipif(os.name != "posix", reason="needs resource limits")
def test_a_full_disk_leaves_the_earlier_file_and_nothing_else(saved):
    assert "InputError: Cannot write" in save_past_a_size_limit(saved, "SIG_IGN").stderr
    assert list(saved.parent.iterdir()) == [saved]
    assert exact(read_archive(saved)) == exact(STATE)


def test_arrays_that_hardly_shrink_are_kept_as_they_are(tmp_path):
    state = {"noise": np.random.default_rng(0).random((300, 100)), "zeros": np.zeros(30_000)}
    write_archive(tmp_path / "m", state)
    assert state["noise"].tobytes()[:1000] in (tmp_path / "m").read_bytes()
    assert (tmp_path / "m").stat().st_size < 1.02 * state["noise"].nbytes
    np.testing.assert_equal(read_archive(tmp_path / "m"), state)
