"""The `demo` subcommand."""

from argparse import Namespace

from ..console import EXIT_FAILURE, EXIT_SUCCESS
from ..options import Subparsers, add_command_parser

_CT_FILENAME, _MASK_FILENAME = "ct.nii.gz", "stomach.nii.gz"


def register_command(subparsers: Subparsers) -> None:
    """Add `demo` and its arguments."""
    add_command_parser(
        subparsers,
        "demo",
        "generate an example CT, segment it, fit the model and write the results",
        run_demo_command,
    )


def run_demo_command(options: Namespace) -> int:
    """Write the example CT, its segmentation and the results of fitting that."""
    import nibabel

    from ...fitting.pipeline import fit
    from ...inference.onnx_model import is_runtime_installed
    from ...io.atomic import stage_output_files, write_files
    from ...io.filenames import RESULT_FILENAMES
    from ...io.model_file import bundled_model
    from ...reporting.results import serialize_result_files
    from ...segmentation.example_ct import make_example_ct
    from ...segmentation.pipeline import segment
    from ...segmentation.result import Segmentation, get_outline_filename
    from ..summaries import print_fit_summary

    outline_filename = get_outline_filename(_MASK_FILENAME)
    filenames = (_CT_FILENAME, _MASK_FILENAME, outline_filename, *RESULT_FILENAMES)
    with stage_output_files(options.output, filenames, options.overwrite) as staging_directory:
        ct, true_mask = make_example_ct(bundled_model())
        nibabel.save(nibabel.Nifti1Image(ct.values, ct.affine), staging_directory / _CT_FILENAME)
        if is_runtime_installed():
            segmentation = segment(ct.values, ct.affine, method="network")
        else:
            print(
                "onnxruntime is not installed (Python 3.15 has none), so the true mask is fitted."
            )
            segmentation = Segmentation(true_mask, ct.affine, {}, ct=ct)
        write_files(segmentation.to_files(_MASK_FILENAME), staging_directory)
        result = fit(segmentation.to_scan())
        write_files(serialize_result_files(result), staging_directory)
    print_fit_summary(result, options.output)
    return EXIT_FAILURE if result.verdict == "failed" else EXIT_SUCCESS
