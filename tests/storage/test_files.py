import io
import json
import os
import pickle
import zipfile
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

import qiskit_alphagamma as ag
from tests.storage import cases


@pytest.fixture
def path(tmp_path):
    ag.save(cases.protected(cases.plain()), tmp_path / "model.ag")
    return tmp_path / "model.ag"


def rewrite(path, name, change):
    """Replace one member, with a valid checksum."""
    with zipfile.ZipFile(path) as archive:
        members = {each: archive.read(each) for each in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for each, data in (members | {name: change(members[name])}).items():
            archive.writestr(each, data)


def edit_manifest(path, **changes):
    rewrite(path, "manifest.json", lambda data: json.dumps(json.loads(data) | changes))


@pytest.mark.parametrize("version", [1, 2])
def test_files_of_each_version_still_give_their_probabilities(version):
    """These files are never written again: every later release must read them."""
    folder = Path(__file__).parent / f"version_{version}"
    expected = json.loads((folder / "probabilities.json").read_text())
    assert sorted(expected) == sorted(path.name for path in folder.glob("*.ag"))
    for name, probabilities in expected.items():
        loaded = ag.load(folder / name)
        clf = loaded.classifier if isinstance(loaded, ag.Deployment) else loaded
        found = clf.predict_proba(cases.inputs(getattr(clf, "base", clf), 3))
        np.testing.assert_allclose(found, probabilities, rtol=0, atol=1e-12, err_msg=name)


def test_a_newer_version_asks_for_an_upgrade(path):
    edit_manifest(path, version=99)
    with pytest.raises(ValueError, match=r"format version 99.*Upgrade"):
        ag.load(path)


@pytest.mark.parametrize(
    "changes",
    [{"format": "other"}, {"version": "1"}, {"classifier": {}}, {"noise": [{"kind": "?"}]}],
)
def test_a_wrong_manifest_is_damage(path, changes):
    edit_manifest(path, **changes)
    with pytest.raises(ValueError, match="is damaged"):
        ag.load(path)


def test_a_cut_or_foreign_file_is_refused(path):
    data, other = path.read_bytes(), io.BytesIO()
    np.savez(other, weights=np.ones(3))
    for content in b"", data[:100], data[:-5], data[200:], pickle.dumps([1]), other.getvalue():
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"model\.ag is damaged, or was not written by"):
            ag.load(path)
    with pytest.raises(FileNotFoundError):
        ag.load(path.with_name("absent.ag"))


def test_a_changed_byte_is_noticed_or_harmless(path):
    clf, data = ag.load(path), path.read_bytes()
    X, causes = cases.inputs(clf), []
    for place in range(0, len(data), 53):
        path.write_bytes(data[:place] + bytes([data[place] ^ 0x11]) + data[place + 1 :])
        try:
            loaded = ag.load(path)
        except ValueError as error:
            causes.append(str(error))
        else:
            np.testing.assert_array_equal(loaded.predict_proba(X), clf.predict_proba(X))
    assert len(causes) > 0.7 * len(data) / 53
    assert all("is damaged" in cause for cause in causes)


def weights_member(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("manifest.json"))["classifier"]["weights"]


def test_an_array_with_a_wrong_shape_is_refused_before_it_is_allocated(path):
    huge = b"(999999999999,), }"
    rewrite(path, weights_member(path), lambda data: data.replace(b"(12,), }".ljust(18), huge))
    with pytest.raises(ValueError, match="does not have the size"):
        ag.load(path)


def test_a_pickled_array_is_not_unpickled(path, monkeypatch):
    buffer, unpickle = io.BytesIO(), Mock()
    np.save(buffer, np.array([0.5] * 12, object))
    rewrite(path, weights_member(path), lambda _: buffer.getvalue())
    monkeypatch.setattr(pickle, "load", unpickle)
    with pytest.raises(ValueError, match="is damaged"):
        ag.load(path)
    unpickle.assert_not_called()


def test_lack_of_memory_is_not_called_damage(path, monkeypatch):
    monkeypatch.setattr(np.lib.format, "read_array", Mock(side_effect=MemoryError))
    with pytest.raises(MemoryError):
        ag.load(path)


@pytest.mark.parametrize("failure", [OSError("No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize(("module", "name"), [(np.lib.format, "write_array"), (os, "fsync")])
def test_a_failed_save_leaves_the_earlier_file_whole(path, monkeypatch, module, name, failure):
    before = path.read_bytes()
    monkeypatch.setattr(module, name, Mock(side_effect=failure))
    with pytest.raises(type(failure)):
        ag.save(cases.plain(), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_saving_again_keeps_links_and_permissions(path):
    link = path.with_name("latest")
    link.symlink_to(path)
    path.chmod(0o600)
    ag.save(ag.DepolarizingChannel(0.25, 3), str(link))
    assert link.is_symlink()
    assert (ag.load(path).probability, path.stat().st_mode & 0o777) == (0.25, 0o600)


def test_bad_arguments_are_named(path):
    before, clf = path.read_bytes(), cases.plain()
    with pytest.raises(TypeError, match=r"obj must be a QuantumClassifier.*got dict"):
        ag.save({}, path)
    with pytest.raises(TypeError, match=r"save\(obj, path\)"):
        ag.save(path, clf)
    with pytest.raises(FileNotFoundError, match="no existing folder"):
        ag.save(clf, path.parent / "absent" / "model.ag")
    with pytest.raises(ValueError, match="is a folder"):
        ag.save(clf, path.parent)
    assert path.read_bytes() == before
