"""Installing TotalSegmentator through its Slicer extension."""

import slicer
from slicer.i18n import tr as _

from stomach_ssm.core.errors import InputError


def check_extension_installed() -> None:
    """Raise InputError if Slicer has no TotalSegmentator module."""
    if not hasattr(slicer.modules, "totalsegmentator"):
        raise InputError(
            _(
                "This needs the TotalSegmentator extension. Install it with View > Extensions "
                "Manager, and restart Slicer. Segment and fit works without it."
            ),
            code="extension_missing",
        )


def install_total_segmentator() -> None:
    """Have the extension install its Python packages, which blocks on the first call.

    The library then runs them, so the panel and the command use one model. Raises InputError if
    the extension is missing or fails.
    """
    check_extension_installed()
    from TotalSegmentator import TotalSegmentatorLogic

    try:
        TotalSegmentatorLogic().setupPythonRequirements()
    except Exception as error:  # The extension, pip and torch share no exception type.
        raise InputError(
            _("TotalSegmentator could not be installed: {cause}").format(cause=error),
            code="total_segmentator_failed",
        ) from error
