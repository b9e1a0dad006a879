"""Summarize the rows that damage.py wrote, as Markdown tables.

python Testing/benchmarks/damage_report.py ROWS.jsonl [MORE.jsonl ...]
"""

import argparse
import json
from pathlib import Path

import numpy as np
from damage_kinds import UNSEEN_LEAKS, UNSEEN_LOSSES

CUT_CODES = {"cut_off", "missing_part", "operated"}
UNSEEN_KINDS = {*UNSEEN_LOSSES, *UNSEEN_LEAKS}
THRESHOLDS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def compute_volume_error(row):
    """A fit without a volume counts as wrong by 100%."""
    return abs(row["values"].get("volume_ml", 0) / row["expected_values"]["volume_ml"] - 1)


def is_covered(row, name="volume_ml"):
    low, high = row["intervals"].get(name, (0, 0))
    return low <= row["expected_values"][name] <= high


def is_accurate(row):
    errors_mm = [row["landmark_errors_mm"][label] for label in ("GEJ", "Pylorus")]
    return compute_volume_error(row) <= 0.1 and max(errors_mm) <= 20


def format_rate(flags):
    flags = list(flags)
    return f"{np.mean(flags):.0%} ({sum(flags)}/{len(flags)})" if flags else "none"


def print_table(header, lines):
    for cells in (header, ["---"] * len(header), *lines):
        print("|", " | ".join(map(str, cells)), "|")
    print()


def group_rows(rows):
    """Return the rows by the groups for which there are targets, then by kind."""
    groups = {}
    for row in sorted(rows, key=lambda row: (row["fraction"] is not None, row["fraction"] or 0)):
        kind, fraction = row["kind"], row["fraction"]
        name = kind
        if fraction:
            name = f"{abs(fraction):.0%} {'missing' if fraction < 0 else 'added'}"
            name += ", unseen kinds" * (kind in UNSEEN_KINDS)
        groups.setdefault(name, []).append(row)
    for row in sorted(rows, key=lambda row: row["kind"]):
        if row["fraction"] in (-0.2, 0.1):
            groups.setdefault(f"{row['kind']}, {abs(row['fraction']):.0%}", []).append(row)
    return groups


def print_groups(groups):
    lines = [
        [
            name,
            format_rate(row["verdict"] == "good" for row in rows),
            format_rate(row["is_repaired"] for row in rows),
            format_rate(bool(CUT_CODES & set(row["codes"])) for row in rows),
            f"{np.median(list(map(compute_volume_error, rows))):.1%}",
            format_rate(map(is_covered, rows)),
        ]
        for name, rows in groups.items()
    ]
    header = ["Masks", "`good`", "Repaired", "Cut or operated", "Median volume error", "Covered"]
    print_table(header, lines)


def print_trade_off(groups):
    names = ["as scanned", "5 mm slices", "20% missing", "30% missing", "10% added", "duodenum"]
    names = [name for name in names if name in groups]
    lines = [
        [limit]
        + [
            f"{np.mean([(row['damage_probability'] or 1) > limit for row in groups[name]]):.0%}"
            for name in names
        ]
        for limit in THRESHOLDS
    ]
    print_table(["Damage probability above", *names], lines)


def print_overall(rows):
    real = [row for row in rows if row["landmark_errors_mm"]]
    good = [row for row in real if row["verdict"] == "good"]
    print("Good fits within 10% and 20 mm:", format_rate(map(is_accurate, good)))
    fifth = [compute_volume_error(row) for row in rows if row["fraction"] in (-0.2, 0.2)]
    print(f"Median volume error, a fifth missing or added: {np.median(fifth):.1%}")
    covered = [
        is_covered(row, name)
        for row in real
        if row["fraction"] is not None
        for name in row["intervals"]
        if name != "volume_ml" and name in row["expected_values"]
    ]
    print("Other measurements of repaired stomachs covered:", format_rate(covered))
    for label in real[0]["landmark_errors_mm"]:
        # An undamaged mask is its own reference, except at a labelled opening.
        pairs = [
            (row["landmark_errors_mm"][label], row["landmark_radii_mm"][label])
            for row in real
            if label in row["landmark_radii_mm"]
            and (label in row["contacts"] or row["kind"] not in ("as scanned", "no empty slices"))
        ]
        error_mm, radius_mm = np.median(pairs, axis=0)
        rate = format_rate(error <= radius for error, radius in pairs)
        print(f"{label}: median error {error_mm:.0f} mm, radius {radius_mm:.0f} mm, covered {rate}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", type=Path, nargs="+")
    paths = parser.parse_args().rows
    rows = [json.loads(line) for path in paths for line in path.read_text("utf-8").splitlines()]
    groups = group_rows(rows)
    print_groups(groups)
    print_trade_off(groups)
    print_overall(rows)


if __name__ == "__main__":
    main()
