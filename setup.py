from setuptools import find_namespace_packages, setup

# configs/ stays at the top, as in any Detectron2 project, and is installed inside the package.
configs = [
    "skinseg_d2.configs",
    *(f"skinseg_d2.configs.{name}" for name in find_namespace_packages("configs")),
]

setup(
    packages=[*find_namespace_packages(include=["skinseg_d2", "skinseg_d2.*"]), *configs],
    package_dir={"skinseg_d2.configs": "configs"},
    package_data={
        "": ["*.yaml"],
        "skinseg_d2.report.templates": ["*"],
        "skinseg_d2.export.page": ["*", "*/*"],
    },
)
