"""`qmlbench init --ci`: the files that give a project asv, pytest-benchmark and a drift check."""

import json
import shlex
import sys
import tomllib
from pathlib import Path
from string import Template

from qmlbench.ci.cases import suite_cases
from qmlbench.ci.origins import Wheel, qmlbench_source, web_links
from qmlbench.errors import InputError
from qmlbench.running.environment import git_output
from qmlbench.running.suites import bundled_suites

# A folder of its own leaves any benchmarks of the project's alone, and the hyphen keeps build tools
# from taking it for a package. The templates name it too.
FOLDER = "qmlbench-ci"
_TEMPLATES = {
    f"{FOLDER}/.gitignore": "gitignore.txt",
    f"{FOLDER}/benchmarks/suite.py": "asv_benchmarks.txt",
    f"{FOLDER}/test_speed.py": "pytest_benchmarks.txt",
    ".github/workflows/qmlbench.yml": "workflow.txt",
}


class _Template(Template):
    delimiter = "%"  # workflows have their own use for $


def set_up_ci(suite: str) -> str:
    """Write the files into the working folder, all or none. Returns what to tell the user."""
    project = Path.cwd()
    if git_output(project, "rev-parse", "--show-prefix"):
        raise InputError("Workflows belong at the top of a repository. Run this command there.")
    files: dict[str, str | bytes] = {}
    if suite in bundled_suites():  # copied, so that it can be edited
        path = f"{FOLDER}/{Path(suite).name}.toml"
        files[path] = bundled_suites()[suite].read_bytes()
    else:
        path = _inside(project, suite)
    # A fault in the suite shows now, and not in CI.
    suite_cases(bundled_suites().get(suite, project / path))
    argument = shlex.quote(f"./{path}")
    files.update(_qmlbench_files())
    files.update(_project_files(project, path, argument))
    if taken := [name for name in files if Path(name).exists() or Path(name).is_symlink()]:
        raise InputError(
            f"Nothing was written, as these exist: {', '.join(taken)}. Move them to start afresh."
        )
    for name in files:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return _filled("next_steps.txt", files="\n  ".join(sorted(files)), suite=argument)


def _inside(project: Path, suite: str) -> str:
    path = Path(suite).resolve()
    if not path.is_file():
        raise InputError(
            f"There is no suite file {suite!r}. Name one .toml file or one bundled suite, "
            f"or write one with `qmlbench init`."
        )
    if not path.is_relative_to(project.resolve()):
        raise InputError(f"{suite} is outside this project, where CI would not find it. Move it here.")
    if "${{" in (name := path.relative_to(project.resolve()).as_posix()):
        raise InputError(f"A workflow would evaluate the ${{{{ in {name}. Rename the file.")
    return name


def _qmlbench_files() -> dict[str, str | bytes]:
    source = qmlbench_source()
    if isinstance(source, Wheel):
        wheel = f"{FOLDER}/{source.name}"
        return {
            wheel: source.content,
            f"{FOLDER}/requirements.txt": _filled("requirements.txt", source=f"./{wheel}"),
        }
    return {f"{FOLDER}/requirements.txt": _filled("requirements.txt", source=source)}


def _project_files(project: Path, suite: str, argument: str) -> dict[str, str]:
    is_package = _is_package(project)
    # A project that is no package is imported from its checkout, and may list its needs in a file.
    needs = (
        ["."] if is_package else ["-r requirements.txt"] if (project / "requirements.txt").exists() else []
    )
    installs = [f"python -m pip install {what}" for what in (f"-r {FOLDER}/requirements.txt", *needs)]
    values = {
        "suite": json.dumps(suite, ensure_ascii=False),
        "run": json.dumps(f'qmlbench run {argument} --out "$RUNNER_TEMP/run"', ensure_ascii=False),
        "installs": "\n      ".join(f"- run: {command}" for command in installs),
        "python": f"{sys.version_info.major}.{sys.version_info.minor}",
    }
    return {name: _filled(template, **values) for name, template in _TEMPLATES.items()} | {
        f"{FOLDER}/benchmarks/__init__.py": "",
        f"{FOLDER}/asv.conf.json": _asv_configuration(project, is_package, installs),
    }


def _is_package(project: Path) -> bool:
    pyproject = project / "pyproject.toml"
    try:
        tables = tomllib.loads(pyproject.read_text(encoding="utf-8")) if pyproject.exists() else {}
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"pyproject.toml is not valid TOML: {error}") from error
    return "project" in tables or "build-system" in tables or (project / "setup.py").exists()


def _asv_configuration(project: Path, is_package: bool, installs: list[str]) -> str:
    # qmlbench comes from the working tree's requirements, so that commits from before them can be measured.
    commands = [f"in-dir={{conf_dir}}/.. {installs[0]}"]
    if is_package:  # the second command replaces a build of the same version, and leaves its dependencies
        install = "in-dir={env_dir} python -m pip install"
        commands += [f"{install} {{wheel_file}}", f"{install} --force-reinstall --no-deps {{wheel_file}}"]
    else:
        commands += installs[1:]
    build = "python -m pip wheel --no-deps --wheel-dir {build_cache_dir} {build_dir}"
    settings = {
        "version": 1,
        "project": project.name,
        **web_links(project),
        "repo": "..",
        "branches": ["HEAD"],
        "environment_type": "virtualenv",
        "benchmark_dir": "benchmarks",
        "env_dir": ".asv/env",
        "results_dir": ".asv/results",
        "html_dir": ".asv/html",
        "install_timeout": 1800,
        "default_benchmark_timeout": 600,
        "build_command": [build] if is_package else [],
        "install_command": commands,
        "uninstall_command": [],
        "matrix": {"env_nobuild": {"QMLBENCH_THREADS": "1", "OMP_NUM_THREADS": "1"}},
    }
    return json.dumps(settings, indent=4) + "\n"


def _filled(template: str, **values: str) -> str:
    text = (Path(__file__).with_name("templates") / template).read_text(encoding="utf-8")
    return _Template(text).substitute(values)
