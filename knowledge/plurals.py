"""A figure with its noun, as messages and the journal write it."""


def counted(count: float, noun: str, plural: str = "") -> str:
    return f"{count:,.0f} {noun if round(count) == 1 else plural or f'{noun}s'}"
