"""Files that are damaged or exceed a size limit."""

import gzip
import json
import struct
import subprocess
import sys

import nibabel
import numpy as np
import pytest

from stomach_ssm import read_model, read_scan, write_results
from stomach_ssm.io import meshes
from stomach_ssm.io.model_file import convert_model_to_arrays
from stomach_ssm.io.read_errors import translate_read_errors
from support.assertions import assert_input_error
from support.commands import run_command
from support.files import write_vtp


@pytest.mark.parametrize("damage", ["short", "nan", "newer", "pickle"])
def test_damaged_model_or_result_is_rejected(damage, model, example_fit, tmp_path, capsys):
    arrays = convert_model_to_arrays(model.truncate(3))
    arrays.update(
        {
            "nan": {"mean": arrays["mean"] * np.nan},
            "newer": {"header": str(arrays["header"]).replace('_version": 1', '_version": 9')},
            "pickle": {"regions": np.array([print], object)},
        }.get(damage, {})
    )
    np.savez(path := tmp_path / "m.npz", **arrays)
    path.write_bytes(path.read_bytes()[: -500 if damage == "short" else None])
    with assert_input_error("unsupported_format_version" if damage == "newer" else "damaged_file"):
        read_model(path)

    write_results(example_fit, tmp_path / "fit")
    text = (tmp_path / "fit/fit.json").read_text()
    changes = {
        "nan": text.replace('"volume_ml": ', '"volume_ml": NaN, "x": '),
        "newer": text.replace('n": 1', 'n": 9', 1),
    }
    (tmp_path / "fit/fit.json").write_text(changes.get(damage, text[:-9]))
    assert run_command("sleeve", tmp_path / "fit", "-o", tmp_path / "out") == 2
    assert "fit.json" in capsys.readouterr().err


def make_oversized_nifti(shape, dtype):
    header = nibabel.Nifti1Header()
    header.set_data_shape(shape)
    header.set_data_dtype(dtype)
    return gzip.compress(header.binaryblock + bytes(1000))


OVERSIZED_FILES = {
    "a.nii.gz": make_oversized_nifti((4000, 4000, 4000), np.uint8),
    "b.nii.gz": make_oversized_nifti((1000, 1000, 1000), float),
    "c.nrrd": b"NRRD0004\ntype: double\ndimension: 3\nspace: LPS\nsizes: 1000 1000 1000\n"
    b"space directions: (1,0,0) (0,1,0) (0,0,1)\nencoding: gzip\nendian: little\n\nx",
    "d.mha": b"NDims = 3\nDimSize = 4000 4000 4000\nElementType = MET_UCHAR\n"
    b"ElementDataFile = LOCAL\nx",
    "e.ply": b"ply\nformat ascii 1.0\nelement vertex 900000000\nend_header\n",
    "f.vtp": b'<VTKFile type="PolyData"><PolyData><Piece NumberOfPolys="900000000">',
    "g.stl": bytes(80) + struct.pack("<I", 20_000_000),
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS and /proc")
def test_oversized_input_is_rejected_under_memory_limit(tmp_path):
    for name, content in OVERSIZED_FILES.items():
        (tmp_path / name).write_bytes(content)
    with (tmp_path / "g.stl").open("ab") as sparse_file:
        sparse_file.truncate(84 + 50 * 20_000_000)
    program = (
        "import resource, sys, SimpleITK, trimesh; from stomach_ssm.cli import main\n"
        "import stomach_ssm.cli.summaries, stomach_ssm.fitting.scan_loader\n"
        "import stomach_ssm.fitting.pipeline, stomach_ssm.reporting.results\n"
        "used = int(open('/proc/self/statm').read().split()[0]) * resource.getpagesize()\n"
        "resource.setrlimit(resource.RLIMIT_AS, (used + 300_000_000,) * 2)\n"
        "for name in sys.argv[1:]: assert main.main(['fit', name, '-o', 'out']) == 2"
    )
    process = subprocess.run(
        [sys.executable, "-c", program, *OVERSIZED_FILES],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert [" more than " in line for line in process.stderr.splitlines()] == [True] * len(
        OVERSIZED_FILES
    ), process.stderr


@pytest.mark.parametrize(
    "replacement", [None, np.array("[]"), np.array([1.5]), np.full((3, 3), -1)]
)
def test_each_model_array_is_validated(replacement, model, tmp_path):
    arrays = convert_model_to_arrays(model.truncate(1))
    for name in arrays:
        if replacement is None and name.endswith("_detector"):
            continue  # Detectors are optional.
        damaged = {key: array for key, array in arrays.items() if key != name}
        if replacement is not None:
            damaged[name] = replacement
        np.savez(tmp_path / "model.npz", **damaged)
        with assert_input_error("damaged_file"):
            read_model(tmp_path / "model.npz")


@pytest.mark.parametrize("text", ["{", "{}", "[]", '{"count": null}'])
def test_malformed_json_document_is_reported_with_its_path(text, tmp_path):
    (path := tmp_path / "a.json").write_text(text)
    with assert_input_error("damaged_file") as raised, translate_read_errors(path, "a count"):
        int(json.loads(path.read_text())["count"])
    assert raised.value.path == path


@pytest.mark.parametrize("error_type", [KeyError, TypeError, ValueError])
def test_reader_bug_is_not_reported_as_damage(error_type, example_surface, tmp_path, monkeypatch):
    def raise_error(_mesh):
        raise error_type("bug")

    write_vtp(example_surface, tmp_path / "a.vtp")
    monkeypatch.setattr(meshes, "convert_polydata_to_surface", raise_error)
    with pytest.raises(error_type, check=lambda error: type(error) is error_type):
        read_scan(tmp_path / "a.vtp")
