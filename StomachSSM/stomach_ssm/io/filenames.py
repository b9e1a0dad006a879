"""Names and format versions of the files that fits, plans, batches and datasets write."""

DATASET_METADATA_FILENAME = "dataset.json"
DATASET_TABLE_FILENAME = "shapes.csv"
CONTACT_SHEET_FILENAME = "contact_sheet.png"
DATASET_ARRAY_FILENAME = "shapes.npz"
DATASET_JOURNAL_FILENAME = "journal.jsonl"

SUMMARY_FORMAT_VERSION = 1
COMPARISON_FILENAMES = (
    "first.vtp",
    "second.vtp",
    "changes.csv",
    "comparison.html",
    "comparison.json",
)

BATCH_FORMAT_VERSION = 2
BATCH_MARKER_FILENAME = "batch.json"
CASE_RECORD_FILENAME = "case.json"
BATCH_TABLE_FILENAME = "results.csv"
COHORT_REPORT_FILENAME = "cohort.html"
THUMBNAIL_FILENAME = "thumbnail.png"
SEGMENTATION_FILENAME = "stomach.seg.nrrd"

EVALUATION_FILENAMES = ("cases.csv", "curves.png", "modes.png", "fits.png", "curves.csv")

FIT_FORMAT_VERSION = 1
RESULT_FILENAMES = (
    "model.vtp",
    "refined.vtp",
    "landmarks.mrk.json",
    "curves.mrk.json",
    "report.html",
    "fit.json",
)
