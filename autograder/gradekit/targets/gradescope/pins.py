"""The libraries that a bundle needs, at the versions that are installed here."""

from collections.abc import Iterable
from importlib import metadata

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from gradekit.errors import GradekitError

FOR_GRADING = ("otter-grader", "ipykernel", "pyseccomp")  # the last is absent off Linux
# A right answer may use one of these that the solution does not.
FOR_STUDENTS = ("matplotlib", "numpy", "pandas", "scikit-learn", "scipy")
_LINUX = {"os_name": "posix", "sys_platform": "linux", "platform_system": "Linux"}


def pins(modules: Iterable[str], extra: Iterable[str] = ()) -> list[str]:
    """For the `modules` that a bundle imports, the `extra` libraries, and all they need."""
    providers = metadata.packages_distributions()
    imported = [name for module in modules for name in providers.get(module.partition(".")[0], ())]
    pending = [*map(Requirement, (*FOR_GRADING, *FOR_STUDENTS, *imported)), *map(_installed, extra)]
    found: dict[str, str] = {}
    seen = set()
    while pending:
        wanted = pending.pop()
        name = canonicalize_name(wanted.name)
        if name == "gradekit" or (name, frozenset(wanted.extras)) in seen:
            continue  # its code is in the zip, and the name on PyPI is not ours
        seen.add((name, frozenset(wanted.extras)))
        try:
            library = metadata.distribution(name)
        except metadata.PackageNotFoundError:  # it is for Linux only, and this is not Linux
            found[name] = name
            continue
        _require_from_an_index(library)
        found[name] = f"{name}=={Version(library.version).public}"
        for needed in map(Requirement, library.requires or ()):
            settings = ({**_LINUX, "extra": option} for option in ("", *wanted.extras))
            if not needed.marker or any(map(needed.marker.evaluate, settings)):
                pending.append(needed)
    return sorted(found.values())


def _installed(name: str) -> Requirement:
    try:
        metadata.distribution((wanted := Requirement(name)).name)
    except (InvalidRequirement, metadata.PackageNotFoundError) as error:
        raise GradekitError(
            f"{name} is not an installed library. Install it here, so that its version is known."
        ) from error
    return wanted


def _require_from_an_index(library: metadata.Distribution) -> None:
    """Fetching a private library by its name would install whatever a stranger put there."""
    from_conda = (library.read_text("INSTALLER") or "").strip() == "conda"
    if library.read_text("direct_url.json") and not from_conda:
        raise GradekitError(
            f"{library.name} was installed from a folder or an address, so Gradescope cannot fetch "
            "it by name. Install a published version, or copy its code beside the notebook."
        )
