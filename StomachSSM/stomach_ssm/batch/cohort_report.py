"""The cohort report: an HTML page that lists every case, the worst first."""

import math
from collections import Counter
from urllib.parse import quote

from ..reporting.html import load_page_template
from ..statistics.cohort_outliers import ResultRows, find_cohort_outliers
from .result import VERDICTS
from .settings import BatchSettings

_MIN_AXIS_LIMIT_SD = 3


def render_cohort_report(rows: ResultRows, settings: BatchSettings) -> str:
    """Return the text of cohort.html for the `rows` of results.csv."""
    sorted_rows = sorted(
        rows,
        key=lambda row: (-VERDICTS.index(row["verdict"]), -row.get("symmetric_mean_mm", math.inf)),
    )
    usable_rows = [row for row in sorted_rows if row["verdict"] != "failed"]
    plotted_values = [abs(row.get(f"beta_{mode}", 0)) for row in usable_rows for mode in (1, 2)]
    return load_page_template("cohort").render(
        rows=sorted_rows,
        usable_rows=usable_rows,
        verdicts=Counter(row["verdict"] for row in rows),
        outliers=find_cohort_outliers(usable_rows),
        axis_limit_sd=math.ceil(max([_MIN_AXIS_LIMIT_SD, *plotted_values])),
        settings=settings,
        notice=settings.model.provenance.get("notice", ""),
        digest=settings.model_digest,
        format_url=lambda row, filename: f"{quote(row['folder'], errors='replace')}/{filename}",
    )
