"""Dice, volume error and verdicts of the built-in segmentation on real CTs.

    python Testing/benchmarks/segmentation.py CT... [--method landmarks] [--corrections N] [--fit]

Each CT is NAME_ct.nii.gz, beside NAME_stomach.nii.gz or NAME_labels.nii.gz (stomach = 11). Give
only patients that the networks were not trained on. Landmarks come from a fit to the true mask,
with 3 mm of noise on each axis. A correction is a wall point at the largest error, as noisy.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

sys.path.append(str(Path(__file__).parents[1]))
import stomach_ssm
from stomach_ssm.core.findings import compute_verdict
from stomach_ssm.geometry.voxels import voxelize_surface
from stomach_ssm.segmentation.active_shape_model import CorrectionPoint
from stomach_ssm.segmentation.corrections import ONE_WAY_RADIUS_MM
from stomach_ssm.segmentation.phantoms import STOMACH_LABEL
from stomach_ssm.segmentation.preprocessing import prepare_ct
from stomach_ssm.segmentation.segmenter import Segmenter
from support.assertions import compute_dice
from support.factories import compute_reference_landmarks

NOISE_MM = 3.0


def read_true_mask(ct_path):
    mask_path = ct_path.with_name(ct_path.name.replace("_ct.", "_stomach."))
    if mask_path.exists():
        return stomach_ssm.read_ct(mask_path)[0] > 0
    labels_path = ct_path.with_name(ct_path.name.replace("_ct.", "_labels."))
    return stomach_ssm.read_ct(labels_path)[0] == STOMACH_LABEL


def find_largest_error(surface, true_surface):
    """Return the point of `true_surface` where `surface` is furthest from it."""
    true_points = true_surface.vertices[::5]
    missed_mm = surface.find_closest_points(true_points)[0]
    leaked_mm, _, closest_points = true_surface.find_closest_points(surface.vertices)
    return np.vstack([true_points, closest_points])[np.append(missed_mm, leaked_mm).argmax()]


def measure_case(ct_path, options):
    """Yield a name, Dice, volume ratio and a remark for each way of segmenting one CT."""
    voxels, affine = stomach_ssm.read_ct(ct_path)
    true_mask, ct = read_true_mask(ct_path), prepare_ct(voxels, affine)[0]
    true_scan, rng = stomach_ssm.Scan.from_mask(true_mask, affine), np.random.default_rng(0)
    true_landmarks = compute_reference_landmarks(true_scan)
    noisy = {label: point + rng.normal(0, NOISE_MM, 3) for label, point in true_landmarks.items()}
    use_network = options.method == "network"
    trials = {"no clicks": {}, "landmarks": noisy} if use_network else {"landmarks": noisy}
    for name, landmarks in trials.items():
        segmenter = Segmenter(stomach_ssm.bundled_model(), ct, landmarks, use_network)
        surface, findings = segmenter.segment_surface()
        mask = voxelize_surface(surface, voxels.shape, affine)
        remark = " ".join([compute_verdict(findings), *(finding.code for finding in findings)])
        if options.fit:
            fit = stomach_ssm.fit(stomach_ssm.Scan.from_mask(mask, affine), refine=False)
            remark += f"; fit: {' '.join([fit.verdict, *(item.code for item in fit.findings)])}"
        yield name, compute_dice(mask, true_mask), mask.sum() / true_mask.sum(), remark
        if options.corrections and name == next(iter(trials)):
            points, error_changes = [], []
            for _ in range(options.corrections):
                position = find_largest_error(surface, true_scan.surface)
                points.append(CorrectionPoint("wall", position + rng.normal(0, NOISE_MM, 3)))
                surface, previous_mask = segmenter.segment_surface(points)[0], mask
                mask = voxelize_surface(surface, voxels.shape, affine)
                indices = np.argwhere(mask != previous_mask)
                tree = KDTree(indices @ affine[:3, :3].T + affine[:3, 3])
                near = tuple(indices[tree.query_ball_point(points[-1][1], ONE_WAY_RADIUS_MM)].T)
                error_changes.append(int(np.where(mask[near] == true_mask[near], -1, 1).sum()))
            remark = f"change in wrong voxels near each point: {error_changes}"
            yield "corrected", compute_dice(mask, true_mask), mask.sum() / true_mask.sum(), remark


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ct_paths", type=Path, nargs="+", metavar="CT")
    parser.add_argument("--method", choices=("network", "landmarks"), default="network")
    parser.add_argument("--corrections", type=int, default=0, metavar="N")
    parser.add_argument("--fit", action="store_true", help="also fit each mask")
    options, scores = parser.parse_args(), {}
    for ct_path in options.ct_paths:
        for name, dice, volume_ratio, remark in measure_case(ct_path, options):
            scores.setdefault(name, []).append(dice)
            print(
                f"{ct_path.name:26}{name:10} Dice {dice:.3f}, volume {volume_ratio - 1:+.0%}",
                remark,
            )
    for name, values in scores.items():
        print(f"{name}: mean Dice {np.mean(values):.3f}, lowest {min(values):.3f}")


if __name__ == "__main__":
    main()
