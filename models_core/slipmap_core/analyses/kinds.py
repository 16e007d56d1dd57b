"""Every analysis, as the tagged union that requests hold."""

from typing import TYPE_CHECKING

from slipmap_core.analyses.analysis import Analysis
from slipmap_core.settings import one_of

if TYPE_CHECKING:
    AnyAnalysis = Analysis
else:
    AnyAnalysis = one_of(Analysis)
