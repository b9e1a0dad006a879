"""Runs TotalSegmentator on one CT: python total_segmentator_worker.py CT.nii MASK.npy.

It imports nothing from stomach_ssm, so any Python that has TotalSegmentator can run it.
"""

import sys


def segment_stomach(ct_path: str, mask_path: str) -> None:
    """Write the stomach mask of the 1.5 mm model, while holding a lock on its settings."""
    import nibabel
    import numpy as np
    from filelock import FileLock
    from totalsegmentator.config import get_totalseg_dir, set_config_key, setup_totalseg

    get_totalseg_dir().mkdir(parents=True, exist_ok=True)
    # Each run rewrites config.json in place, downloads to one temporary name and needs several GB.
    with FileLock(get_totalseg_dir() / "stomach_ssm.lock"):
        from totalsegmentator.map_to_binary import class_map
        from totalsegmentator.python_api import totalsegmentator

        setup_totalseg()
        # Its settings file holds the only switch for usage reports.
        set_config_key("send_usage_stats", False)
        set_config_key("statistics_disclaimer_shown", True)
        # Without robust_crop, a 6 mm model chooses the region and can cut the stomach off.
        labels = totalsegmentator(
            nibabel.load(ct_path), ml=True, roi_subset=["stomach"], robust_crop=True, quiet=True
        )
    label = {name: label for label, name in class_map["total"].items()}["stomach"]
    np.save(mask_path, np.asanyarray(labels.dataobj) == label)


if __name__ == "__main__":
    segment_stomach(*sys.argv[1:])
