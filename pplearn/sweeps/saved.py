"""A cell's policies and certificates, as files in a folder that is named by their digest."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ppenvs.core.files import replacing
from ppenvs.policies import Policy, load_policy
from pplearn.claims import Certificate

FOLDER = "cells"
POLICY = "policy_*.npz"
CERTIFICATE = "certificate_*.json"
"""The names of the files, with the seat in place of the star."""

Files = dict[str, bytes]


def policy_files(policies: Mapping[int, Policy]) -> Files:
    """The file of each seat's policy."""
    files = {}
    with TemporaryDirectory() as scratch:
        for seat, policy in policies.items():
            path = Path(scratch, _name(POLICY, seat))
            policy.save(path)
            files[path.name] = path.read_bytes()
    return files


def certificate_files(certificates: Mapping[int, Certificate]) -> Files:
    """The file of each seat's certificate."""
    return {
        _name(CERTIFICATE, seat): json.dumps(asdict(certificate), default=np.generic.item).encode()
        for seat, certificate in certificates.items()
    }


def write(sweep_folder: Path, files: Files) -> str:
    """Write a cell's files, and return their folder's path within the sweep's."""
    place = _place(files)
    (sweep_folder / place).mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        with replacing(sweep_folder / place / name) as temporary:
            temporary.write_bytes(content)
    return place


def is_whole(sweep_folder: Path, place: str) -> bool:
    """Whether the files are as ``write`` left them."""
    folder = sweep_folder / place
    paths = [*folder.glob(POLICY), *folder.glob(CERTIFICATE)]
    return _place({path.name: path.read_bytes() for path in paths}) == place


def read_policies(folder: Path) -> dict[int, Policy]:
    """The policies in a cell's folder, by seat."""
    return {seat: load_policy(path) for seat, path in _by_seat(folder, POLICY)}


def read_certificates(folder: Path) -> dict[int, Certificate]:
    """The certificates in a cell's folder, by seat."""
    paths = _by_seat(folder, CERTIFICATE)
    return {seat: Certificate(**json.loads(path.read_bytes())) for seat, path in paths}


def _name(pattern: str, seat: int) -> str:
    return pattern.replace("*", str(seat))


def _by_seat(folder: Path, pattern: str) -> list[tuple[int, Path]]:
    return sorted((int(path.stem.partition("_")[2]), path) for path in folder.glob(pattern))


def _place(files: Files) -> str:
    digest = hashlib.sha256()
    for name in sorted(files):
        digest.update(name.encode() + hashlib.sha256(files[name]).digest())
    return f"{FOLDER}/{digest.hexdigest()[:16]}"
