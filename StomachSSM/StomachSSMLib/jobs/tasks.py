"""The StomachSSM module's tasks. Each runs in the worker and writes into its job directory."""

from .analysis_task import run_analysis_task as run_analysis_task
from .case_preparation_task import run_case_preparation_task as run_case_preparation_task
from .fit_task import run_fit_task as run_fit_task
from .review_task import run_review_case_task as run_review_case_task
from .segmentation_task import run_segmentation_task as run_segmentation_task
