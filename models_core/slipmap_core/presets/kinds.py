"""Every preset, as the tagged union that specs hold."""

from typing import TYPE_CHECKING

from slipmap_core.presets.preset import Preset
from slipmap_core.settings import one_of

if TYPE_CHECKING:
    AnyPreset = Preset
else:
    AnyPreset = one_of(Preset)
