"""scikit-build-core's backend, with the manylinux tag that bundle_libraries.cmake earns the wheel."""

from packaging.tags import sys_tags
from scikit_build_core import build
from scikit_build_core.build import (  # noqa: F401
    build_editable,
    build_sdist,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
    prepare_metadata_for_build_editable,
)

Settings = dict[str, list[str] | str]


def wheel_tag() -> str:
    """For this machine's C library and later ones; from Python 3.12 on, also for later Pythons."""
    usable = [tag for tag in sys_tags() if tag.platform.startswith(("manylinux", "musllinux"))] or list(sys_tags())
    stable = [tag for tag in usable if (tag.interpreter, tag.abi) == ("cp312", "abi3")]
    return str((stable or usable)[0])


def with_tag(settings: Settings | None) -> Settings:
    return {"wheel.tags": wheel_tag(), **(settings or {})}


def prepare_metadata_for_build_wheel(metadata_directory: str, config_settings: Settings | None = None) -> str:
    return build.prepare_metadata_for_build_wheel(metadata_directory, with_tag(config_settings))


def build_wheel(
    wheel_directory: str, config_settings: Settings | None = None, metadata_directory: str | None = None
) -> str:
    return build.build_wheel(wheel_directory, with_tag(config_settings), metadata_directory)
