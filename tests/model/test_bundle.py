import json
import os
import shutil
from pathlib import Path

import pytest

from osdre import example
from osdre.errors import BundleError
from osdre.model.bundle import FILES, Bundle


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(example.BUNDLE, tmp_path / "model"))


def test_saving_replaces_a_bundle_and_keeps_the_users_files(folder, models):
    (folder / "notes.txt").write_text("mine")
    pair = Bundle.load(models / "pair")
    pair.save(folder)
    assert Bundle.load(folder).version == pair.version
    assert (folder / "notes.txt").read_text() == "mine"
    assert list(folder.parent.iterdir()) == [folder]


@pytest.mark.parametrize("failing", ["fsync", "rename"])
def test_a_failed_save_leaves_the_old_bundle(folder, models, monkeypatch, failing):
    real = getattr(os, failing)

    def full_disk(source, *rest):
        if failing == "fsync" or Path(source).name == "new":
            raise OSError(28, "No space left on device")
        return real(source, *rest)

    monkeypatch.setattr(os, failing, full_disk)
    with pytest.raises(BundleError, match="No space"):
        Bundle.load(models / "pair").save(folder)
    assert Bundle.load(folder).version == Bundle.load(example.BUNDLE).version


def test_a_folder_of_other_things_is_not_replaced(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(BundleError, match="not a bundle"):
        Bundle.load(example.BUNDLE).save(tmp_path)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: os.truncate(path, 100)])
def test_damage_to_any_file_is_found(folder, name, damage):
    damage(folder / name)
    with pytest.raises(BundleError):
        Bundle.load(folder)


def test_other_line_ends_are_no_damage(folder):
    manifest = folder / "manifest.json"
    manifest.write_bytes(manifest.read_bytes().replace(b"\n", b"\r\n"))
    assert Bundle.load(folder).version == Bundle.load(example.BUNDLE).version


def test_a_later_format_asks_for_an_upgrade(folder):
    (folder / "arrays.npz").unlink()  # it may keep its content in other files
    (folder / "manifest.json").write_text(json.dumps({"format_version": 999}))
    with pytest.raises(BundleError, match=r"has format 999, .* reads up to 3; upgrade osdre"):
        Bundle.load(folder)
