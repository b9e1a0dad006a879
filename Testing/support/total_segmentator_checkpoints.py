"""Writes nnU-Net checkpoints that call every voxel above 300 HU stomach, for TotalSegmentator.

Run it with a Python that has TotalSegmentator, and with TOTALSEG_HOME_DIR set.
"""

import json

import torch
from dynamic_network_architectures.architectures.unet import PlainConvUNet
from totalsegmentator.config import get_weights_dir
from totalsegmentator.map_tasks_config import TASK_ID_WEIGHTS_CONFIGS

THRESHOLD_HU, STOMACH_LABEL = 300, 6
ARCHITECTURE = {
    "n_stages": 2,
    "features_per_stage": [1, 1],
    "kernel_sizes": [[1, 1, 1]] * 2,
    "strides": [[1, 1, 1], [2, 2, 2]],
    "n_conv_per_stage": [1, 1],
    "n_conv_per_stage_decoder": [1],
}
# The organ model, and the model that chooses its region.
MODELS = {
    291: ("nnUNetTrainerNoMirroring", 1.5),
    297: ("nnUNetTrainer_4000epochs_NoMirroring", 3.0),
}


def make_threshold_weights():
    network = PlainConvUNet(
        1, conv_op=torch.nn.Conv3d, num_classes=STOMACH_LABEL + 1, **ARCHITECTURE
    ).requires_grad_(False)
    for parameter in network.parameters():
        parameter.zero_()
    network.encoder.stages[0][0].convs[0].conv.weight.fill_(1)
    network.decoder.stages[0].convs[0].conv.weight.fill_(1)
    head = network.decoder.seg_layers[0]
    head.bias[1:] = -THRESHOLD_HU / 100
    head.weight[STOMACH_LABEL] = 1 / 100
    return network.state_dict()


def make_plans(spacing_mm):
    resampling = {}
    for name, is_seg in (("data", False), ("seg", True), ("probabilities", False)):
        resampling[f"resampling_fn_{name}"] = "resample_data_or_seg_to_shape"
        resampling[f"resampling_fn_{name}_kwargs"] = {"is_seg": is_seg, "order": 1}
    configuration = {
        "preprocessor_name": "DefaultPreprocessor",
        "patch_size": [32, 32, 32],
        "spacing": [spacing_mm] * 3,
        "normalization_schemes": ["NoNormalization"],
        "use_mask_for_norm": [False],
        "architecture": {
            "network_class_name": f"{PlainConvUNet.__module__}.PlainConvUNet",
            "arch_kwargs": {**ARCHITECTURE, "conv_op": "torch.nn.Conv3d"},
            "_kw_requires_import": ["conv_op"],
        },
        **resampling,
    }
    return {
        "transpose_forward": [0, 1, 2],
        "transpose_backward": [0, 1, 2],
        "image_reader_writer": "NibabelIOWithReorient",
        "foreground_intensity_properties_per_channel": {"0": {}},
        "configurations": {"3d_fullres": configuration},
    }


def write_checkpoints():
    # TotalSegmentator downloads any of these directories that is absent, used or not.
    directories = {
        task_id: get_weights_dir() / TASK_ID_WEIGHTS_CONFIGS[task_id]["foldername"]
        for task_id in (291, 292, 293, 294, 295, 297)
    }
    for directory in directories.values():
        directory.mkdir(parents=True)
    labels = {"background": 0} | {f"organ_{n}": n for n in range(1, STOMACH_LABEL + 1)}
    dataset = {"channel_names": {"0": "CT"}, "labels": labels, "file_ending": ".nii.gz"}
    for task_id, (trainer, spacing_mm) in MODELS.items():
        directory = directories[task_id] / f"{trainer}__nnUNetPlans__3d_fullres"
        (directory / "fold_0").mkdir(parents=True)
        (directory / "dataset.json").write_text(json.dumps(dataset))
        (directory / "plans.json").write_text(json.dumps(make_plans(spacing_mm)))
        checkpoint = {
            "trainer_name": "nnUNetTrainer",
            "init_args": {"configuration": "3d_fullres"},
            "network_weights": make_threshold_weights(),
        }
        torch.save(checkpoint, directory / "fold_0" / "checkpoint_final.pth")


if __name__ == "__main__":
    write_checkpoints()
