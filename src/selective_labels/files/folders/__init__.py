"""Write results whole or not at all, and never at the cost of a user's own file."""

from selective_labels.files.folders.results import Results, same_file
from selective_labels.files.folders.staging import check_writable, staged, write_text

__all__ = ["Results", "check_writable", "same_file", "staged", "write_text"]
