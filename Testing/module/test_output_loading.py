"""Every file that the command writes coincides with its source when Slicer's readers load it."""

import numpy as np
import pytest
import slicer
from scene_helpers import get_model_points

from network_training.augmentation import sample_random_pose
from stomach_ssm import Scan
from stomach_ssm.geometry.voxels import make_enclosing_grid, voxelize_surface
from StomachSSMLib.mrml.stomach_input import StomachInput
from support.commands import run_command
from support.files import read_csv_rows, write_markups, write_nifti


def load_model_points(path):
    return get_model_points(slicer.modules.models.logic().AddModel(str(path)))


def load_markups_points(path):
    before = set(slicer.util.getNodesByClass("vtkMRMLMarkupsNode"))
    slicer.modules.markups.logic().LoadMarkups(str(path))
    added = set(slicer.util.getNodesByClass("vtkMRMLMarkupsNode")) - before
    return {node.GetName(): slicer.util.arrayFromMarkupsControlPoints(node) for node in added}


def load_segment_surface(path):
    node = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(path))
    segment_id = node.GetSegmentation().GetNthSegmentID(0)
    return Scan.from_mask(**StomachInput.from_node(node, segment_id, None).to_arrays()).surface


def test_results_coincide_with_source_segmentation(
    scene, example_surface, true_landmarks, tmp_path
):
    oblique = np.eye(4)
    oblique[:3, :3] = sample_random_pose(0).rotation * [1, -1, 1]
    shape, grid_affine = make_enclosing_grid(
        example_surface.apply_affine(oblique.T), np.array([2.0, 2.0, 3.0])
    )
    mask, affine = (
        voxelize_surface(example_surface, shape, oblique @ grid_affine),
        oblique @ grid_affine,
    )
    source = load_segment_surface(write_nifti(tmp_path / "a.nii.gz", mask, affine))
    write_markups(true_landmarks, true_landmarks, tmp_path / "a.mrk.json")
    write_nifti(tmp_path / "ct.nii", np.where(mask, 50, -100).astype(np.int16), affine)
    for name in ("b.seg.nrrd", "b.nii.gz"):
        assert (
            run_command(
                "segment",
                tmp_path / "ct.nii",
                "--landmarks",
                tmp_path / "a.mrk.json",
                "-o",
                tmp_path / name,
            )
            == 0
        )
        assert (
            source.find_closest_points(load_segment_surface(tmp_path / name).vertices)[0].mean()
            < 1.5
        )

    assert run_command("fit", tmp_path / "a.nii.gz", "-o", tmp_path) == 0
    assert (
        run_command("sleeve", tmp_path, "-o", tmp_path)
        == run_command("compare", tmp_path, tmp_path, "-o", tmp_path)
        == 0
    )
    for name in ("model", "refined", "first", "second"):
        assert source.find_closest_points(load_model_points(tmp_path / f"{name}.vtp"))[0].mean() < 1
    # The round tube bulges out of a stomach that is thinner than the tube.
    for name, tolerance_mm in (("remnant", 5), ("resected", 2)):
        points = load_model_points(tmp_path / f"{name}.vtp")
        assert source.compute_signed_distances(points).max() < tolerance_mm
    markups = {
        name: points
        for file in ("landmarks", "curves", "staple_line")
        for name, points in load_markups_points(tmp_path / f"{file}.mrk.json").items()
    }
    assert len(markups) == 5
    for name, points in markups.items():
        assert source.compute_signed_distances(points).max() < (
            5 if name == "centre_line" else 2
        ), name


@pytest.mark.parametrize("file_format", ["vtp", "vtk", "stl", "obj", "ply"])
def test_generated_shapes_coincide_with_table_landmarks(scene, file_format, tmp_path):
    assert (
        run_command(
            "generate", "-n", 1, "--format", file_format, "--tract", "--jobs", 1, "-o", tmp_path
        )
        == 0
    )
    (row,) = read_csv_rows(tmp_path / "shapes.csv")
    gej = np.array([float(row[f"GEJ_{axis}_mm"]) for axis in "LPS"]) * [-1, -1, 1]
    assert np.linalg.norm(load_model_points(tmp_path / row["file"]) - gej, axis=1).min() < 1e-3
    assert (
        np.linalg.norm(
            load_model_points(tmp_path / "tracts/stomach_000000.vtp") - gej, axis=1
        ).min()
        < 20
    )
