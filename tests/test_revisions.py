"""A method's fitted numbers cannot change without its revision, or reruns would keep the results of the old ones."""

import hashlib
import json

import pytest

from gambid_cli.methods.table import METHODS
from tests.conftest import ROOT

FOLDER = ROOT / "gambid_cli" / "methods"
# The files that each method loads, and their digest at each revision. Add a revision; never edit an earlier one.
FITTED = {
    "gambid": (["gambid/constants.json"], {1: "5c9058c926bfa0ab"}),
    "learned": (["learned/network.onnx"], {1: "767ad89e888daa95"}),
}


def digest(names):
    def content(path):
        return json.dumps(json.loads(path.read_bytes())).encode() if path.suffix == ".json" else path.read_bytes()

    return hashlib.sha256(b"".join(content(FOLDER / name) for name in names)).hexdigest()[:16]


@pytest.mark.parametrize("method", FITTED)
def test_new_constants_or_weights_come_with_a_new_revision(method):
    names, digests = FITTED[method]
    assert METHODS[method].revision == max(digests)
    assert digest(names) == digests[max(digests)], f"raise the revision of {method}, and add its digest here"


def test_every_file_of_fitted_numbers_belongs_to_a_method():
    files = [path for path in FOLDER.rglob("*.*") if path.suffix != ".py" and "__pycache__" not in path.parts]
    assert set(files) == {FOLDER / name for names, _ in FITTED.values() for name in names}
