"""Package layout; the metadata is in pyproject.toml."""

from setuptools import find_packages, setup

setup(
    packages=find_packages(include=["cvdeeptrack", "cvdeeptrack.*"]) + find_packages("plugins"),
    package_dir={"cvdeeptrack": "cvdeeptrack", "cvdeeptrack_plugins": "plugins/cvdeeptrack_plugins"},
    package_data={"": ["py.typed", "*.json", "*.npz", "*.html"]},
)
