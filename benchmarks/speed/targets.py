"""A figure beside its target."""

import math


def against(name: str, figure: float, *, least: float = 0, most: float = math.inf) -> str:
    target = f"at least {least:g}" if least else f"at most {most:g}"
    return f"{name}: {figure:.2f} ({target}: {'met' if least <= figure <= most else 'MISSED'})"
