"""Old pickles look for the terms here."""

import sys

from selective_labels.terms import categories, numbers

sys.modules.update({f"{__name__}.categories": categories, f"{__name__}.numbers": numbers})
