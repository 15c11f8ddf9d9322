"""rparity as users get it: installed by pip, outside the checkout, read-only, and run by an ordinary user with no home.

`make installs` runs this. It needs PyPI, and conda-forge for the Pythons.
"""

import asyncio
import json
import os
import re
import shutil
import subprocess
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE, STDOUT

import pandas as pd
import pyreadstat
import pytest
import rattler

import pyimpl as rp

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
HUNG_AFTER = 900
# Permissions do not bind root, so root hands over to nobody.
ORDINARY_USER = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}


@dataclass(frozen=True)
class Choice:
    source: str
    python: str
    pandas: str
    extras: tuple[str, ...] = ()
    oldest: bool = False


# Every pair of source, Python and pandas occurs, and each extra is both present and absent. lifelines needs pandas 2.
CHOICES = {
    "corner-oldest": Choice("wheel", "3.11", "2.2", ("dask", "files", "fuzz", "lifelines"), oldest=True),
    "corner-newest": Choice("git", "3.13", "3"),
    "wheel-files": Choice("wheel", "3.11", "3", ("files", "fuzz")),
    "wheel-dask": Choice("wheel", "3.13", "2.2", ("dask",)),
    "git-lifelines": Choice("git", "3.11", "2.2", ("lifelines",)),
}


def run(*command, status=0, **options):
    done = subprocess.run(command, stdout=PIPE, stderr=STDOUT, encoding="utf-8", timeout=HUNG_AFTER, **options)
    assert done.returncode == status, done.stdout
    return done.stdout


def build(source, folder):
    """A wheel or a git URL of the tracked files, as they are in the work tree."""
    for name in run("git", "ls-files", "-z", cwd=ROOT).split("\0")[:-1]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    if source == "wheel":
        run(folder.parent / "venv/bin/pip", "wheel", "--no-deps", "--wheel-dir", folder / "dist", folder)
        return next(folder.glob("dist/*.whl")).as_uri()
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=", "commit", "--no-gpg-sign", "-m", "Work tree", cwd=folder)
    # The pip that comes with Python 3.11 wants a host in a requirement's URL.
    return f"git+file://localhost{folder}"


def pins(choice):
    """With `oldest`, every requirement is held to the release that pyproject.toml gives as its lower bound."""
    extras = [line for extra in choice.extras for line in PROJECT["optional-dependencies"][extra]]
    bounds = [re.match(r"(.+?)>=([\d.]+)", line).groups() for line in PROJECT["dependencies"] + extras]
    return [f"{name}=={bound}.*" for name, bound in bounds if choice.oldest] + [f"pandas=={choice.pandas}.*"]


async def install_python(version, folder):
    gateway = rattler.Gateway(cache_dir=folder / "conda")
    system = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [f"python {version}.*"], gateway=gateway, virtual_packages=system)
    await rattler.install(records, folder / "python", cache_dir=folder / "conda", show_progress=False)


@dataclass(frozen=True)
class Installed:
    choice: Choice
    folder: Path

    @property
    def work(self):
        return self.folder / "work"

    def run(self, *command, status=0, **variables):
        # The home does not exist, and cannot be made.
        home, path = self.folder / "venv/home", self.folder / "venv/bin"
        env = {"PATH": f"{path}:{os.defpath}", "HOME": home, "TMPDIR": self.work, "OPENBLAS_NUM_THREADS": "1"}
        output = run(*command, status=status, cwd=self.work, env=env | variables, **ORDINARY_USER)
        assert "Traceback" not in output, output
        return output

    def rparity(self, arguments, status=0):
        return self.run("rparity", *arguments.split(), status=status)

    def python(self, code):
        return self.run("python", "-c", code)

    def tool(self, *command, status=0):
        """pytest or mypy. They are kept apart, so that what they need cannot stand in for what rparity forgot."""
        return self.run("python", "-m", *command, status=status, PYTHONPATH=self.folder / "tools")


@pytest.fixture(scope="module", params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in CHOICES])
def installed(request):
    choice = CHOICES[request.param]
    # pytest's own temporary folders are closed to other users.
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        folder = Path(name).resolve()
        patch.chdir(folder)
        asyncio.run(install_python(choice.python, folder))
        run("python/bin/python", "-m", "venv", "venv")
        package = f"rparity[{','.join(choice.extras)}] @ {build(choice.source, folder / 'source')}"
        run("venv/bin/pip", "install", "--only-binary=numpy,pandas,scipy", package, *pins(choice))
        run("venv/bin/pip", "install", "--no-compile", "--target=tools", "mypy", "pytest")
        shutil.rmtree("source")
        run("chmod", "-R", "a=rX", "python", "venv", "tools")
        folder.chmod(0o755)
        Path("work").mkdir()
        Path("work").chmod(0o777)
        write_inputs(folder / "work")
        yield Installed(choice, folder)


def write_inputs(work):
    patients = rp.load_dataset("aSAH")
    fit = rp.logistic("outcome ~ age + s100b", patients, positive="Poor")
    fit.save(work / "model.json")
    table = patients[["age", "s100b"]].assign(y=(patients.outcome == "Poor").astype(int), p=fit.predict(patients))
    table.to_csv(work / "patients.csv", index=False)
    table.to_excel(work / "patients.xlsx", index=False)
    table.to_parquet(work / "patients.parquet")
    pyreadstat.write_sav(table, work / "patients.sav")
    run("chmod", "-R", "a+r", work)


def assert_names_the_install_command(output, extra):
    assert re.search(rf"pip install \S*\[{extra}\]", output), output


def test_it_is_the_installation_that_was_asked_for(installed):
    code = """if True:
        import os, platform, pandas, pyimpl
        print(platform.python_version(), pandas.__version__, pyimpl.__file__, os.access(pyimpl.__path__[0], os.W_OK))
    """
    python, pandas, file, writable = installed.python(code).split()
    assert python.startswith(f"{installed.choice.python}.")
    assert pandas.startswith(f"{installed.choice.pandas}.")
    assert Path(file).is_relative_to(installed.folder / "venv")
    assert writable == "False"
    installed.run("pip", "check")


def test_every_tracked_file_of_the_packages_ships(installed):
    tracked = run("git", "ls-files", "pyimpl", "rbridge", "conformance", "fixtures", cwd=ROOT).splitlines()
    site = next(installed.folder.glob("venv/lib/*/site-packages"))
    assert [name for name in tracked if not (site / re.sub("^fixtures", "rparity_fixtures", name)).exists()] == []
    assert not (site / "fixtures").exists()


def test_verify_passes(installed):
    installed.rparity("verify --witnesses")
    record = json.loads((installed.work / "rparity-report/report.json").read_bytes())
    assert {case["verdict"] for case in record["cases"]} == {"agrees", "known deviation"}
    lifelines = {item["default"] for item in record["witnesses"] if item["package"] == "lifelines"}
    if "lifelines" in installed.choice.extras:
        assert all(isinstance(digits, float) for digits in lifelines)
    else:
        assert lifelines == {"not installed"}


def test_the_reports_are_written(installed):
    installed.rparity("evaluate patients.csv --outcome y --risk p --n-boot 20 --out evaluation")
    installed.rparity("update model.json patients.csv --outcome y --n-boot 20 --out update")
    for report in ("evaluation", "update"):
        assert "Calibration" in (installed.work / report / "report.html").read_text("utf-8")


def test_without_r_the_remedy_is_given(installed):
    assert "setup-r" in installed.rparity("doctor", status=2)
    assert "RPARITY_HOME" in installed.rparity("setup-r", status=2)


@pytest.mark.parametrize("file", ["patients.xlsx", "patients.parquet", "patients.sav"])
def test_the_files_extra(installed, file):
    if "files" in installed.choice.extras:
        installed.python(f"import pyimpl as rp; rp.read_table('{file}').to_csv('{file}.csv', index=False)")
        read, written = (pd.read_csv(installed.work / name) for name in (f"{file}.csv", "patients.csv"))
        pd.testing.assert_frame_equal(read, written, check_dtype=False)
    else:
        output = installed.rparity(f"evaluate {file} --outcome y --risk p", status=2)
        assert_names_the_install_command(output, "files")


def test_the_fuzz_extra(installed):
    output = installed.rparity("fuzz -k cox/coxph-pbc-efron", status=2)
    if "fuzz" in installed.choice.extras:
        assert "setup-r" in output
        installed.python("""if True:
            from hypothesis import find
            from conformance.cases.strategies import trials
            find(trials(), lambda rows: len(rows) > 100)
        """)
    else:
        assert_names_the_install_command(output, "fuzz")


def test_the_lifelines_extra(installed):
    if "lifelines" in installed.choice.extras:
        installed.python("""if True:
            import lifelines, pyimpl as rp
            rows = rp.load_dataset("gbsg")[["rfstime", "status", "nodes"]]
            model = rp.from_lifelines(lifelines.CoxPHFitter().fit(rows, "rfstime", "status"), rows)
            assert abs(model.coef - rp.cox("Surv(rfstime, status) ~ nodes", rows).coef).item() < 1e-4
        """)
    else:
        assert_names_the_install_command(installed.rparity("verify --witnesses -k cox/coxph-pbc-efron"), "lifelines")


def test_workers_with_and_without_the_dask_extra(installed):
    cluster = """
        from distributed import Client
        client = Client(processes=False, dashboard_address=None)
        joblib.parallel_config(backend="dask")
    """
    installed.python(f"""if True:
        import joblib, pyimpl as rp
        fit = rp.logistic("status ~ nodes", rp.load_dataset("gbsg"))
        alone = rp.validate(fit, n_boot=20, seed=1).to_frame()
        {cluster if "dask" in installed.choice.extras else ""}
        assert rp.validate(fit, n_boot=20, seed=1, n_jobs=2).to_frame().equals(alone)
    """)


def test_mypy_sees_the_type_of_every_public_name(installed):
    lines = ["import conformance.case, rbridge", "import pyimpl as rp", "area: str = rp.roc([0, 1], [1, 2]).auc.value"]
    lines += [f"reveal_type(rp.{name})" for name in rp.__all__]
    (installed.work / "typed.py").write_text("\n".join(lines))
    found = installed.tool("mypy", "--strict", "--no-error-summary", "typed.py", status=1).splitlines()
    assert 'expression has type "float", variable has type "str"' in found[0]
    assert [line for line in found[1:] if not re.search(r'Revealed type is "(def |Overload)', line)] == []
    assert len(found[1:]) == len(rp.__all__)


def test_the_pytest_plugin_loads(installed):
    (installed.work / "analysis.R").write_text("list(n = nrow(data))")
    (installed.work / "test_port.py").write_text(
        "def test_port(rparity): rparity.compare('analysis.R', lambda data: {'n': len(data)}, 'patients.csv')"
    )
    assert "No golden is recorded" in installed.tool("pytest", "test_port.py", status=1)
