"""The studies behind reports/, their recorded results, and the document made of them.

Only `document` and `exhibits` draw, and this module imports neither.
"""

from overtone.report.claims import claims_table
from overtone.report.results import Results

__all__ = ["Results", "claims_table"]
