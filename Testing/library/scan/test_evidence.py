import numpy as np
import pytest

from stomach_ssm import Scan, fit, read_ct, read_scan
from stomach_ssm.geometry.occupancy import compute_occupancy, compute_volume_moments
from stomach_ssm.geometry.voxels import make_enclosing_grid, voxelize_surface
from stomach_ssm.scan.evidence import match_neighbor_name
from support.assertions import assert_input_error, get_finding_codes
from support.factories import make_ball_mask
from support.files import write_nifti

AFFINE = np.diag([2.0, 2.0, 2.0, 1.0])


@pytest.fixture
def labels():
    labels = 11 * np.pad(make_ball_mask(18), 4).astype(np.uint8)
    labels[:3, :4, :5] = 12
    return labels


def test_neighbors_are_read_by_label(labels, tmp_path):
    path = write_nifti(tmp_path / "labels.nii", labels, AFFINE)
    scan = read_scan(path, label=11, duodenum_label=12, oesophagus_label=10)
    points, point_volume_mm3 = scan.neighbors["duodenum"]
    assert len(points) * point_volume_mm3 == pytest.approx(3 * 4 * 5 * 8)
    assert points.mean(axis=0) == pytest.approx([2, 3, 4])
    assert (list(scan.neighbors), get_finding_codes(scan)) == (["duodenum"], {"neighbor_not_found"})
    with assert_input_error("unknown_neighbor"):
        scan.with_neighbor("colon", labels == 12, AFFINE)


def test_neighbors_are_matched_by_name():
    names = ("Esophagus", "oesophagus_1", " Duodenum ", "liver tumor")
    assert list(map(match_neighbor_name, names)) == ["oesophagus", "oesophagus", "duodenum", None]


def test_default_geometry_is_flagged(labels, tmp_path):
    path = write_nifti(tmp_path / "labels.nii", labels, np.eye(4))
    assert get_finding_codes(read_scan(path, label=11)) == {"lost_geometry"}


def test_lost_geometry_is_the_first_finding_of_its_fit(example_surface, tmp_path):
    shape, affine = make_enclosing_grid(example_surface, np.array([1.0, 1.0, 4.0]))
    mask = voxelize_surface(example_surface, shape, affine)
    result = fit(read_scan(write_nifti(tmp_path / "mask.nii", mask, np.eye(4))), refine=False)
    assert result.findings[0].code == "lost_geometry"
    assert not get_finding_codes(result) & {"cut_off", "unusual_shape", "wrong_size"}


def test_occupancy_and_moments_of_a_ball():
    cloud = Scan.from_mask(make_ball_mask(20), np.eye(4)).full_point_cloud
    centroid, radius = compute_volume_moments(cloud.points, cloud.area_vectors)
    assert centroid == pytest.approx(cloud.center, abs=0.1)
    assert radius == pytest.approx(20 * np.sqrt(3 / 5), rel=0.01)
    occupancy = compute_occupancy((cloud.points - centroid) / 2 + 16, cloud.area_vectors / 4, 32)
    assert occupancy.sum() == pytest.approx(4 / 3 * np.pi * 10**3, rel=0.02)
    assert (occupancy[16, 16, 16], occupancy[3, 3, 3]) == (1, 0)


def test_gas_is_restored_on_real_cts_and_not_invented(data_directory):
    for name in ("abd_lymph_001", "acrin_flt_001", "kits_00000_nc"):
        ct, affine = read_ct(data_directory / f"ct_tcia/{name}_ct.nii.gz")
        mask = read_ct(data_directory / f"ct_tcia/{name}_labels.nii.gz")[0] == 11
        whole, without_gas = (
            Scan.from_mask(voxels, affine).with_ct(ct, affine)
            for voxels in (mask, mask & (ct > -300))
        )
        assert whole.surface_with_gas is None
        assert without_gas.surface.volume_ml < 0.95 * whole.surface.volume_ml
        assert without_gas.surface_with_gas.volume_ml == pytest.approx(
            whole.surface.volume_ml, rel=0.02
        )
