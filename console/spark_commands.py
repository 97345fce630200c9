def spark() -> None:
    pass
