"""The pytest plugin of semula. `Semula` is the type of the fixture `semula`."""

__all__ = ["Semula"]


class Semula:
    """Where a client of any API finds the recordings. Its repr leaves the key out."""

    def __init__(self, base_url: str, api_key: str) -> None:
        self.base_url = base_url
        self.api_key = api_key

    def __repr__(self) -> str:
        return f"Semula(base_url={self.base_url!r})"
