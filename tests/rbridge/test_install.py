import asyncio
import json
import os
import subprocess
import sys
import tarfile
import time

import pytest
import rattler

from rbridge import RSession, RUnavailable
from rbridge.diagnosis import diagnose
from rbridge.environment import Installation, installation, managed_interpreter, pins
from rbridge.install import from_cran, install_cran, resolve

pytestmark = pytest.mark.live


def quietly(*progress):
    pass


@pytest.fixture
def target(tmp_path):
    """The installed R, with an empty library for CRAN."""
    own = Installation(tmp_path / "home")
    own.prefix.mkdir(parents=True)
    for folder in ("bin", "lib"):
        (own.prefix / folder).symlink_to(installation().prefix / folder)
    own.receipt.write_text(installation().receipt.read_text())
    return own


@pytest.fixture
def mirror(tmp_path, r):
    """A repository of invented packages: upper needs lower, lower 1.0 is archived, and broken does not build.

    gone, which needs upper, is only in the archive.
    """
    contrib = tmp_path / "cran/src/contrib"
    for name, version, folder, needs, code in [
        ("lower", "1.0", "Archive/lower", "stats", "two <- function() 2"),
        ("lower", "2.0", ".", "stats", "two <- function() 2"),
        ("upper", "1.0", ".", "lower", "four <- function() 2 * lower::two()"),
        ("gone", "1.0", "Archive/gone", "upper (>= 1.0)", "eight <- function() 2 * upper::four()"),
        ("broken", "1.0", ".", "stats", "not R ("),
    ]:
        source = tmp_path / "source" / version / name
        (source / "R").mkdir(parents=True)
        (source / "DESCRIPTION").write_text(f"Package: {name}\nVersion: {version}\nImports: {needs}\nLicense: MIT\n")
        (source / "NAMESPACE").write_text('exportPattern(".")\n')
        (source / "R/code.R").write_text(code + "\n")
        (contrib / folder).mkdir(parents=True, exist_ok=True)
        with tarfile.open(contrib / folder / f"{name}_{version}.tar.gz", "w:gz") as archive:
            archive.add(source, name)
    r.run("tools::write_PACKAGES(folder)", {"folder": str(contrib)})
    return (tmp_path / "cran").as_uri()


def test_packages_come_from_a_file_repository_at_their_pins(target, mirror):
    (target.cran_library / "00LOCK-lower").mkdir(parents=True)
    problems = install_cran(target, {"lower": "1.0", "broken": "1.0", "absent": "1.0", "upper": "1.0"}, mirror, quietly)
    assert {name: reason.splitlines()[0] for name, reason in problems.items()} == {
        "broken": "it did not build",
        "absent": "the mirror does not have it",
    }
    with RSession(r=managed_interpreter(target)) as own:
        assert own.run("upper::four()").value.values[0] == 4
        assert own.versions(["lower"])["lower"] == "1.0"
    assert install_cran(target, {"lower": "1.0", "upper": "1.0"}, "off", quietly) == {}


def test_an_archived_package_gets_what_its_own_description_needs(target, mirror):
    assert install_cran(target, {"gone": "1.0"}, mirror, quietly) == {}
    with RSession(r=managed_interpreter(target)) as own:
        assert own.run("gone::eight()").value.values[0] == 8


def test_a_package_without_a_pin_comes_at_its_current_version(target, mirror):
    assert install_cran(target, {"lower": None, "absent": None}, mirror, quietly).keys() == {"absent"}
    with RSession(r=managed_interpreter(target)) as own:
        assert own.versions(["lower"])["lower"] == "2.0"


def resolved_without(lacking, folder):
    """On a channel that has every pinned package but these."""
    wanted = Installation(folder).wanted()
    specs = [spec.split(" ==") for name, spec in wanted.items() if name not in lacking]
    packages = {
        f"{name}-{version}-0.tar.bz2": {
            "name": name,
            "version": version,
            "build": "0",
            "build_number": 0,
            "depends": [],
        }
        for name, version in specs
    }
    (folder / "noarch").mkdir()
    (folder / "noarch/repodata.json").write_text(json.dumps({"info": {"subdir": "noarch"}, "packages": packages}))
    gateway = rattler.Gateway(cache_dir=folder / "cache")
    return asyncio.run(resolve(wanted, gateway, sources=[folder.as_uri()], platforms=["noarch"]))


def test_what_a_platform_lacks_is_left_out_and_asked_of_cran_after_the_core(tmp_path):
    records, left_out = resolved_without({"np", "pec", "riskRegression"}, tmp_path)
    assert left_out == ["np", "pec", "riskRegression"]
    assert len(records) == len(pins().conda_specs()) - 3

    own = Installation(tmp_path)
    own.prefix.mkdir()
    own.receipt.write_text("\n".join("left out: " * (name in left_out) + spec for name, spec in own.wanted().items()))
    assert own.is_current() and own.left_out() == left_out
    assert list(from_cran(own))[:2] == ["nricens", "timeROC"] and from_cran(own)["pec"] == pins().conda_forge["pec"]


def test_a_platform_without_a_core_package_is_not_blamed_on_the_network(tmp_path):
    with pytest.raises(RUnavailable, match=r"for this platform\. Use your own R") as refusal:
        resolved_without({"rms"}, tmp_path)
    assert "network" not in str(refusal.value)


def command(home, *arguments):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RPARITY_")}
    return subprocess.Popen(
        [sys.executable, "-m", "conformance", *arguments],
        env=environment | {"RPARITY_HOME": str(home)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def test_without_a_mirror_the_missing_are_named_and_the_rest_works(target, tmp_path):
    setup = command(target.home, "setup-r", "--cran", (tmp_path / "no-mirror").as_uri())
    output = setup.communicate()[0]
    assert setup.returncode == 0
    assert all(text in output for text in ["already installed", "out of reach", *pins().cran])
    doctor = command(target.home, "doctor")
    output = doctor.communicate()[0]
    assert doctor.returncode == 1
    assert f"Not as pinned: {', '.join(pins().cran)}. Run `rparity setup-r --cran" in output


def test_the_installed_r_is_the_pinned_one():
    assert [part for part in diagnose().components if part.source != "CRAN" and not part.matches] == []


def test_a_killed_installation_is_never_used_and_can_be_repeated(tmp_path):
    own = Installation(tmp_path)
    for cache in ("downloads", "repodata"):
        (tmp_path / cache).symlink_to(installation().home / cache)
    with command(tmp_path, "setup-r", "--cran", "off") as first:
        while first.poll() is None and not (own.prefix / "lib").exists():
            time.sleep(0.02)
        first.kill()
    with pytest.raises(RUnavailable, match="not installed"):
        managed_interpreter(own)
    assert "is now installed" in command(tmp_path, "setup-r", "--cran", "off").communicate()[0]
    with RSession(r=managed_interpreter(own)) as session:
        assert session.run("class(survival::Surv(1, 1))").value.values[0] == "Surv"
