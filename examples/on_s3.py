"""Plain h5py on S3. Credentials, region and endpoint come from the usual AWS_* variables or profile files.

HDF5_VOL_CONNECTOR=zarr python on_s3.py s3://bucket/survey.zarr
"""

import sys

import h5py
import numpy as np

url = sys.argv[1]

with h5py.File(url, "w") as file:
    depth = np.arange(512 * 512, dtype="i4").reshape(512, 512)
    file.create_dataset("depth", data=depth, chunks=(128, 128), compression="gzip")

with h5py.File(url) as file:
    print("one chunk of sixteen is fetched for", file["depth"][200, 300:303])
