"""Who can read the files that hold users' rows."""

import os
import shutil
import stat
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from osdre import example
from osdre.engines.registry import Registry
from osdre.errors import BundleError, OsdreError
from osdre.model.bundle import Bundle
from osdre.monitors.store.database import Database

AUTHOR, SERVICE = 1000, 10001
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")


@pytest.fixture(autouse=True)
def _usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.fixture
def bundle():
    return Bundle.load(example.BUNDLE)


@pytest.fixture
def folder():
    """A folder of the author's that other users can reach, as they cannot reach `tmp_path`."""
    with tempfile.TemporaryDirectory() as name:
        os.chown(name, AUTHOR, AUTHOR)
        Path(name).chmod(0o755)
        yield Path(name)


@contextmanager
def acting_as(user, groups=()):
    own_group, own_groups = os.getegid(), os.getgroups()
    os.setgroups(groups)
    os.setegid(user)
    os.seteuid(user)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(own_group)
        os.setgroups(own_groups)


def modes(folder):
    return {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.rglob("*")}


@pytest.mark.parametrize("url", ["sqlite:///{}/a", "sqlite:///file:{}/a?uri=true"])
def test_a_new_store_is_its_owners_alone(tmp_path, url):
    with closing(Database(url.format(tmp_path))):
        assert modes(tmp_path) == {"a": 0o600, "a-wal": 0o600, "a-shm": 0o600}


def test_a_store_that_exists_keeps_its_mode(tmp_path):
    (tmp_path / "a").touch(0o640)
    with closing(Database(f"sqlite:///{tmp_path}/a")):
        assert set(modes(tmp_path).values()) == {0o640}


def test_a_new_bundle_is_for_its_owner_and_group(bundle, tmp_path):
    bundle.save(tmp_path / "new")
    assert modes(tmp_path) == {"new": 0o750} | dict.fromkeys(bundle.files, 0o640)


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_bundle_keeps_its_modes_and_not_its_dates(bundle, tmp_path, mode):
    old = Path(shutil.copytree(example.BUNDLE, tmp_path / "old"))
    for path in old.iterdir():
        path.chmod(mode)
        os.utime(path, (0, 0))
    before = modes(tmp_path)
    bundle.save(old)
    assert modes(tmp_path) == before
    assert all(path.stat().st_mtime for path in old.iterdir())


@needs_root
def test_a_containers_user_is_told_which_group_to_join(bundle, folder):
    with acting_as(AUTHOR):
        bundle.save(folder / "mine")
    with acting_as(SERVICE):
        (registry := Registry(folder)).load()
        with pytest.raises(OsdreError, match=f"--group-add {AUTHOR}"):
            Registry(folder / "mine")
    assert f"--group-add {AUTHOR}" in registry.broken["mine"]
    with acting_as(SERVICE, [AUTHOR]):
        assert Bundle.load(folder / "mine").version == bundle.version


@needs_root
def test_replacing_a_bundle_locks_out_no_service(bundle, folder):
    with acting_as(AUTHOR, [SERVICE]):
        bundle.save(target := folder / "mine")
        for path in (target, *target.iterdir()):
            os.chown(path, -1, SERVICE)
        bundle.save(target)
    with acting_as(AUTHOR), pytest.raises(BundleError, match="join that group"):
        bundle.save(target)
    bundle.save(target)  # as root
    for user in (AUTHOR, SERVICE):
        with acting_as(user):
            assert Bundle.load(target).version == bundle.version
