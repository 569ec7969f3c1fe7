"""Maps each source folder under the one import name, so a user's own `pipeline.py` cannot shadow it."""

from setuptools import find_packages, setup

FOLDERS = ["runners", "pipeline", "transforms", "stages", "sinks", "sources", "augment", "records", "core"]
ROOTS = {"augbeam": "api"} | {f"augbeam.{folder}": folder for folder in FOLDERS}
INNER = [f"{name}.{inner}" for name, folder in ROOTS.items() for inner in find_packages(folder)]

setup(
    name="augbeam",
    version="0.2.1",
    description="Prepare detection and video training data with Apache Beam",
    license="Apache-2.0",
    license_files=["LICENSE"],
    python_requires=">=3.11,<3.14",  # tfx-bsl has no later build
    packages=[*ROOTS, *INNER],
    package_dir=ROOTS,
    package_data={"": ["py.typed", "*.css", "*.html", "*.json", "*.yaml"]},
    include_package_data=False,
    entry_points={"console_scripts": ["augbeam = augbeam.cli:script"]},
    install_requires=[
        "apache-beam[gcp]~=2.79.0",  # the local runner extends its internals
        "av>=18,<19",
        "cloudpickle>=3",
        "google-cloud-storage>=3.2",  # for single_shot_download
        "google-crc32c>=1.7",
        "imgaug==0.4.0",
        "isal>=1.8",
        "llvmlite>=0.50",  # compiles the warp
        "markupsafe>=3",
        "numpy>=2",
        "opencv-python-headless>=5",
        "pillow>=11",
        "protobuf>=6.31",
        "pydantic>=2.11",
        "pyyaml>=6",
        "regex>=2024.11",  # its timeout stops a pattern that backtracks
        "requests>=2.32",
        "rich>=14",
        "simplejpeg>=1.9",
        "tensorflow~=2.21.0",
        "tfx-bsl~=1.21.0",  # its batch decoders are internal
    ],
    extras_require={
        "cuda": ["torch>=2.14", "torchcodec>=1.0"],
        "dask": ["apache-beam[dask]"],
        "s3": ["apache-beam[aws]"],
        "dev": [
            "build",
            "flask",  # with flask-cors, all that moto's server needs for S3
            "flask-cors",
            "gcp-storage-emulator>=2026.7.19",
            "hypothesis",
            "imagecorruptions-imaug",  # for the imgcorruptlike steps
            "jsonschema",
            "moto[s3]",
            "mypy",
            "packaging",
            "psutil",
            "pycocotools",
            "pytest",
            "pytest-xdist",
            "ruff",
            "setuptools",
            "types-protobuf",
            "types-PyYAML",
        ],
    },
)
