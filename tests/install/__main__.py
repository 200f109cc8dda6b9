"""Installs the last commit in new environments, from a wheel and from a git URL, and tries each as a user would."""

import argparse
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
UV = Path(sys.executable).with_name("uv")


def run(*command, **options):
    subprocess.run([str(part) for part in command], check=True, **options)


def build_wheel(source, folder, python):
    """Through an sdist. A wheel that is built directly must hold the same."""
    run(UV, "build", "--quiet", "--python", python, "--out-dir", folder / "through-sdist", source)
    run(UV, "build", "--quiet", "--python", python, "--out-dir", folder / "direct", "--wheel", source)
    [wheel], [direct] = (folder.glob(f"{way}/*.whl") for way in ("through-sdist", "direct"))
    if differing := set(zipfile.ZipFile(wheel).namelist()) ^ set(zipfile.ZipFile(direct).namelist()):
        sys.exit(f"only one of the two wheels holds {sorted(differing)}")
    return wheel


def install_and_try(requirements, source, folder, python):
    environment, home, empty = folder / "environment", folder / "home", folder / "empty"
    run(UV, "venv", "--quiet", "--python", python, environment)
    run(UV, "pip", "install", "--quiet", "--python", environment, *requirements, cwd=folder)
    home.mkdir()
    empty.mkdir()
    settings = {"PATH": f"{environment / 'bin'}{os.pathsep}{os.defpath}", "HOME": str(home), "TMPDIR": str(folder)}
    settings |= {"LANG": "C.UTF-8", "OMP_NUM_THREADS": "1"}
    run(environment / "bin" / "python", "-I", Path(__file__).with_name("tour.py"), source, cwd=empty, env=settings)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.install", description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="the interpreter of the new environments")
    parser.add_argument("--only", choices=["wheel", "git"])
    parser.add_argument("--lowest", action="store_true", help="with the oldest dependencies that are allowed")
    arguments = parser.parse_args()
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()
    with tempfile.TemporaryDirectory(prefix="graphsvc-install-") as name:
        folder = Path(name)
        run("git", "archive", "--output", folder / "source.zip", commit, cwd=ROOT)
        zipfile.ZipFile(folder / "source.zip").extractall(source := folder / "source")
        oldest = ["--resolution=lowest-direct", "--requirements", source / "pyproject.toml"] if arguments.lowest else []
        for way in [arguments.only] if arguments.only else ["wheel", "git"]:
            print(f"Installing {commit[:7]} from {way}", flush=True)
            url = f"git+{ROOT.as_uri()}@{commit}"
            requirement = build_wheel(source, folder, arguments.python) if way == "wheel" else url
            install_and_try([requirement, *oldest], source, folder / way, arguments.python)


if __name__ == "__main__":
    main()
