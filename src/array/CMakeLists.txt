h5zarr_engine_library(array
    SOURCES array.cpp cache.cpp change_mask.cpp commit.cpp convert.cpp encoded.cpp fetch_local.cpp fetch_remote.cpp
            layout.cpp plane_stack.cpp pool.cpp read.cpp read_ahead.cpp reading.cpp resize.cpp transfer.cpp
            trim.cpp write.cpp write_back.cpp
    USES engine_select engine_format engine_codec engine_store)
