"""The coded concepts that identify segments."""

import re
from typing import Any

from ...scan.label_map import STOMACH_CODE
from .files import get_first_item

# SNOMED RT, which SNOMED CT replaced, and the FMA, which planning systems use.
_STOMACH_SYNONYMS = {("SRT", "T-57000"), ("SNM3", "T-57000"), ("99SDM", "T-57000"), ("FMA", "7148")}
# A planning system copies the organ's code to the structures that are derived from it.
_DERIVED_STRUCTURE_PATTERN = r"prv|ptv|ctv|gtv|itv|opt|ring|wall|\+|\d\s*[cm]m|^z"


def format_terminology_entry(name: str, item: Any, *sequences: str) -> str:
    """Return the first code in the `sequences` of `item` as Slicer's terminology entry, or ""."""
    code = next(filter(None, (get_first_item(item, sequence) for sequence in sequences)), None)
    if not code or re.search(_DERIVED_STRUCTURE_PATTERN, name, re.IGNORECASE):
        return ""
    scheme, value = str(code.get("CodingSchemeDesignator")), str(code.get("CodeValue"))
    if (scheme, value) in _STOMACH_SYNONYMS:
        scheme, value = "SCT", STOMACH_CODE
    return f"TerminologyEntry:~^^~{scheme}^{value}^{code.get('CodeMeaning', '')}~^^"
