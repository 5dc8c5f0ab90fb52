"""Plain h5py: groups, attributes, and a compressed dataset that grows.

HDF5_VOL_CONNECTOR=zarr python with_h5py.py run.zarr
"""

import sys

import h5py
import numpy as np

name = sys.argv[1]

with h5py.File(name, "w") as file:
    detector = file.create_group("detector")
    detector.attrs["exposure_s"] = 0.25
    detector.create_dataset(
        "frames", (0, 64, 64), "u2", maxshape=(None, 64, 64), chunks=(4, 64, 64), compression="gzip"
    )

with h5py.File(name, "r+") as file:
    frames = file["detector/frames"]
    for number in range(10):
        frames.resize(number + 1, axis=0)
        frames[number] = np.full((64, 64), number)

with h5py.File(name) as file:
    print("every third frame:", file["detector/frames"][::3, 0, 0])
