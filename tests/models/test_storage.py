import json
import zipfile

import numpy as np
import pytest

from slipmap_core.errors import InputError
from slipmap_core.models.logistic import Logistic
from slipmap_core.models.storage import load_model, save_model
from tests.models.areas import training


@pytest.fixture
def saved(tmp_path):
    save_model(tmp_path / "logistic.zip", Logistic().fit(training()))
    return tmp_path / "logistic.zip"


def rewrite(path, name, write):
    with zipfile.ZipFile(path) as archive:
        others = {own: archive.read(own) for own in archive.namelist() if own != name}
    with zipfile.ZipFile(path, "w") as archive:
        for own, content in others.items():
            archive.writestr(own, content)
        with archive.open(name, "w") as member:
            write(member)


def test_the_file_is_json_and_plain_arrays_with_no_time_in_it(saved):
    with np.load(saved, allow_pickle=False) as contents:
        header = json.loads(contents["record.json"])
        assert header["version"] == 1
        assert contents[header["record"]["model"]["intercepts"]].shape == (5,)
        assert {member.date_time[0] for member in contents.zip.infolist()} == {1980}


def test_a_newer_format_asks_for_an_upgrade(saved):
    rewrite(saved, "record.json", lambda member: member.write(b'{"version": 2}'))
    with pytest.raises(InputError, match="newer slipmap"):
        load_model(saved)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(path.read_bytes()[:-100]),
        lambda path: path.write_bytes(path.read_bytes()[:90] + b"rot" + path.read_bytes()[93:]),
        lambda path: rewrite(path, "record.json", lambda member: member.write(b"[]")),
        lambda path: rewrite(path, "array0.npy", lambda member: np.save(member, [{}])),
    ],
    ids=["missing", "truncated", "flipped", "foreign", "pickled"],
)
def test_a_spoilt_file_gets_one_plain_message(saved, spoil):
    spoil(saved)
    with pytest.raises(InputError, match=r"'logistic\.zip' is missing, damaged or not slipmap's"):
        load_model(saved)
