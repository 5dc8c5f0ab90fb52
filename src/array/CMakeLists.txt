h5zarr_engine_library(array
    SOURCES array.cpp cache.cpp change_mask.cpp checked_read.cpp chunk_receiver.cpp commit.cpp convert.cpp encoded.cpp
            fetch_local.cpp fetch_remote.cpp growth.cpp identity.cpp io_strategy.cpp layout.cpp origin.cpp
            outer_region.cpp plane_prefetch.cpp pool.cpp read.cpp read_ahead.cpp resize.cpp transfer.cpp trim.cpp
            write.cpp write_back.cpp zarr_source.cpp
    USES engine_select engine_format engine_codec engine_store)
