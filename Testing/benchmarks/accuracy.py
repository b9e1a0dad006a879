"""Fit every label map in a directory from the stomach label only, and score the output files.

    python Testing/benchmarks/accuracy.py DIRECTORY --scorer score.py [--fold]

The scorer is independent of this project. With --fold, a model is built from three quarters of
the cases and scored on the remaining quarter.
"""

import argparse
import runpy
import shutil
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

import stomach_ssm
from stomach_ssm.cli.main import main as run_command
from stomach_ssm.core.parallel import open_local_executor
from stomach_ssm.geometry.self_intersections import find_defective_faces

LABEL_OPTIONS = ["--label", "11", "--oesophagus-label", "10", "--duodenum-label", "12"]


def score_case(scorer, model, path):
    score_surface = runpy.run_path(scorer)["score"]
    scan = stomach_ssm.read_scan(path, label=11)
    default_fit = stomach_ssm.fit(scan, model)
    detailed_fit = stomach_ssm.fit(scan, model, components=100, refine=False)
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        stomach_ssm.write_results(default_fit, directory / "30")
        stomach_ssm.write_results(detailed_fit, directory / "100")
        scores_30 = score_surface(
            path, directory / "30/model.vtp", directory / "30/landmarks.mrk.json"
        )
        scores_100 = score_surface(path, directory / "100/model.vtp")
        refined_scores = score_surface(path, directory / "30/refined.vtp")
    metrics = {
        "30 modes, mm": scores_30["symmetric_mean_mm"],
        "100 modes, mm": scores_100["symmetric_mean_mm"],
        "refined, mm": refined_scores["symmetric_mean_mm"],
        "refined volume error, %": abs(refined_scores["volume_error_percent"]),
        "refined defective faces": len(
            find_defective_faces(default_fit.refined, model.anatomy.topology)
        ),
        "GEJ, mm": scores_30.get("gej_mm"),
        "GEJ of good fits, mm": scores_30.get("gej_mm") if default_fit.verdict == "good" else None,
        "pylorus, mm": scores_30.get("pylorus_mm"),
    }
    finding_codes = [finding.code for finding in default_fit.findings if finding.severity != "note"]
    return metrics, default_fit.verdict, detailed_fit.verdict, finding_codes


def build_model(paths):
    with tempfile.TemporaryDirectory() as directory:
        for path in paths:
            shutil.copy(path, directory)
        run_command(["build", directory, *LABEL_OPTIONS, "-o", f"{directory}/model.npz"])
        return stomach_ssm.read_model(f"{directory}/model.npz")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--scorer", required=True)
    parser.add_argument("--fold", action="store_true")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    paths, model = sorted(options.directory.glob("*.nii.gz")), stomach_ssm.bundled_model()
    if options.fold:
        paths, model = paths[1::4], build_model(sorted(set(paths) - set(paths[1::4])))
    with open_local_executor(options.jobs) as executor:
        results = executor.map_tasks(partial(score_case, options.scorer, model), paths, "Scoring")
    metrics, verdicts, detailed_verdicts, finding_codes = zip(*results, strict=True)
    print(f"{'':26}{'cases':>6}{'mean':>8}{'median':>8}{'worst':>8}")
    for name in metrics[0]:
        if values := [case[name] for case in metrics if case[name] is not None]:
            summary = "".join(
                f"{statistic(values):8.3f}" for statistic in (np.mean, np.median, np.max)
            )
            print(f"{name:26}{len(values):6}{summary}")
    print("Verdicts at 30 modes:", dict(Counter(verdicts)))
    print("Verdicts at 100 modes:", dict(Counter(detailed_verdicts)))
    for path, codes in zip(paths, finding_codes, strict=True):
        if codes:
            print(f"  {path.name}: {', '.join(codes)}")


if __name__ == "__main__":
    main()
