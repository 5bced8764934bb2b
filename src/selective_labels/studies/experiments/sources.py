"""The published files behind the real logs, each pinned to a commit and a hash."""

from pathlib import Path, PurePosixPath
from typing import NamedTuple

from selective_labels.core.errors import InputError
from selective_labels.files.folders import digest

FOLDER = "data"
GITHUB = "https://raw.githubusercontent.com"
_ECG = "antonior92/automatic-ecg-diagnosis/403934867cea25a85b54faca025ac65b1ac18a45"


class Published(NamedTuple):
    address: str  # repository, commit and path
    sha256: str

    @property
    def path(self) -> str:
        return f"{FOLDER}/{PurePosixPath(self.address).name}"

    def download(self, mirror: str) -> None:
        import pooch  # slow to load

        url = f"{mirror.rstrip('/')}/{self.address}"
        try:
            pooch.retrieve(url, f"sha256:{self.sha256}", Path(self.path).name, FOLDER)
        except (OSError, ValueError) as error:  # the second is for a wrong hash
            raise InputError(
                f"Could not download {url}: {error}\nSave that file as {self.path}, or set "
                "its log to null under real_logs.logs."
            ) from None

    def verified(self) -> str:
        if digest(Path(self.path)) != self.sha256:
            raise InputError(
                f"{self.path!r} differs from the published file, {GITHUB}/{self.address}. "
                "Move it away, and that one will be downloaded."
            )
        return self.path


SOURCES = {
    "umpires": [
        Published(
            "beanumber/abdwr3edata/ff83bbaf7b5c905a976a2457ec9be8f44915ab6c/data/umpires.rda",
            "f1b1ecd922f0a91f44de577a821bc0a7c9ef3d819b126ffe587f43e6d8491463",
        )
    ],
    "mammograms": [
        Published(
            "DIDSR/viperData/ef08d4a5cef7027bb9297d5ea54b4ede7c43e414/inst/data-raw/viperObs.csv",
            "a99a0c7939f088b56c0a1cf72a7085cb18ec50d7746d3fcb0c172f8b888b38cc",
        )
    ],
    "rearrests": [
        Published(
            "ricfog/the-impact-of-algorithmic-rais/7c09a9ba0157b8205354d37b53ea0b72b420c757"
            "/Data/Predictions.csv",
            "4e5ec780f097040744506c3e340227261dcd86375607a0bc05a59821ec26e66c",
        )
    ],
    "ecgs": [
        Published(
            f"{_ECG}/dnn_predicts/model.npy",
            "125c30aa6dcaf18a91a285877c52ba0b0e2edcb7dfc4bc9cc099cacd9bea69bd",
        ),
        Published(
            f"{_ECG}/data/annotations/gold_standard.csv",
            "4a0ed70593339c915c18187f3d4298a540db60db2563f1e17f2226f6302ba7bd",
        ),
        Published(
            f"{_ECG}/data/annotations/cardiology_residents.csv",
            "66d4e6f9e21dad0b5f3b8472f5997799e8bd79eb2675926a026e3cb6ab8d2635",
        ),
        Published(
            f"{_ECG}/data/annotations/emergency_residents.csv",
            "daf7ab02eb04998ab9dbc823b715a04765a1761507df88ceb8fddad1ed56182d",
        ),
        Published(
            f"{_ECG}/data/annotations/medical_students.csv",
            "352cdec373fc2b2792665f9795603fed2b87e434e4f698ac0ef0e2846bc23595",
        ),
    ],
}
BY_PATH = {file.path: file for files in SOURCES.values() for file in files}
