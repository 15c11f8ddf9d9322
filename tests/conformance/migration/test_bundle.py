"""The auditor's bundle: written by one option, and checked and replayed by one command."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization as s
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from conformance.data import sha256
from conformance.migration import signatures
from pyimpl import InputError


def key_files(name, key, private=s.PrivateFormat.PKCS8, password=None):
    protection = s.BestAvailableEncryption(password) if password else s.NoEncryption()
    Path(f"{name}.key").write_bytes(key.private_bytes(s.Encoding.PEM, private, protection))
    form = (s.Encoding.OpenSSH, s.PublicFormat.OpenSSH) if private is s.PrivateFormat.OpenSSH else None
    Path(f"{name}.pub").write_bytes(
        key.public_key().public_bytes(*form) if form else signatures.as_pem(key.public_key())
    )


@pytest.fixture
def members(compare, write, no_r, tmp_path, monkeypatch):
    """Writes a signed bundle, and moves to an auditor's folder, which has the bundle and the data but no code or R."""
    write("R/helpers.R", "cutoff <- 2")
    write("in/centres.csv", "centre,weight\nZurzach,1.25\n")
    write("limits.py", "CUTOFF = 2")
    for name in ("ours", "other"):
        key_files(name, ed25519.Ed25519PrivateKey.generate())
    code = "source('R/helpers.R'); w <- read.csv('in/centres.csv')$weight"
    body = """
        import limits
        return {"high": data.name[data.bili > limits.CUTOFF], "w": pd.read_csv("in/centres.csv").weight}
    """
    options = "--quantity", "high=data$name[data$bili > cutoff]", "--quantity", "w", "--bundle", "evidence.zip"
    run = compare(code, body, *options, "--sign", "ours.key", "--seed", 1, settings="keys = []")
    assert run.code == 0, run.output
    no_r()
    (auditor := tmp_path.with_name(f"{tmp_path.name}-auditor")).mkdir()
    for name in ("evidence.zip", "ours.pub", "other.pub", "cohort.csv", "in/centres.csv"):
        shutil.move(name, auditor)
    for name in ("analysis.R", "port.py", "limits.py", "R/helpers.R"):
        Path(name).unlink()
    monkeypatch.chdir(auditor)
    with zipfile.ZipFile("evidence.zip") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewritten(members):
    with zipfile.ZipFile("changed.zip", "w") as archive:
        for name, content in members.items():
            if content is not None:
                archive.writestr(name, content)
    return "changed.zip"


def test_it_holds_the_evidence_and_replays_on_the_data_without_r(rparity, members):
    code = {f"code/{name}" for name in ("analysis.R", "port.py", "limits.py", "R/helpers.R", "settings.toml")}
    assert (
        code | {"golden.json", "versions.json", "report/report.html", "manifest.json", "manifest.sig"} <= members.keys()
    )
    assert not any(b"Surname" in content or b"Zurzach" in content for content in members.values())
    data = {name: sha256(Path(Path(name).name).read_bytes()) for name in ("cohort.csv", "in/centres.csv")}
    assert json.loads(members["manifest.json"])["data"] == data
    assert {"R", "pandas"} <= {
        name for side in json.loads(members["versions.json"])["versions"].values() for name in side
    }

    run = rparity("check-bundle", "evidence.zip", "--key", "ours.pub")
    assert run.code == 0 and "signed with the key of ours.pub" in run.output, run.output
    assert sha256(Path("ours.pub").read_bytes()) in rparity("check-bundle", "evidence.zip").output
    Path("centres.csv").write_text("centre,weight\nZurzach,1.26\n")
    run = rparity("check-bundle", "evidence.zip")
    assert run.code == 2 and "needs in/centres.csv" in run.output


def test_no_change_goes_unnoticed(rparity, members):
    def with_port(port, place="code/port.py"):
        manifest = json.loads(members["manifest.json"])
        manifest["members"][place] = sha256(port)
        return members | {place: port, "manifest.json": json.dumps(manifest)}

    wrong, unsigned = b"def main(data): return {'high': [], 'w': 0}", {"manifest.sig": None, "signer.pem": None}
    for changed, options, message in [
        *(
            (members | {name: content + b" "}, (), "changed")
            for name, content in members.items()
            if name != "signer.pem"
        ),
        (members | {"golden.json": None}, (), "has been changed"),
        (members | {"code/pandas.py": b""}, (), "has been changed"),
        (with_port(wrong), (), "signature does not hold"),
        (members, ("--key", "other.pub"), "another key"),
        (members | unsigned, ("--key", "ours.pub"), "not signed"),
        (with_port(wrong, "code/../../outside.py") | unsigned, (), "outside itself"),
    ]:
        run = rparity("check-bundle", rewritten(changed), *options)
        assert run.code == 2 and message in run.output and "Traceback" not in run.output, run.output
    replayed = rparity("check-bundle", rewritten(with_port(wrong) | unsigned))
    assert replayed.code == 1 and "not signed" in replayed.output and "agrees -> differs" in replayed.output


@pytest.mark.parametrize(
    ("make", "form", "password"),
    [
        (ed25519.Ed25519PrivateKey.generate, s.PrivateFormat.OpenSSH, None),
        (lambda: ec.generate_private_key(ec.SECP256R1()), s.PrivateFormat.PKCS8, b"open"),
        (lambda: rsa.generate_private_key(65537, 2048), s.PrivateFormat.TraditionalOpenSSL, None),
    ],
)
def test_each_kind_of_key_signs(write, monkeypatch, make, form, password):
    key_files("ours", make(), form, password)
    if password:
        with pytest.raises(InputError, match="RPARITY_KEY_PASSWORD"):
            signatures.private_key(Path("ours.key"))
        monkeypatch.setenv("RPARITY_KEY_PASSWORD", password.decode())
    signed = signatures.signature(signatures.private_key(Path("ours.key")), b"manifest")
    public = signatures.public_key(Path("ours.pub").read_bytes(), "ours.pub")
    assert [signatures.is_signed_by(public, text, signed) for text in (b"manifest", b"other")] == [True, False]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--bundle cohort.csv", "is no bundle"),
        ("--sign cohort.csv", "--bundle"),
        ("--bundle a.zip --sign cohort.csv", "no private key"),
    ],
)
def test_a_mistake_is_refused_before_the_run(compare, options, message):
    run = compare("file.create('ran')", "pass", *options.split())
    assert (run.code, Path("ran").exists()) == (2, False) and message in run.output
