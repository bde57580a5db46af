"""Keep two working folders alike, for assignments whose tests and answers meet in files."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path

# Python would run these, so a student's never reach the judge.
CODE = (".py", ".pyc", ".pyw", ".pyd", ".so", ".pth", ".ipy", ".ipynb")


class Folder:
    def __init__(self) -> None:
        self.root = Path.cwd()
        self._seen = self._look()

    def changes(self) -> dict[str, bytes | None]:
        """The files that were written since the last call. None stands for one that is gone."""
        before, self._seen = self._seen, self._look()
        changed = (n for n in {*before, *self._seen} if before.get(n) != self._seen.get(n))
        return {n: (self.root / n).read_bytes() if n in self._seen else None for n in changed}

    def apply(self, changes: Mapping[str, bytes | None], protected: Collection[str] = ()) -> None:
        for name, content in changes.items():
            path = self.root / name
            inside = os.path.normpath(name) == name and not name.startswith(("/", ".."))
            if not inside or name in protected or name.lower().endswith(CODE):
                continue
            if content is None:
                path.unlink(missing_ok=True)
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
        if changes:
            self._seen = self._look()

    def _look(self) -> dict[str, object]:
        """Times are coarse, so a small file is known by its content."""
        seen: dict[str, object] = {}
        for parent, folders, names in os.walk(self.root):
            folders[:] = [name for name in folders if name != "__pycache__"]
            for path in (Path(parent, name) for name in names if not name.endswith(CODE)):
                if path.is_file() and not path.is_symlink():
                    status = path.stat()
                    content = path.read_bytes() if status.st_size < 20_000 else status.st_size
                    seen[path.relative_to(self.root).as_posix()] = status.st_mtime_ns, content
        return seen
