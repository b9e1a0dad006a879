"""Measure how damage to a segmentation is found and repaired.

    python Testing/benchmarks/damage.py LABEL_DIRECTORY ROWS.jsonl [--held-out] [--shard 0 2]
    python Testing/benchmarks/damage_report.py ROWS.jsonl

The label maps are numbered as FLARE's. Each patient gets about 14 variants, with the kinds of
damage in rotation; the fits use the stomach's mask alone. A row holds one fit and its ground truth.
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[2] / "StomachSSM"))
import damage_kinds as kinds

from network_training.augmentation import reslice_surface
from network_training.damage.screening import find_usable_cases
from network_training.damage.source_format import is_held_out
from stomach_ssm import Scan, bundled_model, fit, read_ct
from stomach_ssm.geometry.voxels import compute_bounding_box, compute_box_affine
from stomach_ssm.measurement.centerline import get_longitudinal_coordinates
from stomach_ssm.quality.damage_checks import is_repair_distal
from stomach_ssm.training.contacts import find_contact_point

OPENINGS = {"GEJ": kinds.OESOPHAGUS, "Pylorus": kinds.DUODENUM}


def select_in_rotation(options, index):
    return list(options)[index % len(options)]


def crop_slices(mask, affine, below=True):
    """Return the scan of `mask` in an image with no empty slice above it, or `below` it."""
    axis = int(np.abs(affine[2, :3]).argmax())
    span = compute_bounding_box(mask)[axis]
    if not below:
        span = slice(0, span.stop) if affine[2, axis] > 0 else slice(span.start, mask.shape[axis])
    box = tuple(span if n == axis else slice(0, size) for n, size in enumerate(mask.shape))
    return Scan.from_mask(mask[box], compute_box_affine(affine, box))


def generate_whole_variants(patient, surface, rng):
    yield "5 mm slices", reslice_surface(surface, 5)
    yield "8 to 10 mm slices", reslice_surface(surface, rng.uniform(8, 10))
    yield "no empty slices", crop_slices(patient.mask, patient.affine)


def generate_damaged_variants(patient, index, rng):
    """Yield (kind, fraction, scan). The fraction is negative for a loss, and 0 for a tube."""
    seen = [*kinds.LOSSES, "image edge"]
    fractions = (0.2, 0.2, 0.2, 0.3, (0.1, 0.4)[index % 2])
    losses = [(select_in_rotation(seen, 5 * index + n), f) for n, f in enumerate(fractions)]
    for kind, fraction in [*losses, (select_in_rotation(kinds.UNSEEN_LOSSES, index), 0.2)]:
        if kind == "image edge":
            mask = kinds.remove_part(patient, "top flat", fraction, rng)
            yield kind, -fraction, crop_slices(mask, patient.affine, below=False)
        else:
            mask = kinds.remove_part(patient, kind, fraction, rng)
            yield kind, -fraction, Scan.from_mask(mask, patient.affine)
    leaks = kinds.LEAKS | kinds.UNSEEN_LEAKS
    added = [
        (kind, fraction, leaks[kind](patient, fraction, rng))
        for offset, fraction in enumerate((0.1, 0.2))
        for kind in [select_in_rotation(leaks, index + offset)]
    ]
    added.append(("duodenum", 0, kinds.attach_tract(patient, kinds.DUODENUM, 40)))
    if index % 2:
        added.append(("oesophagus", 0, kinds.attach_tract(patient, kinds.OESOPHAGUS, 30)))
    for kind, fraction, mask in added:
        if mask is not None:
            yield kind, fraction, Scan.from_mask(mask, patient.affine)


def describe_fit(result, expected_values, expected_landmarks):
    is_observed = result.compute_observed_mask(result.measured_surface.vertices)
    return {
        "verdict": result.verdict,
        "codes": [finding.code for finding in result.findings if finding.severity != "note"],
        "scan_ml": result.scan.surface.volume_ml,
        "values": result.measurements,
        "expected_values": expected_values,
        "is_repaired": result.completion is not None,
        "is_distal": is_repair_distal(
            get_longitudinal_coordinates(result.model.anatomy), is_observed
        ),
        "landmark_errors_mm": {
            label: float(np.linalg.norm(result.landmarks[label] - position))
            for label, position in expected_landmarks.items()
        },
        **result.uncertainty.to_dict(),
    }


def measure_patient(path, index, held_out_only):
    """Yield the rows of one patient.

    An opening's true position is where its organ meets the stomach. Other landmarks, and
    measurements other than volume, are compared with the fit of the undamaged mask.
    """
    labels, affine = read_ct(path)
    labels, rng = labels.astype(np.uint8), np.random.default_rng(index)
    scan = Scan.from_mask(labels == kinds.STOMACH, affine)
    contacts = {
        label: point
        for label, organ in OPENINGS.items()
        if (labels == organ).any()
        and (point := find_contact_point(scan.surface, labels == organ, affine)) is not None
    }
    name = path.name.removesuffix(".nii.gz")
    has_contact = np.array([[label in contacts for label in OPENINGS]])
    if held_out_only and not find_usable_cases(np.array([name]), has_contact)[0]:
        return
    whole = fit(scan)
    landmarks = {**whole.landmarks, **contacts}
    values = {**whole.measurements, "volume_ml": scan.surface.volume_ml}
    patient = kinds.Patient(labels, affine, landmarks)
    common = {"patient": name, "contacts": list(contacts)}
    yield common | {"kind": "as scanned", "fraction": None} | describe_fit(whole, values, landmarks)
    for kind, variant in generate_whole_variants(patient, scan.surface, rng):
        row = describe_fit(fit(variant), values, landmarks)
        yield common | {"kind": kind, "fraction": None} | row
    sample = bundled_model().sample(np.random.default_rng([index, 1]))
    row = describe_fit(fit(Scan.from_surface(sample)), {"volume_ml": sample.volume_ml}, {})
    yield common | {"kind": "sample shapes", "fraction": None} | row
    # Damage is made at half the in-plane resolution, which takes half the time.
    patient = kinds.Patient(labels[::2, ::2].copy(), affine @ np.diag([2, 2, 1, 1]), landmarks)
    for kind, fraction, variant in generate_damaged_variants(patient, index, rng):
        row = describe_fit(fit(variant), values, landmarks)
        yield common | {"kind": kind, "fraction": fraction} | row


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("label_directory", type=Path)
    parser.add_argument("rows", type=Path)
    parser.add_argument(
        "--held-out", action="store_true", help="only the training cases kept from the network"
    )
    parser.add_argument("--shard", type=int, nargs=2, default=(0, 1), metavar=("INDEX", "COUNT"))
    options = parser.parse_args()
    paths = sorted(options.label_directory.glob("*.nii.gz"))
    paths = [path for index, path in enumerate(paths) if not options.held_out or is_held_out(index)]
    with options.rows.open("w", encoding="utf-8") as file:
        for index, path in list(enumerate(paths))[options.shard[0] :: options.shard[1]]:
            for row in measure_patient(path, index, options.held_out):
                print(json.dumps(row), file=file, flush=True)


if __name__ == "__main__":
    main()
