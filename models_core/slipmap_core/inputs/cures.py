"""How a message tells the user to override what a file says."""

import shlex


def override(layer_name: str, key: str, value: object) -> str:
    """Name a reference's setting, as a spec has it, with the option that sets it."""
    return f"set its `{key}`, as in --set {shlex.quote(f'{layer_name}.{key}={value}')}"
