"""A method's fitted numbers cannot change without its revision, or reruns would keep the results of the old ones."""

import hashlib
import json

import pytest

from gambid_cli.methods.table import ESTIMATOR_REVISION, METHODS
from tests.conftest import ROOT

FOLDER = ROOT / "gambid_cli"
ENGINE = ["methods/gambid/constants.json", "methods/network/weights.npz"]
# The files that each part loads, its revision, and their digest at each. Add a revision; never edit an earlier one.
FITTED = {
    "the estimator": (["noise/estimate/weights.npz"], ESTIMATOR_REVISION, {2: "bfe35a170788e6b2"}),
    "gambid": (ENGINE, METHODS["gambid"].own_revision, {0: "115065a7505c7274", 1: "115065a7505c7274"}),
    "learned": (ENGINE, METHODS["learned"].own_revision, {0: "115065a7505c7274", 1: "115065a7505c7274"}),
}


def digest(names):
    def content(path):
        return json.dumps(json.loads(path.read_bytes())).encode() if path.suffix == ".json" else path.read_bytes()

    return hashlib.sha256(b"".join(content(FOLDER / name) for name in names)).hexdigest()[:16]


@pytest.mark.parametrize("part", FITTED)
def test_new_constants_or_weights_come_with_a_new_revision(part):
    names, revision, digests = FITTED[part]
    assert revision == max(digests)
    assert digest(names) == digests[revision], f"raise the revision of {part}, and add its digest here"


def test_every_file_of_fitted_numbers_has_a_revision():
    files = [path for suffix in ("npz", "json") for path in FOLDER.rglob(f"*.{suffix}")]
    assert set(files) == {FOLDER / name for names, *_ in FITTED.values() for name in names}
