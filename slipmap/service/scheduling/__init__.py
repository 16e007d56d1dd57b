"""Published maps that follow their layers: ticks, the gate and versions."""
