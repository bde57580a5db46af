"""How a long job tells whoever started it how far it has got."""

from collections.abc import Callable

Progress = Callable[[int, int], None]  # told how many are done, and of how many
