"""One small adapter for each library that is timed. Each holds one open array."""

from dataclasses import dataclass
from typing import Any

import numpy as np

HDF5_ZSTD = 32015
CACHE_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Layout:
    chunks: tuple[int, ...]
    codec: str | None = None
    shards: tuple[int, ...] | None = None

    def compressors(self) -> list[dict[str, Any]]:
        settings: dict[str, Any] = {"level": 4} if self.codec == "gzip" else {"level": 3, "checksum": False}
        return [{"name": self.codec, "configuration": settings}] if self.codec else []


class ZarrPython:
    """Also the base of the others, which index their arrays in nearly the same way."""

    suffix = "zarr"
    array: Any

    def __init__(self) -> None:
        import zarr

        zarr.config.set({"async.concurrency": 64})
        self.library: Any = zarr

    def create(self, path: str, shape: tuple[int, ...], layout: Layout) -> None:
        root = self.library.create_group(path)
        compressors = layout.compressors() or None
        self.array = root.create_array(
            "field", shape=shape, dtype="f4", chunks=layout.chunks, shards=layout.shards, compressors=compressors
        )

    def open(self, path: str, rereads: bool) -> None:
        self.array = self.library.open_array(f"{path}/field", mode="r")

    def get(self, where: Any) -> Any:
        return self.array[where]

    def pick(self, points: Any) -> Any:
        return self.array.get_coordinate_selection(tuple(points.T))

    def put(self, where: Any, values: Any) -> None:
        self.array[where] = values

    def grow(self, shape: tuple[int, ...]) -> None:
        self.array.resize(shape)

    def finish(self) -> None:
        del self.array


class Zarrs(ZarrPython):
    def __init__(self) -> None:
        import zarrs

        super().__init__()
        self.library.config.set({"codec_pipeline.path": f"{zarrs.__name__}.ZarrsCodecPipeline"})


class H5zarr(ZarrPython):
    def __init__(self) -> None:
        import h5py

        self.library = h5py

    def create(self, path: str, shape: tuple[int, ...], layout: Layout) -> None:
        filters: dict[str | None, dict[str, Any]] = {
            None: {},
            "gzip": {"compression": 4},
            "zstd": {"compression": HDF5_ZSTD, "compression_opts": (3,)},
        }
        self.file = self.library.File(path, "w", rdcc_nbytes=CACHE_BYTES)
        self.array = self.file.create_dataset(
            "field", shape, "f4", chunks=layout.chunks, maxshape=(None, *shape[1:]), **filters[layout.codec]
        )

    def open(self, path: str, rereads: bool) -> None:
        self.file = self.library.File(path, rdcc_nbytes=CACHE_BYTES)
        self.array = self.file["field"]

    def pick(self, points: Any) -> Any:
        values, space = np.empty(len(points), "f4"), self.array.id.get_space()
        space.select_elements(points)
        self.array.id.read(self.library.h5s.create_simple((len(points),)), space, values)
        return values

    def finish(self) -> None:
        self.file.close()


class Native(H5zarr):
    suffix = "h5"


class Tensorstore(ZarrPython):
    def __init__(self) -> None:
        import tensorstore

        self.library = tensorstore

    def connect(self, path: str, cache_bytes: int, **settings: Any) -> None:
        limits = {"cache_pool": {"total_bytes_limit": cache_bytes}, "http_request_concurrency": {"limit": 64}}
        spec = {
            "driver": "zarr3",
            "kvstore": f"{path if '://' in path else 'file://' + path}/field/",
            "context": {"file_io_sync": False, **limits},
            "recheck_cached_data": "open",
        }
        self.array = self.library.open(spec | settings).result()

    def create(self, path: str, shape: tuple[int, ...], layout: Layout) -> None:
        grid = {"name": "regular", "configuration": {"chunk_shape": layout.chunks}}
        codecs = [{"name": "bytes", "configuration": {"endian": "little"}}, *layout.compressors()]
        self.connect(
            path,
            0,
            create=True,
            metadata={"shape": shape, "data_type": "float32", "chunk_grid": grid, "codecs": codecs},
        )

    def open(self, path: str, rereads: bool) -> None:
        self.connect(path, CACHE_BYTES if rereads else 0)

    def get(self, where: Any) -> Any:
        return np.asarray(self.array[where])

    def pick(self, points: Any) -> Any:
        return self.get(tuple(points.T))

    def grow(self, shape: tuple[int, ...]) -> None:
        self.array = self.array.resize(exclusive_max=shape).result()


LIBRARIES: dict[str, type[ZarrPython]] = {
    "h5zarr": H5zarr,
    "native HDF5": Native,
    "tensorstore": Tensorstore,
    "zarrs": Zarrs,
    "zarr-python": ZarrPython,
}
