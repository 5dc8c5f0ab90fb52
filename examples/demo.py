"""h5py, h5dump and zarr-python share stores. Run it with `./dev demo`."""

import os
import subprocess
import tempfile

os.environ["HDF5_VOL_CONNECTOR"] = "zarr"  # HDF5 reads this when it starts, so before h5py is imported

import h5py
import numpy as np
import zarr


def main() -> None:
    z, y, x = np.ogrid[:32, :96, :128]
    field = (280 - z / 2 + 10 * np.sin(y / 15) * np.cos(x / 20)).astype("f4")

    print("1. h5py writes a compressed 3-D field to weather.zarr")
    with h5py.File("weather.zarr", "w") as file:
        dataset = file.create_dataset("temperature", data=field, chunks=(16, 48, 64), compression="gzip")
        dataset.attrs["units"] = "K"
    print("   weather.zarr/temperature holds", *sorted(os.listdir("weather.zarr/temperature")))

    print("\n2. h5dump prints a strided slab of it", flush=True)
    slab = ["--start=4,0,0", "--stride=1,32,32", "--count=1,3,4"]
    subprocess.run(["h5dump", "--onlyattr=0", "--dataset=temperature", *slab, "weather.zarr"], check=True)

    print("\n3. zarr-python reads the same values")
    array = zarr.open_array("weather.zarr/temperature", mode="r")
    print(array[4, ::32, ::32])
    np.testing.assert_array_equal(array[...], field)

    print("\n4. h5py reads a sharded store that zarr-python wrote")
    group = zarr.open_group("counts.zarr", mode="w")
    counts = np.arange(64 * 64).reshape(64, 64)
    group.create_array("counts", data=counts, chunks=(8, 8), shards=(32, 32))
    with h5py.File("counts.zarr") as file:
        print(file["counts"][::16, ::16])
        np.testing.assert_array_equal(file["counts"][...], counts)

    print("\nEvery value matches.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
